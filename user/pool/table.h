/* SPDX-License-Identifier: MIT */
/* An intrusive hash table, keyed by the process that made an entry and its serial number. */
#ifndef SLUICE_POOL_TABLE_H
#define SLUICE_POOL_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct entry {
	struct entry *next;
	int maker;
	uint64_t serial;
};

/* Starts as zeros. */
struct table {
	struct entry **buckets;
	size_t nr_buckets, count;
};

/* Returns false if memory is short. */
bool table_add(struct table *table, struct entry *entry, int maker, uint64_t serial);
struct entry *table_find(const struct table *table, int maker, uint64_t serial);
void table_remove(struct table *table, struct entry *entry);
/* @visit may remove the entry that it is given, and must leave the table alone otherwise. */
void table_walk(struct table *table, void (*visit)(struct entry *entry, void *context),
		void *context);
void table_destroy(struct table *table);

#endif
