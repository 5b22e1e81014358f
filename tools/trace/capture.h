/* SPDX-License-Identifier: MIT */
/* The eBPF programs: loads them, and collects what they write. Failures are fatal. */
#ifndef TRACE_CAPTURE_H
#define TRACE_CAPTURE_H

#include <sys/types.h>

#include "common/counter.h"
#include "round.h"

struct capture_options {
	pid_t pid;	      /* follow this process and its descendants */
	bool children;	      /* or the caller's future children; or else the whole system */
	bool sampling;	      /* only keep track of whom to follow, for capture_sample_filter() */
	uint64_t buffer_size; /* for each CPU; 0 for the default */
	int64_t min_stall;
	unsigned int nr_counters;
	struct counter counters[TRACE_MAX_COUNTERS];
	int failure_status;
};

struct capture *capture_open(const struct capture_options *options);
void capture_free(struct capture *capture);
void capture_start(struct capture *capture);
/* Its start time is set by capture_start(). */
const struct trace_info *capture_info(const struct capture *capture);
/* Both return what has happened since the last call, valid until the next. */
const struct round *capture_poll(struct capture *capture);
const struct round *capture_stop(struct capture *capture);

/*
 * Returns a descriptor that becomes readable once a poll must not be put off. After that it is
 * silent until it is set again.
 */
int capture_set_alarm(struct capture *capture);
/* Whether the next poll must come soon, so that symbols are read before their process has gone. */
bool capture_is_urgent(const struct capture *capture);

/* Has the stalls that have not ended reported, with their stacks, in the next rounds. */
void capture_report_blocked(struct capture *capture);

/* Followed tasks that have not ended. */
int64_t capture_tasks_in_flight(const struct capture *capture);
/* A program for PERF_EVENT_IOC_SET_BPF, which drops the samples of threads not followed. */
int capture_sample_filter(const struct capture *capture);
/* Valid until the next call. */
const char *capture_kernel_symbol(struct capture *capture, uint64_t address);
/* Opens @counter, as @attr has it, for each CPU. Returns their descriptors; -1 for one offline. */
int *capture_open_counter(const struct capture *capture, const struct counter *counter,
			  struct perf_event_attr attr);

#endif
