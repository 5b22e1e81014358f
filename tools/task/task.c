// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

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

/* By its own name, which ps then shows, and without /proc, which a sandbox may lack. */
const char *own_program(void)
{
	const char *path = (const char *)getauxval(AT_EXECFN);

	return strchr(path, '/') ? path : must_format("./%s", path);
}

void die_without_worker(int status, int error)
{
	if (error == -EPERM)
		die(status,
		    "cannot start a worker with the credentials and sandbox of this process");
	if (error == -ECHILD)
		die(status, "the worker failed to start");
	die_errno(status, error, "cannot start a worker");
}

void need_worker(sluice_queue *queue, int status)
{
	int err = sluice_queue_start_worker(queue, own_program());

	if (err)
		die_without_worker(status, err);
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

void need_tasks(sluice_queue *queue, const struct id_list *list, int status)
{
	for (size_t i = 0; i < list->count; i++)
		if (sluice_queue_results(queue, &list->ids[i], 1, NULL) == -ENOENT)
			die(status, "no task %" PRIu64 ": it was cleared, or never submitted",
			    list->ids[i]);
}

void for_all_tasks(sluice_queue *queue,
		   void (*visit)(const struct sluice_task_entry *entry, void *arg), void *arg)
{
	struct sluice_task_entry entries[256];
	uint64_t first = 0;
	int count;

	while ((count = sluice_queue_list(queue, first, entries, ARRAY_SIZE(entries))) > 0) {
		for (int i = 0; i < count; i++)
			visit(&entries[i], arg);
		first = entries[count - 1].result.id + 1;
	}
	if (count)
		die_errno(EXIT_FAILURE, count, "cannot list the tasks");
}

static int run(int argc, char **argv)
{
	static const struct command *const commands[] = {
		&task_submit_command, &task_wait_command, &task_fetch_command,
		&task_cancel_command, &task_ls_command,	  &task_queues_command,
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
