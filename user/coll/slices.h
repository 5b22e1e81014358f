/* SPDX-License-Identifier: MIT */
/* Reductions in which each rank reduces one slice, so that its work does not grow with the ranks. */
#ifndef SLUICE_COLL_SLICES_H
#define SLUICE_COLL_SLICES_H

#include "call.h"

struct range {
	size_t start, end;
};

/* @rank's share of @bytes, in whole lines, which no element straddles. */
static inline struct range coll_slice(const struct sluice_group *group, unsigned int rank,
				      size_t bytes)
{
	size_t each = howmany(bytes, (size_t)group->ranks * CACHE_LINE) * CACHE_LINE;

	return (struct range){ MIN(rank * each, bytes), MIN((rank + 1) * each, bytes) };
}

/* Other ranks hoped to reduce their data where it lies. Nothing has changed: start again. */
#define MIXED_MEMORY (-EXDEV)

/* An allreduce, a reduce or a scan. Returns 0, MIXED_MEMORY, or an error that ends the group. */
int coll_slices(struct sluice_group *group, const struct call *call);

#endif
