// SPDX-License-Identifier: MIT
#include "graph.h"

#include <stdlib.h>
#include <string.h>

#include "common/command.h"

#define MAX_NAMED_IN_CYCLE 8

/* In index_of, until a node has its place. */
#define UNSEEN SIZE_MAX
#define ON_PATH (SIZE_MAX - 1)

struct name {
	const char *text;
	size_t node;
};

/* A node whose dependencies are being placed. */
struct step {
	size_t node;
	size_t done;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct name *)a)->text, ((const struct name *)b)->text);
}

/* Its dependencies by name: node numbers after resolve(), and SLUICE_IN_BATCH() once it is placed. */
static uint64_t *named(const struct graph_node *node)
{
	return node->after + node->task.nr_after;
}

static char *find_twice(const struct graph_node *nodes, const struct name *names, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		size_t one = nodes[names[i - 1].node].line, other = nodes[names[i].node].line;

		if (!compare_names(&names[i - 1], &names[i]))
			return must_format("line %zu: line %zu has the name '%s' already",
					   one > other ? one : other, one > other ? other : one,
					   names[i].text);
	}
	return NULL;
}

static char *resolve_node(struct graph_node *node, const struct name *names, size_t count)
{
	for (size_t i = 0; i < node->nr_names; i++) {
		struct name key = { .text = node->after_names[i] };
		const struct name *found = bsearch(&key, names, count, sizeof(key), compare_names);

		if (!found)
			return must_format("line %zu: no command has the name '%s'", node->line,
					   key.text);
		named(node)[i] = found->node;
	}
	return NULL;
}

static char *resolve(struct graph_node *nodes, size_t count)
{
	struct name *names = must(calloc(count + 1, sizeof(*names)));
	size_t nr_names = 0;
	char *error;

	for (size_t i = 0; i < count; i++)
		if (nodes[i].name)
			names[nr_names++] = (struct name){ nodes[i].name, i };
	qsort(names, nr_names, sizeof(*names), compare_names);
	error = find_twice(nodes, names, nr_names);
	for (size_t i = 0; i < count && !error; i++)
		error = resolve_node(&nodes[i], names, nr_names);
	free(names);
	return error;
}

/* The last node of @path depends on @first, which is on it too. */
static char *describe_cycle(const struct graph_node *nodes, const struct step *path, size_t depth,
			    size_t first)
{
	char *text = must_format("line %zu: a cycle: '%s'", nodes[first].line, nodes[first].name);
	size_t at = 0;

	while (path[at].node != first)
		at++;
	for (size_t i = at + 1; i <= depth; i++) {
		char *shorter = text;

		if (i < depth && i - at >= MAX_NAMED_IN_CYCLE) {
			text = must_format("%s after %zu more", text, depth - i);
			i = depth - 1;
		} else {
			text = must_format("%s after '%s'", text,
					   nodes[i < depth ? path[i].node : first].name);
		}
		free(shorter);
	}
	return text;
}

static struct sluice_task place(struct graph_node *node, const size_t *index_of)
{
	struct sluice_task task = node->task;

	for (size_t i = 0; i < node->nr_names; i++)
		named(node)[i] = SLUICE_IN_BATCH(index_of[named(node)[i]]);
	task.nr_after += node->nr_names;
	return task;
}

/* A depth-first search. A chain may be as long as the file, so it does not recurse. */
char *graph_sort(struct graph_node *nodes, size_t count, struct sluice_task *tasks,
		 size_t *index_of)
{
	struct step *path = must(calloc(count + 1, sizeof(*path)));
	char *error = resolve(nodes, count);
	size_t placed = 0, depth = 0, root = 0;

	for (size_t i = 0; i < count; i++)
		index_of[i] = UNSEEN;
	while (placed < count && !error) {
		struct step *step = depth ? &path[depth - 1] : NULL;
		size_t next;

		if (step && step->done == nodes[step->node].nr_names) {
			tasks[placed] = place(&nodes[step->node], index_of);
			index_of[step->node] = placed++;
			depth--;
			continue;
		}
		next = step ? named(&nodes[step->node])[step->done++] : root++;
		if (index_of[next] == ON_PATH) {
			error = describe_cycle(nodes, path, depth, next);
		} else if (index_of[next] == UNSEEN) {
			index_of[next] = ON_PATH;
			path[depth++] = (struct step){ .node = next };
		}
	}
	free(path);
	return error;
}
