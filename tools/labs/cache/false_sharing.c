// SPDX-License-Identifier: MIT
/* False sharing: threads that each add to their own counter, and differ in where it lies. */
#include <stdlib.h>

#include "cache.h"

#define TRIAL 10e-3
#define ADDS_A_COUNT 4096
#define MAX_THREADS 8
/* Some CPUs fetch lines in pairs, and some have lines of 128 bytes. */
#define PADDING 256

struct count_case {
	const struct layout *layout;
	unsigned int threads, waiting;
	uint64_t adds;
	struct sample sample;
};

struct count_thread {
	struct count_case *test;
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

static const struct layout {
	const char *name, *add;
	size_t stride;
	void (*count)(uint64_t *counter, uint64_t adds);
} layouts[CASES] = {
	[SHARED_ATOMIC] = { "shared", "atomic", sizeof(uint64_t), count_atomic },
	[SHARED_PLAIN] = { "shared", "plain", sizeof(uint64_t), count_plain },
	[PADDED_ATOMIC] = { "padded", "atomic", PADDING, count_atomic },
	[PADDED_PLAIN] = { "padded", "plain", PADDING, count_plain },
	[PRIVATE] = { "private", "plain", sizeof(uint64_t), count_private },
};

/* Spins, so that all leave together. It orders nothing: joining the threads does. */
static void spin_barrier(struct count_case *test, unsigned int time)
{
	__atomic_add_fetch(&test->waiting, 1, __ATOMIC_RELAXED);
	while (__atomic_load_n(&test->waiting, __ATOMIC_RELAXED) < time * test->threads)
		;
}

static void *run(void *context)
{
	const struct count_thread *self = context;
	struct count_case *test = self->test;

	pin_to(self->lab->cpus[self->index]);
	spin_barrier(test, 1);
	if (!self->index)
		watch_start(self->lab);
	spin_barrier(test, 2);
	test->layout->count(self->counter, test->adds);
	spin_barrier(test, 3);
	if (!self->index)
		watch_stop(self->lab);
	return NULL;
}

static double trial(struct lab *lab, void *context, uint64_t count)
{
	uint64_t counters[MAX_THREADS * PADDING / sizeof(uint64_t)]
		__attribute__((aligned(PADDING))) = {};
	struct count_case *test = context;
	size_t stride = test->layout->stride / sizeof(uint64_t);
	struct count_thread arguments[MAX_THREADS] = {};
	GThread *threads[MAX_THREADS] = {};

	test->adds = count * ADDS_A_COUNT;
	test->waiting = 0;
	unpin(lab);
	for (unsigned int i = 0; i < test->threads; i++) {
		arguments[i] = (struct count_thread){ test, lab, i, &counters[i * stride] };
		threads[i] = g_thread_new("count", run, &arguments[i]);
	}
	for (unsigned int i = 0; i < test->threads; i++) {
		g_thread_join(threads[i]);
		if (*arguments[i].counter != test->adds)
			die(EXIT_FAILURE, "a %s counter is wrong", test->layout->name);
	}
	return test->adds;
}

static void read_result(struct report *report, const struct count_case *cases)
{
	double shared = sample_median(&cases[SHARED_ATOMIC].sample);
	double padded = sample_median(&cases[PADDED_ATOMIC].sample);

	report_say(
		report,
		"With %u threads, an atomic add takes %s when their counters share a line and %s "
		"when they are padded, a factor of %.1f (%.1f for plain adds); a private count "
		"takes %s.",
		cases->threads, format_time(shared).text, format_time(padded).text, shared / padded,
		sample_median(&cases[SHARED_PLAIN].sample) /
			sample_median(&cases[PADDED_PLAIN].sample),
		format_time(sample_median(&cases[PRIVATE].sample)).text);
}

void false_sharing_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "layout", "COUNTERS", COLUMN_TEXT, 0 },
		{ "add", "ADD", COLUMN_TEXT, 0 },
		{ "threads", "THREADS", COLUMN_NUMBER, 0 },
		{ "seconds", "TIME", COLUMN_TIME, 0 },
	};
	struct table *rows = report_table(report, columns);
	struct count_case cases[CASES];

	for (int i = 0; i < CASES; i++)
		cases[i] = (struct count_case){ .layout = &layouts[i],
						.threads = MIN(lab->cpu_count, MAX_THREADS) };
	for (unsigned int i = 0; i < lab->rounds * CASES; i++)
		sample_take(lab, &cases[i % CASES].sample, TRIAL, trial, &cases[i % CASES]);
	report->chart = plot_bars("False sharing",
				  (struct plot_axis){ "time of an add", PLOT_SECONDS, false });
	for (const struct count_case *test = cases; test < cases + CASES; test++) {
		table_text(rows, test->layout->name);
		table_text(rows, test->layout->add);
		table_integer(rows, test->threads);
		table_real(rows, sample_median(&test->sample));
		report_end_row(report, &test->sample);
		plot_bar_spread(report->chart, test->layout->add, test->layout->name,
				sample_spread(&test->sample));
	}
	read_result(report, cases);
}
