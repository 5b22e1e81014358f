/* SPDX-License-Identifier: MIT */
/* The events that can be counted or sampled, by the names that perf gives them. */
#ifndef SLUICE_TOOLS_COUNTER_H
#define SLUICE_TOOLS_COUNTER_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct counter {
	const char *name;
	uint32_t type;
	uint64_t config;
	uint64_t period; /* events between samples, by default */
};

/* It opens anywhere, and never happens. */
extern const struct counter no_counter;

#define MAX_CORE_KINDS 4

/* Dies, listing the names, if @name is none of them. */
struct counter counter_parse(const char *name);
/* For the caller to add to. */
struct perf_event_attr counter_attr(const struct counter *counter);
/* @pid and @cpu are as in perf_event_open(2). Returns a descriptor or a negative errno. */
int counter_open(struct perf_event_attr *attr, pid_t pid, int cpu);
/*
 * Opens it for @pid once for each kind of core that has the event, as a hybrid CPU has a PMU for
 * each. Returns how many, or a negative errno. Sets *@partial if some kind lacks the event.
 */
int counter_open_each_kind(struct perf_event_attr *attr, pid_t pid, int fds[MAX_CORE_KINDS],
			   bool *partial);
/* Whether counter_open()'s @error says that the CPU does not have the event. */
bool counter_is_lacking(int error);
/* A sentence, if the event means different things on different CPUs; else NULL. */
const char *counter_meaning(const struct counter *counter);
/* Why counter_open() gave @error, and what to do: a clause to follow "cannot count EVENT: ". */
const char *counter_trouble(int error);

#endif
