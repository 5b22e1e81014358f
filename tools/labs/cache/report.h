/* SPDX-License-Identifier: MIT */
/* What an experiment hands back: a table, a chart, and a sentence that reads them. */
#ifndef CACHE_REPORT_H
#define CACHE_REPORT_H

#include "common/plot.h"
#include "common/table.h"
#include "common/text.h"
#include "lab.h"

#define MAX_REPORT_COLUMNS (8 + MAX_COUNTERS)

struct report {
	const struct lab *lab;
	const char *name;
	struct column columns[MAX_REPORT_COLUMNS];
	struct table *rows;  /* NULL if the experiment cannot run here; the reading says why */
	struct table *found; /* NULL, or what was derived from the rows */
	struct plot *chart;
	GString *reading;
	GPtrArray *notes;
};

void report_init(struct report *report, const struct lab *lab, const char *name);
void report_destroy(struct report *report);

/* Starts the rows with @columns, and after them the spread and the counters. */
#define report_table(report, columns) report_table_of(report, columns, G_N_ELEMENTS(columns))
struct table *report_table_of(struct report *report, const struct column *columns, size_t count);
/* Fills those last cells of a row. Counters are for one operation of @sample. */
void report_end_row(struct report *report, const struct sample *sample);

/* Adds to the sentence. */
void report_say(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);
void report_note(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The median time of an operation and its quartiles, for a chart. */
struct plot_value sample_spread(const struct sample *sample);

void report_print(const struct report *report);
json_object *report_json(const struct report *report);

#endif
