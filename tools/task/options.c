// SPDX-License-Identifier: MIT
/* The options that `task submit` and `run` share, and the words for a task that is refused. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "task.h"

enum {
	OPTION_ON = 0x100,
	OPTION_AFTER,
	OPTION_PRIORITY,
	OPTION_DELAY,
	OPTION_TIMEOUT,
	OPTION_LABEL,
	OPTION_SLOTS
};

static const struct argp_option options[] = {
	{ "on", OPTION_ON, "CPUS", 0, "run on this CPU, or on these, such as 0,2-3", 0 },
	{ "slots", OPTION_SLOTS, "N", 0, "count as N of the commands that may run at once", 0 },
	{ "after", OPTION_AFTER, "ID,...", 0, "run once these are done; skip it if one is not", 0 },
	{ "priority", OPTION_PRIORITY, "P", 0, "higher starts first (default 0)", 0 },
	{ "delay", OPTION_DELAY, "T", 0, "start no sooner than T from now", 0 },
	{ "timeout", OPTION_TIMEOUT, "T", 0, "end it, as failed, when it has run for T", 0 },
	{ "label", OPTION_LABEL, "TEXT", 0, "its name in lists and traces", 0 },
	{}
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct task_options *chosen = state->input;
	struct sluice_task *task = &chosen->task;

	switch (key) {
	case OPTION_ON:
		if (!cpu_list_parse(arg, &chosen->cpus))
			die(EXIT_USAGE, "--on: '%s' is not a list of CPUs, such as 0,2-3", arg);
		chosen->on = arg;
		cpu_list_apply(&chosen->cpus, task, &chosen->command);
		return 0;
	case OPTION_SLOTS:
		chosen->command.slots = option_integer("--slots", arg, 1, SLUICE_MAX_SLOTS);
		return 0;
	case OPTION_AFTER:
		id_list_parse(&chosen->after, "--after", arg);
		task->after = chosen->after.ids;
		task->nr_after = chosen->after.count;
		return 0;
	case OPTION_PRIORITY:
		task->priority = (int)option_integer("--priority", arg, INT_MIN, INT_MAX);
		return 0;
	case OPTION_DELAY:
		task->delay = option_time("--delay", arg);
		return 0;
	case OPTION_TIMEOUT:
		task->timeout = option_time("--timeout", arg);
		return 0;
	case OPTION_LABEL:
		if (strlen(arg) >= SLUICE_LABEL_SIZE)
			die(EXIT_USAGE, "--label: it may have at most %d bytes",
			    SLUICE_LABEL_SIZE - 1);
		task->label = arg;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp task_options_argp = { .options = options, .parser = parse };

void task_options_for_command(struct task_options *chosen)
{
	chosen->command.size = sizeof(chosen->command);
	chosen->task.flags |= SLUICE_TASK_OPTIONS;
	chosen->task.command.options = &chosen->command;
}

static _Noreturn void die_over_limit(sluice_queue *queue, size_t count, int status)
{
	struct sluice_queue_stats stats = {};

	sluice_queue_stats(queue, &stats, NULL, 0);
	if (stats.user_tasks + count > stats.max_tasks)
		die(status,
		    "you hold %llu tasks, and the limit is %llu; 'sluice task clear' drops finished ones",
		    stats.user_tasks, stats.max_tasks);
	die(status, "your tasks hold %s, and this would pass the limit of %s, or a disk quota",
	    format_size((double)stats.user_bytes).text, format_size((double)stats.max_bytes).text);
}

static void need_spool(sluice_queue *queue, int error, int status)
{
	char path[PATH_MAX];
	int err = sluice_queue_spool(queue, path, sizeof(path));

	if (err == -EPERM)
		die(status, "%s is not yours alone; set SLUICE_SPOOL to a folder that is", path);
	if (err || error == -ENOSPC || error == -EROFS || error == -EACCES || error == -EIO)
		die_errno(status, err ?: error,
			  "cannot keep the task in %s (SLUICE_SPOOL moves it)", path);
}

void die_refused(sluice_queue *queue, const struct sluice_task *tasks, size_t count, int error,
		 bool passes_status)
{
	int usage = passes_status ? EXIT_INTERNAL : EXIT_USAGE;
	int failure = passes_status ? EXIT_INTERNAL : EXIT_FAILURE;

	for (size_t i = 0; i < count && error == -ENOENT; i++)
		need_tasks(queue, tasks[i].after, tasks[i].nr_after, usage);
	if (error == -ENXIO && count == 1 && tasks->flags & SLUICE_TASK_PINNED)
		die(usage, "--on: CPU %u is absent, offline, or not one that this process may use",
		    tasks->cpu);
	if (error == -ENXIO)
		die(usage, "--on: a CPU is absent, offline, or not one that this process may use");
	if (error == -E2BIG)
		die(usage,
		    "a command and its environment may have at most 4 MiB, and a submit 4 GiB");
	if (error == -EDQUOT)
		die_over_limit(queue, count, failure);
	if (!passes_status)
		need_spool(queue, error, failure);
	die_errno(failure, error, "cannot submit");
}

sluice_worker *submit_or_die(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			     unsigned int flags, uint64_t *ids)
{
	sluice_worker *worker;
	int err = sluice_worker_submit(queue, tasks, count, flags, ids, &worker);

	if (err)
		die_refused(queue, tasks, count, err, flags & SLUICE_WORKER_STREAMS);
	if (sluice_worker_flags(worker) == SLUICE_WORKER_UNRECORDED)
		complain(
			"this will not outlive a reboot: the spool or the limit on file size allows no record");
	return worker;
}
