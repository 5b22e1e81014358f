// SPDX-License-Identifier: MIT
/* The subcommands that act on tasks by their ids: wait, fetch, log, cancel, priority, clear. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "task.h"

/* Longer than a command's grace. Only a stopped worker or an unkillable process takes so long. */
#define CANCEL_PATIENCE (10000 * MILLISECOND)
#define MAX_COMPLAINTS 20

enum {
	OPTION_TIMEOUT = 0x100,
	OPTION_ALL
};

struct request {
	struct id_list list;
	int64_t timeout;
	bool all;
	bool follow;
};

static const struct argp_option timeout_option[] = {
	{ "timeout", OPTION_TIMEOUT, "T", 0, "stop waiting after T, with status 124", 0 },
	{},
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;

	if (key == ARGP_KEY_ARG)
		id_list_parse(&request->list, "ID", arg);
	else if (key == OPTION_TIMEOUT)
		request->timeout = option_time("--timeout", arg);
	else if (key == OPTION_ALL)
		request->all = true;
	else if (key == 'f')
		request->follow = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static struct request *read_request(int argc, char **argv, const struct argp_option *options,
				    const char *args_doc, const char *doc)
{
	struct argp argp = {
		.options = options, .parser = parse, .args_doc = args_doc, .doc = doc
	};
	static struct request request = { .timeout = INT64_MAX };

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	return &request;
}

/*
 * Waits for the request's tasks from @first on, and takes the time off its timeout. A task that is
 * gone had finished. They go one at a time then, as a wait for many would fail at that one.
 */
static void await(sluice_queue *queue, struct request *request, size_t first, int status)
{
	size_t group = SLUICE_MAX_IDS;

	while (first < request->list.count) {
		size_t count = MIN(request->list.count - first, group);
		int64_t start = sluice_now();
		int err;

		err = sluice_queue_wait(queue, request->list.ids + first, count, request->timeout);
		request->timeout = MAX(request->timeout - (sluice_now() - start), 0);
		if (err == -ENOENT && count > 1)
			group = 1;
		else if (!err || err == -ENOENT)
			first += count;
		else if (err == -EAGAIN)
			die(EXIT_TIMEOUT, "timed out");
		else if (err != -ETIMEDOUT && err != -EINTR)
			die_errno(status, err, "cannot wait");
	}
}

/* Adds the tasks that came since the last look, but not those of `sluice run`. */
static int add_new(const struct sluice_task_info *info, void *list)
{
	if (!(info->entry.result.flags & SLUICE_TASK_BOUND))
		id_list_add(list, info->entry.result.id);
	return 0;
}

static int report_failures(sluice_queue *queue, const struct id_list *list)
{
	struct sluice_task_result result;
	size_t failures = 0;

	if (!sluice_queue_results(queue, list->ids, list->count, NULL))
		return EXIT_SUCCESS;
	for (size_t i = 0; i < list->count; i++) {
		int ret = sluice_queue_results(queue, &list->ids[i], 1, &result);

		if (!ret || failures++ >= MAX_COMPLAINTS)
			continue;
		if (ret < 0)
			complain("task %" PRIu64 " was cleared before its result was read",
				 list->ids[i]);
		else
			complain_of(&result);
	}
	if (failures > MAX_COMPLAINTS)
		complain("and %zu more; 'sluice task ls' shows them", failures - MAX_COMPLAINTS);
	return EXIT_FAILURE;
}

static int run_wait(int argc, char **argv)
{
	struct request *request = read_request(
		argc, argv, timeout_option, "[ID...]",
		"Wait until these tasks have finished, or all that were submitted and not cleared. "
		"The status is 1 if one of them failed or was cancelled.\v"
		"Example:\n  sluice task wait --timeout 10m 4 5");
	sluice_queue *queue = open_queue(EXIT_FAILURE);
	struct id_list *list = &request->list;
	size_t first;

	if (list->count) {
		need_tasks(queue, list->ids, list->count, EXIT_USAGE);
		await(queue, request, 0, EXIT_FAILURE);
		return report_failures(queue, list);
	}
	/* Tasks may submit tasks. */
	do {
		first = list->count;
		visit_tasks(queue, first ? list->ids[first - 1] + 1 : 0, UINT64_MAX, 0, add_new,
			    list);
		await(queue, request, first, EXIT_FAILURE);
	} while (list->count > first);
	return report_failures(queue, list);
}

static void check_replay(sluice_queue *queue, uint64_t id, int err)
{
	char spool[PATH_MAX];

	if (err == -EPIPE)
		exit(128 + SIGPIPE);
	if (err == -ENODATA) {
		sluice_queue_spool(queue, spool, sizeof(spool));
		die(EXIT_INTERNAL, "output of task %" PRIu64 " is missing from %s", id, spool);
	}
	if (err)
		die_errno(EXIT_INTERNAL, err, "cannot pass on the output of task %" PRIu64, id);
}

static int copy_result(const struct sluice_task_info *info, void *result)
{
	*(struct sluice_task_result *)result = info->entry.result;
	return 0;
}

static struct sluice_task_result result_of(sluice_queue *queue, uint64_t id, int status)
{
	struct sluice_task_result result = {};

	visit_tasks(queue, id, id, 0, copy_result, &result);
	if (!result.id)
		die(status, "no task %" PRIu64 ": it was cleared, or never submitted", id);
	return result;
}

static void note_if_streamed(const struct sluice_task_result *result)
{
	if (result->kind == SLUICE_TASK_COMMAND && result->flags & SLUICE_TASK_BOUND &&
	    !result->value)
		complain("any output of task %llu went straight to its submitter", result->id);
}

static int run_fetch(int argc, char **argv)
{
	struct request *request = read_request(
		argc, argv, timeout_option, "ID",
		"Wait for a task, replay its output, and exit with its status: 124 if it timed out, "
		"125 if it was cancelled or skipped or could not run.\v"
		"Example:\n  sluice task fetch $(sluice task submit -- uname -r)");
	struct sluice_task_result result;
	sluice_queue *queue;

	if (request->list.count != 1)
		die(EXIT_USAGE, "give one task's id; see --help");
	queue = open_queue(EXIT_INTERNAL);
	await(queue, request, 0, EXIT_INTERNAL);
	result = result_of(queue, request->list.ids[0], EXIT_INTERNAL);
	check_replay(queue, result.id,
		     sluice_queue_fetch(queue, result.id, STDOUT_FILENO, STDERR_FILENO));
	if (result.kind == SLUICE_TASK_WALK && result.state == SLUICE_TASK_DONE)
		printf("%llu ns\n", result.value);
	note_if_streamed(&result);
	return pass_on_status(&result);
}

static int run_log(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "follow", 'f', NULL, 0, "go on until the task has finished", 0 },
		{},
	};
	struct request *request =
		read_request(argc, argv, options, "ID",
			     "Print what a command has written so far, each stream on its own.\v"
			     "Example:\n  sluice task log -f $(sluice task submit -- make)");
	struct sluice_task_result result;
	sluice_queue *queue;

	if (request->list.count != 1)
		die(EXIT_USAGE, "give one task's id; see --help");
	queue = open_queue(EXIT_FAILURE);
	result = result_of(queue, request->list.ids[0], EXIT_USAGE);
	check_replay(queue, result.id,
		     sluice_queue_log(queue, result.id, STDOUT_FILENO, STDERR_FILENO,
				      request->follow ? SLUICE_LOG_FOLLOW : 0));
	note_if_streamed(&result);
	return EXIT_SUCCESS;
}

static int add_unfinished(const struct sluice_task_info *info, void *list)
{
	if (info->entry.result.state < SLUICE_TASK_DONE)
		id_list_add(list, info->entry.result.id);
	return 0;
}

static int run_cancel(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "all", OPTION_ALL, NULL, 0, "cancel every task that has not finished", 0 },
		{},
	};
	struct request *request = read_request(
		argc, argv, options, "ID...\n--all",
		"End tasks, and skip those that depend on them. A command and all that it started get "
		"SIGTERM, and SIGKILL two seconds later.\vExample:\n  sluice task cancel 7");
	struct id_list *list = &request->list;
	sluice_queue *queue;

	if (request->all == !!list->count)
		die(EXIT_USAGE, "give tasks' ids, or --all; see --help");
	queue = open_queue(EXIT_FAILURE);
	need_tasks(queue, list->ids, list->count, EXIT_USAGE);
	if (request->all)
		visit_tasks(queue, 0, UINT64_MAX, 0, add_unfinished, list);
	/* The last first, so that none starts in the place of an earlier one. */
	for (size_t i = list->count; i--;)
		if (sluice_queue_cancel(queue, list->ids[i]) == -EALREADY && !request->all)
			complain("task %" PRIu64 " had finished already", list->ids[i]);
	/* One at a time: a wait for many would fail at once if `sluice run` had cleared its own. */
	for (size_t i = 0; i < list->count; i++)
		if (sluice_queue_wait(queue, &list->ids[i], 1, CANCEL_PATIENCE) == -ETIMEDOUT)
			die(EXIT_FAILURE, "told to stop, but still running; is a worker stopped?");
	return EXIT_SUCCESS;
}

/* argp would take a negative priority for options, so it sees only the words before that. */
static int run_priority(int argc, char **argv)
{
	const char *text = argc > 2 ? argv[--argc] : NULL;
	struct request *request = read_request(
		argc, argv, NULL, "ID... P",
		"Give tasks that have not started the priority P. Higher starts first.\v"
		"Example:\n  sluice task priority 7 10");
	const struct id_list *list = &request->list;
	int priority, status = EXIT_SUCCESS;
	sluice_queue *queue;

	if (!text || !list->count)
		die(EXIT_USAGE, "give a task's id and its new priority; see --help");
	priority = (int)option_integer("P", text, INT_MIN, INT_MAX);
	queue = open_queue(EXIT_FAILURE);
	need_tasks(queue, list->ids, list->count, EXIT_USAGE);
	for (size_t i = 0; i < list->count; i++) {
		int err = sluice_queue_set_priority(queue, list->ids[i], priority);

		if (err) {
			complain("task %" PRIu64 " has %s already", list->ids[i],
				 err == -EBUSY ? "started" : "finished");
			status = EXIT_FAILURE;
		}
	}
	return status;
}

static int add_finished(const struct sluice_task_info *info, void *list)
{
	if (info->entry.result.state >= SLUICE_TASK_DONE)
		id_list_add(list, info->entry.result.id);
	return 0;
}

static int run_clear(int argc, char **argv)
{
	struct request *request = read_request(
		argc, argv, NULL, "[ID...]",
		"Forget these tasks, or all that have finished, and delete their records and output.\v"
		"Example:\n  sluice task wait && sluice task clear");
	sluice_queue *queue = open_queue(EXIT_FAILURE);
	struct id_list *list = &request->list;
	int err;

	need_tasks(queue, list->ids, list->count, EXIT_USAGE);
	for (size_t i = 0; i < list->count; i++)
		if (sluice_queue_wait(queue, &list->ids[i], 1, 0) == -EAGAIN)
			die(EXIT_FAILURE, "task %" PRIu64 " has not finished; cancel it first",
			    list->ids[i]);
	if (!list->count)
		visit_tasks(queue, 0, UINT64_MAX, 0, add_finished, list);
	err = sluice_queue_clear(queue, list->ids, list->count);
	if (err)
		die_errno(EXIT_FAILURE, err, "cannot clear the tasks");
	return EXIT_SUCCESS;
}

const struct command task_wait_command = { "wait", "wait for tasks to finish", run_wait };
const struct command task_fetch_command = { "fetch", "give a task's output and status", run_fetch };
const struct command task_log_command = { "log", "show a command's output so far", run_log };
const struct command task_priority_command = { "priority", "move tasks in the queue",
					       run_priority };
const struct command task_cancel_command = { "cancel", "end tasks", run_cancel };
const struct command task_clear_command = { "clear", "forget finished tasks", run_clear };
