/* SPDX-License-Identifier: MIT */
/* Ways to multiply matrices. */
#ifndef CACHE_KERNELS_H
#define CACHE_KERNELS_H

#include <stddef.h>
#include <sys/param.h>

/* Three blocks of this order fit in a first-level cache of 32 KiB. */
#define MATMUL_BLOCK 32

/* c[i][j] += a[i][k] * b[k][j], for each index below its end. Rows are @pitch elements apart. */
struct product {
	const double *a, *b;
	double *c;
	size_t pitch;
	size_t end_i, end_j, end_k;
};

/* The part that starts at @i, @j and @k, and reaches at most so far along each. */
static inline struct product product_part(const struct product *p, size_t i, size_t j, size_t k,
					  size_t along_i, size_t along_j, size_t along_k)
{
	return (struct product){
		.a = p->a + i * p->pitch + k,
		.b = p->b + k * p->pitch + j,
		.c = p->c + i * p->pitch + j,
		.pitch = p->pitch,
		.end_i = MIN(along_i, p->end_i - i),
		.end_j = MIN(along_j, p->end_j - j),
		.end_k = MIN(along_k, p->end_k - k),
	};
}

typedef void kernel_fn(const struct product *product);

/* Named by their loops, from the outermost. */
kernel_fn matmul_ijk, matmul_ikj, matmul_jik, matmul_jki, matmul_kij, matmul_kji;
kernel_fn matmul_blocked;

struct vector_kernel {
	const char *name;
	kernel_fn *run;
};

/* The blocked kernels with vectors that this CPU can run, the fastest first, until a NULL name. */
const struct vector_kernel *vector_kernels(void);

#endif
