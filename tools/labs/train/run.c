// SPDX-License-Identifier: MIT
/* One fit, as the master sees it. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "common/command.h"
#include "train.h"
#include "vector.h"

#define PROGRESS_INTERVAL 100000000

static struct run *current;
static size_t vectors_left; /* after the one being fitted */
static int64_t fit_start;
static bool progress_shown;

/* One line that is rewritten, if standard error is a terminal. */
static __attribute__((format(printf, 1, 2))) void progress_show(const char *format, ...)
{
	static const char *last_format;
	static int64_t last;
	va_list arguments;

	/* Another kind of line shows at once. */
	if (format == last_format && sluice_now() - last < PROGRESS_INTERVAL)
		return;
	last_format = format;
	last = sluice_now();
	if (!isatty(STDERR_FILENO))
		return;
	va_start(arguments, format);
	fputs("\r\033[K", stderr);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	progress_shown = true;
}

void progress_clear(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}

static struct outcome outcome_sum(struct outcome a, struct outcome b)
{
	return (struct outcome){ a.objective + b.objective, a.gap + b.gap, a.passes + b.passes,
				 a.converged && b.converged };
}

/* A class that has yet to be fitted has weights of zero, and so a loss of log 2. */
static void note_progress(const struct progress *part)
{
	struct progress whole = { part->seconds, outcome_sum(current->outcome, part->outcome) };

	whole.outcome.objective += vectors_left * M_LN2;
	g_array_append_val(current->progress, whole);
	progress_show("%s: %.1f s, pass %" PRIu64 ", objective %.10g",
		      modes[current->job.mode].name, whole.seconds, whole.outcome.passes,
		      whole.outcome.objective);
}

static void note_outcome(const struct outcome *outcome)
{
	note_progress(&(struct progress){ seconds_since(fit_start), *outcome });
}

static struct outcome fit_with_server(struct run *run, struct master *master, double *weights)
{
	const struct problem *problem = &run->preparation->problem;
	struct descent descent;

	descent_init(&descent, problem, run->job.goal, note_outcome);
	meter_enter(COMPUTING);
	modes[run->job.mode].serve(master, &descent);
	basis_weights(&problem->basis, problem->size, descent.point, weights);
	descent_free(&descent);
	for (unsigned int i = 0; i < run->job.workers; i++)
		sluice_rchan_close(master->workers[i].inbox, NULL);
	return descent.outcome;
}

static struct outcome fit_without_server(struct run *run, struct master *master, double *weights)
{
	const struct problem *problem = &run->preparation->problem;
	const struct fitted *fitted;
	struct progress progress;
	enum master_event event;

	do {
		event = master_select(master);
		if (event == A_CALL_ENDED)
			master_check(master);
		while (sluice_rchan_take(master->inbox, &progress, sizeof(progress), 0) > 0)
			note_progress(&progress);
	} while (event != ALL_CALLS_RETURNED);
	fitted = master_value(master, 0, NULL);
	basis_weights(&problem->basis, problem->size, fitted->point, weights);
	return fitted->outcome;
}

/* Of two classes, the later is the positive one: the higher number, or "yes" or "spam". */
static void fit(struct run *run, struct master *master)
{
	const struct values *classes = &run->schema->classes;
	size_t vectors = weight_vectors(classes), size = run->preparation->problem.size;

	run->weights = vector_new(vectors * size);
	run->outcome.converged = true;
	fit_start = sluice_now();
	for (size_t i = 0; i < vectors; i++) {
		size_t count = values_count(classes);
		struct outcome outcome;

		vectors_left = vectors - 1 - i;
		if (count)
			master->job.positive =
				values_at(classes, class_in_other_order(i, count))->key;
		master_fit(master);
		outcome = (modes[run->job.mode].serve ? fit_with_server : fit_without_server)(
			run, master, run->weights + i * size);
		note_outcome(&outcome);
		run->outcome = outcome_sum(run->outcome, outcome);
	}
	run->fit_seconds = seconds_since(fit_start);
}

static void call_score(const struct run *run, struct master *master, const struct dataset *dataset)
{
	size_t count = run->preparation->problem.size * weight_vectors(&run->schema->classes);
	g_autofree char *schema = schema_to_json(run->schema);
	size_t length = strlen(schema), size = sizeof(struct scoring) + count * sizeof(double);
	g_autofree struct scoring *scoring = g_malloc0(size + length + 1);

	if (dataset)
		scoring->test = dataset->file;
	scoring->nr_weights = count;
	vector_copy(scoring->weights, run->weights, count);
	memcpy(scoring->weights + count, schema, length + 1);
	master_call(master, "score", scoring, size + length + 1);
	progress_show("scoring...");
	master_wait(master);
	/* A worker that dies before its value is fetched is replaced, and the call made again. */
	for (unsigned int i = 0; i < run->job.workers; i++)
		master_value(master, i, NULL);
}

/* Scores @dataset if it is the test file, and the rows that the workers hold if it is NULL. */
static struct score score(struct run *run, struct master *master, struct dataset *dataset)
{
	uint64_t lines = 0, unlabelled = 0;
	struct score total = {};

	call_score(run, master, dataset);
	for (unsigned int i = 0; i < run->job.workers; i++) {
		const struct scored *scored = master_value(master, i, NULL);

		if (dataset && dataset_retry(dataset, &scored->fault))
			return score(run, master, dataset);
		if (dataset && !scored->ok)
			dataset_refuse(dataset, lines, &scored->fault);
		if (!dataset)
			run->usages[i] = scored->usage;
		lines += scored->fault.line;
		unlabelled += scored->unlabelled;
		total.rows += scored->score.rows;
		total.right += scored->score.right;
		total.squared_error += scored->score.squared_error;
	}
	progress_clear();
	if (dataset && unlabelled)
		complain("%s: rows left out for having no label: %" PRIu64, dataset->name,
			 unlabelled);
	if (dataset && !total.rows)
		fail(EXIT_USAGE, "%s: has no rows", dataset->name);
	return total;
}

static void read_shards(struct run *run, struct master *master, sluice_pool *pool,
			struct settings *settings)
{
	int64_t start = sluice_now();

	meter_start(WAITING);
	progress_show("reading...");
	master_start(master, pool, &run->job);
	problem_define(master, settings, run);
	run->job = master->job;
	master_prepare(master, run->preparation);
	master_wait(master);
	run->read_seconds = seconds_since(start);
}

void run_fit(struct run *run, sluice_pool *pool, struct settings *settings, bool final)
{
	struct master master;

	current = run;
	run->progress = g_array_new(false, false, sizeof(struct progress));
	run->usages = g_new0(struct usage, run->job.workers + 1);
	read_shards(run, &master, pool, settings);
	progress_clear();
	if (final && run->profile.unlabelled)
		complain("%s: rows left out for having no label: %" PRIu64 ", from line %" PRIu64,
			 settings->training.name, run->profile.unlabelled,
			 settings->training.reader.lines_before + run->profile.first_unlabelled);
	fit(run, &master);
	run->usages[run->job.workers] = meter_read();

	if (final && settings->model_path)
		model_save(run, settings->model_path);
	run->training = score(run, &master, NULL);
	if (final && settings->test.name)
		run->test = score(run, &master, &settings->test);
	for (unsigned int i = 0; i < run->job.workers; i++)
		run->deaths += master.workers[i].deaths;
	master_finish(&master);
}

void run_free(struct run *run)
{
	profile_clear(&run->profile);
	g_free(run->preparation);
	g_free(run->weights);
	g_free(run->usages);
	g_array_unref(run->progress);
}
