// SPDX-License-Identifier: MIT
/* Chooses an axis's range and ticks, and labels them. */
#include <math.h>

#include "plot_data.h"

/* Keeps a tick that rounding has put just outside the range. */
#define SLACK 1e-9

static void cover(struct plot_scale *scale, double value)
{
	scale->min = fmin(scale->min, value);
	scale->max = fmax(scale->max, value);
}

static void cover_data(struct plot_scale *scale, const struct plot *plot,
		       enum plot_direction direction, bool of_values)
{
	plot_for_each(struct plot_series, series, plot->series) {
		plot_for_each(struct plot_sample, sample, series->samples) {
			cover(scale, of_values ? sample->y.value : sample->x);
			cover(scale, of_values ? sample->y.low : sample->x);
			cover(scale, of_values ? sample->y.high : sample->x);
		}
	}
	for (size_t i = 0; plot->kind == PLOT_STACKED && i < plot->categories->len; i++)
		cover(scale, plot_stack_total(plot, i));
	plot_for_each(struct plot_mark, mark, plot->marks)
		if (mark->direction == direction)
			cover(scale, mark->at);
}

static void add_tick(struct plot_scale *scale, double value)
{
	if (scale->tick_count < PLOT_MAX_TICKS)
		scale->ticks[scale->tick_count++] = value;
}

/* The smallest of 1, 2, 5, 10... that is at least @value; or, with @down, the largest at most. */
static double round_number(double value, bool down)
{
	static const double steps[] = { 1, 2, 5, 10 };
	double decade = pow(10, floor(log10(value)));
	size_t i = 0;

	while (i < G_N_ELEMENTS(steps) - 1 && steps[i] * decade < value * (1 - SLACK))
		i++;
	if (down && i && steps[i] * decade > value * (1 + SLACK))
		i--;
	return steps[i] * decade;
}

static void linear_ticks(struct plot_scale *scale, size_t max_ticks, bool widen)
{
	double step = (scale->max - scale->min) / (max_ticks - 1);
	double first;

	step = scale->axis.unit == PLOT_BYTES ? exp2(ceil(log2(step))) : round_number(step, false);
	if (scale->axis.unit == PLOT_BYTES || scale->axis.unit == PLOT_COUNT)
		step = fmax(step, 1);
	if (widen) {
		scale->min = floor(scale->min / step + SLACK) * step;
		scale->max = ceil(scale->max / step - SLACK) * step;
	}
	first = ceil(scale->min / step - SLACK);
	for (size_t i = 0; i < max_ticks && first + i <= scale->max / step + SLACK; i++)
		add_tick(scale, (first + i) * step);
}

/* Powers of @base, skipping as many as it takes to fit. */
static void power_ticks(struct plot_scale *scale, size_t max_ticks, double base)
{
	int first = ceil(log(scale->min) / log(base) - SLACK);
	int last = floor(log(scale->max) / log(base) + SLACK);
	int stride = MAX(last - first, 0) / max_ticks + 1;

	for (int power = first; power <= last; power++)
		if (power % stride == 0)
			add_tick(scale, pow(base, power));
}

static void log_ticks(struct plot_scale *scale, size_t max_ticks, bool widen)
{
	bool binary = scale->axis.unit == PLOT_BYTES || scale->axis.unit == PLOT_COUNT;

	if (widen) {
		scale->min = binary ? exp2(floor(log2(scale->min))) :
				      round_number(scale->min, true);
		scale->max = binary ? exp2(ceil(log2(scale->max))) :
				      round_number(scale->max, false);
	}
	if (binary || 3 * log10(scale->max / scale->min) >= max_ticks) {
		power_ticks(scale, max_ticks, binary ? 2 : 10);
		return;
	}
	for (double tick = round_number(scale->min, false);
	     isfinite(tick) && tick <= scale->max * (1 + SLACK);
	     tick = round_number(tick * 1.5, false))
		add_tick(scale, tick);
}

struct plot_scale plot_scale(const struct plot *plot, enum plot_direction direction,
			     size_t max_ticks)
{
	struct plot_scale scale = { plot->axes[direction], .min = INFINITY, .max = -INFINITY };
	bool of_values = plot->kind != PLOT_LINES || direction == PLOT_Y;

	cover_data(&scale, plot, direction, of_values);
	if (scale.min > scale.max)
		cover(&scale, 1);
	if (of_values && !scale.axis.log)
		cover(&scale, 0);
	/* The shortest bar needs a length too. */
	if (plot->kind == PLOT_BARS && scale.axis.log)
		scale.min /= 2;
	if (scale.min == scale.max) {
		cover(&scale, scale.max ? scale.max * 2 : 1);
		cover(&scale, scale.min / 2);
	}
	(scale.axis.log ? log_ticks : linear_ticks)(&scale, max_ticks, of_values);
	if (scale.tick_count < 2) {
		scale.ticks[0] = scale.min;
		scale.ticks[1] = scale.max;
		scale.tick_count = 2;
	}
	return scale;
}

double plot_position(const struct plot_scale *scale, double value)
{
	double position = scale->axis.log ? log(value / scale->min) / log(scale->max / scale->min) :
					    (value - scale->min) / (scale->max - scale->min);

	/* fmax() also turns the NaN of an overflowed range into 0. */
	return fmin(fmax(position, 0), 1);
}

static struct plot_label label_with(enum plot_unit unit, double value, int digits)
{
	static const struct {
		double first, factor;
		const char *names[5];
	} units[] = {
		[PLOT_NUMBER] = { 1, 1000, { "", " k", " M", " G", " T" } },
		[PLOT_COUNT] = { 1, 1, { "" } },
		[PLOT_BYTES] = { 1, 1024, { " B", " KiB", " MiB", " GiB", " TiB" } },
		[PLOT_SECONDS] = { 1e-9, 1000, { " ns", " us", " ms", " s" } },
	};
	const char *const *names = units[unit].names;
	struct plot_label label = { "0" };
	size_t i = 0;

	if (!value)
		return label;
	value /= units[unit].first;
	while (i + 1 < G_N_ELEMENTS(units->names) && names[i + 1] &&
	       fabs(value) >= units[unit].factor * (1 - SLACK)) {
		value /= units[unit].factor;
		i++;
	}
	if (fabs(value) >= 999 && fabs(value) < 1e9)
		digits = MAX(digits, (int)log10(fabs(value) + 0.5) + 1);
	snprintf(label.text, sizeof(label.text), "%.*g%s", MIN(digits, 12), value, names[i]);
	return label;
}

struct plot_label plot_label(enum plot_unit unit, double value)
{
	return label_with(unit, value, 3);
}

struct plot_label plot_tick_label(const struct plot_scale *scale, size_t tick)
{
	/* Ticks are round, so more digits show only where neighbours need them. */
	return label_with(scale->axis.unit, scale->ticks[tick], 6);
}
