// SPDX-License-Identifier: MIT
/*
 * Matrix multiplication blocked for each level at once. A tile of c stays in the vector registers;
 * the rows of a that it needs stay in L1; a block of b, copied into the order in which tiles read
 * it, stays in L2. One body is built for each instruction set, with the tile that fills its
 * registers.
 */
#include <string.h>
#include <sys/cdefs.h>

#include "kernels.h"

#define DEPTH 256 /* of a block: its k */
#define WIDTH 256 /* its j */
#define MAX_ROWS 6
#define MAX_COLUMNS 32

/* Adds @depth terms to the tile at @c. @rows are the tile's rows of a; @strip is its part of b. */
typedef void tile_fn(const double *const *rows, const double *strip, size_t depth, double *c,
		     size_t pitch);

struct tile {
	size_t rows, columns;
	tile_fn *add;
};

#define UNROLL_ALL _Pragma("GCC unroll 32")

/* A macro, as a vector's width is part of its type. */
#define DEFINE_TILE(name, lanes, height, vectors)                                            \
	static void add_##name(const double *const *rows, const double *strip, size_t depth, \
			       double *c, size_t pitch)                                      \
	{                                                                                    \
		typedef double vector                                                        \
			__attribute__((vector_size(8 * (lanes)), aligned(8), may_alias));    \
		const vector *b = (const vector *)strip;                                     \
		vector sums[(height) * (vectors)] = {};                                      \
                                                                                             \
		for (size_t k = 0; k < depth; k++, b += (vectors)) {                         \
			UNROLL_ALL                                                           \
			for (int i = 0; i < (height) * (vectors); i++)                       \
				sums[i] += rows[i / (vectors)][k] * b[i % (vectors)];        \
		}                                                                            \
		UNROLL_ALL                                                                   \
		for (int i = 0; i < (height) * (vectors); i++)                               \
			*((vector *)(c + i / (vectors)*pitch) + i % (vectors)) += sums[i];   \
	}

static __always_inline void pack(const struct product *p, struct tile shape, double *block)
{
	for (size_t k = 0; k < p->end_k; k++) {
		const double *row = p->b + k * p->pitch;
		size_t j = 0;

		for (; j + shape.columns <= p->end_j; j += shape.columns)
			memcpy(block + j * p->end_k + k * shape.columns, row + j,
			       shape.columns * sizeof(double));
		/* The rest of a last, narrower strip is stale, and its products are thrown away. */
		if (j < p->end_j)
			memcpy(block + j * p->end_k + k * shape.columns, row + j,
			       (p->end_j - j) * sizeof(double));
	}
}

/* A tile that hangs over the edge of c is computed aside. */
static __always_inline void add_edge(const struct product *p, struct tile shape,
				     const double *const *rows, const double *strip, size_t i,
				     size_t j)
{
	double aside[MAX_ROWS * MAX_COLUMNS] = {};

	shape.add(rows, strip, p->end_k, aside, shape.columns);
	for (size_t row = 0; row < MIN(shape.rows, p->end_i - i); row++)
		for (size_t column = 0; column < MIN(shape.columns, p->end_j - j); column++)
			p->c[(i + row) * p->pitch + j + column] +=
				aside[row * shape.columns + column];
}

static __always_inline void multiply_block(struct product part, struct tile shape)
{
	static double block[DEPTH * WIDTH] __attribute__((aligned(64)));
	const struct product *p = &part;

	pack(p, shape, block);
	for (size_t i = 0; i < p->end_i; i += shape.rows) {
		const double *rows[MAX_ROWS];

		for (size_t row = 0; row < shape.rows; row++)
			rows[row] = p->a + MIN(i + row, p->end_i - 1) * p->pitch;
		for (size_t j = 0; j < p->end_j; j += shape.columns) {
			const double *strip = block + j * p->end_k;

			if (i + shape.rows <= p->end_i && j + shape.columns <= p->end_j)
				shape.add(rows, strip, p->end_k, p->c + i * p->pitch + j, p->pitch);
			else
				add_edge(p, shape, rows, strip, i, j);
		}
	}
}

static __always_inline void multiply(const struct product *p, struct tile shape)
{
	for (size_t j = 0; j < p->end_j; j += WIDTH)
		for (size_t k = 0; k < p->end_k; k += DEPTH)
			multiply_block(product_part(p, 0, j, k, p->end_i, WIDTH, DEPTH), shape);
}

#define DEFINE_KERNEL(name, attributes, lanes, height, vectors)                                \
	attributes DEFINE_TILE(name, lanes, height, vectors)                                   \
	attributes static void matmul_##name(const struct product *p)                          \
	{                                                                                      \
		multiply(p, (struct tile){ height, (size_t)(lanes) * (vectors), add_##name }); \
	}

DEFINE_KERNEL(portable, , 2, 3, 4)
#ifdef __x86_64__
DEFINE_KERNEL(avx2, __attribute__((target("avx2,fma"))), 4, 6, 2)
DEFINE_KERNEL(avx512, __attribute__((target("avx512f"))), 8, 6, 4)
#endif

const struct vector_kernel *vector_kernels(void)
{
	static const struct vector_kernel kernels[] = {
#ifdef __x86_64__
		{ "AVX-512", matmul_avx512 },
		{ "AVX2", matmul_avx2 },
#endif
		{ "128-bit", matmul_portable },
		{},
	};

#ifdef __x86_64__
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
		return kernels + 2;
	if (!__builtin_cpu_supports("avx512f"))
		return kernels + 1;
#endif
	return kernels;
}
