// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "task.h"

#define SEPARATORS ", \t\r\n"

sluice_queue *open_queue(int status)
{
	sluice_queue *queue;
	int err;

	need_module(status);
	err = sluice_queue_open(0, &queue);
	if (err == -EDQUOT)
		die(status, "you have as many queues as the module's max_queues allows");
	if (err)
		die_errno(status, err, "cannot open your queue");
	return queue;
}

void id_list_add(struct id_list *list, uint64_t id)
{
	if (!(list->count & (list->count - 1)))
		list->ids = must(reallocarray(list->ids, 2 * list->count + 1, sizeof(id)));
	list->ids[list->count++] = id;
}

void id_list_parse(struct id_list *list, const char *name, const char *text)
{
	char *copy = must(strdup(text)), *rest;
	char *word = strtok_r(copy, SEPARATORS, &rest);

	/* An unset variable must not come to mean no dependency, or every task. */
	if (!word)
		die(EXIT_USAGE, "%s: '%s' is not a task's id", name, text);
	for (; word; word = strtok_r(NULL, SEPARATORS, &rest))
		id_list_add(list, option_integer(name, word, 1, INT64_MAX));
	free(copy);
}

void need_tasks(sluice_queue *queue, const uint64_t *ids, size_t count, int status)
{
	if (sluice_queue_results(queue, ids, count, NULL) >= 0)
		return;
	for (size_t i = 0; i < count; i++)
		if (ids[i] < SLUICE_IN_BATCH(0) &&
		    sluice_queue_results(queue, &ids[i], 1, NULL) == -ENOENT)
			die(status, "no task %" PRIu64 ": it was cleared, or never submitted",
			    ids[i]);
}

void visit_tasks(sluice_queue *queue, uint64_t first, uint64_t last, unsigned int flags,
		 int (*visit)(const struct sluice_task_info *info, void *arg), void *arg)
{
	static bool told;
	int ret = sluice_queue_visit(queue, first, last, flags, visit, arg);
	char spool[PATH_MAX];

	if (ret < 0)
		die_errno(EXIT_FAILURE, ret, "cannot list the tasks");
	if (!ret || told)
		return;
	told = true;
	sluice_queue_spool(queue, spool, sizeof(spool));
	complain("left out %d of the files in %s/records: damaged, or of a later version", ret,
		 spool);
}

struct sluice_queue_state queue_state(sluice_queue *queue)
{
	struct sluice_queue_state state = { .size = sizeof(state) };
	int err = sluice_queue_state(queue, &state);

	if (err)
		die_errno(EXIT_FAILURE, err, "cannot read the queue");
	return state;
}

static int run(int argc, char **argv)
{
	static const struct command *const commands[] = {
		&task_submit_command, &task_wait_command,   &task_fetch_command,
		&task_log_command,    &task_ls_command,	    &task_show_command,
		&task_cancel_command, &task_retry_command,  &task_priority_command,
		&task_pause_command,  &task_resume_command, &task_queues_command,
		&task_clear_command,
	};

	return command_dispatch(
		commands, ARRAY_SIZE(commands),
		"Schedule commands and kernel tasks on your queue.\v"
		"Example:\n"
		"  build=$(sluice task submit -- make)\n"
		"  check=$(sluice task submit --after $build --on 1 -- make check)\n"
		"  sluice task fetch $check",
		argc, argv);
}

const struct command task_command = { "task", "schedule work on chosen CPUs", run };
