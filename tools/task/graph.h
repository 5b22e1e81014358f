/* SPDX-License-Identifier: MIT */
/* Commands that depend on each other by name, and the order in which to submit them. */
#ifndef SLUICE_TOOLS_TASK_GRAPH_H
#define SLUICE_TOOLS_TASK_GRAPH_H

#include <sluice.h>

struct graph_node {
	struct sluice_task task;
	size_t line;
	const char *name; /* or NULL */
	uint64_t *after;  /* task.after: the ids, and then room for what the names become */
	const char **after_names;
	size_t nr_names;
};

/*
 * Fills @tasks with the nodes' tasks, each after its dependencies and otherwise in their own order,
 * and @index_of with where each went. Returns NULL, or a malloc'd sentence.
 */
char *graph_sort(struct graph_node *nodes, size_t count, struct sluice_task *tasks,
		 size_t *index_of);

#endif
