// SPDX-License-Identifier: MIT
/* The shape of the first-level cache: the size of its lines, and its ways. */
#include <math.h>

#include "cache.h"
#include "chase.h"
#include "curve.h"

#define WARM_UP 4096

#define BLOCK 1024
#define BLOCKS 192
#define STRIDES 7 /* from 8 bytes to half a block */
#define LINE_STEP 1.15

/* A multiple of the size of a way in any first-level cache. */
#define SET_STRIDE (16 << 10)
#define MAX_WAYS 32
#define WAYS_STEP 1.3

/* A figure of 0 is unknown. */
static void add_finding(struct report *report, const char *what, double found, double reported)
{
	static const struct column columns[] = {
		{ "what", "L1", COLUMN_TEXT, 0 },
		{ "found", "FOUND", COLUMN_NUMBER, 0 },
		{ "hwloc", "HWLOC", COLUMN_NUMBER, 0 },
	};

	report->found = table_new(columns, ARRAY_SIZE(columns));
	table_text(report->found, what);
	table_real(report->found, found ? found : NAN);
	table_real(report->found, reported ? reported : NAN);
	if (found)
		plot_mark_x(report->chart, found, what);
}

/*
 * Visits blocks that do not fit in L1, with two loads in each. The second is a hit as long as it
 * is in the line of the first. It goes downwards, against the prefetchers.
 */
static void lay_pairs(struct chase *chase, size_t stride)
{
	chase_clear(chase);
	for (size_t block = 0; block < BLOCKS; block++)
		chase_add_pair(chase, block * BLOCK + stride, block * BLOCK);
}

static void read_line(struct report *report, const struct curve *curve)
{
	size_t step = curve_step(curve, LINE_STEP);

	add_finding(report, "line size", step ? curve->x[step] : 0,
		    report->lab->hardware.levels[0].line);
	if (step)
		report_say(
			report,
			"Two loads take %s when they are %.0f bytes apart and %s when %.0f, so a "
			"line is %.0f bytes.",
			format_time(2 * curve->time[step - 1]).text, curve->x[step - 1],
			format_time(2 * curve->time[step]).text, curve->x[step], curve->x[step]);
	else
		report_say(
			report,
			"Two loads take about %s however far apart they are: no line size shows.",
			format_time(2 * curve->time[0]).text);
}

void line_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "stride", "STRIDE", COLUMN_SIZE, 0 },
		{ "seconds", "LOAD", COLUMN_TIME, 0 },
	};
	struct table *rows = report_table(report, columns);
	struct curve curve = { .count = STRIDES };
	struct sample samples[STRIDES] = {};
	struct chase chase;

	chase_init(&chase, lab, (size_t)BLOCKS * BLOCK, true);
	for (unsigned int round = 0; round < lab->rounds; round++) {
		for (size_t i = 0; i < STRIDES; i++) {
			lay_pairs(&chase, sizeof(uint64_t) << i);
			chase_sample(&chase, &samples[i], WARM_UP);
		}
	}
	chase_destroy(&chase);
	report->chart = plot_lines("Line size", (struct plot_axis){ "stride", PLOT_BYTES, true },
				   (struct plot_axis){ "time of a load", PLOT_SECONDS, false });
	for (size_t i = 0; i < STRIDES; i++) {
		curve.x[i] = sizeof(uint64_t) << i;
		curve.time[i] = sample_median(&samples[i]);
		table_integer(rows, curve.x[i]);
		table_real(rows, curve.time[i]);
		report_end_row(report, &samples[i]);
		plot_point_spread(report->chart, "", curve.x[i], sample_spread(&samples[i]));
	}
	read_line(report, &curve);
}

/* As many lines in different sets are the control: they use the TLB alike. */
struct conflict {
	struct sample same, spread;
};

static void measure_conflicts(struct lab *lab, struct conflict *cases)
{
	size_t line = lab_line(lab);
	struct chase chase;

	chase_init(&chase, lab, MAX_WAYS * (SET_STRIDE + line), true);
	for (unsigned int round = 0; round < lab->rounds; round++) {
		/* Another set each round, in case something else is busy in one. */
		size_t set = g_rand_int_range(lab->rand, 0, MAX_WAYS) * line;

		for (size_t lines = 1; lines <= MAX_WAYS; lines++) {
			chase_clear(&chase);
			for (size_t i = 0; i < lines; i++)
				chase_add(&chase, set + i * SET_STRIDE);
			chase_sample(&chase, &cases[lines - 1].same, WARM_UP);
			chase_clear(&chase);
			chase_grow(&chase, lines, SET_STRIDE + line);
			chase_sample(&chase, &cases[lines - 1].spread, WARM_UP);
		}
	}
	chase_destroy(&chase);
}

static void read_ways(struct report *report, const struct curve *ratios,
		      const struct conflict *cases)
{
	size_t ways = curve_step(ratios, WAYS_STEP);

	add_finding(report, "ways", ways, report->lab->hardware.levels[0].ways);
	if (ways)
		report_say(report,
			   "A load takes %s among %zu lines of one set and %s among %zu, so L1 has "
			   "%zu ways.",
			   format_time(sample_median(&cases[ways - 1].same)).text, ways,
			   format_time(sample_median(&cases[ways].same)).text, ways + 1, ways);
	else
		report_say(report,
			   "Even %d lines of one set take only %s a load: no limit of ways shows.",
			   MAX_WAYS, format_time(sample_median(&cases[MAX_WAYS - 1].same)).text);
}

void assoc_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "lines", "LINES", COLUMN_NUMBER, 0 },
		{ "control", "IN MANY SETS", COLUMN_TIME, 0 },
		{ "seconds", "IN ONE SET", COLUMN_TIME, 0 },
	};
	g_autofree struct conflict *cases = g_new0(struct conflict, MAX_WAYS);
	struct table *rows = report_table(report, columns);
	struct curve ratios = { .count = MAX_WAYS };

	measure_conflicts(lab, cases);
	report->chart = plot_lines("Associativity",
				   (struct plot_axis){ "lines", PLOT_COUNT, false },
				   (struct plot_axis){ "time of a load", PLOT_SECONDS, false });
	for (size_t i = 0; i < MAX_WAYS; i++) {
		ratios.time[i] = sample_median(&cases[i].same) / sample_median(&cases[i].spread);
		table_integer(rows, i + 1);
		table_real(rows, sample_median(&cases[i].spread));
		table_real(rows, sample_median(&cases[i].same));
		report_end_row(report, &cases[i].same);
		plot_point_spread(report->chart, "in one set", i + 1,
				  sample_spread(&cases[i].same));
		plot_point_spread(report->chart, "in many sets", i + 1,
				  sample_spread(&cases[i].spread));
	}
	read_ways(report, &ratios, cases);
}
