// SPDX-License-Identifier: MIT
/* `task ls` and `task queues`. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/output.h"
#include "common/table.h"
#include "task.h"

struct listing {
	struct table *table;
	size_t rows;
	double boot; /* the time of day at which the tasks' clock began */
};

static bool wants_json(int argc, char **argv, const char *doc)
{
	argp_parse(&(struct argp){ .doc = doc, .children = json_option }, argc, argv, 0, NULL,
		   NULL);
	return output_options.json;
}

static void cell_if(struct table *table, bool known, int64_t value)
{
	if (known)
		table_integer(table, value);
	else
		table_none(table);
}

static char *remark(const struct sluice_task_entry *entry)
{
	const struct sluice_task_result *result = &entry->result;
	struct phrase why = explain(result);

	if (entry->blocker)
		return must_format("for task %llu", entry->blocker);
	if (result->state == SLUICE_TASK_WAITING)
		return must_format("for its delay");
	if (result->state == SLUICE_TASK_RUNNING && result->reason)
		return must_format("stopping: %s", why.text);
	if (result->state == SLUICE_TASK_QUEUED && result->attempts)
		return must_format("to run again");
	if (result->attempts > 1)
		return must_format("%s%sattempt %u", why.text, *why.text ? ", " : "",
				   result->attempts);
	return *why.text ? must_format("%s", why.text) : NULL;
}

/* People see the columns with headings, which come first. */
static const struct column task_columns[] = {
	{ "id", "ID", COLUMN_NUMBER, 0 },	  { "state", "STATE", COLUMN_TEXT, 0 },
	{ "cpu", "CPU", COLUMN_NUMBER, 0 },	  { "priority", "PRI", COLUMN_NUMBER, 0 },
	{ "waited", "WAITED", COLUMN_TIME, 0 },	  { "ran", "RAN", COLUMN_TIME, 0 },
	{ "result", "RESULT", COLUMN_TEXT, 0 },	  { "label", "TASK", COLUMN_TEXT, 0 },
	{ "kind", NULL, COLUMN_TEXT, 0 },	  { "reason", NULL, COLUMN_TEXT, 0 },
	{ "exit", NULL, COLUMN_NUMBER, 0 },	  { "signal", NULL, COLUMN_NUMBER, 0 },
	{ "dependency", NULL, COLUMN_NUMBER, 0 }, { "attempts", NULL, COLUMN_NUMBER, 0 },
	{ "pid", NULL, COLUMN_NUMBER, 0 },	  { "worker", NULL, COLUMN_NUMBER, 0 },
	{ "submitted", NULL, COLUMN_TIME, 0 },	  { "started", NULL, COLUMN_TIME, 0 },
	{ "ended", NULL, COLUMN_TIME, 0 },
};

#define SHOWN_COLUMNS 8

static void add_shown(const struct sluice_task_entry *entry, void *arg)
{
	const struct sluice_task_result *result = &entry->result;
	struct listing *listing = arg;
	struct table *table = listing->table;
	bool started = result->started && result->state != SLUICE_TASK_QUEUED;
	uint64_t end = result->ended ?: (uint64_t)sluice_now();
	uint64_t start = started ? result->started : end;
	char *text = remark(entry);

	table_integer(table, (int64_t)result->id);
	table_text(table, state_names[result->state]);
	cell_if(table, result->cpu >= 0, result->cpu);
	table_integer(table, result->priority);
	table_real(table, (double)(start - result->submitted) / 1e9);
	table_real(table, started ? (double)(end - start) / 1e9 : NAN);
	table_text(table, text);
	table_text(table, *entry->label ? entry->label : kind_names[result->kind]);
	free(text);
}

static void add_details(const struct sluice_task_entry *entry, struct listing *listing)
{
	const struct sluice_task_result *result = &entry->result;
	uint64_t times[] = { result->submitted, result->started, result->ended };
	uint64_t other = result->reason == SLUICE_REASON_SKIPPED ? result->value : entry->blocker;
	bool exited = result->state == SLUICE_TASK_DONE || result->reason == SLUICE_REASON_EXIT;
	struct table *table = listing->table;

	table_text(table, kind_names[result->kind]);
	table_text(table, reason_names[result->reason]);
	cell_if(table, exited && result->kind == SLUICE_TASK_COMMAND, result->code);
	cell_if(table, result->reason == SLUICE_REASON_SIGNAL, result->code);
	cell_if(table, other, (int64_t)other);
	table_integer(table, result->attempts);
	cell_if(table, result->pid, result->pid);
	cell_if(table, result->worker, result->worker);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		table_real(table, times[i] ? listing->boot + (double)times[i] / 1e9 : NAN);
}

/* One task at a time, as there may be a million. */
static void print_as_json(const struct sluice_task_entry *entry, void *arg)
{
	int style = JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	struct listing *listing = arg;
	json_object *rows;

	listing->table = table_new(task_columns, ARRAY_SIZE(task_columns));
	add_shown(entry, listing);
	add_details(entry, listing);
	rows = table_json(listing->table);
	printf("%s\n  %s", listing->rows++ ? "," : "",
	       json_object_to_json_string_ext(json_object_array_get_idx(rows, 0), style));
	json_object_put(rows);
	table_free(listing->table);
}

static int run_ls(int argc, char **argv)
{
	bool json = wants_json(
		argc, argv,
		"List your tasks, until they are cleared. In JSON, times are in seconds.\vExample:\n"
		"  sluice task ls --json | jq '.tasks[] | select(.state == \"failed\")'");
	sluice_queue *queue = open_queue(EXIT_FAILURE);
	struct listing listing = {};
	struct timespec day;

	if (!json) {
		listing.table = table_new(task_columns, SHOWN_COLUMNS);
		for_all_tasks(queue, add_shown, &listing);
		table_finish(listing.table, "tasks", false);
		return EXIT_SUCCESS;
	}
	clock_gettime(CLOCK_REALTIME, &day);
	listing.boot = (double)day.tv_sec + (double)(day.tv_nsec - sluice_now()) / 1e9;
	printf("{ \"tasks\": [");
	for_all_tasks(queue, print_as_json, &listing);
	printf("\n] }\n");
	return EXIT_SUCCESS;
}

static struct table *cpu_table(const struct sluice_cpu_stats *cpus, size_t count)
{
	static const struct column columns[] = {
		{ "cpu", "CPU", COLUMN_NUMBER, 0 },
		{ "state", "STATE", COLUMN_TEXT, 0 },
		{ "queued", "QUEUED", COLUMN_NUMBER, 0 },
		{ "running", "RUNNING", COLUMN_NUMBER, 0 },
		{ "done", "DONE", COLUMN_NUMBER, 0 },
		{ "failed", "FAILED", COLUMN_NUMBER, 0 },
		{ "busy", "BUSY", COLUMN_TIME, 0 },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));

	for (size_t i = 0; i < count; i++) {
		const struct sluice_cpu_stats *cpu = &cpus[i];

		/* A virtual machine can have hundreds of possible CPUs that never come. */
		if (!cpu->online && !cpu->queued && !cpu->running && !cpu->done && !cpu->failed)
			continue;
		table_integer(table, (int64_t)i);
		table_text(table, cpu->online ? "online" : "offline");
		table_integer(table, (int64_t)cpu->queued);
		table_integer(table, cpu->running);
		table_integer(table, (int64_t)cpu->done);
		table_integer(table, (int64_t)cpu->failed);
		table_real(table, (double)cpu->busy / 1e9);
	}
	return table;
}

static void print_queues_as_json(struct table *cpus, const struct sluice_queue_stats *stats,
				 uint64_t unpinned)
{
	const struct {
		const char *key;
		uint64_t value;
	} totals[] = {
		{ "queued_for_any", unpinned },	   { "workers", stats->workers },
		{ "slots", stats->slots },	   { "user_tasks", stats->user_tasks },
		{ "max_tasks", stats->max_tasks }, { "user_bytes", stats->user_bytes },
		{ "max_bytes", stats->max_bytes },
	};
	json_object *document = must(json_object_new_object());

	json_object_object_add(document, "cpus", table_json(cpus));
	for (size_t i = 0; i < SLUICE_NR_TASK_STATES; i++)
		json_object_object_add(document, state_names[i],
				       json_object_new_uint64(stats->tasks[i]));
	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		json_object_object_add(document, totals[i].key,
				       json_object_new_uint64(totals[i].value));
	json_print(document);
}

static void print_queues(struct table *cpus, const struct sluice_queue_stats *stats,
			 uint64_t unpinned)
{
	table_print(cpus);
	printf("\nTasks:    %llu queued for any CPU, %llu waiting\n", (unsigned long long)unpinned,
	       stats->tasks[SLUICE_TASK_WAITING]);
	if (stats->workers)
		printf("Workers:  %u, for %u at once\n", stats->workers, stats->slots);
	else
		printf("Workers:  none; the next submit or wait starts one\n");
	printf("You hold: %llu of %llu tasks, %s of %s\n", stats->user_tasks, stats->max_tasks,
	       format_size((double)stats->user_bytes).text,
	       format_size((double)stats->max_bytes).text);
}

static int run_queues(int argc, char **argv)
{
	bool json = wants_json(argc, argv,
			       "Show your queue CPU by CPU, with its workers and your limits.\v"
			       "Example:\n  watch sluice task queues");
	sluice_queue *queue = open_queue(EXIT_FAILURE);
	struct sluice_cpu_stats *cpus = NULL;
	struct sluice_queue_stats stats;
	struct table *table;
	uint64_t unpinned;
	int err = sluice_queue_stats(queue, &stats, NULL, 0);

	if (!err) {
		cpus = must(calloc(stats.nr_cpus, sizeof(*cpus)));
		err = sluice_queue_stats(queue, &stats, cpus, stats.nr_cpus);
	}
	if (err)
		die_errno(EXIT_FAILURE, err, "cannot read the queue");
	unpinned = stats.tasks[SLUICE_TASK_QUEUED];
	for (size_t i = 0; i < stats.nr_cpus; i++)
		unpinned -= cpus[i].queued;
	table = cpu_table(cpus, stats.nr_cpus);
	(json ? print_queues_as_json : print_queues)(table, &stats, unpinned);
	table_free(table);
	free(cpus);
	return EXIT_SUCCESS;
}

const struct command task_ls_command = { "ls", "list the tasks", run_ls };
const struct command task_queues_command = { "queues", "show each CPU's queue", run_queues };
