// SPDX-License-Identifier: MIT
/* Draws charts as SVG: from the top, a title, a legend, the frame of the data, a caption. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "command.h"
#include "output.h"
#include "plot_data.h"
#include "svg.h"

#define CHART_WIDTH 640.0
#define MARGIN 16.0
#define TITLE_HEIGHT 40
#define LINE_HEIGHT 17
#define AXIS_HEIGHT 46
#define LINES_HEIGHT 250
#define BAR_HEIGHT 18.0
#define BAR_GAP 10.0
#define KEY_WIDTH 24
#define LABEL_PLACES 16
#define MAX_DOTS 64 /* a longer series is only a line */

struct canvas {
	struct svg *svg; /* NULL while measuring */
	const struct plot *plot;
	struct svg_point origin;
	struct svg_box frame;
	struct plot_scale x, y;
};

static const struct svg_font plain;
static const struct svg_pen grid_pen = { .colour = SVG_GRID };
static const struct svg_pen axis_pen = { .colour = SVG_MUTED };

static struct svg_font muted(enum svg_anchor anchor)
{
	return (struct svg_font){ .colour = SVG_MUTED, .anchor = anchor };
}

static struct svg_pen series_pen(const struct plot_series *series)
{
	return (struct svg_pen){ svg_colour(series->colour), 2, series->dashed };
}

static double x_of(const struct canvas *canvas, double value)
{
	return canvas->frame.x + canvas->frame.width * plot_position(&canvas->x, value);
}

static double y_of(const struct canvas *canvas, double value)
{
	return canvas->frame.y + canvas->frame.height * (1 - plot_position(&canvas->y, value));
}

static void draw_key(const struct canvas *canvas, const struct plot_series *series, double x,
		     double y)
{
	if (canvas->plot->kind == PLOT_LINES)
		svg_line(canvas->svg, x, y - 4, x + KEY_WIDTH - 6, y - 4, series_pen(series));
	else
		svg_rect(canvas->svg, (struct svg_box){ x, y - 9, KEY_WIDTH - 6, 10 },
			 svg_colour(series->colour), NULL);
	svg_text(canvas->svg, x + KEY_WIDTH, y, plain, series->name);
}

/* Returns its height, as does flow_caption(). */
static double flow_legend(const struct canvas *canvas, double top)
{
	double x = CHART_WIDTH, height = 0;

	plot_for_each(struct plot_series, series, canvas->plot->series) {
		double width = KEY_WIDTH + svg_text_width(series->name) + MARGIN;

		if (!*series->name || !series->samples->len)
			continue;
		if (x + width > CHART_WIDTH) {
			x = MARGIN;
			height += LINE_HEIGHT;
		}
		if (canvas->svg)
			draw_key(canvas, series, canvas->origin.x + x, top + height - 8);
		x += width;
	}
	return height;
}

static double flow_caption(const struct canvas *canvas, double top)
{
	g_auto(GStrv) words = g_strsplit(canvas->plot->caption, " ", 0);
	g_autoptr(GString) line = g_string_new(NULL);
	double height = 0;

	for (char **word = words; *word; word++) {
		g_string_append_printf(line, "%s ", *word);
		if (word[1] &&
		    svg_text_width(line->str) + svg_text_width(word[1]) < CHART_WIDTH - MARGIN)
			continue;
		height += LINE_HEIGHT;
		if (canvas->svg)
			svg_text(canvas->svg, canvas->origin.x + MARGIN, top + height - 4,
				 muted(SVG_START), line->str);
		g_string_truncate(line, 0);
	}
	return height;
}

static void draw_x_axis(const struct canvas *canvas)
{
	const struct svg_box *frame = &canvas->frame;
	double bottom = frame->y + frame->height;

	for (size_t i = 0; i < canvas->x.tick_count; i++) {
		double x = x_of(canvas, canvas->x.ticks[i]);

		svg_line(canvas->svg, x, frame->y, x, bottom + 4, grid_pen);
		svg_text(canvas->svg, x, bottom + 18, muted(SVG_MIDDLE),
			 plot_tick_label(&canvas->x, i).text);
	}
	svg_line(canvas->svg, frame->x, bottom, frame->x + frame->width, bottom, axis_pen);
	svg_text(canvas->svg, frame->x + frame->width / 2, bottom + 36,
		 (struct svg_font){ .anchor = SVG_MIDDLE }, canvas->x.axis.label);
}

static void draw_y_axis(const struct canvas *canvas)
{
	const struct svg_box *frame = &canvas->frame;

	for (size_t i = 0; i < canvas->y.tick_count; i++) {
		double y = y_of(canvas, canvas->y.ticks[i]);

		svg_line(canvas->svg, frame->x - 4, y, frame->x + frame->width, y, grid_pen);
		svg_text(canvas->svg, frame->x - 8, y + 4, muted(SVG_END),
			 plot_tick_label(&canvas->y, i).text);
	}
	svg_text(canvas->svg, canvas->origin.x + MARGIN + 8, frame->y + frame->height / 2,
		 (struct svg_font){ .anchor = SVG_MIDDLE, .upright = true }, canvas->y.axis.label);
}

static bool overlap(const struct svg_box *a, const struct svg_box *b)
{
	return a->x < b->x + b->width && b->x < a->x + a->width && a->y < b->y + b->height &&
	       b->y < a->y + a->height;
}

/* How bad a place @box is for a label: leaving the frame or hiding a label is worse than a point. */
static size_t clutter(const struct canvas *canvas, const struct svg_box *box, const GArray *labels)
{
	const struct svg_box *frame = &canvas->frame;
	size_t clashes = box->x < frame->x || box->x + box->width > frame->x + frame->width;
	size_t points = 0;

	plot_for_each(struct svg_box, label, labels)
		clashes += overlap(box, label);
	plot_for_each(struct plot_series, series, canvas->plot->series) {
		plot_for_each(struct plot_sample, sample, series->samples) {
			struct svg_box dot = { x_of(canvas, sample->x) - 4,
					       y_of(canvas, sample->y.value) - 4, 8, 8 };

			points += canvas->plot->kind == PLOT_LINES && overlap(box, &dot);
		}
	}
	return 2 * clashes + !!points;
}

/* Place 0 is the best: places go from side to side of the rule, then along it. */
static struct svg_box label_place(const struct canvas *canvas, const struct plot_mark *mark,
				  int place)
{
	const struct svg_box *frame = &canvas->frame;
	struct svg_box box = { .width = svg_text_width(mark->label), .height = LINE_HEIGHT - 1 };
	double along = floor(place / 2.0) / (LABEL_PLACES / 2.0 - 1);

	if (mark->direction == PLOT_X) {
		box.x = x_of(canvas, mark->at) + (place % 2 ? -4 - box.width : 4);
		box.y = frame->y + along * (frame->height - box.height);
	} else {
		box.x = frame->x + 1 + (1 - along) * (frame->width - box.width - 2);
		box.y = y_of(canvas, mark->at) - (place % 2 ? 0 : box.height);
	}
	return box;
}

static void draw_label(const struct canvas *canvas, const struct plot_mark *mark, GArray *labels)
{
	struct svg_box best = label_place(canvas, mark, 0);

	for (int place = 1; place < LABEL_PLACES; place++) {
		struct svg_box box = label_place(canvas, mark, place);

		if (clutter(canvas, &box, labels) < clutter(canvas, &best, labels))
			best = box;
	}
	g_array_append_val(labels, best);
	svg_text(canvas->svg, best.x + best.width / 2, best.y + SVG_FONT_SIZE, muted(SVG_MIDDLE),
		 mark->label);
}

static void draw_marks(const struct canvas *canvas)
{
	g_autoptr(GArray) labels = g_array_new(false, false, sizeof(struct svg_box));
	const struct svg_pen pen = { .colour = SVG_MUTED, .dashed = true };
	const struct svg_box *frame = &canvas->frame;

	plot_for_each(struct plot_mark, mark, canvas->plot->marks) {
		double at = mark->direction == PLOT_X ? x_of(canvas, mark->at) :
							y_of(canvas, mark->at);

		if (mark->direction == PLOT_X)
			svg_line(canvas->svg, at, frame->y, at, frame->y + frame->height, pen);
		else
			svg_line(canvas->svg, frame->x, at, frame->x + frame->width, at, pen);
		draw_label(canvas, mark, labels);
	}
}

static void draw_series(const struct canvas *canvas, const struct plot_series *series)
{
	const struct plot_sample *samples = (struct plot_sample *)series->samples->data;
	size_t count = series->samples->len;
	g_autofree struct svg_point *line = g_new(struct svg_point, count);
	g_autofree struct svg_point *band = g_new(struct svg_point, 2 * count);
	struct svg_pen pen = series_pen(series);
	bool spread = false;

	for (size_t i = 0; i < count; i++) {
		double x = x_of(canvas, samples[i].x);

		line[i] = (struct svg_point){ x, y_of(canvas, samples[i].y.value) };
		band[i] = (struct svg_point){ x, y_of(canvas, samples[i].y.low) };
		band[2 * count - 1 - i] = (struct svg_point){ x, y_of(canvas, samples[i].y.high) };
		spread |= samples[i].y.low != samples[i].y.high;
	}
	if (spread)
		svg_shade(canvas->svg, band, 2 * count, pen.colour);
	svg_path(canvas->svg, line, count, pen);
	if (count > (series->dashed ? 1 : MAX_DOTS))
		return;
	for (size_t i = 0; i < count; i++) {
		g_autofree char *tooltip =
			g_strdup_printf("%s %s: %s", series->name,
					plot_label(canvas->x.axis.unit, samples[i].x).text,
					plot_label(canvas->y.axis.unit, samples[i].y.value).text);

		svg_dot(canvas->svg, line[i], pen.colour, tooltip);
	}
}

static void draw_bar(const struct canvas *canvas, const struct plot_series *series, double from,
		     double to, double top)
{
	double start = x_of(canvas, from), end = x_of(canvas, to);
	struct svg_box box = { fmin(start, end), top + 1, fabs(end - start), BAR_HEIGHT - 2 };

	svg_rect(canvas->svg, box, svg_colour(series->colour), *series->name ? series->name : NULL);
}

static void draw_figure(const struct canvas *canvas, struct plot_value bar, double top)
{
	double middle = top + BAR_HEIGHT / 2, end = x_of(canvas, fmax(bar.high, 0));

	if (bar.low != bar.high)
		svg_line(canvas->svg, x_of(canvas, bar.low), middle, x_of(canvas, bar.high), middle,
			 (struct svg_pen){ .colour = SVG_INK, .width = 1.5 });
	svg_text(canvas->svg, end + 5, middle + 4, plain,
		 plot_label(canvas->x.axis.unit, bar.value).text);
}

static double category_height(const struct plot *plot, size_t category)
{
	size_t bars = 0;

	plot_for_each(struct plot_series, series, plot->series)
		bars += plot->kind == PLOT_BARS && plot_find_bar(series, category);
	return MAX(bars, 1) * BAR_HEIGHT + BAR_GAP;
}

static void draw_category(const struct canvas *canvas, size_t category, double top)
{
	const struct plot *plot = canvas->plot;
	double base = 0;

	svg_text(canvas->svg, canvas->frame.x - 8, top + category_height(plot, category) / 2 + 4,
		 (struct svg_font){ .anchor = SVG_END }, plot->categories->pdata[category]);
	top += BAR_GAP / 2;
	plot_for_each(struct plot_series, series, plot->series) {
		const struct plot_value *bar = plot_find_bar(series, category);

		if (!bar)
			continue;
		draw_bar(canvas, series, base, base + bar->value, top);
		if (plot->kind == PLOT_STACKED) {
			base += bar->value;
			continue;
		}
		draw_figure(canvas, *bar, top);
		top += BAR_HEIGHT;
	}
	if (plot->kind == PLOT_STACKED)
		draw_figure(canvas, (struct plot_value){ base, base, base }, top);
}

static void place_frame(struct canvas *canvas, double top)
{
	const struct plot *plot = canvas->plot;
	bool lines = plot->kind == PLOT_LINES;
	double labels = 0, height = lines ? LINES_HEIGHT : 0, left;

	canvas->x = plot_scale(plot, PLOT_X, lines ? 9 : 7);
	if (lines)
		canvas->y = plot_scale(plot, PLOT_Y, 9);
	for (size_t i = 0; i < canvas->y.tick_count; i++)
		labels = fmax(labels, 20 + svg_text_width(plot_tick_label(&canvas->y, i).text));
	for (size_t i = 0; i < plot->categories->len; i++) {
		labels = fmax(labels, svg_text_width(plot->categories->pdata[i]));
		height += category_height(plot, i);
	}
	left = MARGIN + fmin(labels, CHART_WIDTH / 2) + 8;
	canvas->frame = (struct svg_box){ canvas->origin.x + left, top,
					  CHART_WIDTH - left - (lines ? 32 : 64), height };
}

static void draw_frame(const struct canvas *canvas)
{
	const struct plot *plot = canvas->plot;
	double top = canvas->frame.y;

	if (plot->kind == PLOT_LINES)
		draw_y_axis(canvas);
	draw_x_axis(canvas);
	draw_marks(canvas);
	plot_for_each(struct plot_series, series, plot->series)
		if (plot->kind == PLOT_LINES)
			draw_series(canvas, series);
	for (size_t i = 0; i < plot->categories->len; i++) {
		draw_category(canvas, i, top);
		top += category_height(plot, i);
	}
}

/* Draws @plot, unless @svg is NULL, and returns where it ends. */
static double flow_chart(struct svg *svg, const struct plot *plot, struct svg_point origin)
{
	struct canvas canvas = { .svg = svg, .plot = plot, .origin = origin };
	double y = origin.y + TITLE_HEIGHT;

	y += flow_legend(&canvas, y) + 4;
	place_frame(&canvas, y);
	if (svg) {
		svg_text(svg, origin.x + MARGIN, origin.y + 26,
			 (struct svg_font){ .size = 15, .bold = true }, plot->title);
		draw_frame(&canvas);
	}
	y += canvas.frame.height + AXIS_HEIGHT;
	return y + flow_caption(&canvas, y) + MARGIN / 2;
}

/* Each chart goes under the shorter column. */
static double flow_page(struct svg *svg, struct plot *const *plots, size_t count, double top)
{
	double ends[2] = { top, top };

	for (size_t i = 0; i < count; i++) {
		int column = ends[1] < ends[0];

		ends[column] = flow_chart(svg, plots[i],
					  (struct svg_point){ column * CHART_WIDTH, ends[column] });
	}
	return fmax(ends[0], ends[1]);
}

int plot_save_page(struct plot *const *plots, size_t count, const char *title, const char *path)
{
	double top = title ? TITLE_HEIGHT : 0;
	struct svg *svg = svg_open(path, CHART_WIDTH * (count > 1 ? 2 : 1),
				   flow_page(NULL, plots, count, top),
				   title || !count ? title : plots[0]->title);

	if (!svg)
		return -errno;
	if (title)
		svg_text(svg, MARGIN, 30, (struct svg_font){ .size = 19, .bold = true }, title);
	flow_page(svg, plots, count, top);
	return svg_close(svg);
}

void plot_finish_page(struct plot *const *plots, size_t count, const char *title, int status)
{
	const char *path = output_options.plot;
	int error = path ? plot_save_page(plots, count, title, path) : 0;

	if (error)
		die_errno(status, error, "cannot write %s", path);
}

void plot_finish(struct plot *plot, int status)
{
	plot_finish_page(&plot, 1, NULL, status);
}
