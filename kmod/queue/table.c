// SPDX-License-Identifier: GPL-2.0-only
/* The table's leaves. */
#include <linux/slab.h>

#include "table.h"

struct sluice_leaf *sluice_table_leaf(struct sluice_table *table, u64 id)
{
	struct sluice_leaf *leaf = xa_load(&table->leaves, id / SLUICE_LEAF_SIZE);

	if (leaf)
		table->recent = leaf;
	return leaf;
}

/* The leaf for @id, which may exist already. */
struct sluice_leaf *sluice_table_add_leaf(struct sluice_table *table, u64 id)
{
	struct sluice_leaf *leaf = sluice_table_leaf(table, id);

	if (leaf)
		return leaf;
	leaf = kzalloc(sizeof(*leaf), GFP_KERNEL_ACCOUNT);
	if (!leaf || xa_insert(&table->leaves, id / SLUICE_LEAF_SIZE, leaf, GFP_KERNEL_ACCOUNT)) {
		kfree(leaf);
		return NULL;
	}
	leaf->first = id - id % SLUICE_LEAF_SIZE;
	table->recent = leaf;
	return leaf;
}

void sluice_table_remove_leaf(struct sluice_table *table, struct sluice_leaf *leaf)
{
	xa_erase(&table->leaves, leaf->first / SLUICE_LEAF_SIZE);
	table->recent = NULL;
	kfree(leaf);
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
