/* SPDX-License-Identifier: MIT */
/*
 * Charts, drawn as SVG or in a terminal.
 *
 *	g_autoptr(plot_chart) chart = plot_lines("Allreduce",
 *		(struct plot_axis){ .label = "size", .unit = PLOT_BYTES, .log = true },
 *		(struct plot_axis){ .label = "time", .unit = PLOT_SECONDS, .log = true });
 *
 *	plot_point(chart, "ring", 4096, 1.2e-6);
 *	plot_print(chart, stdout);
 *	plot_finish(chart, EXIT_FAILURE);
 *
 * A series or a category appears when it is first named. All text is copied, and may hold any
 * bytes. A value that its axis cannot show (NaN, infinite, or not positive on a logarithmic axis)
 * is left out.
 */
#ifndef TOOLS_PLOT_H
#define TOOLS_PLOT_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum plot_unit {
	PLOT_NUMBER,
	PLOT_COUNT, /* whole numbers; logarithmic ticks are powers of two */
	PLOT_BYTES,
	PLOT_SECONDS,
};

/* A linear axis of values starts at zero. */
struct plot_axis {
	const char *label;
	enum plot_unit unit;
	bool log;
};

/* A figure and its spread. */
struct plot_value {
	double value, low, high;
};

typedef struct plot plot_chart;

struct plot *plot_lines(const char *title, struct plot_axis x, struct plot_axis y);
/* Horizontal bars. Each category has one bar for each series, or one bar made of all of them. */
struct plot *plot_bars(const char *title, struct plot_axis values);
struct plot *plot_stacked_bars(const char *title, struct plot_axis values);
void plot_free(struct plot *plot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plot_chart, plot_free)

/* Points are joined in the order given. A series named "" is not in the legend. */
void plot_point(struct plot *plot, const char *series, double x, double y);
void plot_point_spread(struct plot *plot, const char *series, double x, struct plot_value y);
void plot_bar(struct plot *plot, const char *series, const char *category, double value);
void plot_bar_spread(struct plot *plot, const char *series, const char *category,
		     struct plot_value value);

/* Dashes @series and gives it the colour of the series @like, or its own if that is NULL. */
void plot_dash(struct plot *plot, const char *series, const char *like);
/* A labelled rule across the chart. Bars have only an x axis. */
void plot_mark_x(struct plot *plot, double x, const char *label);
void plot_mark_y(struct plot *plot, double y, const char *label);
/* Text under the picture: its method, or how to read it. Not shown in a terminal. */
void plot_caption(struct plot *plot, const char *text);

/* Draws in 80 columns, in colour if @out is a terminal and NO_COLOR is not set. */
void plot_print(const struct plot *plot, FILE *out);
/* Writes an SVG file and returns 0 or -errno. A page has two columns; @title may be NULL. */
int plot_save_page(struct plot *const *plots, size_t count, const char *title, const char *path);
/* Each saves to the file that --plot named, if it was given, or dies with @status. */
void plot_finish(struct plot *plot, int status);
void plot_finish_page(struct plot *const *plots, size_t count, const char *title, int status);

#endif
