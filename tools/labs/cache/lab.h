/* SPDX-License-Identifier: MIT */
/*
 * What every experiment uses: CPUs, memory and a stopwatch.
 *
 * An experiment samples each of its cases once in a round, and runs several rounds. So a burst of
 * noise spoils one sample of many cases, which the median ignores, and not every sample of one.
 */
#ifndef CACHE_LAB_H
#define CACHE_LAB_H

#include <glib.h>
#include <sched.h>
#include <sluice.h>

#include "common/huge_page.h"
#include "common/spread.h"
#include "counters.h"
#include "hardware.h"

#define MAX_ROUNDS 99
#define MAX_LAB_CPUS 64

/* What the stopwatch has gathered. */
struct elapsed {
	double seconds;
	double events[MAX_COUNTERS];
};

struct lab {
	struct hardware hardware;
	int cpus[MAX_LAB_CPUS]; /* work that needs one CPU runs on the first */
	unsigned int cpu_count;
	unsigned int rounds;
	size_t page;
	uint64_t max_size;   /* of a sweep; 0: the experiment's choice */
	GArray *orders;	     /* of matrices, as unsigned ints; NULL: the experiment's choice */
	sluice_queue *queue; /* NULL unless walks are kernel tasks */
	GRand *rand;

	struct counters counters;
	struct elapsed elapsed;
	int64_t started;
	double events_before[MAX_COUNTERS];
};

/* One case's measurements. All zeros to begin with. */
struct sample {
	uint64_t count; /* of repetitions that fill a trial */
	unsigned int taken;
	double times[MAX_ROUNDS];		 /* of an operation */
	double operations, events[MAX_COUNTERS]; /* in all rounds */
};

/* Repeats its work @count times under the stopwatch. Returns how many operations that was. */
typedef double trial_fn(struct lab *lab, void *context, uint64_t count);

void watch_start(struct lab *lab);
void watch_stop(struct lab *lab);

/* Adds a round to @sample. The first finds the count that takes about @seconds. */
void sample_take(struct lab *lab, struct sample *sample, double seconds, trial_fn *trial,
		 void *context);

static inline struct spread sample_timing(const struct sample *sample)
{
	return spread_of(sample->times, sample->taken);
}

static inline double sample_median(const struct sample *sample)
{
	return sample_timing(sample).median;
}

/* The distance between the quartiles, as a share of the median. */
static inline double sample_scatter(const struct sample *sample)
{
	struct spread timing = sample_timing(sample);

	return (timing.high - timing.low) / timing.median;
}

/* Moves the calling thread to @cpu and keeps it there. */
void pin_to(int cpu);
/* Lets it run on any of the lab's CPUs. */
void unpin(const struct lab *lab);

/* Untouched memory, aligned to a huge page, that asks for huge pages or refuses them. */
void *pages_map(size_t size, bool huge);
void pages_unmap(void *pages, size_t size);
/* How many of this process's bytes are in huge pages. */
uint64_t pages_huge_bytes(void);

#endif
