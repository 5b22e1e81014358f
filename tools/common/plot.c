// SPDX-License-Identifier: MIT
/* Collects a chart's data. */
#include <math.h>
#include <string.h>

#include "plot_data.h"
#include "text.h"

/* Equal text gives the same pointer. */
static const char *keep(struct plot *plot, const char *bytes)
{
	g_autofree char *printable = text_printable(bytes ? bytes : "");

	return g_string_chunk_insert_const(plot->strings, printable);
}

static struct plot *plot_new(enum plot_kind kind, const char *title, struct plot_axis x,
			     struct plot_axis y)
{
	struct plot *plot = g_new0(struct plot, 1);

	plot->kind = kind;
	plot->series = g_array_new(false, false, sizeof(struct plot_series));
	plot->marks = g_array_new(false, false, sizeof(struct plot_mark));
	plot->categories = g_ptr_array_new();
	plot->strings = g_string_chunk_new(256);
	plot->title = keep(plot, title);
	plot->caption = keep(plot, NULL);
	x.label = keep(plot, x.label);
	y.label = keep(plot, y.label);
	plot->axes[PLOT_X] = x;
	plot->axes[PLOT_Y] = y;
	return plot;
}

struct plot *plot_lines(const char *title, struct plot_axis x, struct plot_axis y)
{
	return plot_new(PLOT_LINES, title, x, y);
}

struct plot *plot_bars(const char *title, struct plot_axis values)
{
	return plot_new(PLOT_BARS, title, values, (struct plot_axis){});
}

struct plot *plot_stacked_bars(const char *title, struct plot_axis values)
{
	values.log = false;
	return plot_new(PLOT_STACKED, title, values, (struct plot_axis){});
}

void plot_free(struct plot *plot)
{
	if (!plot)
		return;
	plot_for_each(struct plot_series, series, plot->series)
		g_array_unref(series->samples);
	g_array_unref(plot->series);
	g_array_unref(plot->marks);
	g_ptr_array_unref(plot->categories);
	g_string_chunk_free(plot->strings);
	g_free(plot);
}

static struct plot_series *series_named(struct plot *plot, const char *name)
{
	struct plot_series added = { .name = keep(plot, name) };

	plot_for_each(struct plot_series, series, plot->series)
		if (series->name == added.name)
			return series;
	added.colour = plot->colours++;
	added.samples = g_array_new(false, false, sizeof(struct plot_sample));
	g_array_append_val(plot->series, added);
	return &g_array_index(plot->series, struct plot_series, plot->series->len - 1);
}

static bool can_show(const struct plot_axis *axis, double value)
{
	return isfinite(value) && (!axis->log || value > 0);
}

static void add_sample(struct plot *plot, const char *series, const struct plot_axis *axis,
		       struct plot_sample sample)
{
	if (!can_show(axis, sample.y.value))
		return;
	if (!can_show(axis, sample.y.low))
		sample.y.low = sample.y.value;
	if (!can_show(axis, sample.y.high))
		sample.y.high = sample.y.value;
	g_array_append_val(series_named(plot, series)->samples, sample);
}

void plot_point_spread(struct plot *plot, const char *series, double x, struct plot_value y)
{
	if (can_show(&plot->axes[PLOT_X], x))
		add_sample(plot, series, &plot->axes[PLOT_Y], (struct plot_sample){ x, y });
}

void plot_point(struct plot *plot, const char *series, double x, double y)
{
	plot_point_spread(plot, series, x, (struct plot_value){ y, y, y });
}

void plot_bar_spread(struct plot *plot, const char *series, const char *category,
		     struct plot_value value)
{
	const char *name = keep(plot, category);
	unsigned int index;

	if (!g_ptr_array_find(plot->categories, name, &index)) {
		index = plot->categories->len;
		g_ptr_array_add(plot->categories, (char *)name);
	}
	add_sample(plot, series, &plot->axes[PLOT_X], (struct plot_sample){ index, value });
}

void plot_bar(struct plot *plot, const char *series, const char *category, double value)
{
	plot_bar_spread(plot, series, category, (struct plot_value){ value, value, value });
}

const struct plot_value *plot_find_bar(const struct plot_series *series, size_t category)
{
	plot_for_each(struct plot_sample, sample, series->samples)
		if (sample->x == category)
			return &sample->y;
	return NULL;
}

double plot_stack_total(const struct plot *plot, size_t category)
{
	double total = 0;

	plot_for_each(struct plot_series, series, plot->series) {
		const struct plot_value *bar = plot_find_bar(series, category);

		total += bar ? bar->value : 0;
	}
	return total;
}

void plot_dash(struct plot *plot, const char *name, const char *like)
{
	size_t colour = series_named(plot, like ? like : name)->colour;
	struct plot_series *series = series_named(plot, name);

	if (series->colour != colour && series->colour == plot->colours - 1)
		plot->colours--;
	series->colour = colour;
	series->dashed = true;
}

static void add_mark(struct plot *plot, enum plot_direction direction, double at, const char *label)
{
	struct plot_mark mark = { direction, at, keep(plot, label) };

	if (can_show(&plot->axes[direction], at))
		g_array_append_val(plot->marks, mark);
}

void plot_mark_x(struct plot *plot, double x, const char *label)
{
	add_mark(plot, PLOT_X, x, label);
}

void plot_mark_y(struct plot *plot, double y, const char *label)
{
	if (plot->kind == PLOT_LINES)
		add_mark(plot, PLOT_Y, y, label);
}

void plot_caption(struct plot *plot, const char *text)
{
	plot->caption = keep(plot, text);
}
