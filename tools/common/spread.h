/* SPDX-License-Identifier: MIT */
/* The middle of repeated measurements, and how far they scatter. */
#ifndef SLUICE_TOOLS_SPREAD_H
#define SLUICE_TOOLS_SPREAD_H

#include <stddef.h>

struct spread {
	double min, low, median, high; /* low and high are the quartiles */
};

/* Interpolates, and leaves @values as they are. Gives NaN for no values, or without memory. */
struct spread spread_of(const double *values, size_t count);

static inline double median_of(const double *values, size_t count)
{
	return spread_of(values, count).median;
}

#endif
