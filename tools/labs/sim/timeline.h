/* SPDX-License-Identifier: MIT */
/*
 * A fully associative LRU cache that only counts, for traces of keys. There a hit and a miss are
 * about as likely as each other, so this takes the same steps for both, with no branch to mispredict.
 *
 * Each access has a moment. A bit marks the moments that are some cached line's last use, so the
 * first marked is the line to evict. A table gives each line's last use, and is not told of an
 * eviction: an entry from before the oldest mark is simply stale, and free to be reused.
 */
#ifndef SIM_TIMELINE_H
#define SIM_TIMELINE_H

#include "level.h"

/* The oldest marks must not be in the newest's word; and a line costs 80 bytes, used or not. */
#define TIMELINE_MIN_LINES 128
#define TIMELINE_MAX_LINES (1 << 22)

struct timeline *timeline_new(uint32_t lines);
void timeline_free(struct timeline *timeline);
/* Adds to the misses, evictions and writebacks in @counts. */
void timeline_run(struct timeline *timeline, const struct geometry *geometry,
		  const struct access *accesses, size_t count, struct counts *counts);

#endif
