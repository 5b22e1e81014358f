/* SPDX-License-Identifier: MIT */
/* The loop and the element of each type and operation. */
#ifndef SLUICE_COLL_OPS_H
#define SLUICE_COLL_OPS_H

#include <sluice.h>

#include "loops.h"

/* No element is larger, and every element's size divides this. */
#define MAX_ELEMENT 16

/* The operations that the module knows too. */
static inline bool coll_is_basic_op(enum sluice_type type, enum sluice_op op)
{
	return reduce_op_valid(type, op);
}

/* NULL unless @op is defined on @type. The average's loop is the sum's. */
sluice_reduce_fn *coll_combiner(const struct loops *loops, enum sluice_type type,
				enum sluice_op op);

/* Turns sums into averages. */
void coll_divide(enum sluice_type type, void *values, size_t bytes, unsigned int divisor);

#endif
