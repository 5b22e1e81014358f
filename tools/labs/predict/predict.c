// SPDX-License-Identifier: MIT
/* sluice predict: applies a model to new rows, one at a time. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands.h"
#include "common/text.h"
#include "labs/train/label.h"
#include "labs/train/model.h"

#define MAX_ANNOUNCED 10 /* columns */

enum {
	OPTION_ZERO_BASED = 256
};

struct predictor {
	const char *model_path, *rows_path;
	struct csv_options csv;
	bool probabilities, zero_based;

	struct model model;
	struct schema schema;
	char **names; /* of the classes, in the model's order */
	double *margins;
	uint64_t rows;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct predictor *predictor = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &predictor->csv;
		return 0;
	case 'p':
		predictor->probabilities = true;
		return 0;
	case OPTION_ZERO_BASED:
		predictor->zero_based = true;
		return 0;
	case ARGP_KEY_ARG:
		*(state->arg_num ? &predictor->rows_path : &predictor->model_path) = arg;
		return 0;
	case ARGP_KEY_END:
		if (state->arg_num != 2)
			argp_error(state, "give a model, and one file of rows");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "probabilities", 'p', NULL, 0,
			  "add each class's probability, under a line that names them", 1 },
			{ "zero-based", OPTION_ZERO_BASED, NULL, 0,
			  "LIBSVM: index 0 is the first feature, though the model does not say so",
			  1 },
			{},
		},
	.parser = parse_option,
	.args_doc = "MODEL FILE",
	.children = (const struct argp_child[]){ { .argp = &csv_argp }, {} },
	.doc = "Print a model's prediction for each row of a table or a LIBSVM file (- for standard "
	       "input). The rows need no labels. Columns are matched by name; --label and --ignore "
	       "are for a model that has no names, such as LIBLINEAR's.\v"
	       "Example:\n  sluice predict iris.model flowers.csv --probabilities",
};

/* Bytes that are not UTF-8 stay as the data has them, unless a terminal is to show them. */
static char *class_name(const struct predictor *predictor, size_t index)
{
	const struct values *classes = &predictor->schema.classes;
	const char *text;

	if (!predictor->schema.width)
		return must_format("%d", predictor->model.labels[index]);
	text = values_at(classes, class_in_other_order(index, values_count(classes)))->text;
	if (isatty(STDOUT_FILENO) || strpbrk(text, "\t\r\n\v"))
		return text_printable(text);
	return must(strdup(text));
}

static void load_model(struct predictor *predictor)
{
	FILE *file = fopen(predictor->model_path, "re");
	struct model *model = &predictor->model;
	struct fault fault;

	if (!file)
		die_errno(EXIT_USAGE, errno, "%s", predictor->model_path);
	if (!model_read(model, &predictor->schema, file, &fault))
		die(EXIT_USAGE, "%s: %s", predictor->model_path, fault.text);
	fclose(file);
	if (predictor->probabilities && !strstr(model->solver, "_LR"))
		die(EXIT_USAGE, "%s: only logistic regression gives probabilities, and this is %s",
		    predictor->model_path, model->solver);
	if (predictor->schema.width && (*predictor->csv.ignore || *predictor->csv.text))
		complain("%s says which columns to use, whatever the options",
			 predictor->model_path);
	g_strlcat(predictor->csv.missing, predictor->schema.missing ?: "",
		  sizeof(predictor->csv.missing));
	predictor->margins = g_new(double, MAX(model->vectors, 2));
	predictor->names = g_new0(char *, model->classes + 1);
	for (size_t i = 0; i < model->classes; i++)
		predictor->names[i] = class_name(predictor, i);
}

/* For a model with no schema: the columns in order, less a label if there is one too many. */
static bool assume_schema(struct predictor *predictor, const struct reader *reader,
			  struct fault *fault)
{
	struct schema *schema = &predictor->schema;
	uint32_t features = predictor->model.features;

	schema_clear(schema);
	if (!csv_make_schema(&reader->csv, reader->options, schema, fault))
		return false;
	if (schema_number_features(schema) == features + 1UL)
		label_choose(reader, schema);
	if (schema_number_features(schema) != features)
		return fault_set(fault,
				 "has %" PRIu64
				 " columns of features, and the model has %u with no "
				 "names: see --label and --ignore",
				 schema_number_features(schema), features);
	if (schema->named)
		complain("%s has no names of columns, so they are taken in order",
			 predictor->model_path);
	for (size_t i = 0; i < schema->width; i++)
		schema->fields[i].fill = NAN;
	schema->complete = true;
	return true;
}

static bool open_rows(struct predictor *predictor, struct reader *reader, struct fault *fault)
{
	struct schema *schema = &predictor->schema;

	if (!source_open(&reader->source, predictor->rows_path, fault) ||
	    !reader_start(reader, predictor->rows_path, &predictor->csv, schema, fault))
		return false;
	if (!reader->csv.width) {
		predictor->model.first_index &= !predictor->zero_based;
		return true;
	}
	predictor->model.first_index = 1;
	if (!schema->width && !assume_schema(predictor, reader, fault))
		return false;
	/* A header with the model's names is no guess. */
	reader->csv.header_guessed &= !schema->named;
	csv_announce(&reader->csv, predictor->rows_path);
	return csv_bind(&reader->csv, &predictor->csv, schema, fault);
}

/* As LIBLINEAR has them: each class's against the rest, scaled to add up to 1. */
static void print_probabilities(const struct model *model, double *margins)
{
	double most = -INFINITY, sum = 0;

	if (model->vectors == 1)
		margins[1] = -margins[0];
	/* In logarithms, as all of them may be too small for a double. */
	for (size_t i = 0; i < model->classes; i++) {
		margins[i] = MIN(margins[i], 0) - log1p(exp(-fabs(margins[i])));
		most = MAX(most, margins[i]);
	}
	for (size_t i = 0; i < model->classes; i++)
		sum += exp(margins[i] - most);
	for (size_t i = 0; i < model->classes; i++)
		printf("\t%g", exp(margins[i] - most) / sum);
}

static void print_heading(const struct predictor *predictor)
{
	fputs("label", stdout);
	for (char **name = predictor->names; *name; name++)
		printf("\t%s", *name);
	putchar('\n');
}

static bool predict_row(void *context, const struct row *row, struct fault *fault)
{
	struct predictor *predictor = context;
	const struct model *model = &predictor->model;
	double *margins = predictor->margins;

	if (row->count && row->entries[0].index < model->first_index)
		return fault_set(fault, "has an index 0: if the training file had too, give "
					"--zero-based");
	model_margins(model, row, margins);
	if (isnan(margins[0]))
		return fault_set(fault, "a value is missing, and the model has none to fill in");
	if (!predictor->rows++ && predictor->probabilities)
		print_heading(predictor);
	if (model->classes)
		fputs_unlocked(predictor->names[model_choose(margins, model->vectors)], stdout);
	else
		printf("%.15g", margins[0]);
	if (predictor->probabilities)
		print_probabilities(model, margins);
	putchar_unlocked('\n');
	return true;
}

static void announce_gap(const struct schema *schema, size_t field,
			 const struct field_profile *seen)
{
	g_autofree char *name = schema_describe(schema, field);

	if (seen->missing)
		complain("%s: missing values filled in as in training: %" PRIu64, name,
			 seen->missing);
	if (values_count(&seen->values))
		complain("%s: values that training never saw count as missing, such as '%.40s'",
			 name, values_at(&seen->values, 0)->text);
}

static void announce_gaps(const struct schema *schema, const struct profile *profile)
{
	size_t count = 0;

	for (size_t i = 0; i < schema->width; i++) {
		const struct field_profile *seen = &profile->fields[i];

		if ((seen->missing || values_count(&seen->values)) && ++count <= MAX_ANNOUNCED)
			announce_gap(schema, i, seen);
	}
	if (count > MAX_ANNOUNCED)
		complain("more columns with missing or new values: %zu", count - MAX_ANNOUNCED);
}

static int predict(int argc, char **argv)
{
	static struct predictor predictor = { .csv.unlabelled = true };
	struct reader reader = { .multiline = true };
	struct profile profile;
	struct scan scan = { 0, 1, predict_row, &predictor, &profile };
	struct fault fault = {};

	argp_parse(&argp, argc, argv, 0, NULL, &predictor);
	load_model(&predictor);
	predictor.csv.classes = predictor.model.classes;
	if (!open_rows(&predictor, &reader, &fault))
		die(EXIT_USAGE, "%s: %s", predictor.rows_path, fault.text);
	profile_init(&profile, predictor.schema.width);
	if (!reader_scan(&reader, &scan, &fault))
		die(EXIT_USAGE, "%s: line %" PRIu64 ": %s", predictor.rows_path,
		    reader.lines_before + fault.line, fault.text);
	if (!predictor.rows)
		die(EXIT_USAGE, "%s: has no rows", predictor.rows_path);
	announce_gaps(&predictor.schema, &profile);
	profile_clear(&profile);
	reader_close(&reader);
	return EXIT_SUCCESS;
}

const struct command predict_command = { .name = "predict", .run = predict };
