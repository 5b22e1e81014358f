/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The loop of a walk task, which user space can compile too. */
#ifndef SLUICE_UAPI_WALK_H
#define SLUICE_UAPI_WALK_H

#include <linux/types.h>

#include "uapi/task.h"

/* A chase loads from wherever the buffer says, so the kernel must not even speculate past it. */
#ifdef __KERNEL__
#include <linux/nospec.h>
#define sluice_walk_clamp(at, size) array_index_nospec(at, size)
#else
#define sluice_walk_clamp(at, size) ((void)(size), (at))
#endif

static inline int sluice_walk_in_bounds(__u64 at, __u64 size)
{
	return at < size && at % sizeof(__u64) == 0;
}

static inline __attribute__((always_inline)) __u64 sluice_walk_as(unsigned int flags, char *base,
								  __u64 size, __u64 stride,
								  __u64 at, __u64 steps)
{
	while (steps-- && sluice_walk_in_bounds(at, size)) {
		volatile __u64 *word = (volatile __u64 *)(base + sluice_walk_clamp(at, size));
		__u64 value = *word;

		if (flags & SLUICE_WALK_WRITE)
			*word = value;
		if (flags & SLUICE_WALK_CHASE)
			at = value;
		else
			at = at + stride < size ? at + stride : at + stride - size;
	}
	return at;
}

/*
 * Takes @steps steps from the offset @at, and returns the offset of the next. It stops early at an
 * offset that is not sluice_walk_in_bounds(). @size and @stride are multiples of 8, and @stride is
 * at most @size. Each value of @flags has its own loop, with no test of them inside.
 */
static inline __u64 sluice_walk(unsigned int flags, void *base, __u64 size, __u64 stride, __u64 at,
				__u64 steps)
{
	switch (flags) {
	case 0:
		return sluice_walk_as(0, base, size, stride, at, steps);
	case SLUICE_WALK_WRITE:
		return sluice_walk_as(SLUICE_WALK_WRITE, base, size, stride, at, steps);
	case SLUICE_WALK_CHASE:
		return sluice_walk_as(SLUICE_WALK_CHASE, base, size, stride, at, steps);
	default:
		return sluice_walk_as(SLUICE_WALK_CHASE | SLUICE_WALK_WRITE, base, size, stride, at,
				      steps);
	}
}

#endif
