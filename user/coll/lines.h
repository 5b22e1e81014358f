/* SPDX-License-Identifier: MIT */
/* A model of the cache lines that cross between cores, and the thresholds that follow from it. */
#ifndef SLUICE_COLL_LINES_H
#define SLUICE_COLL_LINES_H

#include <sluice.h>

/* What crosses on a call's longest path, when each rank has a core. */
struct crossings {
	size_t trips; /* transfers that must each end before the next can begin */
	size_t lines; /* further lines, many of which are under way at once */
};

/* Up to these sizes a rank reduces whole vectors. Above them each reduces a slice. */
struct thresholds {
	size_t allreduce, reduce, scan;
};

struct thresholds coll_thresholds(unsigned int ranks, bool crowded);

/* For a collective on three ranks or more. @bytes are those of the vector, or of one block. */
struct crossings coll_crossings(enum sluice_call_kind kind, unsigned int ranks, size_t bytes);
/* The time that they take, in units of one further line's. */
size_t coll_crossing_time(struct crossings crossings);

#endif
