/* SPDX-License-Identifier: MIT */
/* A trace is a sequence of rounds, whether it comes from the kernel or from a file. */
#ifndef TRACE_ROUND_H
#define TRACE_ROUND_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include <sluice.h>

#include "bpf/trace.h"

#define TRACE_MAX_CPUS 8192
#define MAX_STACK_DEPTH 128

/* What holds for a whole trace. */
struct trace_info {
	uint64_t start; /* CLOCK_MONOTONIC, in nanoseconds, as are all times */
	unsigned int nr_cpus;
	unsigned int nr_counters;
	const char *counters[TRACE_MAX_COUNTERS];
	uint64_t min_stall; /* 0 if stalls were not recorded */
};

/* The kernel's own account, from the start of the trace. */
struct totals {
	uint64_t produced;
	uint64_t lost;
	unsigned int failed_counters; /* a bit for each that could not always be read */
	uint64_t lost_stacks;
};

/* All that happened since the round before. Each array is in order of time. */
struct round {
	uint64_t end;
	struct totals totals;
	bool partial; /* a file was cut off within it */
	GArray *notes;
	unsigned int nr_cpus;
	GArray *events[];
};

struct round *round_new(unsigned int nr_cpus);
struct round *round_copy(const struct round *round);
void round_free(struct round *round);
void round_clear(struct round *round);
uint64_t round_size(const struct round *round);

struct round_visitor {
	void (*note)(void *context, const struct note *note);
	void (*event)(void *context, unsigned int cpu, const struct event *event);
};

/* Visits the notes and all CPUs' events in order of time. */
void round_replay(const struct round *round, const struct round_visitor *visitor, void *context);

static inline uint64_t event_count(const struct event *event)
{
	return (uint64_t)event->count_high << 32 | event->tid;
}

static inline bool note_has_counts(const struct note *note)
{
	return note->kind == NOTE_START || note->kind == NOTE_END;
}

/* How many of its @counts are in use. A stall's history lies in their place. */
static inline unsigned int note_numbers(const struct note *note, unsigned int nr_counters)
{
	if (note->kind == NOTE_STALL)
		return sizeof(note->history) / sizeof(*note->counts);
	return note_has_counts(note) ? nr_counters : 0;
}

/* Whether it names a process that was running before the trace began. */
static inline bool note_finds_process(const struct note *note)
{
	return note->kind == NOTE_THREAD && note->tid == note->other && note->value < NR_STATES;
}

/* A set of items that each begin with a struct task_key. */
GHashTable *task_table_new(GDestroyNotify free_task);
const char *task_kind_name(unsigned int kind);
const char *task_state_name(uint64_t state);

#endif
