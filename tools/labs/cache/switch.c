// SPDX-License-Identifier: MIT
/*
 * Two tasks take turns on one CPU. With nothing to do, a turn is the switch itself. When each
 * reads its own data in its turn, and both do not fit in the cache, it has to refill that too.
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cache.h"
#include "chase.h"

#define TRIAL 5e-3
#define USUAL_L2 (512 << 10)
#define WARM_TURNS 2

struct ping_pong {
	struct lab *lab;
	struct chase data[2];
	uint64_t steps; /* of reading, in a turn */
	uint64_t turns; /* of each task */
	const struct kind *kind;
	int pipes[2][2]; /* to each task */
};

struct task {
	struct ping_pong *ping_pong;
	int index;
};

struct kind {
	const char *name;
	void (*start)(struct task *tasks);
	/* Returns when it is this task's turn again. */
	void (*pass)(const struct task *task);
};

static void *take_turns(void *context)
{
	const struct task *task = context;
	struct ping_pong *ping_pong = task->ping_pong;

	for (uint64_t turn = 0; turn < WARM_TURNS + ping_pong->turns; turn++) {
		if (turn == WARM_TURNS && !task->index)
			watch_start(ping_pong->lab);
		if (ping_pong->steps)
			chase_walk(&ping_pong->data[task->index], ping_pong->lab->cpus[0],
				   ping_pong->steps, 0);
		ping_pong->kind->pass(task);
	}
	if (!task->index)
		watch_stop(ping_pong->lab);
	return NULL;
}

static void start_alone(struct task *tasks)
{
	take_turns(tasks);
}

/* Takes the other's turn too, on the same data. */
static void pass_to_self(const struct task *task)
{
	struct ping_pong *ping_pong = task->ping_pong;

	chase_walk(ping_pong->data, ping_pong->lab->cpus[0], ping_pong->steps, 0);
}

static void *first_coroutine(void *context)
{
	struct task *tasks = context;
	int error = sluice_co_spawn(take_turns, &tasks[1], NULL);

	if (error)
		die_errno(EXIT_FAILURE, error, "cannot start a coroutine");
	return take_turns(tasks);
}

static void start_coroutines(struct task *tasks)
{
	int error = sluice_co_run(1, first_coroutine, tasks);

	if (error)
		die_errno(EXIT_FAILURE, error, "cannot run coroutines");
}

static void pass_by_yield(const struct task *task)
{
	sluice_co_yield();
}

static bool await_turn(const struct task *task)
{
	char byte;

	return read(task->ping_pong->pipes[task->index][0], &byte, 1) == 1;
}

static void pass_by_pipe(const struct task *task)
{
	if (write(task->ping_pong->pipes[!task->index][1], "", 1) != 1)
		die_errno(EXIT_FAILURE, errno, "cannot pass the turn");
	/* The second task's last wait ends when the first closes its pipe. */
	if (!await_turn(task) && !task->index)
		die(EXIT_FAILURE, "the other process has ended");
}

static void *run_second(void *task)
{
	return await_turn(task) ? take_turns(task) : NULL;
}

static void open_pipes(struct ping_pong *ping_pong)
{
	if (pipe(ping_pong->pipes[0]) || pipe(ping_pong->pipes[1]))
		die_errno(EXIT_FAILURE, errno, "cannot make a pipe");
}

/* Closes the ends that @task uses. */
static void close_pipes(const struct task *task)
{
	close(task->ping_pong->pipes[task->index][0]);
	close(task->ping_pong->pipes[!task->index][1]);
}

static void start_threads(struct task *tasks)
{
	GThread *second;

	open_pipes(tasks->ping_pong);
	second = g_thread_new("second", run_second, &tasks[1]);
	take_turns(tasks);
	close_pipes(&tasks[0]);
	g_thread_join(second);
	close_pipes(&tasks[1]);
}

static void start_processes(struct task *tasks)
{
	pid_t second;

	open_pipes(tasks->ping_pong);
	fflush(stdout);
	second = fork();
	if (second < 0)
		die_errno(EXIT_FAILURE, errno, "cannot start a process");
	close_pipes(&tasks[!!second]);
	if (!second) {
		run_second(&tasks[1]);
		_exit(EXIT_SUCCESS);
	}
	take_turns(tasks);
	close_pipes(&tasks[0]);
	waitpid(second, NULL, 0);
}

enum {
	COROUTINE,
	THREAD,
	PROCESS,
	KINDS
};

static const struct kind alone = { "alone", start_alone, pass_to_self };
static const struct kind kinds[KINDS] = {
	[COROUTINE] = { "coroutine", start_coroutines, pass_by_yield },
	[THREAD] = { "thread", start_threads, pass_by_pipe },
	[PROCESS] = { "process", start_processes, pass_by_pipe },
};

struct results {
	struct sample warm, bare[KINDS], loaded[KINDS];
	struct sample refill[KINDS]; /* loaded less the other two, round by round */
};

static double trial(struct lab *lab, void *context, uint64_t count)
{
	struct ping_pong *ping_pong = context;
	struct task tasks[] = { { ping_pong, 0 }, { ping_pong, 1 } };

	ping_pong->turns = count;
	ping_pong->kind->start(tasks);
	return 2.0 * count;
}

static double take(struct ping_pong *ping_pong, const struct kind *kind, bool loaded,
		   struct sample *sample)
{
	ping_pong->kind = kind;
	ping_pong->steps = loaded ? ping_pong->data->nodes->len : 0;
	sample_take(ping_pong->lab, sample, TRIAL, trial, ping_pong);
	return sample->times[sample->taken - 1];
}

static void measure(struct lab *lab, size_t size, struct results *results)
{
	struct ping_pong ping_pong = { .lab = lab };

	for (int i = 0; i < 2; i++) {
		chase_init(&ping_pong.data[i], lab, size, true);
		chase_grow(&ping_pong.data[i], size / lab_line(lab), lab_line(lab));
	}
	for (unsigned int round = 0; round < lab->rounds; round++) {
		double warm = take(&ping_pong, &alone, true, &results->warm);

		for (int i = 0; i < KINDS; i++) {
			double bare = take(&ping_pong, &kinds[i], false, &results->bare[i]);
			double loaded = take(&ping_pong, &kinds[i], true, &results->loaded[i]);

			results->refill[i].times[results->refill[i].taken++] = loaded - bare - warm;
		}
	}
	for (int i = 0; i < 2; i++)
		chase_destroy(&ping_pong.data[i]);
}

static void read_result(struct report *report, size_t size, const struct results *results)
{
	double refill = sample_median(&results->refill[PROCESS]);

	report_say(report,
		   "A switch takes %s between coroutines, %s between threads and %s between "
		   "processes; ",
		   format_time(sample_median(&results->bare[COROUTINE])).text,
		   format_time(sample_median(&results->bare[THREAD])).text,
		   format_time(sample_median(&results->bare[PROCESS])).text);
	if (sample_timing(&results->refill[PROCESS]).low > 0)
		report_say(
			report,
			"a process that reads %s in each turn then loses %s more to refilling the "
			"cache.",
			format_size(size).text, format_time(refill).text);
	else
		report_say(report, "the cost of refilling %s is lost in the noise.",
			   format_size(size).text);
}

static void add_row(struct report *report, const char *kind, size_t size, double refill,
		    const struct sample *turn)
{
	table_text(report->rows, kind);
	table_integer(report->rows, size);
	table_real(report->rows, refill);
	table_real(report->rows, sample_median(turn));
	report_end_row(report, turn);
}

void switch_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "kind", "BETWEEN", COLUMN_TEXT, 0 },
		{ "data", "DATA", COLUMN_SIZE, 0 },
		{ "refill", "REFILL", COLUMN_TIME, 0 },
		{ "seconds", "TURN", COLUMN_TIME, 0 },
	};
	/* One task's data fits in L2, and both tasks' do not. */
	size_t size = (lab->hardware.levels[1].size ?: USUAL_L2) / 4 * 3;
	g_autofree struct results *results = g_new0(struct results, 1);

	report_table(report, columns);
	measure(lab, size, results);
	report->chart = plot_bars("Switching", (struct plot_axis){ "time", PLOT_SECONDS, true });
	for (int i = 0; i < KINDS; i++) {
		add_row(report, kinds[i].name, 0, NAN, &results->bare[i]);
		plot_bar_spread(report->chart, "switch", kinds[i].name,
				sample_spread(&results->bare[i]));
		plot_bar_spread(report->chart, "refill", kinds[i].name,
				sample_spread(&results->refill[i]));
	}
	add_row(report, "no switch", size, NAN, &results->warm);
	for (int i = 0; i < KINDS; i++)
		add_row(report, kinds[i].name, size, sample_median(&results->refill[i]),
			&results->loaded[i]);
	read_result(report, size, results);
}
