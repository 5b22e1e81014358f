/* SPDX-License-Identifier: MIT */
/* Performance counters of this thread, and of the threads and processes that it starts. */
#ifndef CACHE_COUNTERS_H
#define CACHE_COUNTERS_H

#include <stdbool.h>
#include <stddef.h>

#include "common/counter.h"

#define MAX_COUNTERS 6

struct counters {
	size_t count;
	struct counter events[MAX_COUNTERS];
	int fds[MAX_COUNTERS][MAX_CORE_KINDS];
	int kinds[MAX_COUNTERS]; /* of cores, each with a descriptor */
	bool user_only;		 /* time in the kernel is not counted */
};

/*
 * Opens the events in the comma-separated list @names. Returns NULL, or a sentence for g_free()
 * about those that cannot be counted here. An unknown name ends the program.
 */
char *counters_open(struct counters *counters, const char *names);
void counters_close(struct counters *counters);
/* A counter that has lost its place on the PMU reads as NaN. */
void counters_read(const struct counters *counters, double *values);
/* Whether one has lost its place, or is a hardware event that has never been seen to happen. */
bool counter_is_dead(const struct counters *counters, size_t index);

#endif
