// SPDX-License-Identifier: MIT
#include <glib.h>
#include <math.h>
#include <stdbool.h>

#include "curve.h"

/* A stretch is level if the time grows less than this while x grows by WINDOW. */
#define LEVEL 1.25
#define WINDOW 1.49
/* A slower cache costs at least this much more. Smaller steps are the TLB's. */
#define NEW_PLATEAU 1.9

void curve_sweep(struct curve *curve, uint64_t from, uint64_t to, unsigned int fine,
		 uint64_t fine_to)
{
	curve->count = 0;
	for (uint64_t x = from; x <= to && curve->count < MAX_POINTS;) {
		curve->x[curve->count++] = x;
		x += (1ull << (g_bit_storage(x) - 1)) / (x < fine_to ? fine : 2);
	}
}

/* Noise only ever adds time, so no point is truly slower than one to its right. */
static void lower_envelope(const struct curve *curve, double *time)
{
	double lowest = INFINITY;

	for (size_t i = curve->count; i-- > 0;) {
		lowest = fmin(lowest, curve->time[i]);
		time[i] = lowest;
	}
}

/* The last point of a level stretch that starts at @from, or @from if none does. */
static size_t level_until(const struct curve *curve, const double *time, size_t from)
{
	/* Two points are not enough: the envelope makes a noisy one equal to its neighbour. */
	size_t to = from + 2;

	while (to < curve->count && curve->x[to] < curve->x[from] * WINDOW)
		to++;
	return to < curve->count && time[to] < time[from] * LEVEL ? to : from;
}

size_t curve_plateaus(const struct curve *curve, struct plateau *plateaus)
{
	size_t firsts[MAX_PLATEAUS], count = 0;
	double time[MAX_POINTS];

	lower_envelope(curve, time);
	for (size_t i = 0; i < curve->count; i++) {
		size_t to = level_until(curve, time, i);
		bool at_end = i + 1 == curve->count;

		if (to == i && !at_end)
			continue;
		if (!count ||
		    (count < MAX_PLATEAUS && time[i] > plateaus[count - 1].time * NEW_PLATEAU))
			firsts[count++] = i;
		plateaus[count - 1] = (struct plateau){ time[(firsts[count - 1] + to) / 2], to };
	}
	for (size_t i = 0; i + 1 < count; i++) {
		double halfway = (time[plateaus[i].last] + time[firsts[i + 1]]) / 2;

		while (time[plateaus[i].last + 1] < halfway)
			plateaus[i].last++;
	}
	return count;
}

size_t curve_step(const struct curve *curve, double ratio)
{
	double time[MAX_POINTS];

	lower_envelope(curve, time);
	for (size_t i = 1; i < curve->count; i++)
		if (time[i] > time[0] * ratio)
			return i;
	return 0;
}
