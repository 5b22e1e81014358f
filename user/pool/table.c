// SPDX-License-Identifier: MIT
#include "table.h"

#include <stdlib.h>

#define MIN_BUCKETS 64

/* One maker's serials mostly follow each other, so they need no mixing, and share cache lines. */
static struct entry **bucket(const struct table *table, int maker, uint64_t serial)
{
	return &table->buckets[(serial + maker * 0x9e3779b1ULL) % table->nr_buckets];
}

static void insert(struct entry *entry, void *table)
{
	struct entry **first = bucket(table, entry->maker, entry->serial);

	entry->next = *first;
	*first = entry;
}

/* An odd size spreads the serials of a program that keeps every second or fourth. */
static void grow(struct table *table)
{
	struct table old = *table;

	table->nr_buckets = (2 * old.nr_buckets ?: MIN_BUCKETS) + 1;
	table->buckets = calloc(table->nr_buckets, sizeof(*table->buckets));
	if (!table->buckets) {
		*table = old;
		return;
	}
	table_walk(&old, insert, table);
	table_destroy(&old);
}

bool table_add(struct table *table, struct entry *entry, int maker, uint64_t serial)
{
	if (table->count >= table->nr_buckets)
		grow(table);
	if (!table->nr_buckets)
		return false;
	table->count++;
	entry->maker = maker;
	entry->serial = serial;
	insert(entry, table);
	return true;
}

struct entry *table_find(const struct table *table, int maker, uint64_t serial)
{
	struct entry *entry = table->count ? *bucket(table, maker, serial) : NULL;

	while (entry && (entry->maker != maker || entry->serial != serial))
		entry = entry->next;
	return entry;
}

void table_remove(struct table *table, struct entry *entry)
{
	struct entry **link = bucket(table, entry->maker, entry->serial);

	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
	table->count--;
}

void table_walk(struct table *table, void (*visit)(struct entry *entry, void *context),
		void *context)
{
	for (size_t i = 0; i < table->nr_buckets; i++) {
		for (struct entry *entry = table->buckets[i], *next; entry; entry = next) {
			next = entry->next;
			visit(entry, context);
		}
	}
}

void table_destroy(struct table *table)
{
	free(table->buckets);
}
