// SPDX-License-Identifier: MIT
/* False sharing: threads that each add to their own counter, and differ in where it lies. */
#include <stdlib.h>

#include "cache.h"

#define TRIAL 10e-3
#define ADDS_A_COUNT 4096
#define MAX_THREADS 8
/* Some CPUs fetch lines in pairs, and some have lines of 128 bytes. */
#define PADDING 256

struct race {
	const struct way *way;
	unsigned int threads, waiting;
	uint64_t adds;
	struct sample sample;
};

struct runner {
	struct race *race;
	struct lab *lab;
	unsigned int index;
	uint64_t *counter;
};

static __attribute__((noinline)) void count_plain(uint64_t *counter, uint64_t adds)
{
	while (adds--)
		__atomic_store_n(counter, __atomic_load_n(counter, __ATOMIC_RELAXED) + 1,
				 __ATOMIC_RELAXED);
}

static __attribute__((noinline)) void count_atomic(uint64_t *counter, uint64_t adds)
{
	while (adds--)
		__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

/* A private count needs neither memory nor atomic adds, until it is published. */
static __attribute__((noinline)) void count_private(uint64_t *counter, uint64_t adds)
{
	uint64_t count = 0;

	while (adds--) {
		count++;
		/* Hides the count from the compiler, which would replace the loop by its result. */
		__asm__ volatile("" : "+r"(count));
	}
	__atomic_fetch_add(counter, count, __ATOMIC_RELAXED);
}

enum {
	SHARED_ATOMIC,
	SHARED_PLAIN,
	PADDED_ATOMIC,
	PADDED_PLAIN,
	PRIVATE,
	CASES
};

static const struct way {
	const char *layout, *add;
	size_t stride;
	void (*count)(uint64_t *counter, uint64_t adds);
} ways[CASES] = {
	[SHARED_ATOMIC] = { "shared", "atomic", sizeof(uint64_t), count_atomic },
	[SHARED_PLAIN] = { "shared", "plain", sizeof(uint64_t), count_plain },
	[PADDED_ATOMIC] = { "padded", "atomic", PADDING, count_atomic },
	[PADDED_PLAIN] = { "padded", "plain", PADDING, count_plain },
	[PRIVATE] = { "private", "plain", sizeof(uint64_t), count_private },
};

/* Spins, so that all leave together. It orders nothing: joining the threads does. */
static void meet(struct race *race, unsigned int time)
{
	__atomic_add_fetch(&race->waiting, 1, __ATOMIC_RELAXED);
	while (__atomic_load_n(&race->waiting, __ATOMIC_RELAXED) < time * race->threads)
		;
}

static void *run(void *context)
{
	const struct runner *runner = context;
	struct race *race = runner->race;

	pin_to(runner->lab->cpus[runner->index]);
	meet(race, 1);
	if (!runner->index)
		watch_start(runner->lab);
	meet(race, 2);
	race->way->count(runner->counter, race->adds);
	meet(race, 3);
	if (!runner->index)
		watch_stop(runner->lab);
	return NULL;
}

static double trial(struct lab *lab, void *context, uint64_t count)
{
	uint64_t counters[MAX_THREADS * PADDING / sizeof(uint64_t)]
		__attribute__((aligned(PADDING))) = {};
	struct race *race = context;
	size_t stride = race->way->stride / sizeof(uint64_t);
	struct runner runners[MAX_THREADS] = {};
	GThread *threads[MAX_THREADS] = {};

	race->adds = count * ADDS_A_COUNT;
	race->waiting = 0;
	unpin(lab);
	for (unsigned int i = 0; i < race->threads; i++) {
		runners[i] = (struct runner){ race, lab, i, &counters[i * stride] };
		threads[i] = g_thread_new("count", run, &runners[i]);
	}
	for (unsigned int i = 0; i < race->threads; i++) {
		g_thread_join(threads[i]);
		if (*runners[i].counter != race->adds)
			die(EXIT_FAILURE, "a %s counter is wrong", race->way->layout);
	}
	return race->adds;
}

static void read_result(struct report *report, const struct race *races)
{
	double shared = sample_median(&races[SHARED_ATOMIC].sample);
	double padded = sample_median(&races[PADDED_ATOMIC].sample);

	report_say(
		report,
		"With %u threads, an atomic add takes %s when their counters share a line and %s "
		"when they are padded, a factor of %.1f (%.1f for plain adds); a private count "
		"takes %s.",
		races->threads, format_time(shared).text, format_time(padded).text, shared / padded,
		sample_median(&races[SHARED_PLAIN].sample) /
			sample_median(&races[PADDED_PLAIN].sample),
		format_time(sample_median(&races[PRIVATE].sample)).text);
}

void counting_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "layout", "COUNTERS", COLUMN_TEXT, 0 },
		{ "add", "ADD", COLUMN_TEXT, 0 },
		{ "threads", "THREADS", COLUMN_NUMBER, 0 },
		{ "seconds", "TIME", COLUMN_TIME, 0 },
	};
	struct table *rows = report_table(report, columns);
	struct race races[CASES];

	for (int i = 0; i < CASES; i++)
		races[i] = (struct race){ .way = &ways[i],
					  .threads = MIN(lab->cpu_count, MAX_THREADS) };
	for (unsigned int i = 0; i < lab->rounds * CASES; i++)
		sample_take(lab, &races[i % CASES].sample, TRIAL, trial, &races[i % CASES]);
	report->chart = plot_bars("False sharing",
				  (struct plot_axis){ "time of an add", PLOT_SECONDS, false });
	for (const struct race *race = races; race < races + CASES; race++) {
		table_text(rows, race->way->layout);
		table_text(rows, race->way->add);
		table_integer(rows, race->threads);
		table_real(rows, sample_median(&race->sample));
		report_end_row(report, &race->sample);
		plot_bar_spread(report->chart, race->way->add, race->way->layout,
				sample_spread(&race->sample));
	}
	read_result(report, races);
}
