/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What one build of reduce_loops.h gives its callers. */
#ifndef SLUICE_UAPI_REDUCE_TABLE_H
#define SLUICE_UAPI_REDUCE_TABLE_H

#include "reduce.h"

/*
 * dst[i] = a[i] op b[i], over @bytes, a multiple of the element's size. Nothing need be aligned.
 * @dst may be @a or @b, but may not overlap them otherwise.
 */
typedef void sluice_reduce_fn(void *dst, const void *a, const void *b, unsigned long bytes);

struct sluice_reduce_table {
	sluice_reduce_fn *loop[REDUCE_NR_TYPES][REDUCE_NR_OPS]; /* NULL unless reduce_op_valid() */
};

extern const struct sluice_reduce_table sluice_reduce_portable;
extern const struct sluice_reduce_table sluice_reduce_avx2;   /* needs AVX2 and F16C */
extern const struct sluice_reduce_table sluice_reduce_avx512; /* needs AVX-512 F, BW, DQ and VL */

#endif
