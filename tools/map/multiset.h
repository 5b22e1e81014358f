/* SPDX-License-Identifier: MIT */
/* Counts hashes. The table is in a temporary file, so any number of them take no memory. */
#ifndef SLUICE_TOOLS_MAP_MULTISET_H
#define SLUICE_TOOLS_MAP_MULTISET_H

#include <stdbool.h>

#include "hash.h"

/* Starts as zeros. */
struct multiset {
	int file;
	uint64_t nr_slots, nr_used;
};

/* Returns how many of @hash there now are. They all get the latest @flag. */
uint64_t multiset_add(struct multiset *set, hash_t hash, bool flag);
bool multiset_has(struct multiset *set, hash_t hash);
/* Removes one, and stores its flag. False if there is none. */
bool multiset_take(struct multiset *set, hash_t hash, bool *flag);
/* Makes room for @count different hashes at once, which is quicker than growing. */
void multiset_reserve(struct multiset *set, uint64_t count);

#endif
