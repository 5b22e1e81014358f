// SPDX-License-Identifier: MIT
/* Draws a chart in a terminal. Each series has its own glyph, so it reads without colour too. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plot_data.h"
#include "text.h"

#define SCREEN_WIDTH 80
#define GUTTER 10
#define COLUMNS 64
#define ROWS 15
#define MAX_CATEGORY 28

struct cell {
	const char *glyph;
	const struct plot_series *series;
};

struct screen {
	FILE *out;
	bool colour;
	const struct plot *plot;
	struct plot_scale x, y;
	struct cell cells[ROWS][COLUMNS];
};

static const char *glyph_of(const struct plot *plot, const struct plot_series *series)
{
	static const char *const points[] = { "o", "x", "+", "*", "#", "@", "%", "&", "=", "^" };
	static const char *const fills[] = { "█", "▒", "░", "▓", "#", "=" };
	size_t index = series - (struct plot_series *)plot->series->data;

	return plot->kind == PLOT_LINES ? points[index % G_N_ELEMENTS(points)] :
					  fills[index % G_N_ELEMENTS(fills)];
}

static void put(const struct screen *screen, const struct plot_series *series, const char *glyph,
		int times)
{
	static const int colours[] = { 33, 208, 35, 160, 135, 130, 205, 37, 142, 244 };
	bool coloured = screen->colour && series;

	if (coloured)
		fprintf(screen->out, "\033[38;5;%dm",
			colours[series->colour % G_N_ELEMENTS(colours)]);
	while (times-- > 0)
		fputs(glyph, screen->out);
	if (coloured)
		fputs("\033[0m", screen->out);
}

static void print_key(const struct screen *screen, const struct plot_series *series,
		      const char *glyph, const char *name, int *used)
{
	int width = text_width(name) + 4;

	if (*used && *used + width > SCREEN_WIDTH) {
		fputc('\n', screen->out);
		*used = 0;
	}
	fputs("  ", screen->out);
	put(screen, series, glyph, 1);
	fprintf(screen->out, " %s", name);
	*used += width;
}

static void print_legend(const struct screen *screen)
{
	const struct plot *plot = screen->plot;
	int used = 0;

	plot_for_each(struct plot_series, series, plot->series)
		if (*series->name && series->samples->len)
			print_key(screen, series, glyph_of(plot, series), series->name, &used);
	plot_for_each(struct plot_mark, mark, plot->marks)
		if (plot->kind == PLOT_LINES)
			print_key(screen, NULL, mark->direction == PLOT_X ? "┊" : "┈", mark->label,
				  &used);
	if (used)
		fputc('\n', screen->out);
}

static double column_of(const struct screen *screen, double x)
{
	return plot_position(&screen->x, x) * (COLUMNS - 1);
}

static double row_of(const struct screen *screen, double y)
{
	return (1 - plot_position(&screen->y, y)) * (ROWS - 1);
}

static void stamp(struct screen *screen, double row, double column, struct cell cell)
{
	screen->cells[lround(row)][lround(column)] = cell;
}

static void stamp_mark(struct screen *screen, const struct plot_mark *mark)
{
	for (int row = 0; mark->direction == PLOT_X && row < ROWS; row++)
		stamp(screen, row, column_of(screen, mark->at), (struct cell){ .glyph = "┊" });
	for (int column = 0; mark->direction == PLOT_Y && column < COLUMNS; column++)
		stamp(screen, row_of(screen, mark->at), column, (struct cell){ .glyph = "┈" });
}

static void stamp_joins(struct screen *screen, const struct plot_series *series)
{
	const struct plot_sample *samples = (struct plot_sample *)series->samples->data;

	for (size_t i = 1; i < series->samples->len; i++) {
		double row = row_of(screen, samples[i - 1].y.value);
		double column = column_of(screen, samples[i - 1].x);
		double rise = row_of(screen, samples[i].y.value) - row;
		double run = column_of(screen, samples[i].x) - column;
		int steps = lround(fmax(fabs(rise), fabs(run)));

		for (int step = 1; step < steps; step++)
			stamp(screen, row + rise * step / steps, column + run * step / steps,
			      (struct cell){ "·", series });
	}
}

static void print_row(const struct screen *screen, int row)
{
	const struct cell *cells = screen->cells[row];
	struct plot_label label = {};
	int end = COLUMNS;

	for (size_t i = 0; i < screen->y.tick_count; i++)
		if (lround(row_of(screen, screen->y.ticks[i])) == row)
			label = plot_tick_label(&screen->y, i);
	fprintf(screen->out, "%*s %s", GUTTER - 1, label.text, *label.text ? "┤" : "│");
	while (end && !cells[end - 1].glyph)
		end--;
	for (int i = 0; i < end; i++)
		put(screen, cells[i].series, cells[i].glyph ? cells[i].glyph : " ", 1);
	fputc('\n', screen->out);
}

static void print_x_axis(const struct screen *screen)
{
	bool ticked[COLUMNS] = {};
	int used = 0;

	for (size_t i = 0; i < screen->x.tick_count; i++)
		ticked[lround(column_of(screen, screen->x.ticks[i]))] = true;
	fprintf(screen->out, "%*s└", GUTTER, "");
	for (int i = 0; i < COLUMNS; i++)
		fputs(ticked[i] ? "┬" : "─", screen->out);
	fputc('\n', screen->out);
	for (size_t i = 0; i < screen->x.tick_count; i++) {
		struct plot_label label = plot_tick_label(&screen->x, i);
		int width = strlen(label.text);
		int start = GUTTER + 1 + lround(column_of(screen, screen->x.ticks[i])) - width / 2;

		if (start > used)
			used += fprintf(screen->out, "%*s", start + width - used, label.text);
	}
	fputc('\n', screen->out);
}

static void print_lines(struct screen *screen)
{
	const struct plot *plot = screen->plot;

	screen->y = plot_scale(plot, PLOT_Y, 8);
	plot_for_each(struct plot_mark, mark, plot->marks)
		stamp_mark(screen, mark);
	plot_for_each(struct plot_series, series, plot->series)
		stamp_joins(screen, series);
	plot_for_each(struct plot_series, series, plot->series) {
		plot_for_each(struct plot_sample, sample, series->samples)
			stamp(screen, row_of(screen, sample->y.value), column_of(screen, sample->x),
			      (struct cell){ glyph_of(plot, series), series });
	}
	for (int row = 0; row < ROWS; row++)
		print_row(screen, row);
	print_x_axis(screen);
}

static void begin_bar(const struct screen *screen, const char *name, int gutter)
{
	g_autofree char *shown = g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), gutter));

	fprintf(screen->out, "%*s%s │", MAX(gutter + 2 - text_width(shown), 0), "", shown);
}

static void end_bar(const struct screen *screen, double value)
{
	fprintf(screen->out, " %s\n", plot_label(screen->x.axis.unit, value).text);
}

static void print_category(const struct screen *screen, size_t category, int gutter)
{
	const struct plot *plot = screen->plot;
	const char *name = plot->categories->pdata[category];
	bool stacked = plot->kind == PLOT_STACKED;
	int room = SCREEN_WIDTH - gutter - 14;
	double base = 0;

	if (stacked)
		begin_bar(screen, name, gutter);
	plot_for_each(struct plot_series, series, plot->series) {
		const struct plot_value *bar = plot_find_bar(series, category);

		if (!bar)
			continue;
		if (!stacked)
			begin_bar(screen, name, gutter);
		put(screen, series, glyph_of(plot, series),
		    labs(lround(room * plot_position(&screen->x, base + bar->value)) -
			 lround(room * plot_position(&screen->x, base))));
		if (stacked)
			base += bar->value;
		else
			end_bar(screen, bar->value);
		name = "";
	}
	if (stacked)
		end_bar(screen, base);
}

static void print_bars(const struct screen *screen)
{
	const GPtrArray *categories = screen->plot->categories;
	int gutter = 0;

	for (size_t i = 0; i < categories->len; i++)
		gutter = MAX(gutter, text_width(categories->pdata[i]));
	for (size_t i = 0; i < categories->len; i++)
		print_category(screen, i, MIN(gutter, MAX_CATEGORY));
}

void plot_print(const struct plot *plot, FILE *out)
{
	const struct plot_axis *x = &plot->axes[PLOT_X], *y = &plot->axes[PLOT_Y];
	const char *no_colour = getenv("NO_COLOR");
	struct screen screen = {
		.out = out,
		.colour = isatty(fileno(out)) && !(no_colour && *no_colour),
		.plot = plot,
		.x = plot_scale(plot, PLOT_X, 8),
	};

	if (plot->kind == PLOT_LINES) {
		fprintf(out, "%s (%s by %s)\n", plot->title, y->label, x->label);
		print_lines(&screen);
	} else {
		fprintf(out, "%s (%s%s)\n", plot->title, x->label, x->log ? ", log scale" : "");
		print_bars(&screen);
	}
	print_legend(&screen);
}
