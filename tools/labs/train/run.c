// SPDX-License-Identifier: MIT
/* One fit, as the master sees it. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/command.h"
#include "train.h"
#include "vector.h"

#define PROGRESS_INTERVAL 100000000

static struct run *current;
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

static void note_progress(const struct progress *progress)
{
	g_array_append_vals(current->progress, progress, 1);
	progress_show("%s: %.1f s, pass %" PRIu64 ", objective %.10g",
		      modes[current->job.mode].name, progress->seconds, progress->outcome.passes,
		      progress->outcome.objective);
}

static void note_outcome(const struct outcome *outcome)
{
	note_progress(&(struct progress){ seconds_since(fit_start), *outcome });
}

static void wait_for(struct master *master, const char *activity)
{
	progress_show("%s...", activity);
	master_wait(master);
}

static void fit_with_server(struct run *run, struct master *master)
{
	const struct problem *problem = &run->model.preparation->problem;
	struct descent descent;

	descent_init(&descent, problem, run->job.goal, note_outcome);
	meter_enter(COMPUTING);
	modes[run->job.mode].serve(master, &descent);
	run->outcome = descent.outcome;
	basis_weights(&problem->basis, problem->size, descent.point, run->model.weights);
	descent_free(&descent);
	for (unsigned int i = 0; i < run->job.workers; i++)
		sluice_rchan_close(master->workers[i].inbox, NULL);
}

static void fit_without_server(struct run *run, struct master *master)
{
	const struct problem *problem = &run->model.preparation->problem;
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
	run->outcome = fitted->outcome;
	basis_weights(&problem->basis, problem->size, fitted->point, run->model.weights);
}

/* Scores @dataset if it is the test file, and the rows that the workers hold if it is NULL. */
static struct score score(struct run *run, struct master *master, const struct dataset *dataset)
{
	size_t count = run->model.preparation->problem.size;
	size_t size = sizeof(struct scoring) + count * sizeof(double);
	g_autofree struct scoring *scoring = g_malloc0(size);
	struct score total = {};
	uint64_t lines = 0;

	if (dataset)
		scoring->test = dataset->file;
	scoring->classes = run->model.classes;
	vector_copy(scoring->weights, run->model.weights, count);
	master_call(master, "score", scoring, size);
	wait_for(master, "scoring");
	for (unsigned int i = 0; i < run->job.workers; i++) {
		const struct scored *scored = master_value(master, i, NULL);

		if (!scored->ok)
			dataset_refuse(dataset, lines, &scored->fault);
		if (!dataset)
			run->usages[i] = scored->usage;
		lines += scored->fault.line;
		total.rows += scored->score.rows;
		total.right += scored->score.right;
		total.squared_error += scored->score.squared_error;
	}
	if (dataset && !total.rows)
		fail(EXIT_USAGE, "%s: has no rows", dataset->name);
	return total;
}

static void read_shards(struct run *run, struct master *master, sluice_pool *pool,
			const struct settings *settings)
{
	g_autofree char *uuid = g_uuid_string_random();
	int64_t start = sluice_now();

	g_strlcpy(run->job.name, uuid, sizeof(run->job.name));
	meter_start(WAITING);
	master_start(master, pool, &run->job,
		     &(struct input){ .file = settings->training.file, .csv = settings->csv });
	wait_for(master, "reading");
	meter_enter(READING);
	problem_define(master, settings, &run->model);
	run->job = master->job;
	master_prepare(master, run->model.preparation);
	wait_for(master, "reading");
	run->read_seconds = seconds_since(start);
}

void run_fit(struct run *run, sluice_pool *pool, const struct settings *settings, bool final)
{
	struct master master;

	current = run;
	run->progress = g_array_new(false, false, sizeof(struct progress));
	run->usages = g_new0(struct usage, run->job.workers + 1);
	read_shards(run, &master, pool, settings);

	run->model.weights = vector_new(run->model.preparation->problem.size);
	fit_start = sluice_now();
	master_fit(&master);
	(modes[run->job.mode].serve ? fit_with_server : fit_without_server)(run, &master);
	run->fit_seconds = seconds_since(fit_start);
	run->usages[run->job.workers] = meter_read();
	note_outcome(&run->outcome);

	if (final && settings->model_path)
		model_write(&run->model, settings->model_path);
	run->training = score(run, &master, NULL);
	if (final && settings->test.name)
		run->test = score(run, &master, &settings->test);
	for (unsigned int i = 0; i < run->job.workers; i++)
		run->deaths += master.workers[i].deaths;
	master_finish(&master);
	progress_clear();
}

void run_free(struct run *run)
{
	g_free(run->model.preparation);
	g_free(run->model.weights);
	g_free(run->usages);
	g_array_unref(run->progress);
}
