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
	OPTION_LABEL
};

static const struct argp_option options[] = {
	{ "on", OPTION_ON, "CPU", 0, "run on this CPU (default: the first that is free)", 0 },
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
		task->cpu = option_integer("--on", arg, 0, INT_MAX);
		task->flags |= SLUICE_TASK_PINNED;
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

static _Noreturn void die_over_limit(sluice_queue *queue, int status)
{
	struct sluice_queue_stats stats = {};

	sluice_queue_stats(queue, &stats, NULL, 0);
	if (stats.user_tasks >= stats.max_tasks)
		die(status,
		    "you hold %llu tasks, the limit; 'sluice task clear' drops finished ones",
		    stats.user_tasks);
	die(status, "your tasks hold %s, and this one would pass the limit of %s",
	    format_size((double)stats.user_bytes).text, format_size((double)stats.max_bytes).text);
}

void die_refused(sluice_queue *queue, const struct task_options *chosen, int error,
		 bool passes_status)
{
	int usage = passes_status ? EXIT_INTERNAL : EXIT_USAGE;
	int failure = passes_status ? EXIT_INTERNAL : EXIT_FAILURE;

	if (error == -ENOENT)
		need_tasks(queue, &chosen->after, usage);
	if (error == -ENXIO)
		die(usage, "--on: CPU %u is absent, offline, or not one that this process may use",
		    chosen->task.cpu);
	if (error == -E2BIG)
		die(usage, "the command and its environment may have at most 4 MiB");
	if (error == -EDQUOT)
		die_over_limit(queue, failure);
	if (error == -ESTALE)
		die(failure, "the current folder has been deleted");
	die_errno(failure, error, "cannot submit the task");
}
