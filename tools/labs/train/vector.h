/* SPDX-License-Identifier: MIT */
/*
 * Vectors of doubles. Sums are taken in the same order at every vector width, because workers on
 * different CPUs must come to the same decisions from the same numbers.
 */
#ifndef TRAIN_VECTOR_H
#define TRAIN_VECTOR_H

#include <stddef.h>

#include "common/clone.h"

#define FOR_EACH_ISA CLONED_FOR("avx512f", "avx2")

#define LANES 8

static inline __attribute__((always_inline)) double dot_inline(const double *a, const double *b,
							       size_t count)
{
	double sums[LANES] = {}, rest = 0;
	size_t i;

	for (i = 0; i + LANES <= count; i += LANES)
#pragma GCC unroll 1
		for (size_t lane = 0; lane < LANES; lane++)
			sums[lane] += a[i + lane] * b[i + lane];
	for (; i < count; i++)
		rest += a[i] * b[i];
	return rest + (((sums[0] + sums[4]) + (sums[2] + sums[6])) +
		       ((sums[1] + sums[5]) + (sums[3] + sums[7])));
}

/* Zeroed; for g_free(). */
double *vector_new(size_t count);
void vector_copy(double *to, const double *from, size_t count);
double vector_dot(const double *a, const double *b, size_t count);
/* @to = @a + @factor * @b; @to may be either. */
void vector_add(double *to, const double *a, double factor, const double *b, size_t count);
void vector_scale(double *to, double factor, size_t count);

#endif
