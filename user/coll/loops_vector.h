/* SPDX-License-Identifier: MIT */
/* Defines the module's loops for one width of vector, and the table GROUP_LOOPS beside them. */
#ifndef SLUICE_COLL_LOOPS_VECTOR_H
#define SLUICE_COLL_LOOPS_VECTOR_H

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "loops.h"
#include "shared/reduce_loops.h"

/* A comparison gives -1 in the lanes where it holds. */
#define LOGICAL_LOOPS(bits)                                 \
	LOOP(land_##bits, vs##bits, -((a != 0) & (b != 0))) \
	LOOP(lor_##bits, vs##bits, -((a | b) != 0))         \
	LOOP(lxor_##bits, vs##bits, -((a == 0) ^ (b == 0)))

/* Defines the loop @name, which computes @result from the vector a and the number n. */
#define DIVIDE_LOOP(name, result)                                                            \
	static inline VECTOR_INLINE vec name##_vector(vec a, float n)                        \
	{                                                                                    \
		return (vec)(result);                                                        \
	}                                                                                    \
	static __attribute__((VECTOR_TARGET)) void name(void *values, size_t bytes,          \
							unsigned int divisor)                \
	{                                                                                    \
		vec_in_memory *at = values;                                                  \
                                                                                             \
		for (; bytes >= sizeof(vec); bytes -= sizeof(vec), at++)                     \
			*at = name##_vector(*at, divisor);                                   \
		if (bytes)                                                                   \
			vec_store_part(at, name##_vector(vec_load_part(at, bytes), divisor), \
				       bytes);                                               \
	}

static inline VECTOR_INLINE vec wide_divide(struct vec_wide a, float n, vec (*narrow)(vf32, vf32))
{
	return narrow(a.low / n, a.high / n);
}

#define COPY_AHEAD 1024
#define SHORT_COPY 2048

static inline VECTOR_INLINE void fetch_line(void *to, const void *from)
{
	__builtin_prefetch(from);
	sluice_prefetch_to_write(to);
}

static inline VECTOR_INLINE void copy_line(void *to, const void *from)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < CACHE_LINE; i += sizeof(vec))
		*(vec_in_memory *)(to + i) = *(const vec_in_memory *)(from + i);
}

/*
 * One end is in another CPU's cache, so lines are asked for well ahead; but none beyond the end, as
 * that CPU may be working on those. The `rep movs` of memcpy() has only a few under way at a time.
 */
static __attribute__((VECTOR_TARGET)) void *copy_lines(void *to, const void *from, size_t bytes)
{
	size_t at = -(uintptr_t)to % CACHE_LINE;

	if (bytes <= SHORT_COPY)
		return memcpy(to, from, bytes);
	for (size_t ahead = 0; ahead < COPY_AHEAD; ahead += CACHE_LINE)
		fetch_line(to + at + ahead, from + at + ahead);
	if (at)
		copy_line(to, from);
	for (; at + COPY_AHEAD < bytes; at += CACHE_LINE) {
		fetch_line(to + at + COPY_AHEAD, from + at + COPY_AHEAD);
		copy_line(to + at, from + at);
	}
	for (; at + CACHE_LINE <= bytes; at += CACHE_LINE)
		copy_line(to + at, from + at);
	if (at < bytes)
		copy_line(to + bytes - CACHE_LINE, from + bytes - CACHE_LINE);
	return to;
}

/* clang-format off */
LOGICAL_LOOPS(8)
LOGICAL_LOOPS(16)
LOGICAL_LOOPS(32)
LOGICAL_LOOPS(64)

DIVIDE_LOOP(divide_f16, wide_divide(f16_widen(a), n, f16_narrow))
DIVIDE_LOOP(divide_bf16, wide_divide(bf16_widen(a), n, bf16_narrow))
DIVIDE_LOOP(divide_f32, (vf32)a / n)
DIVIDE_LOOP(divide_f64, (vf64)a / (double)n)

const struct group_loops GROUP_LOOPS = {
	.copy = copy_lines,
	.logical = {
		{ land_8, lor_8, lxor_8 },
		{ land_16, lor_16, lxor_16 },
		{ land_32, lor_32, lxor_32 },
		{ land_64, lor_64, lxor_64 },
	},
	.divide = {
		[REDUCE_F16]  = divide_f16,
		[REDUCE_BF16] = divide_bf16,
		[REDUCE_F32]  = divide_f32,
		[REDUCE_F64]  = divide_f64,
	},
};
/* clang-format on */

#endif
