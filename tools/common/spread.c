// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "spread.h"

static int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double quartile(const double *sorted, size_t count, size_t which)
{
	size_t below = which * (count - 1) / 4, quarters = which * (count - 1) % 4;

	if (!quarters)
		return sorted[below];
	return sorted[below] + (sorted[below + 1] - sorted[below]) * (double)quarters / 4;
}

struct spread spread_of(const double *values, size_t count)
{
	double *sorted = count ? calloc(count, sizeof(*values)) : NULL;
	struct spread spread;

	if (!sorted)
		return (struct spread){ NAN, NAN, NAN, NAN };
	memcpy(sorted, values, count * sizeof(*values));
	qsort(sorted, count, sizeof(*sorted), ascending);
	spread = (struct spread){ sorted[0], quartile(sorted, count, 1), quartile(sorted, count, 2),
				  quartile(sorted, count, 3) };
	free(sorted);
	return spread;
}
