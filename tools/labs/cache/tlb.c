// SPDX-License-Identifier: MIT
/* One line in each page: few enough for the caches, too many pages for the TLB. */
#include "cache.h"
#include "chase.h"
#include "curve.h"

#define FIRST_PAGES 8
#define USUAL_TOP (128 << 20)
#define EMULATED_TOP (16 << 20)
#define TLB_STEP 1.5

enum {
	SMALL,
	LARGE,
	PAGE_KINDS
};

struct side {
	struct chase chase;
	struct sample samples[MAX_POINTS];
};

/* Spreads the lines over the sets of every level, so that only the pages can be too many. */
static uint64_t offset_in(const struct lab *lab, uint64_t page)
{
	size_t line = lab_line(lab), lines = lab->page / line;

	return page * lab->page + (page + page / lines) % lines * line;
}

static void measure(struct lab *lab, const struct curve *curve, struct side *side)
{
	struct chase *chase = &side->chase;

	chase_clear(chase);
	for (size_t i = 0; i < curve->count; i++) {
		while (chase->nodes->len < curve->x[i])
			chase_add(chase, offset_in(lab, chase->nodes->len));
		chase_sample(chase, &side->samples[i], 2 * chase->nodes->len);
	}
}

/*
 * How many pages the first TLB holds: where the time steps up although the lines still fit in L1.
 * Returns 0 if it does not.
 */
static double first_reach(const struct lab *lab, const struct curve *pages, const struct side *side)
{
	struct curve curve = *pages;
	size_t step;

	for (size_t i = 0; i < curve.count; i++)
		curve.time[i] = sample_median(&side->samples[i]);
	step = curve_step(&curve, TLB_STEP);
	return step && curve.x[step] * lab_line(lab) <= lab->hardware.levels[0].size / 2.0 ?
		       curve.x[step - 1] :
		       0;
}

static void read_result(struct report *report, const struct curve *pages, const struct side *sides)
{
	const struct lab *lab = report->lab;
	double reach = first_reach(lab, pages, &sides[SMALL]);
	size_t last = pages->count - 1;

	report_say(report, "Across %s, a load takes %s with small pages",
		   format_size(pages->x[last] * lab->page).text,
		   format_time(sample_median(&sides[SMALL].samples[last])).text);
	if (sides[LARGE].chase.huge)
		report_say(report, " and %s with huge ones",
			   format_time(sample_median(&sides[LARGE].samples[last])).text);
	if (reach) {
		report_say(report, "; the first TLB holds about %.0f pages, or %s", reach,
			   format_size(reach * lab->page).text);
		plot_mark_x(report->chart, reach * lab->page, "first TLB");
	}
	report_say(report, ".");
	if (!sides[LARGE].chase.huge)
		report_note(report, "Huge pages were asked for but not given: see "
				    "/sys/kernel/mm/transparent_hugepage/enabled.");
	else if (first_reach(lab, pages, &sides[LARGE]))
		report_note(
			report,
			"Huge pages fill the first TLB too, as when a hypervisor backs them with "
			"small ones.");
}

void tlb_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "pages", "LINES", COLUMN_NUMBER, 0 },
		{ "span", "ACROSS", COLUMN_SIZE, 0 },
		{ "kind", "PAGES", COLUMN_TEXT, 0 },
		{ "seconds", "LOAD", COLUMN_TIME, 0 },
	};
	uint64_t top = lab->max_size ?: lab->hardware.emulated ? EMULATED_TOP : USUAL_TOP;
	g_autofree struct side *sides = g_new0(struct side, PAGE_KINDS);
	struct table *rows = report_table(report, columns);
	const char *names[PAGE_KINDS] = { "small" };
	struct curve pages;

	top = MAX(top, FIRST_PAGES * lab->page);
	curve_sweep(&pages, FIRST_PAGES, top / lab->page, 2, 0);
	for (int kind = 0; kind < PAGE_KINDS; kind++)
		chase_init(&sides[kind].chase, lab, top, kind == LARGE);
	names[LARGE] = sides[LARGE].chase.huge ? "huge" : "small again";
	for (unsigned int i = 0; i < lab->rounds * PAGE_KINDS; i++)
		measure(lab, &pages, &sides[i % PAGE_KINDS]);
	report->chart = plot_lines("TLB", (struct plot_axis){ "memory spanned", PLOT_BYTES, true },
				   (struct plot_axis){ "time of a load", PLOT_SECONDS, true });
	for (size_t i = 0; i < pages.count; i++) {
		for (int kind = 0; kind < PAGE_KINDS; kind++) {
			const struct sample *sample = &sides[kind].samples[i];

			table_integer(rows, pages.x[i]);
			table_integer(rows, pages.x[i] * lab->page);
			table_text(rows, names[kind]);
			table_real(rows, sample_median(sample));
			report_end_row(report, sample);
			plot_point_spread(report->chart, names[kind], pages.x[i] * lab->page,
					  sample_spread(sample));
		}
	}
	read_result(report, &pages, sides);
	for (int kind = 0; kind < PAGE_KINDS; kind++)
		chase_destroy(&sides[kind].chase);
}
