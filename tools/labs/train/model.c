// SPDX-License-Identifier: MIT
#include "model.h"

#include <math.h>
#include <stdlib.h>

/* liblinear-predict stops reading after the weights. */
#define SCHEMA_MARK "#sluice"
#define WEIGHTS_PER_THREAD 16384

/* Adds up in the order that liblinear-predict does, to agree with it on a margin near zero. */
void model_margins(const struct model *model, const struct row *row, double *margins)
{
	size_t vectors = model->vectors;
	const double *bias = model->weights + model->features * vectors;

	memset(margins, 0, vectors * sizeof(*margins));
	for (size_t i = 0; i < row->count; i++) {
		uint32_t feature = row->entries[i].index - model->first_index;

		for (size_t j = 0; feature < model->features && j < vectors; j++)
			margins[j] += model->weights[feature * vectors + j] * row->entries[i].value;
	}
	for (size_t j = 0; model->bias >= 0 && j < vectors; j++)
		margins[j] += bias[j] * model->bias;
}

size_t model_choose(const double *margins, size_t vectors)
{
	size_t best = 0;

	if (vectors == 1)
		return !(margins[0] > 0);
	for (size_t i = 1; i < vectors; i++)
		best = margins[i] > margins[best] ? i : best;
	return best;
}

static size_t weight_count(const struct model *model)
{
	return ((size_t)model->features + (model->bias >= 0)) * model->vectors;
}

struct weight_range {
	const struct model *model;
	size_t from, to;
	GString *text;
	GThread *thread;
};

static void *format_range(void *context)
{
	const struct weight_range *range = context;
	const double *weights = range->model->weights;
	char number[32];

	for (size_t i = range->from; i < range->to; i++) {
		if (weights[i])
			g_string_append_len(range->text, number,
					    snprintf(number, sizeof(number), "%.17g", weights[i]));
		else
			g_string_append_c(range->text, '0');
		g_string_append_c(range->text, (i + 1) % range->model->vectors ? ' ' : '\n');
	}
	return NULL;
}

/* On one thread, printing the weights of several classes would take a sixth of the job. */
static void append_weights(GString *text, const struct model *model)
{
	size_t count = weight_count(model);
	size_t parts = MIN(count / WEIGHTS_PER_THREAD + 1, g_get_num_processors());
	g_autofree struct weight_range *ranges = g_new(struct weight_range, parts);

	for (size_t i = parts; i--;) {
		ranges[i] = (struct weight_range){ model, count * i / parts,
						   count * (i + 1) / parts,
						   .text = i ? g_string_new(NULL) : text };
		if (i)
			ranges[i].thread = g_thread_new("format", format_range, &ranges[i]);
	}
	format_range(ranges);
	for (size_t i = 1; i < parts; i++) {
		g_thread_join(ranges[i].thread);
		g_string_append_len(text, ranges[i].text->str, ranges[i].text->len);
		g_string_free(ranges[i].text, true);
	}
}

GString *model_format(const struct model *model, const struct schema *schema)
{
	GString *text = g_string_new(NULL);

	g_string_append_printf(text, "solver_type %s\nnr_class %zu\n", model->solver,
			       MAX(model->classes, 2));
	for (size_t i = 0; i < model->classes; i++)
		g_string_append_printf(text, "%s %d%s", i ? "" : "label", model->labels[i],
				       i + 1 < model->classes ? "" : "\n");
	g_string_append_printf(text, "nr_feature %u\nbias %g\nw\n", model->features, model->bias);
	append_weights(text, model);
	if (schema->width || schema->zero_based) {
		g_autofree char *json = schema_to_json(schema);

		g_string_append_printf(text, SCHEMA_MARK " %s\n", json);
	}
	return text;
}

/* A word that is too long for @word comes as two, and so is refused by what follows. */
static bool read_word(FILE *file, char word[static 64])
{
	return fscanf(file, "%63s", word) == 1;
}

static bool read_number(FILE *file, double min, double max, double *number)
{
	char word[64], *end;

	if (!read_word(file, word))
		return false;
	*number = g_ascii_strtod(word, &end);
	return !*end && *number >= min && *number <= max;
}

static bool read_labels(struct model *model, FILE *file, size_t count)
{
	double label;

	if (model->labels)
		return false;
	model->labels = g_new(int, count);
	while (model->classes < count && read_number(file, INT_MIN, INT_MAX, &label))
		model->labels[model->classes++] = label;
	return count && model->classes == count;
}

static bool read_header(struct model *model, FILE *file)
{
	double classes = 0, features = -1;
	char word[64];
	bool ok = true;

	model->bias = -1;
	while (ok && read_word(file, word) && strcmp(word, "w")) {
		if (!strcmp(word, "nr_class"))
			ok = read_number(file, 2, MAX_VALUES, &classes);
		else if (!strcmp(word, "nr_feature"))
			ok = read_number(file, 0, MAX_INDEX + 1.0, &features);
		else if (!strcmp(word, "bias"))
			ok = read_number(file, -G_MAXDOUBLE, G_MAXDOUBLE, &model->bias);
		else
			ok = !strcmp(word, "label") && read_labels(model, file, classes);
	}
	model->features = ok ? MAX(features, 0) : 0;
	/* Crammer and Singer's method has a vector for each class, even of two. */
	model->vectors = model->classes > 2 || !strcmp(model->solver, "MCSVM_CS") ? model->classes :
										    1;
	return ok && !feof(file) && features >= 0 &&
	       !model->classes == !!strstr(model->solver, "SVR");
}

/* The array grows as the file bears the header out. */
static bool read_weights(struct model *model, FILE *file)
{
	GArray *weights = g_array_new(true, false, sizeof(double));
	size_t count = weight_count(model);
	double weight;
	bool whole;

	while (weights->len < count && read_number(file, -G_MAXDOUBLE, G_MAXDOUBLE, &weight))
		g_array_append_val(weights, weight);
	whole = weights->len == count;
	model->weights = (double *)g_array_free(weights, false);
	return whole;
}

static bool read_schema(struct model *model, struct schema *schema, FILE *file, struct fault *fault)
{
	g_autofree char *line = NULL;
	size_t room = 0;
	char word[64];

	if (!read_word(file, word))
		return true;
	if (strcmp(word, SCHEMA_MARK) || getline(&line, &room, file) < 0)
		return fault_set(fault, "is damaged: there is more after its weights");
	if (!schema_from_json(schema, line, fault))
		return false;
	return (values_count(&schema->classes) == model->classes &&
		(!schema->width || schema_number_features(schema) == model->features)) ||
	       fault_set(fault, "is damaged: its columns do not fit its weights");
}

bool model_read(struct model *model, struct schema *schema, FILE *file, struct fault *fault)
{
	if (fscanf(file, " solver_type %31s", model->solver) != 1)
		return fault_set(fault, "is not a model of `sluice train` or LIBLINEAR");
	if (!read_header(model, file))
		return fault_set(fault,
				 "has a header that is damaged, or of another kind of model");
	if (!read_weights(model, file))
		return fault_set(fault, "is cut off or damaged: it should have %zu weights",
				 weight_count(model));
	if (!read_schema(model, schema, file, fault))
		return false;
	model->first_index = !schema->zero_based;
	return true;
}

void model_clear(struct model *model)
{
	g_free(model->labels);
	g_free(model->weights);
	*model = (struct model){};
}
