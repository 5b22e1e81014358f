// SPDX-License-Identifier: MIT
/* The time of a load by the size of the memory chased through: a step for each cache. */
#include <math.h>

#include "cache.h"
#include "chase.h"
#include "curve.h"

#define FIRST_SIZE (4 << 10)
#define FINE_UNTIL (4 << 20)
#define MIN_TOP (64 << 20)
#define MAX_TOP (512 << 20)
#define EMULATED_TOP (8 << 20)
/* Enough to replace a cache of 32 MiB. */
#define MAX_WARM_UP (1 << 19)

static uint64_t last_level(const struct hardware *hardware)
{
	return hardware->level_count ? hardware->levels[hardware->level_count - 1].size : 0;
}

static uint64_t top_size(const struct lab *lab)
{
	if (lab->max_size)
		return lab->max_size;
	if (lab->hardware.emulated)
		return EMULATED_TOP;
	return CLAMP(4 * last_level(&lab->hardware), MIN_TOP, MAX_TOP);
}

static bool measure(struct lab *lab, struct curve *curve, struct sample *samples)
{
	size_t line = lab_line(lab), span = curve->x[curve->count - 1];
	struct chase chase;

	chase_init(&chase, lab, span, true);
	for (unsigned int round = 0; round < lab->rounds; round++) {
		/* Which lines collide in L2 depends on the physical pages, so each round has others. */
		size_t start = span / lab->rounds * round / lab->page * lab->page;

		chase_clear(&chase);
		for (size_t i = 0; i < curve->count; i++) {
			size_t lines = curve->x[i] / line;

			/* The large sizes take nearly all the time, so they run only in every other round. */
			if (round % 2 && curve->x[i] > FINE_UNTIL)
				break;
			while (chase.nodes->len < lines)
				chase_add(&chase, (start + chase.nodes->len * line) % span);
			chase_sample(&chase, &samples[i], MIN(2 * lines, MAX_WARM_UP));
		}
	}
	chase_destroy(&chase);
	return chase.huge;
}

static void add_level(struct report *report, size_t index, double size, double time)
{
	const struct hardware *hardware = &report->lab->hardware;
	g_autofree char *name = g_strdup_printf("L%zu", index + 1);
	g_autofree char *label = g_strdup_printf("%s %s", name, format_size(size).text);

	table_text(report->found, name);
	table_real(report->found, size);
	table_real(report->found,
		   index < hardware->level_count ? (double)hardware->levels[index].size : NAN);
	table_real(report->found, time);
	plot_mark_x(report->chart, size, label);
	if (index > 1 && index < hardware->level_count && 2 * size <= hardware->levels[index].size)
		report_note(
			report,
			"%s looks smaller than it is, as when other programs or machines share it.",
			name);
	report_say(report, "%s in %s (up to %s), ", format_time(time).text, name,
		   format_size(size).text);
}

static void read_result(struct report *report, const struct curve *curve)
{
	static const struct column columns[] = {
		{ "level", "LEVEL", COLUMN_TEXT, 0 },
		{ "size", "FOUND", COLUMN_SIZE, 0 },
		{ "hwloc", "HWLOC", COLUMN_SIZE, 0 },
		{ "seconds", "LATENCY", COLUMN_TIME, 0 },
	};
	struct plateau plateaus[MAX_PLATEAUS];
	size_t caches = curve_plateaus(curve, plateaus) - 1;
	double top = curve->x[curve->count - 1], beyond = plateaus[caches].time;
	bool memory = caches && top > last_level(&report->lab->hardware);

	report->found = table_new(columns, ARRAY_SIZE(columns));
	report_say(report, "At best, a load takes ");
	for (size_t i = 0; i < caches; i++)
		add_level(report, i, curve->x[plateaus[i].last], plateaus[i].time);
	table_text(report->found, memory ? "memory" : "beyond");
	table_none(report->found);
	table_none(report->found);
	table_real(report->found, beyond);
	if (caches)
		report_say(report, "and %s %s, which is %.0f times L1's.", format_time(beyond).text,
			   memory ? "in memory" : "beyond that", beyond / plateaus[0].time);
	else
		report_say(report, "about %s at every size up to %s: no cache shows.",
			   format_time(beyond).text, format_size(top).text);
}

void latency_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "size", "SIZE", COLUMN_SIZE, 0 },
		{ "seconds", "LOAD", COLUMN_TIME, 0 },
		{ "best", "BEST", COLUMN_TIME, 0 },
	};
	g_autofree struct sample *samples = g_new0(struct sample, MAX_POINTS);
	struct table *rows = report_table(report, columns);
	struct curve curve;

	report->chart = plot_lines("Latency", (struct plot_axis){ "size", PLOT_BYTES, true },
				   (struct plot_axis){ "time of a load", PLOT_SECONDS, true });
	curve_sweep(&curve, FIRST_SIZE, top_size(lab), 4, FINE_UNTIL);
	if (!measure(lab, &curve, samples))
		report_note(report,
			    "There were no huge pages, so the larger sizes include TLB misses.");
	for (size_t i = 0; i < curve.count; i++) {
		curve.time[i] = sample_timing(&samples[i]).min;
		table_integer(rows, curve.x[i]);
		table_real(rows, sample_median(&samples[i]));
		table_real(rows, curve.time[i]);
		report_end_row(report, &samples[i]);
		plot_point_spread(report->chart, "", curve.x[i], sample_spread(&samples[i]));
	}
	read_result(report, &curve);
}
