// SPDX-License-Identifier: MIT
/* One CPU writes every line of a chase; then it, or another, reads each of them once. */

#include "cache.h"
#include "chase.h"

#define TRIAL 1e-3
#define PAIR_TRIAL 0.25e-3
#define FIRST_SIZE (32 << 10)
#define USUAL_TOP (8 << 20)
#define EMULATED_TOP (1 << 20)
/* Fits in any private cache. Its lines are far apart, so that fetching one brings no other. */
#define PAIR_SIZE (64 << 10)
#define PAIR_STRIDE 256

struct handover {
	struct chase *chase;
	int writer, reader;
	struct sample sample;
};

static double trial(struct lab *lab, void *context, uint64_t count)
{
	const struct handover *handover = context;
	uint64_t lines = handover->chase->nodes->len;

	for (uint64_t i = 0; i < count; i++) {
		chase_walk(handover->chase, handover->writer, lines, WALK_WRITE);
		chase_walk(handover->chase, handover->reader, lines, WALK_TIMED);
	}
	return (double)count * lines;
}

/* Each size twice: read on the writer's CPU, then on another. */
static size_t size_of(size_t index)
{
	return (size_t)FIRST_SIZE << index / 2;
}

static void sample_sizes(struct lab *lab, struct chase *chase, struct handover *cases, size_t count)
{
	chase_clear(chase);
	for (size_t i = 0; i < count; i++) {
		cases[i].chase = chase;
		cases[i].writer = lab->cpus[0];
		cases[i].reader = lab->cpus[i % 2];
		chase_grow(chase, size_of(i) / lab_line(lab), lab_line(lab));
		sample_take(lab, &cases[i].sample, TRIAL, trial, &cases[i]);
	}
}

static void sample_pairs(struct lab *lab, struct chase *chase, struct handover *pairs, size_t count)
{
	chase_clear(chase);
	chase_grow(chase, PAIR_SIZE / PAIR_STRIDE, PAIR_STRIDE);
	for (size_t i = 0; i < count; i++) {
		pairs[i].chase = chase;
		pairs[i].writer = lab->cpus[i / lab->cpu_count];
		pairs[i].reader = lab->cpus[i % lab->cpu_count];
		sample_take(lab, &pairs[i].sample, PAIR_TRIAL, trial, &pairs[i]);
	}
}

static void add_cells(struct table *table, const struct handover *handover)
{
	table_integer(table, handover->writer);
	table_integer(table, handover->reader);
	table_real(table, sample_median(&handover->sample));
}

static void report_sizes(struct report *report, const struct handover *cases, size_t count)
{
	static const struct column columns[] = {
		{ "size", "SIZE", COLUMN_SIZE, 0 },
		{ "writer", "WRITER", COLUMN_NUMBER, 0 },
		{ "reader", "READER", COLUMN_NUMBER, 0 },
		{ "seconds", "LOAD", COLUMN_TIME, 0 },
	};
	struct table *rows = report_table(report, columns);

	report->chart = plot_lines("Reading what was just written",
				   (struct plot_axis){ "size", PLOT_BYTES, true },
				   (struct plot_axis){ "time of a load", PLOT_SECONDS, true });
	for (size_t i = 0; i < count; i++) {
		table_integer(rows, size_of(i));
		add_cells(rows, &cases[i]);
		report_end_row(report, &cases[i].sample);
		plot_point_spread(report->chart, i % 2 ? "another CPU" : "the same CPU", size_of(i),
				  sample_spread(&cases[i].sample));
	}
}

static void report_pairs(struct report *report, const struct handover *pairs, size_t count)
{
	static const struct column columns[] = {
		{ "writer", "WRITER", COLUMN_NUMBER, 0 },
		{ "reader", "READER", COLUMN_NUMBER, 0 },
		{ "seconds", "LATENCY", COLUMN_TIME, 0 },
		{ "spread", "SPREAD", COLUMN_PERCENT, 1 },
	};

	report->found = table_new(columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < count; i++) {
		add_cells(report->found, &pairs[i]);
		table_real(report->found, sample_scatter(&pairs[i].sample));
	}
}

static void read_result(struct report *report, const struct handover *pairs, size_t count)
{
	const struct handover *nearest = &pairs[1], *farthest = &pairs[1];
	double own = sample_median(&pairs[0].sample);

	for (const struct handover *pair = pairs; pair < pairs + count; pair++) {
		if (pair->writer == pair->reader)
			continue;
		if (sample_median(&pair->sample) < sample_median(&nearest->sample))
			nearest = pair;
		if (sample_median(&pair->sample) > sample_median(&farthest->sample))
			farthest = pair;
	}
	report_say(report,
		   "A line that was just written takes %s to read on the same CPU, and on another "
		   "from %s (CPU %d to %d) to %s (%d to %d), up to %.0f times as long.",
		   format_time(own).text, format_time(sample_median(&nearest->sample)).text,
		   nearest->writer, nearest->reader,
		   format_time(sample_median(&farthest->sample)).text, farthest->writer,
		   farthest->reader, sample_median(&farthest->sample) / own);
}

void locality_experiment(struct lab *lab, struct report *report)
{
	size_t top = lab->max_size ?: lab->hardware.emulated ? EMULATED_TOP : USUAL_TOP;
	size_t case_count = 2 * g_bit_storage(top / FIRST_SIZE);
	size_t pair_count = lab->cpu_count * lab->cpu_count;
	g_autofree struct handover *cases = g_new0(struct handover, case_count);
	g_autofree struct handover *pairs = g_new0(struct handover, pair_count);
	struct chase chase;

	chase_init(&chase, lab, top, true);
	/* Both in each round, so that they agree even if a hypervisor moves the CPUs meanwhile. */
	for (unsigned int round = 0; round < lab->rounds; round++) {
		sample_sizes(lab, &chase, cases, case_count);
		sample_pairs(lab, &chase, pairs, pair_count);
	}
	chase_destroy(&chase);
	report_sizes(report, cases, case_count);
	report_pairs(report, pairs, pair_count);
	read_result(report, pairs, pair_count);
}
