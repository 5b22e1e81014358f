/* SPDX-License-Identifier: MIT */
/* What a chart holds, and the scales that its two renderers share. */
#ifndef TOOLS_PLOT_DATA_H
#define TOOLS_PLOT_DATA_H

#include "plot.h"

#define PLOT_MAX_TICKS 16

enum plot_kind {
	PLOT_LINES,
	PLOT_BARS,
	PLOT_STACKED
};
enum plot_direction {
	PLOT_X,
	PLOT_Y
};

struct plot_sample {
	double x; /* of a bar: its category's index */
	struct plot_value y;
};

struct plot_series {
	const char *name;
	size_t colour;
	bool dashed;
	GArray *samples; /* struct plot_sample */
};

struct plot_mark {
	enum plot_direction direction;
	double at;
	const char *label;
};

struct plot {
	enum plot_kind kind;
	const char *title, *caption;
	struct plot_axis axes[2]; /* bars lie along PLOT_X */
	GArray *series;		  /* struct plot_series */
	GArray *marks;		  /* struct plot_mark */
	GPtrArray *categories;
	GStringChunk *strings; /* owns all the text, which is printable */
	size_t colours;	       /* handed out so far */
};

struct plot_scale {
	struct plot_axis axis;
	double min, max;
	double ticks[PLOT_MAX_TICKS];
	size_t tick_count;
};

/* A value with its unit, returned by value so that it can be an argument of printf(). */
struct plot_label {
	char text[32];
};

#define plot_for_each(type, item, array)         \
	for (type *item = (type *)(array)->data; \
	     item && item < (type *)(array)->data + (array)->len; item++)

/* The bar of @series in @category, or NULL. */
const struct plot_value *plot_find_bar(const struct plot_series *series, size_t category);
double plot_stack_total(const struct plot *plot, size_t category);

/* Covers the data and the marks with at most @max_ticks round ticks; @max_ticks is 4 or more. */
struct plot_scale plot_scale(const struct plot *plot, enum plot_direction direction,
			     size_t max_ticks);
/* Where @value lies on @scale, clamped from 0 to 1. */
double plot_position(const struct plot_scale *scale, double value);
struct plot_label plot_label(enum plot_unit unit, double value);
struct plot_label plot_tick_label(const struct plot_scale *scale, size_t tick);

#endif
