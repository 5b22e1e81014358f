// SPDX-License-Identifier: MIT
/* `sluice bench task`: what a kernel task costs, alone, in batches, and in a deep queue. */
#include <sched.h>
#include <stdlib.h>

#include <sluice.h>

#include "commands.h"
#include "common/output.h"
#include "common/spread.h"
#include "common/table.h"
#include "common/text.h"

#define ROUNDS 7
#define TASKS 4096 /* in each round, and in the largest batch */
#define PROBES 500
#define MOVE_SIZE (256 * 1024L)
#define OPTION_DEPTH 0x100

static struct sluice_task tasks[TASKS];

static int check(int ret, const char *what)
{
	if (ret < 0)
		die(EXIT_FAILURE, "cannot %s: %s", what, sluice_strerror(ret));
	return ret;
}

static sluice_queue *new_queue(void)
{
	sluice_queue *queue;

	check(sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue), "open a queue");
	return queue;
}

static void fill(struct sluice_task task)
{
	for (size_t i = 0; i < TASKS; i++)
		tasks[i] = task;
}

static void add_row(struct table *table, const char *name, size_t batch, size_t depth,
		    const double seconds[ROUNDS])
{
	double median = median_of(seconds, ROUNDS);

	table_text(table, name);
	table_integer(table, (int64_t)batch);
	table_integer(table, (int64_t)depth);
	table_real(table, median);
	table_real(table, 1 / median);
}

/* Times the first @batch of the tasks, from their submit until their results are cleared. */
static void time_batches(struct table *table, sluice_queue *queue, const char *name, size_t batch,
			 size_t total)
{
	double seconds[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		int64_t start = sluice_now();

		for (size_t done = 0; done < total; done += batch)
			if (check(sluice_queue_run(queue, tasks, batch, NULL, SLUICE_FOREVER),
				  "run"))
				die(EXIT_FAILURE, "%s: a task failed", name);
		seconds[round] = (double)(sluice_now() - start) / 1e9 / (double)total;
	}
	add_row(table, name, batch, 0, seconds);
}

static void time_empty(struct table *table, sluice_queue *queue)
{
	static uint64_t previous[TASKS];

	fill((struct sluice_task){ .kind = SLUICE_TASK_NOP });
	for (size_t batch = 1; batch <= TASKS; batch *= 16)
		time_batches(table, queue, "empty", batch, batch == 1 ? TASKS / 16 : TASKS);
	for (size_t i = 1; i < TASKS; i++) {
		previous[i] = SLUICE_IN_BATCH(i - 1);
		tasks[i].after = &previous[i];
		tasks[i].nr_after = 1;
	}
	time_batches(table, queue, "empty, each after the last", 256, TASKS);
}

static void time_moves(struct table *table, sluice_queue *queue)
{
	const size_t batch = 16, size = 2 * batch * MOVE_SIZE;
	void *memory;
	int buffer;

	check(sluice_alloc(size, &memory), "allocate");
	buffer = check(sluice_queue_add_buffer(queue, memory, size), "add a buffer");
	for (size_t i = 0; i < batch; i++) {
		struct sluice_place to = { buffer, 2 * i * MOVE_SIZE };
		struct sluice_place from = { buffer, to.offset + MOVE_SIZE };

		tasks[i] = (struct sluice_task){ .kind = SLUICE_TASK_COPY,
						 .copy = { to, from, MOVE_SIZE } };
	}
	time_batches(table, queue, "copy 256 KiB", batch, batch);
	for (size_t i = 0; i < batch; i++) {
		struct sluice_place to = tasks[i].copy.to, from = tasks[i].copy.from;

		tasks[i] = (struct sluice_task){
			.kind = SLUICE_TASK_REDUCE,
			.reduce = { to, to, from, MOVE_SIZE / sizeof(float), SLUICE_F32,
				    SLUICE_SUM },
		};
	}
	time_batches(table, queue, "sum 256 KiB of f32", batch, batch);
	sluice_free(memory);
}

/* A queue whose tasks are all pinned to one CPU, which a sleeper keeps from running them. */
struct backlog {
	sluice_queue *queue;
	struct sluice_task empty;
	uint64_t sleeper;
	size_t depth;
	double submit[ROUNDS], complete[ROUNDS];
};

static uint64_t add_sleeper(const struct backlog *backlog)
{
	struct sluice_task task = backlog->empty;
	uint64_t id;

	task.kind = SLUICE_TASK_SLEEP;
	task.sleep.time = INT64_MAX;
	task.priority = 1;
	check(sluice_queue_submit(backlog->queue, &task, 1, &id), "submit");
	return id;
}

static void build_backlog(struct backlog *backlog, size_t depth, unsigned int cpu)
{
	*backlog = (struct backlog){
		.queue = new_queue(),
		.empty = { .kind = SLUICE_TASK_NOP, .flags = SLUICE_TASK_PINNED, .cpu = cpu },
		.depth = depth,
	};
	backlog->sleeper = add_sleeper(backlog);
	fill(backlog->empty);
	for (size_t left = depth, batch; left; left -= batch) {
		batch = left < TASKS ? left : TASKS;
		check(sluice_queue_submit(backlog->queue, tasks, batch, NULL), "fill the queue");
	}
}

/* Submits tasks one at a time, ahead of the backlog, and then lets just those run. */
static void probe_backlog(struct backlog *backlog, int round)
{
	struct sluice_task_result first, next;
	struct sluice_task probe = backlog->empty;
	uint64_t ids[PROBES], sleeper = backlog->sleeper;
	int64_t start = sluice_now();

	probe.priority = 1;
	for (size_t i = 0; i < PROBES; i++)
		check(sluice_queue_submit(backlog->queue, &probe, 1, &ids[i]), "submit");
	backlog->submit[round] = (double)(sluice_now() - start) / 1e9 / PROBES;

	backlog->sleeper = add_sleeper(backlog);
	check(sluice_queue_cancel(backlog->queue, sleeper), "cancel");
	check(sluice_queue_wait(backlog->queue, ids, PROBES, SLUICE_FOREVER), "wait");
	/* Empty tasks share readings of the clock, but the sleeper that follows has its own. */
	check(sluice_queue_results(backlog->queue, ids, 1, &first), "get a result");
	do
		check(sluice_queue_results(backlog->queue, &backlog->sleeper, 1, &next),
		      "get a result");
	while (!next.started);
	check(sluice_queue_clear(backlog->queue, ids, PROBES), "clear");
	backlog->complete[round] = (double)(next.started - first.started) / 1e9 / PROBES;
}

static void time_depths(struct table *table, size_t depth)
{
	unsigned int cpu = sched_getcpu();
	struct backlog backlogs[2];

	build_backlog(&backlogs[0], 10, cpu);
	build_backlog(&backlogs[1], depth, cpu);
	for (int round = 0; round < ROUNDS; round++)
		for (int i = 0; i < 2; i++)
			probe_backlog(&backlogs[i], round);
	for (int i = 0; i < 2; i++)
		add_row(table, "submit", 1, backlogs[i].depth, backlogs[i].submit);
	for (int i = 0; i < 2; i++) {
		add_row(table, "complete", PROBES, backlogs[i].depth, backlogs[i].complete);
		sluice_queue_free(backlogs[i].queue);
	}
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	if (key != OPTION_DEPTH)
		return ARGP_ERR_UNKNOWN;
	*(size_t *)state->input = option_integer("--depth", arg, 0, INT32_MAX);
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "depth", OPTION_DEPTH, "N", 0, "tasks in the deep queue (100000)", 0 },
		{},
	};
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.children = json_option,
		.doc = "Time kernel tasks on a private queue. Each figure is a median of 7 rounds.\v"
		       "Example:\n  sluice bench task --depth 500000",
	};
	static const struct column columns[] = {
		{ "case", "CASE", COLUMN_TEXT, 0 },	  { "batch", "BATCH", COLUMN_NUMBER, 0 },
		{ "queued", "QUEUED", COLUMN_NUMBER, 0 }, { "time", "EACH", COLUMN_TIME, 0 },
		{ "rate", "TASKS/S", COLUMN_NUMBER, 0 },
	};
	size_t depth = 100000;
	struct table *table;
	sluice_queue *queue;

	argp_parse(&argp, argc, argv, 0, NULL, &depth);
	need_module(EXIT_FAILURE);
	table = table_new(columns, ARRAY_SIZE(columns));
	queue = new_queue();
	time_empty(table, queue);
	time_moves(table, queue);
	sluice_queue_free(queue);
	time_depths(table, depth);
	table_finish(table, "results", output_options.json);
	return EXIT_SUCCESS;
}

const struct command bench_task_command = { "task", "time kernel tasks", run };
