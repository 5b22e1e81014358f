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

static void sweep_sizes(struct lab *lab, struct report *report, struct chase *chase)
{
	static const char *const names[] = { "the same CPU", "another CPU" };
	size_t count = 2 * g_bit_storage(chase->size / FIRST_SIZE), line = lab_line(lab);
	g_autofree struct handover *cases = g_new(struct handover, count);

	for (size_t i = 0; i < count; i++)
		cases[i] = (struct handover){ .chase = chase,
					      .writer = lab->cpus[0],
					      .reader = lab->cpus[i % 2] };
	for (unsigned int round = 0; round < lab->rounds; round++) {
		chase_clear(chase);
		for (size_t i = 0; i < count; i++) {
			chase_grow(chase, ((size_t)FIRST_SIZE << i / 2) / line, line);
			sample_take(lab, &cases[i].sample, TRIAL, trial, &cases[i]);
		}
	}
	for (size_t i = 0; i < count; i++) {
		size_t size = (size_t)FIRST_SIZE << i / 2;

		table_integer(report->rows, size);
		table_integer(report->rows, cases[i].writer);
		table_integer(report->rows, cases[i].reader);
		table_real(report->rows, sample_median(&cases[i].sample));
		report_end_row(report, &cases[i].sample);
		plot_point_spread(report->chart, names[i % 2], size,
				  sample_spread(&cases[i].sample));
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

static void sweep_pairs(struct lab *lab, struct report *report, struct chase *chase)
{
	static const struct column columns[] = {
		{ "writer", "WRITER", COLUMN_NUMBER, 0 },
		{ "reader", "READER", COLUMN_NUMBER, 0 },
		{ "seconds", "LATENCY", COLUMN_TIME, 0 },
		{ "spread", "SPREAD", COLUMN_PERCENT, 1 },
	};
	size_t cpus = lab->cpu_count, count = cpus * cpus;
	g_autofree struct handover *pairs = g_new(struct handover, count);

	chase_clear(chase);
	chase_grow(chase, PAIR_SIZE / PAIR_STRIDE, PAIR_STRIDE);
	for (size_t i = 0; i < count; i++)
		pairs[i] = (struct handover){ .chase = chase,
					      .writer = lab->cpus[i / cpus],
					      .reader = lab->cpus[i % cpus] };
	for (size_t i = 0; i < lab->rounds * count; i++)
		sample_take(lab, &pairs[i % count].sample, PAIR_TRIAL, trial, &pairs[i % count]);
	report->found = table_new(columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < count; i++) {
		table_integer(report->found, pairs[i].writer);
		table_integer(report->found, pairs[i].reader);
		table_real(report->found, sample_median(&pairs[i].sample));
		table_real(report->found, sample_scatter(&pairs[i].sample));
	}
	read_result(report, pairs, count);
}

void locality_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "size", "SIZE", COLUMN_SIZE, 0 },
		{ "writer", "WRITER", COLUMN_NUMBER, 0 },
		{ "reader", "READER", COLUMN_NUMBER, 0 },
		{ "seconds", "LOAD", COLUMN_TIME, 0 },
	};
	struct chase chase;

	report_table(report, columns);
	report->chart = plot_lines("Reading what was just written",
				   (struct plot_axis){ "size", PLOT_BYTES, true },
				   (struct plot_axis){ "time of a load", PLOT_SECONDS, true });
	chase_init(&chase, lab,
		   lab->max_size		  ?:
			   lab->hardware.emulated ? EMULATED_TOP :
						    USUAL_TOP,
		   true);
	sweep_sizes(lab, report, &chase);
	sweep_pairs(lab, report, &chase);
	chase_destroy(&chase);
}
