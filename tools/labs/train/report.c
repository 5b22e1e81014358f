// SPDX-License-Identifier: MIT
/* What a run found and what it cost, as text or JSON. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/command.h"
#include "common/output.h"
#include "common/table.h"
#include "common/text.h"
#include "train.h"

static const struct column usage_columns[] = {
	{ "process", "process", COLUMN_TEXT, 0 },
	{ "clock", "clock", COLUMN_TEXT, 0 },
	{ "reading", "reading", COLUMN_TIME, 0 },
	{ "computing", "computing", COLUMN_TIME, 0 },
	{ "communicating", "communicating", COLUMN_TIME, 0 },
	{ "waiting", "waiting", COLUMN_TIME, 0 },
	{ "bytes_sent", "sent", COLUMN_SIZE, 0 },
};

static const struct column run_columns[] = {
	{ "mode", "mode", COLUMN_TEXT, 0 },
	{ "workers", "workers", COLUMN_NUMBER, 0 },
	{ "straggler", "straggler", COLUMN_NUMBER, 1 },
	{ "passes", "passes", COLUMN_NUMBER, 0 },
	{ "objective", "objective", COLUMN_NUMBER, 8 },
	{ "read_seconds", "read", COLUMN_TIME, 0 },
	{ "fit_seconds", "fit", COLUMN_TIME, 0 },
	{ "bytes_sent", "sent", COLUMN_SIZE, 0 },
	{ "speed_up", "speed-up", COLUMN_NUMBER, 2 },
};

static const struct column field_columns[] = {
	{ "column", "column", COLUMN_NUMBER, 0 },
	{ "name", "name", COLUMN_TEXT, 0 },
	{ "kind", NULL, COLUMN_TEXT, 0 },
	{ "first_feature", NULL, COLUMN_NUMBER, 0 },
	{ "features", "features", COLUMN_NUMBER, 0 },
	{ "missing", "missing", COLUMN_NUMBER, 0 },
	{ "treatment", "treatment", COLUMN_TEXT, 0 },
};

/* The first few, for g_free(). */
static char *list_values(const struct values *values)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < values_count(values) && text->len < 40; i++) {
		g_string_append_printf(text, "%s%.40s", i ? ", " : "", values_at(values, i)->text);
		if (text->len >= 40 && i + 1 < values_count(values))
			g_string_append(text, "...");
	}
	return g_string_free(text, false);
}

static char *treatment(const struct field *field, uint64_t missing)
{
	g_autofree char *values = list_values(&field->values);

	if (field->kind == FIELD_TEXT)
		return g_strdup_printf("one feature each: %s%s", values,
				       missing ? "; none if missing" : "");
	if (field->kind == FIELD_NUMBER && missing)
		return g_strdup_printf("number; the mean, %g, if missing", field->fill);
	return g_strconcat(field->kind > FIELD_LABEL ? "left out: " : "", field_kinds[field->kind],
			   NULL);
}

static bool is_plain(const struct run *run, size_t field)
{
	return field < run->schema->width && run->schema->fields[field].kind == FIELD_NUMBER &&
	       !run->profile.fields[field].missing;
}

/* Unless @each is asked for, a long stretch of plain numbers is one row. */
static struct table *field_table(const struct run *run, bool each)
{
	struct table *table = table_new(field_columns, ARRAY_SIZE(field_columns));

	for (size_t i = 0, count; i < run->schema->width; i += count) {
		const struct field *field = &run->schema->fields[i];
		uint64_t missing = run->profile.fields[i].missing;
		g_autofree char *text = NULL;

		for (count = 0; !each && is_plain(run, i + count);)
			count++;
		count = count > 8 ? count : 1;
		text = count > 1 ? g_strdup_printf("numbers, up to column %zu", i + count) :
				   treatment(field, missing);
		table_integer(table, i + 1);
		table_text(table, *field->name ? field->name : NULL);
		table_text(table, field_kinds[field->kind]);
		table_real(table, field_is_input(field) ? (double)field->feature : NAN);
		table_integer(table, count * field_features(field));
		table_real(table, field_is_input(field) ? (double)missing : NAN);
		table_text(table, text);
	}
	return table;
}

static json_object *classes_json(const struct values *classes)
{
	json_object *array = json_object_new_array();

	for (size_t i = 0; i < values_count(classes); i++)
		json_object_array_add(array, json_text(values_at(classes, i)->text));
	return array;
}

static double run_seconds(const struct run *run)
{
	return run->read_seconds + run->fit_seconds;
}

double speed_up(const struct run *runs, const struct run *run)
{
	while (runs->job.mode != run->job.mode)
		runs++;
	return run_seconds(runs) / run_seconds(run);
}

static struct usage usage_sum(const struct usage *usages, unsigned int count)
{
	struct usage sum = {};

	for (unsigned int i = 0; i < count; i++) {
		for (int phase = 0; phase < NR_PHASES; phase++) {
			sum.wall[phase] += usages[i].wall[phase];
			sum.cpu[phase] += usages[i].cpu[phase];
		}
		sum.sent += usages[i].sent;
		sum.peak_memory += usages[i].peak_memory;
	}
	return sum;
}

static struct usage run_usage(const struct run *run)
{
	return usage_sum(run->usages, run->job.workers + 1);
}

static double cpu_seconds(const struct run *run)
{
	struct usage sum = run_usage(run);

	return sum.cpu[READING] + sum.cpu[COMPUTING] + sum.cpu[COMMUNICATING] + sum.cpu[WAITING];
}

/* Two rows, with the mean of @count processes. */
static void add_usage(struct table *table, const char *name, const struct usage *usages,
		      unsigned int count)
{
	struct usage sum = usage_sum(usages, count);

	for (int cpu = 0; cpu < 2; cpu++) {
		table_text(table, name);
		table_text(table, cpu ? "CPU" : "wall");
		for (int phase = 0; phase < NR_PHASES; phase++)
			table_real(table, (cpu ? sum.cpu : sum.wall)[phase] / count);
		if (cpu)
			table_none(table);
		else
			table_integer(table, sum.sent / count);
	}
}

static struct table *usage_table(const struct run *run, bool each)
{
	struct table *table = table_new(usage_columns, ARRAY_SIZE(usage_columns));
	unsigned int workers = run->job.workers, alike = workers - (run->job.straggler > 1);
	char name[32];

	for (unsigned int i = 0; each && i < workers; i++) {
		snprintf(name, sizeof(name), "worker %u", i + 1);
		add_usage(table, name, &run->usages[i], 1);
	}
	if (!each && alike)
		add_usage(table, "mean worker", run->usages, alike);
	if (!each && alike < workers)
		add_usage(table, "straggler", &run->usages[alike], 1);
	add_usage(table, modes[run->job.mode].serve ? "server" : "master", &run->usages[workers],
		  1);
	return table;
}

static struct table *run_table(const struct run *runs, size_t count)
{
	struct table *table = table_new(run_columns, ARRAY_SIZE(run_columns));

	for (const struct run *run = runs; run < runs + count; run++) {
		table_text(table, modes[run->job.mode].name);
		table_integer(table, run->job.workers);
		table_real(table, run->job.straggler > 1 ? run->job.straggler : NAN);
		table_integer(table, run->outcome.passes);
		table_real(table, run->outcome.objective);
		table_real(table, run->read_seconds);
		table_real(table, run->fit_seconds);
		table_integer(table, run_usage(run).sent);
		table_real(table, speed_up(runs, run));
	}
	return table;
}

static void add_integer(json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

static void add_real(json_object *object, const char *key, double value)
{
	json_object_object_add(object, key, json_real(value));
}

static void add_table(json_object *object, const char *key, struct table *table)
{
	json_object_object_add(object, key, table_json(table));
	table_free(table);
}

static void add_quality(json_object *object, const struct score *score, enum loss_kind loss)
{
	bool classes = loss == LOSS_LOGISTIC;

	add_real(object, "accuracy", classes ? (double)score->right / score->rows : NAN);
	if (classes)
		add_integer(object, "right", score->right);
	else
		add_real(object, "mean_squared_error", score->squared_error / score->rows);
}

static json_object *score_json(const struct score *score, enum loss_kind loss)
{
	json_object *object = json_object_new_object();

	add_integer(object, "rows", score->rows);
	add_quality(object, score, loss);
	return object;
}

static void print_json(const struct run *runs, size_t count)
{
	const struct run *run = &runs[count - 1];
	const struct problem *problem = &run->preparation->problem;
	json_object *object = json_object_new_object();

	add_real(object, "objective", run->outcome.objective);
	add_quality(object, run->test.rows ? &run->test : &run->training, problem->loss);
	add_integer(object, "rows", problem->rows);
	add_integer(object, "features", run->features);
	add_integer(object, "rows_left_out", run->profile.unlabelled);
	json_object_object_add(object, "classes", classes_json(&run->schema->classes));
	json_object_object_add(object, "loss", json_text(losses[problem->loss].name));
	add_real(object, "l2", problem->l2);
	json_object_object_add(object, "mode", json_text(modes[run->job.mode].name));
	add_integer(object, "workers", run->job.workers);
	add_integer(object, "machines", run->job.machines);
	add_integer(object, "workers_lost", run->deaths);
	json_object_object_add(object, "converged",
			       json_object_new_boolean(run->outcome.converged));
	add_real(object, "gap", run->outcome.gap);
	add_integer(object, "passes", run->outcome.passes);
	add_real(object, "wall_seconds", run_seconds(run));
	add_real(object, "cpu_seconds", cpu_seconds(run));
	add_integer(object, "bytes_sent", run_usage(run).sent);
	add_integer(object, "peak_memory", run_usage(run).peak_memory);
	json_object_object_add(object, "training", score_json(&run->training, problem->loss));
	if (run->test.rows)
		json_object_object_add(object, "test", score_json(&run->test, problem->loss));
	add_table(object, "columns", field_table(run, true));
	add_table(object, "time", usage_table(run, true));
	add_table(object, "runs", run_table(runs, count));
	json_print(object);
}

static void print_score(const char *name, const struct score *score, enum loss_kind loss)
{
	if (loss == LOSS_LOGISTIC)
		printf("%-10s accuracy %g%% (%" PRIu64 " of %" PRIu64 " rows)\n", name,
		       100.0 * score->right / score->rows, score->right, score->rows);
	else
		printf("%-10s mean squared error %g (%" PRIu64 " rows)\n", name,
		       score->squared_error / score->rows, score->rows);
}

static void print_problem(const struct run *run)
{
	const struct problem *problem = &run->preparation->problem;
	const struct values *classes = &run->schema->classes;
	g_autofree char *list = list_values(classes);
	g_autofree char *names =
		text_printable(values_count(classes) == 2 ? values_at(classes, 1)->text : list);

	if (run->schema->width) {
		table_finish(field_table(run, false), NULL, false);
		putchar('\n');
	}
	printf("data       %" PRIu64 " rows, %u features%s\n", problem->rows, run->features,
	       run->schema->zero_based ? " (index 0 is the model's feature 1)" : "");
	printf("model      %s loss, l2 %g%s", losses[problem->loss].name, problem->l2,
	       problem->bias ? ", with a bias" : "");
	if (values_count(classes) == 2)
		printf("; the positive class is %s", names);
	else if (values_count(classes))
		printf("; %zu classes, each against the rest: %s", values_count(classes), names);
	putchar('\n');
}

static void print_text(const struct run *runs, size_t count)
{
	const struct run *run = &runs[count - 1];
	enum loss_kind loss = run->preparation->problem.loss;

	print_problem(run);
	printf("objective  %.10g, %s %" PRIu64 " passes\n", run->outcome.objective,
	       run->outcome.converged ? "converged in" : "NOT converged after",
	       run->outcome.passes);
	print_score("training", &run->training, loss);
	if (run->test.rows)
		print_score("test", &run->test, loss);
	printf("run        %s, %u worker%s", modes[run->job.mode].name, run->job.workers,
	       run->job.workers == 1 ? "" : "s");
	if (run->job.machines > 1)
		printf(" on %u machines", run->job.machines);
	printf(": %s wall, %s CPU, %s of memory, %s sent\n\n", format_time(run_seconds(run)).text,
	       format_time(cpu_seconds(run)).text, format_size(run_usage(run).peak_memory).text,
	       format_size(run_usage(run).sent).text);
	table_finish(usage_table(run, false), NULL, false);
	if (count > 1) {
		putchar('\n');
		table_finish(run_table(runs, count), NULL, false);
	}
}

void report(const struct run *runs, size_t count)
{
	(output_options.json ? print_json : print_text)(runs, count);
}
