// SPDX-License-Identifier: MIT
#include <glib.h>

#include "vector.h"

double *vector_new(size_t count)
{
	return g_new0(double, count);
}

void vector_copy(double *to, const double *from, size_t count)
{
	memcpy(to, from, count * sizeof(*to));
}

FOR_EACH_ISA double vector_dot(const double *a, const double *b, size_t count)
{
	return dot_inline(a, b, count);
}

FOR_EACH_ISA void vector_add(double *to, const double *a, double factor, const double *b,
			     size_t count)
{
#pragma GCC ivdep
	for (size_t i = 0; i < count; i++)
		to[i] = a[i] + factor * b[i];
}

FOR_EACH_ISA void vector_scale(double *to, double factor, size_t count)
{
	for (size_t i = 0; i < count; i++)
		to[i] *= factor;
}
