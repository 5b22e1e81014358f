/* SPDX-License-Identifier: MIT */
/* The vector loops that suit this CPU. */
#ifndef SLUICE_COLL_LOOPS_H
#define SLUICE_COLL_LOOPS_H

#include <stddef.h>

#include "os/prefetch.h"
#include "shared/reduce_table.h"

#define CACHE_LINE 64

typedef void *copy_fn(void *to, const void *from, size_t bytes);

typedef void divide_fn(void *values, size_t bytes, unsigned int divisor);

/* The loops that only groups use, and so the module does not compile. */
struct group_loops {
	copy_fn *copy;			    /* between caches */
	sluice_reduce_fn *logical[4][3];    /* by the log of the size, then and, or, xor */
	divide_fn *divide[REDUCE_NR_TYPES]; /* for floating-point types */
};

extern const struct group_loops coll_loops_portable, coll_loops_avx2, coll_loops_avx512;

struct loops {
	const char *name;
	const struct sluice_reduce_table *reduce;
	const struct group_loops *group;
	copy_fn *copy; /* that of @group, one load nearer */
	/* Copies past the caches. Other threads may rely on the bytes after coll_stream_end(). */
	copy_fn *stream;
};

const struct loops *coll_loops(void);

static inline void coll_stream_end(void)
{
#ifdef __x86_64__
	__builtin_ia32_sfence(); /* pairs with whatever the caller publishes its results by */
#endif
}

#endif
