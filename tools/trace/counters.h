/* SPDX-License-Identifier: MIT */
/* The events that can be counted or sampled, by the names that perf gives them. */
#ifndef TRACE_COUNTERS_H
#define TRACE_COUNTERS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct counter {
	const char *name;
	uint32_t type;
	uint64_t config;
	uint64_t period; /* events between samples, by default */
};

/* Dies, listing the names, if @name is none of them. */
struct counter counter_parse(const char *name);
struct perf_event_attr counter_attr(const struct counter *counter);
/* Opens the event for all of @cpu. If that is offline, says so and returns -1. Else dies with @status. */
int counter_open(const struct counter *counter, struct perf_event_attr *attr, unsigned int cpu,
		 int status);

#endif
