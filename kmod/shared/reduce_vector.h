/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Vectors of SLUICE_VECTOR_BYTES for reduce_loops.h, and all that differs between instruction
 * sets. The few instructions that C cannot name are assembly, as the kernel has no <immintrin.h>.
 */
#ifndef SLUICE_UAPI_REDUCE_VECTOR_H
#define SLUICE_UAPI_REDUCE_VECTOR_H

#include <linux/types.h>

#if SLUICE_VECTOR_BYTES == 64
#define VECTOR_TABLE sluice_reduce_avx512
#define VECTOR_TARGET target("avx512f,avx512bw,avx512dq,avx512vl,f16c")
#elif SLUICE_VECTOR_BYTES == 32
#define VECTOR_TABLE sluice_reduce_avx2
#define VECTOR_TARGET target("avx2,f16c")
#elif SLUICE_VECTOR_BYTES == 16
#define VECTOR_TABLE sluice_reduce_portable
#define VECTOR_TARGET
#else
#error "define SLUICE_VECTOR_BYTES as 16, 32 or 64"
#endif

#define VECTOR_INLINE __attribute__((always_inline, VECTOR_TARGET))
#define VECTOR __attribute__((vector_size(SLUICE_VECTOR_BYTES)))

typedef __s8 vs8 VECTOR;
typedef __u8 vu8 VECTOR;
typedef __s16 vs16 VECTOR;
typedef __u16 vu16 VECTOR;
typedef __s32 vs32 VECTOR;
typedef __u32 vu32 VECTOR;
typedef __s64 vs64 VECTOR;
typedef __u64 vu64 VECTOR;
typedef float vf32 VECTOR;
typedef double vf64 VECTOR;

/* Bits of any element type, in a register and in memory. */
typedef vu32 vec;
typedef __u32 vec_in_memory VECTOR __attribute__((aligned(1), may_alias));
typedef __u64 word_in_memory __attribute__((aligned(1), may_alias));

/* In each lane, @yes where the comparison @when holds, else @no. */
#define vec_select(when, yes, no) (((vec)(when) & (vec)(yes)) | (~(vec)(when) & (vec)(no)))

/* Loads and stores of fewer bytes than a vector. The other lanes load as zero. */
#if SLUICE_VECTOR_BYTES == 64
static inline VECTOR_INLINE vec vec_load_part(const void *from, unsigned long bytes)
{
	vec v;

	asm("vmovdqu8 %1, %0%{%2%}%{z%}"
	    : "=v"(v)
	    : "m"(*(const vec_in_memory *)from), "Yk"((1ULL << bytes) - 1));
	return v;
}

static inline VECTOR_INLINE void vec_store_part(void *to, vec v, unsigned long bytes)
{
	asm("vmovdqu8 %1, %0%{%2%}"
	    : "+m"(*(vec_in_memory *)to)
	    : "v"(v), "Yk"((1ULL << bytes) - 1));
}
#else
/* AVX2's masked moves may fault on the lanes that they leave out. One word is the common case. */
static inline VECTOR_INLINE vec vec_load_part(const void *from, unsigned long bytes)
{
	vec v = { 0 };

	if (bytes == sizeof(__u64))
		return (vec)(vu64){ *(const word_in_memory *)from };
	__builtin_memcpy(&v, from, bytes);
	return v;
}

static inline VECTOR_INLINE void vec_store_part(void *to, vec v, unsigned long bytes)
{
	if (bytes == sizeof(__u64))
		__builtin_memcpy(to, &v, sizeof(__u64));
	else
		__builtin_memcpy(to, &v, bytes);
}
#endif

/* A vector of 16-bit floats widens to two vectors of f32. Which lane goes where is private. */
struct vec_wide {
	vf32 low, high;
};

#if SLUICE_VECTOR_BYTES > 16
#if SLUICE_VECTOR_BYTES == 64
#define HALF(n) "%t" #n
#define HALF_MOVE "i64x4"
#else
#define HALF(n) "%x" #n
#define HALF_MOVE "i128"
#endif

/* clang-format off */
static inline VECTOR_INLINE struct vec_wide f16_widen(vec v)
{
	struct vec_wide wide;

	asm("vextract" HALF_MOVE " $1, %2, " HALF(1) "\n\t"
	    "vcvtph2ps " HALF(2) ", %0\n\t"
	    "vcvtph2ps " HALF(1) ", %1"
	    : "=v"(wide.low), "=&v"(wide.high) : "v"(v));
	return wide;
}

static inline VECTOR_INLINE vec f16_narrow(vf32 low, vf32 high)
{
	asm("vcvtps2ph $0, %0, " HALF(0) "\n\t"
	    "vcvtps2ph $0, %1, " HALF(1) "\n\t"
	    "vinsert" HALF_MOVE " $1, " HALF(1) ", %0, %0"
	    : "+&v"(low), "+v"(high));
	return (vec)low;
}

/* Half a vector in memory, which these convert with no shuffle. */
typedef __u32 half_in_memory
	__attribute__((vector_size(SLUICE_VECTOR_BYTES / 2), aligned(1), may_alias));

static inline VECTOR_INLINE vf32 f16_load(const void *from)
{
	vf32 wide;

	asm("vcvtph2ps %1, %0" : "=v"(wide) : "m"(*(const half_in_memory *)from));
	return wide;
}

static inline VECTOR_INLINE void f16_store(void *to, vf32 wide)
{
	asm("vcvtps2ph $0, %1, %0" : "=m"(*(half_in_memory *)to) : "v"(wide));
}
/* clang-format on */
#else
#define F16_REBIAS ((127 - 15) << 23)
/* The last bit of 0.5f is worth 2^-24, as is that of a subnormal f16, so the FPU converts those. */
#define F32_ONE_HALF 0x3f000000

static inline VECTOR_INLINE vf32 f16_to_f32(vec half)
{
	vs32 magnitude = (vs32)(half & 0x7fff);
	vec bits = (vec)(magnitude << 13) + F16_REBIAS;

	bits = vec_select(magnitude >= 0x7c00, bits + F16_REBIAS, bits);
	bits = vec_select(magnitude < 0x400, (vf32)(magnitude | F32_ONE_HALF) - 0.5f, bits);
	return (vf32)(bits | (half & 0x8000) << 16);
}

static inline VECTOR_INLINE vec f32_to_f16(vf32 value)
{
	vs32 magnitude = (vs32)value & 0x7fffffff;
	vec half = ((vec)magnitude - F16_REBIAS + 0xfff + ((vec)magnitude >> 13 & 1)) >> 13;
	vec subnormal = (vec)((vf32)magnitude + 0.5f) - F32_ONE_HALF;
	vec infinity = (vec){ 0 } + 0x7c00;

	half = vec_select(magnitude < (127 - 14) << 23, subnormal, half);
	half = vec_select(magnitude >= (127 + 16) << 23, infinity, half);
	half |= (vec)((magnitude > 0x7f800000) & magnitude >> 13 & 0x3ff);
	return half | ((vec)value >> 16 & 0x8000);
}

static inline VECTOR_INLINE struct vec_wide f16_widen(vec v)
{
	return (struct vec_wide){ f16_to_f32(v), f16_to_f32(v >> 16) };
}

static inline VECTOR_INLINE vec f16_narrow(vf32 low, vf32 high)
{
	return f32_to_f16(low) | f32_to_f16(high) << 16;
}
#endif

static inline VECTOR_INLINE struct vec_wide bf16_widen(vec v)
{
	return (struct vec_wide){ (vf32)(v << 16), (vf32)(v & 0xffff0000) };
}

#if SLUICE_VECTOR_BYTES == 32
/* As below, but it rounds all 16 values at once. Taking 1 from an even value's rest breaks a tie. */
static inline VECTOR_INLINE vec bf16_narrow(vf32 low, vf32 high)
{
	vu16 kept, rest;

	asm("vpblendw $0xaa, %2, %1, %0" : "=x"(kept) : "x"((vec)low >> 16), "x"(high));
	asm("vpblendw $0xaa, %2, %1, %0" : "=x"(rest) : "x"(low), "x"((vec)high << 16));
	asm("vpsubusw %1, %0, %0" : "+x"(rest) : "x"(~kept & 1));
	return (vec)(kept + (rest >> 15));
}
#else
/* To nearest, ties to even. A NaN computed from bf16 has no low bits, so it cannot carry. */
static inline VECTOR_INLINE vec bf16_round(vf32 value)
{
	return (vec)value + 0x7fff + ((vec)value >> 16 & 1);
}

static inline VECTOR_INLINE vec bf16_narrow(vf32 low, vf32 high)
{
	return bf16_round(low) >> 16 | (bf16_round(high) & 0xffff0000);
}
#endif

#endif
