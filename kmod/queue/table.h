/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tasks by id. Ids come and go in runs, so the xarray holds leaves of neighbouring ids, and most
 * calls find theirs in the leaf of the call before.
 */
#ifndef SLUICE_QUEUE_TABLE_H
#define SLUICE_QUEUE_TABLE_H

#include <linux/nospec.h>
#include <linux/xarray.h>

#define SLUICE_LEAF_SIZE 62 /* so that a leaf is 512 bytes */

struct sluice_task;

struct sluice_leaf {
	u64 first;
	unsigned int used;
	struct sluice_task *tasks[SLUICE_LEAF_SIZE];
};

struct sluice_table {
	struct xarray leaves;
	struct sluice_leaf *recent;
};

static inline struct sluice_leaf *sluice_table_recent(struct sluice_table *table, u64 id)
{
	struct sluice_leaf *leaf = table->recent;

	return leaf && id - leaf->first < SLUICE_LEAF_SIZE ? leaf : NULL;
}

struct sluice_leaf *sluice_table_leaf(struct sluice_table *table, u64 id);
struct sluice_leaf *sluice_table_add_leaf(struct sluice_table *table, u64 id);
void sluice_table_remove_leaf(struct sluice_table *table, struct sluice_leaf *leaf);
struct sluice_task *sluice_table_next(struct sluice_table *table, u64 *id);

static inline struct sluice_task *sluice_table_find(struct sluice_table *table, u64 id)
{
	struct sluice_leaf *leaf = sluice_table_recent(table, id) ?: sluice_table_leaf(table, id);

	return leaf ? leaf->tasks[array_index_nospec(id - leaf->first, SLUICE_LEAF_SIZE)] : NULL;
}

/* Cannot fail if the id has a task already. NULL removes that. */
static inline int sluice_table_set(struct sluice_table *table, u64 id, struct sluice_task *task)
{
	struct sluice_leaf *leaf = sluice_table_recent(table, id);
	struct sluice_task **slot;

	if (!leaf)
		leaf = sluice_table_add_leaf(table, id);
	if (!leaf)
		return -ENOMEM;
	slot = &leaf->tasks[array_index_nospec(id - leaf->first, SLUICE_LEAF_SIZE)];
	leaf->used += !!task - !!*slot;
	*slot = task;
	if (!leaf->used)
		sluice_table_remove_leaf(table, leaf);
	return 0;
}

#endif
