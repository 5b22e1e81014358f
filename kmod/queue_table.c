// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tasks by id. Ids come and go in runs, so the xarray holds leaves of neighbouring ids, and most
 * calls find theirs in the leaf of the call before.
 */
#include <linux/slab.h>

#include "task.h"

struct sluice_leaf *sluice_table_leaf(struct sluice_table *table, u64 id)
{
	struct sluice_leaf *leaf = xa_load(&table->leaves, id / SLUICE_LEAF_SIZE);

	if (leaf)
		table->recent = leaf;
	return leaf;
}

static struct sluice_leaf *add_leaf(struct sluice_table *table, u64 id)
{
	struct sluice_leaf *leaf = kzalloc(sizeof(*leaf), GFP_KERNEL_ACCOUNT);

	if (!leaf || xa_insert(&table->leaves, id / SLUICE_LEAF_SIZE, leaf, GFP_KERNEL_ACCOUNT)) {
		kfree(leaf);
		return NULL;
	}
	leaf->first = id - id % SLUICE_LEAF_SIZE;
	table->recent = leaf;
	return leaf;
}

/* Cannot fail if the id has a task already. */
int sluice_table_set(struct sluice_table *table, u64 id, struct sluice_task *task)
{
	struct sluice_leaf *leaf = sluice_table_recent(table, id) ?: sluice_table_leaf(table, id);
	struct sluice_task **slot;

	leaf = leaf ?: add_leaf(table, id);
	if (!leaf)
		return -ENOMEM;
	slot = &leaf->tasks[array_index_nospec(id - leaf->first, SLUICE_LEAF_SIZE)];
	leaf->used += !!task - !!*slot;
	*slot = task;
	if (!leaf->used) {
		xa_erase(&table->leaves, id / SLUICE_LEAF_SIZE);
		table->recent = NULL;
		kfree(leaf);
	}
	return 0;
}

/* The task with the lowest id from *@id on, which it stores there. */
struct sluice_task *sluice_table_next(struct sluice_table *table, u64 *id)
{
	struct sluice_leaf *leaf;
	unsigned long index;

	xa_for_each_start(&table->leaves, index, leaf, *id / SLUICE_LEAF_SIZE) {
		for (*id = max(*id, leaf->first); *id - leaf->first < SLUICE_LEAF_SIZE; ++*id) {
			struct sluice_task *task = sluice_table_find(table, *id);

			if (task)
				return task;
		}
	}
	return NULL;
}
