// SPDX-License-Identifier: MIT
/* The subcommands that concern the whole queue: `task queues`, pause and resume, and `worker`. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/output.h"
#include "task.h"
#include "worker.h"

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
				 const struct sluice_queue_state *state, uint64_t unpinned)
{
	const struct {
		const char *key;
		uint64_t value;
	} totals[] = {
		{ "queued_for_any", unpinned },	   { "workers", stats->workers },
		{ "slots", stats->slots },	   { "user_tasks", stats->user_tasks },
		{ "max_tasks", stats->max_tasks }, { "user_bytes", stats->user_bytes },
		{ "max_bytes", stats->max_bytes }, { "used_slots", state->used_slots },
	};
	json_object *document = must(json_object_new_object());

	json_object_object_add(document, "cpus", table_json(cpus));
	for (size_t i = 0; i < SLUICE_NR_TASK_STATES; i++)
		json_object_object_add(document, state_names[i],
				       json_object_new_int64(stats->tasks[i]));
	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		json_object_object_add(document, totals[i].key,
				       json_object_new_int64(totals[i].value));
	json_object_object_add(document, "paused", json_object_new_boolean(state->paused));
	json_print(document);
}

static void print_queues(struct table *cpus, const struct sluice_queue_stats *stats,
			 const struct sluice_queue_state *state, uint64_t unpinned)
{
	table_print(cpus);
	printf("\nTasks:    %llu queued for any CPU, %llu waiting\n", (unsigned long long)unpinned,
	       stats->tasks[SLUICE_TASK_WAITING]);
	printf("Slots:    %u of %u in use%s\n", state->used_slots, state->slots,
	       state->paused ? "; paused" : "");
	if (stats->workers)
		printf("Workers:  %u\n", stats->workers);
	else
		printf("Workers:  none\n");
	printf("You hold: %llu of %llu tasks, %s of %s\n", stats->user_tasks, stats->max_tasks,
	       format_size((double)stats->user_bytes).text,
	       format_size((double)stats->max_bytes).text);
}

static int run_queues(int argc, char **argv)
{
	static const struct argp argp = {
		.doc = "Show your queue CPU by CPU, with its slots and your limits.\v"
		       "Example:\n  watch sluice task queues",
		.children = json_option,
	};
	struct sluice_queue_state state;
	sluice_queue *queue;
	struct sluice_cpu_stats *cpus = NULL;
	struct sluice_queue_stats stats;
	struct table *table;
	uint64_t unpinned;
	int err;

	argp_parse(&argp, argc, argv, 0, NULL, NULL);
	queue = open_queue(EXIT_FAILURE);
	state = queue_state(queue);
	err = sluice_queue_stats(queue, &stats, NULL, 0);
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
	(output_options.json ? print_queues_as_json : print_queues)(table, &stats, &state,
								    unpinned);
	table_free(table);
	free(cpus);
	return EXIT_SUCCESS;
}

static int set_paused(int argc, char **argv, bool paused, const char *doc)
{
	int err;

	argp_parse(&(struct argp){ .doc = doc }, argc, argv, 0, NULL, NULL);
	err = sluice_queue_pause(open_queue(EXIT_FAILURE), paused);
	if (err)
		die_errno(EXIT_FAILURE, err, "cannot change the queue");
	return EXIT_SUCCESS;
}

static int run_pause(int argc, char **argv)
{
	return set_paused(
		argc, argv, true,
		"Start no task until 'sluice task resume'. Those that are running go on.\v"
		"Example:\n  sluice task pause");
}

static int run_resume(int argc, char **argv)
{
	return set_paused(argc, argv, false,
			  "Let the tasks of a paused queue start again.\v"
			  "Example:\n  sluice task resume");
}

enum {
	OPTION_STOP = 0x100,
	OPTION_RECEIVE,
	OPTION_IGNORED
};

struct worker_request {
	unsigned int slots;
	bool stop;
	bool receive;
};

static const struct argp_option worker_options[] = {
	{ "jobs", 'j', "N", 0, "run up to N of the queue's commands at once", 0 },
	{ "stop", OPTION_STOP, NULL, 0,
	  "go back to one for each CPU, and wait for idle workers to leave", 0 },
	{ "receive", OPTION_RECEIVE, NULL, OPTION_HIDDEN, "be the worker of a program's submit",
	  0 },
	{ "detach", OPTION_IGNORED, NULL, OPTION_HIDDEN, "has no effect", 0 },
	{ "idle", OPTION_IGNORED + 1, "T", OPTION_HIDDEN, "has no effect", 0 },
	{}
};

static error_t parse_worker(int key, char *arg, struct argp_state *state)
{
	struct worker_request *request = state->input;

	if (key == 'j')
		request->slots = option_integer("-j", arg, 1, SLUICE_MAX_SLOTS);
	else if (key == OPTION_STOP)
		request->stop = true;
	else if (key == OPTION_RECEIVE)
		request->receive = true;
	else if (key != OPTION_IGNORED && key != OPTION_IGNORED + 1)
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp worker_argp = {
	.options = worker_options,
	.parser = parse_worker,
	.doc = "Set or show how many of your queue's commands run at once. Each submit starts a "
	       "worker for its own commands, so there is none to start.\v"
	       "Example:\n  sluice worker -j 1",
};

static int become_worker(void)
{
	sluice_worker *worker;
	int err = sluice_worker_receive(STDIN_FILENO, &worker);

	if (err)
		die_errno(EXIT_FAILURE, err, "cannot receive the commands");
	worker_detach(worker, NULL);
	return EXIT_SUCCESS;
}

static int stop(sluice_queue *queue)
{
	struct sluice_queue_stats stats;
	int err = sluice_queue_dismiss(queue) ?: sluice_queue_stats(queue, &stats, NULL, 0);

	if (err == -ETIMEDOUT)
		die(EXIT_FAILURE, "a worker does not leave; is it stopped?");
	if (err)
		die_errno(EXIT_FAILURE, err, "cannot reach the workers");
	if (stats.workers)
		complain("tasks are unfinished; their workers leave when they end");
	return EXIT_SUCCESS;
}

static int run_worker(int argc, char **argv)
{
	struct worker_request request = {};
	sluice_queue *queue;
	int err = 0;

	argp_parse(&worker_argp, argc, argv, 0, NULL, &request);
	if (request.stop && request.slots)
		die(EXIT_USAGE, "--stop takes no other option");
	if (request.receive)
		return become_worker();
	queue = open_queue(EXIT_FAILURE);
	if (request.stop)
		return stop(queue);
	if (request.slots)
		err = sluice_queue_set_slots(queue, request.slots);
	else
		printf("%u\n", queue_state(queue).slots);
	if (err)
		die_errno(EXIT_FAILURE, err, "cannot change the queue");
	return EXIT_SUCCESS;
}

const struct command task_queues_command = { "queues", "show each CPU's queue", run_queues };
const struct command task_pause_command = { "pause", "keep tasks from starting", run_pause };
const struct command task_resume_command = { "resume", "let tasks start again", run_resume };
const struct command worker_command = { "worker", "set how many commands run at once", run_worker };
