/* SPDX-License-Identifier: MIT */
/* Reads the shape of a curve of times that rise in steps. */
#ifndef CACHE_CURVE_H
#define CACHE_CURVE_H

#include <stddef.h>
#include <stdint.h>

#define MAX_POINTS 160
#define MAX_PLATEAUS 8

struct curve {
	size_t count;
	double x[MAX_POINTS], time[MAX_POINTS];
};

struct plateau {
	double time;
	size_t last; /* the last point that is nearer to it than to the next plateau */
};

/* Sets x to sizes from @from to @to, with @fine in each doubling up to @fine_to and then two. */
void curve_sweep(struct curve *curve, uint64_t from, uint64_t to, unsigned int fine,
		 uint64_t fine_to);

/* Finds the level stretches of a curve whose x grows by ratios. Returns how many. */
size_t curve_plateaus(const struct curve *curve, struct plateau *plateaus);

/* The first point from which the curve stays over @ratio times its lowest, or 0 if there is none. */
size_t curve_step(const struct curve *curve, double ratio);

#endif
