/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The reduction loops, compiled by both the module and the library.
 *
 * A source file defines SLUICE_VECTOR_BYTES as 16, 32 or 64 and includes this one, which then
 * defines sluice_reduce_portable, sluice_reduce_avx2 or sluice_reduce_avx512. In the kernel that
 * file is built with CC_FLAGS_FPU, and its loops run between kernel_fpu_begin() and _end().
 */
#ifndef SLUICE_UAPI_REDUCE_LOOPS_H
#define SLUICE_UAPI_REDUCE_LOOPS_H

#include "reduce_table.h"
#include "reduce_vector.h"

static inline VECTOR_INLINE void reduce_with(vec (*combine)(vec, vec), void *dst, const void *a,
					     const void *b, unsigned long bytes)
{
	unsigned long rest = bytes % sizeof(vec), at;

#pragma GCC unroll 2
	for (at = 0; at < bytes - rest; at += sizeof(vec))
		*(vec_in_memory *)(dst + at) = combine(*(const vec_in_memory *)(a + at),
						       *(const vec_in_memory *)(b + at));
	if (rest)
		vec_store_part(dst + at,
			       combine(vec_load_part(a + at, rest), vec_load_part(b + at, rest)),
			       rest);
}

/* Defines the loop @name, which computes @result from the vectors a and b of type @lanes. */
#define LOOP(name, lanes, result)                                                                \
	static inline VECTOR_INLINE vec name##_vector(vec left, vec right)                       \
	{                                                                                        \
		lanes a = (lanes)left, b = (lanes)right;                                         \
                                                                                                 \
		return (vec)(result);                                                            \
	}                                                                                        \
	static __attribute__((VECTOR_TARGET)) void name(void *dst, const void *a, const void *b, \
							unsigned long bytes)                     \
	{                                                                                        \
		reduce_with(name##_vector, dst, a, b, bytes);                                    \
	}

/*
 * Floats are compared as integers, since the CPU's own minimum depends on the order of its
 * operands for NaN and zeros. Their bits order as signed integers do, in reverse if both are
 * negative.
 */
#define FLOAT_PICK(name, lanes, magnitude, infinity, quiet_nan)                                  \
	static inline VECTOR_INLINE lanes name##_pick(lanes a, lanes b, lanes if_a_less,         \
						      lanes otherwise)                           \
	{                                                                                        \
		lanes a_less = (a < b) ^ ((a & b) < 0);                                          \
		lanes nan = ((a & (magnitude)) > (infinity)) | ((b & (magnitude)) > (infinity)); \
                                                                                                 \
		return (((a_less & if_a_less) | (~a_less & otherwise)) & ~nan) |                 \
		       (nan & (quiet_nan));                                                      \
	}

/* AVX-512 has one instruction for all of that but the NaNs. */
#define RANGE_LOOP(name, lanes, suffix, which, quiet_nan)                              \
	static inline VECTOR_INLINE lanes name##_range(lanes a, lanes b)               \
	{                                                                              \
		lanes result = (lanes){ 0 } + (quiet_nan);                             \
		__u16 ordered;                                                         \
                                                                                       \
		asm("vcmpord" suffix " %1, %2, %0" : "=Yk"(ordered) : "v"(a), "v"(b)); \
		asm("vrange" suffix " $" #which ", %1, %2, %0%{%3%}"                   \
		    : "+v"(result)                                                     \
		    : "v"(a), "v"(b), "Yk"(ordered));                                  \
		return result;                                                         \
	}                                                                              \
	LOOP(name, lanes, name##_range(a, b))

#if SLUICE_VECTOR_BYTES == 64
/* As FLOAT_PICK() for 16 bits, in half the instructions that a compiler finds for that. */
static inline VECTOR_INLINE vs16 half_extreme(vs16 a, vs16 b, int greatest, __s16 infinity,
					      __s16 quiet_nan)
{
	vs16 low, high, result, magnitude, zero = { 0 };
	__u32 reverse, nan;

	asm("vpminsw %1, %2, %0" : "=v"(low) : "v"(a), "v"(b));
	asm("vpmaxsw %1, %2, %0" : "=v"(high) : "v"(a), "v"(b));
	asm("vpmaxsw %1, %2, %0" : "=v"(magnitude) : "v"(a & 0x7fff), "v"(b & 0x7fff));
	asm("vpmovw2m %1, %0" : "=Yk"(reverse) : "v"(high));
	asm("vpcmpgtw %1, %2, %0" : "=Yk"(nan) : "v"(zero + infinity), "v"(magnitude));
	result = greatest ? high : low;
	asm("vmovdqu16 %1, %0%{%2%}" : "+v"(result) : "v"(greatest ? low : high), "Yk"(reverse));
	asm("vmovdqu16 %1, %0%{%2%}" : "+v"(result) : "v"(zero + quiet_nan), "Yk"(nan));
	return result;
}
#endif

/* f32 has over twice the precision of either 16-bit float, so rounding twice changes nothing. */
static inline VECTOR_INLINE vec wide_sum(struct vec_wide a, struct vec_wide b,
					 vec (*narrow)(vf32, vf32))
{
	return narrow(a.low + b.low, a.high + b.high);
}

static inline VECTOR_INLINE vec wide_prod(struct vec_wide a, struct vec_wide b,
					  vec (*narrow)(vf32, vf32))
{
	return narrow(a.low * b.low, a.high * b.high);
}

#if SLUICE_VECTOR_BYTES > 16
#define f32_sum(a, b) ((a) + (b))
#define f32_prod(a, b) ((a) * (b))

/* Converts straight from memory and to it, but for the last part of a vector. */
#define F16_LOOP(name, op)                                                                       \
	LOOP(name##_rest, vec, wide_##op(f16_widen(a), f16_widen(b), f16_narrow))                \
	static __attribute__((VECTOR_TARGET)) void name(void *dst, const void *a, const void *b, \
							unsigned long bytes)                     \
	{                                                                                        \
		unsigned long half = sizeof(vec) / 2, at;                                        \
                                                                                                 \
		for (at = 0; at + sizeof(vec) <= bytes; at += sizeof(vec)) {                     \
			vf32 low = f32_##op(f16_load(a + at), f16_load(b + at));                 \
			vf32 high = f32_##op(f16_load(a + at + half), f16_load(b + at + half));  \
                                                                                                 \
			f16_store(dst + at, low);                                                \
			f16_store(dst + at + half, high);                                        \
		}                                                                                \
		if (at < bytes)                                                                  \
			name##_rest(dst + at, a + at, b + at, bytes - at);                       \
	}
#else
#define F16_LOOP(name, op) LOOP(name, vec, wide_##op(f16_widen(a), f16_widen(b), f16_narrow))
#endif

/* clang-format off */
LOOP(and_bits, vec, a & b)
LOOP(or_bits, vec, a | b)
LOOP(xor_bits, vec, a ^ b)

/* Signed integers share the unsigned sum and product: the bits are the same, and they wrap. */
LOOP(sum_8, vu8, a + b)
LOOP(prod_8, vu8, a * b)
LOOP(min_s8, vs8, vec_select(a < b, a, b))
LOOP(max_s8, vs8, vec_select(a < b, b, a))
LOOP(min_u8, vu8, vec_select(a < b, a, b))
LOOP(max_u8, vu8, vec_select(a < b, b, a))
LOOP(sum_16, vu16, a + b)
LOOP(prod_16, vu16, a * b)
LOOP(min_s16, vs16, vec_select(a < b, a, b))
LOOP(max_s16, vs16, vec_select(a < b, b, a))
LOOP(min_u16, vu16, vec_select(a < b, a, b))
LOOP(max_u16, vu16, vec_select(a < b, b, a))
LOOP(sum_32, vu32, a + b)
LOOP(prod_32, vu32, a * b)
LOOP(min_s32, vs32, vec_select(a < b, a, b))
LOOP(max_s32, vs32, vec_select(a < b, b, a))
LOOP(min_u32, vu32, vec_select(a < b, a, b))
LOOP(max_u32, vu32, vec_select(a < b, b, a))
LOOP(sum_64, vu64, a + b)
LOOP(prod_64, vu64, a * b)
LOOP(min_s64, vs64, vec_select(a < b, a, b))
LOOP(max_s64, vs64, vec_select(a < b, b, a))
LOOP(min_u64, vu64, vec_select(a < b, a, b))
LOOP(max_u64, vu64, vec_select(a < b, b, a))

F16_LOOP(sum_f16, sum)
F16_LOOP(prod_f16, prod)
LOOP(sum_bf16, vec, wide_sum(bf16_widen(a), bf16_widen(b), bf16_narrow))
LOOP(prod_bf16, vec, wide_prod(bf16_widen(a), bf16_widen(b), bf16_narrow))
LOOP(sum_f32, vf32, a + b)
LOOP(prod_f32, vf32, a * b)
LOOP(sum_f64, vf64, a + b)
LOOP(prod_f64, vf64, a * b)

#if SLUICE_VECTOR_BYTES == 64
LOOP(min_f16, vs16, half_extreme(a, b, 0, 0x7c00, 0x7e00))
LOOP(max_f16, vs16, half_extreme(a, b, 1, 0x7c00, 0x7e00))
LOOP(min_bf16, vs16, half_extreme(a, b, 0, 0x7f80, 0x7fc0))
LOOP(max_bf16, vs16, half_extreme(a, b, 1, 0x7f80, 0x7fc0))
RANGE_LOOP(min_f32, vs32, "ps", 4, 0x7fc00000)
RANGE_LOOP(max_f32, vs32, "ps", 5, 0x7fc00000)
RANGE_LOOP(min_f64, vs64, "pd", 4, 0x7ff8000000000000)
RANGE_LOOP(max_f64, vs64, "pd", 5, 0x7ff8000000000000)
#else
FLOAT_PICK(f16, vs16, 0x7fff, 0x7c00, 0x7e00)
LOOP(min_f16, vs16, f16_pick(a, b, a, b))
LOOP(max_f16, vs16, f16_pick(a, b, b, a))
FLOAT_PICK(bf16, vs16, 0x7fff, 0x7f80, 0x7fc0)
LOOP(min_bf16, vs16, bf16_pick(a, b, a, b))
LOOP(max_bf16, vs16, bf16_pick(a, b, b, a))
FLOAT_PICK(f32, vs32, 0x7fffffff, 0x7f800000, 0x7fc00000)
LOOP(min_f32, vs32, f32_pick(a, b, a, b))
LOOP(max_f32, vs32, f32_pick(a, b, b, a))
FLOAT_PICK(f64, vs64, 0x7fffffffffffffff, 0x7ff0000000000000, 0x7ff8000000000000)
LOOP(min_f64, vs64, f64_pick(a, b, a, b))
LOOP(max_f64, vs64, f64_pick(a, b, b, a))
#endif

#define INTEGER_ROW(sign, bits) \
	{ sum_##bits, prod_##bits, min_##sign##bits, max_##sign##bits, and_bits, or_bits, xor_bits }
#define FLOAT_ROW(name) { sum_##name, prod_##name, min_##name, max_##name }

const struct sluice_reduce_table VECTOR_TABLE = { {
	[REDUCE_I8]   = INTEGER_ROW(s, 8),
	[REDUCE_U8]   = INTEGER_ROW(u, 8),
	[REDUCE_I16]  = INTEGER_ROW(s, 16),
	[REDUCE_U16]  = INTEGER_ROW(u, 16),
	[REDUCE_I32]  = INTEGER_ROW(s, 32),
	[REDUCE_U32]  = INTEGER_ROW(u, 32),
	[REDUCE_I64]  = INTEGER_ROW(s, 64),
	[REDUCE_U64]  = INTEGER_ROW(u, 64),
	[REDUCE_F16]  = FLOAT_ROW(f16),
	[REDUCE_BF16] = FLOAT_ROW(bf16),
	[REDUCE_F32]  = FLOAT_ROW(f32),
	[REDUCE_F64]  = FLOAT_ROW(f64),
} };
/* clang-format on */

#endif
