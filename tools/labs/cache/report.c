// SPDX-License-Identifier: MIT
#include <math.h>

#include "report.h"

void report_init(struct report *report, const struct lab *lab, const char *name)
{
	*report = (struct report){
		.lab = lab,
		.name = name,
		.reading = g_string_new(NULL),
		.notes = g_ptr_array_new_with_free_func(g_free),
	};
}

void report_destroy(struct report *report)
{
	g_clear_pointer(&report->rows, table_free);
	g_clear_pointer(&report->found, table_free);
	plot_free(report->chart);
	g_string_free(report->reading, true);
	g_ptr_array_unref(report->notes);
}

struct table *report_table_of(struct report *report, const struct column *columns, size_t count)
{
	const struct counters *counters = &report->lab->counters;

	g_assert(count + 1 + counters->count <= MAX_REPORT_COLUMNS);
	memcpy(report->columns, columns, count * sizeof(*columns));
	report->columns[count++] = (struct column){ "spread", "SPREAD", COLUMN_PERCENT, 1 };
	for (size_t i = 0; i < counters->count; i++)
		report->columns[count++] = (struct column){ counters->events[i].name,
							    counters->events[i].name, COLUMN_NUMBER,
							    3 };
	report->rows = table_new(report->columns, count);
	return report->rows;
}

void report_end_row(struct report *report, const struct sample *sample)
{
	const struct counters *counters = &report->lab->counters;

	table_real(report->rows, sample_scatter(sample));
	for (size_t i = 0; i < counters->count; i++)
		table_real(report->rows, counter_is_dead(counters, i) ?
						 NAN :
						 sample->events[i] / sample->operations);
}

void report_say(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_string_append_vprintf(report->reading, format, args);
	va_end(args);
}

void report_note(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(report->notes, g_strdup_vprintf(format, args));
	va_end(args);
}

struct plot_value sample_spread(const struct sample *sample)
{
	struct spread timing = sample_timing(sample);

	return (struct plot_value){ timing.median, timing.low, timing.high };
}

void report_print(const struct report *report)
{
	if (report->rows) {
		table_print(report->rows);
		putchar('\n');
		plot_print(report->chart, stdout);
		putchar('\n');
	}
	if (report->found) {
		table_print(report->found);
		putchar('\n');
	}
	puts(report->reading->str);
	for (size_t i = 0; i < report->notes->len; i++)
		puts(report->notes->pdata[i]);
}

static json_object *rows_json(const struct table *table)
{
	return table ? table_json(table) : json_object_new_array();
}

json_object *report_json(const struct report *report)
{
	json_object *object = json_object_new_object(), *notes = json_object_new_array();
	const struct lab *lab = report->lab;

	for (size_t i = 0; i < report->notes->len; i++)
		json_object_array_add(notes, json_text(report->notes->pdata[i]));
	json_object_object_add(object, "experiment", json_text(report->name));
	json_object_object_add(object, "cpu", json_text(lab->hardware.model));
	json_object_object_add(object, "via", json_text(lab->queue ? "uring" : "native"));
	json_object_object_add(object, "emulated", json_object_new_boolean(lab->hardware.emulated));
	json_object_object_add(object, "rows", rows_json(report->rows));
	json_object_object_add(object, "found", rows_json(report->found));
	json_object_object_add(object, "reading", json_text(report->reading->str));
	json_object_object_add(object, "notes", notes);
	return object;
}
