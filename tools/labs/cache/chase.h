/* SPDX-License-Identifier: MIT */
/*
 * A pointer chase: each load gives the offset of the next, so none can start before the last has
 * ended, and their order is random, so no prefetcher can guess it. Its time is latency.
 */
#ifndef CACHE_CHASE_H
#define CACHE_CHASE_H

#include "lab.h"

/* Chases whose loads must fall in different lines space them by this, where hwloc is silent. */
#define USUAL_LINE 64

struct chase {
	struct lab *lab;
	char *base;
	size_t size;
	int buffer; /* in the lab's queue */
	bool huge;  /* it really is in huge pages */

	GArray *nodes; /* the offsets after which another may be added */
	uint64_t at;
};

void chase_init(struct chase *chase, struct lab *lab, size_t size, bool huge);
void chase_destroy(struct chase *chase);

void chase_clear(struct chase *chase);
/* Adds two nodes, which stay one after the other, at a random place in the cycle. */
void chase_add_pair(struct chase *chase, uint64_t first, uint64_t second);

static inline void chase_add(struct chase *chase, uint64_t offset)
{
	chase_add_pair(chase, offset, offset);
}

/* Adds nodes @stride apart until there are @count. */
void chase_grow(struct chase *chase, size_t count, size_t stride);

enum {
	WALK_WRITE = 1,
	WALK_TIMED = 2
};

/* Goes on for @steps loads on @cpu: in this thread, or in a kernel task if the lab has a queue. */
void chase_walk(struct chase *chase, int cpu, uint64_t steps, unsigned int flags);
/* Warms the caches with @warm_up steps, and adds to @sample the time of a load. */
void chase_sample(struct chase *chase, struct sample *sample, uint64_t warm_up);

static inline size_t lab_line(const struct lab *lab)
{
	return lab->hardware.levels[0].line ?: USUAL_LINE;
}

#endif
