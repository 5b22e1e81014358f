/* SPDX-License-Identifier: MIT */
/* The events that can be counted or sampled, by the names that perf gives them. */
#ifndef SLUICE_TOOLS_COUNTER_H
#define SLUICE_TOOLS_COUNTER_H

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

struct counter {
	const char *name;
	uint32_t type;
	uint64_t config;
	uint64_t period; /* events between samples, by default */
};

/* Dies, listing the names, if @name is none of them. */
struct counter counter_parse(const char *name);
/* For the caller to add to. */
struct perf_event_attr counter_attr(const struct counter *counter);
/* @pid and @cpu are as in perf_event_open(2). Returns a descriptor or a negative errno. */
int counter_open(struct perf_event_attr *attr, pid_t pid, int cpu);
/* Why counter_open() gave @error, and the mend: a clause to follow "cannot count EVENT: ". */
const char *counter_trouble(int error);

#endif
