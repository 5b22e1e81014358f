// SPDX-License-Identifier: MIT
/* The plain loops. What the inner loop does not move stays in a register. */
#include "kernels.h"

static inline void along_k(struct product p, size_t i, size_t j)
{
	double sum = 0;

	for (size_t k = 0; k < p.end_k; k++)
		sum += p.a[i * p.pitch + k] * p.b[k * p.pitch + j];
	p.c[i * p.pitch + j] += sum;
}

static inline void along_j(struct product p, size_t i, size_t k)
{
	double a = p.a[i * p.pitch + k];

	for (size_t j = 0; j < p.end_j; j++)
		p.c[i * p.pitch + j] += a * p.b[k * p.pitch + j];
}

static inline void along_i(struct product p, size_t j, size_t k)
{
	double b = p.b[k * p.pitch + j];

	for (size_t i = 0; i < p.end_i; i++)
		p.c[i * p.pitch + j] += p.a[i * p.pitch + k] * b;
}

void matmul_ijk(const struct product *p)
{
	for (size_t i = 0; i < p->end_i; i++)
		for (size_t j = 0; j < p->end_j; j++)
			along_k(*p, i, j);
}

void matmul_ikj(const struct product *p)
{
	for (size_t i = 0; i < p->end_i; i++)
		for (size_t k = 0; k < p->end_k; k++)
			along_j(*p, i, k);
}

void matmul_jik(const struct product *p)
{
	for (size_t j = 0; j < p->end_j; j++)
		for (size_t i = 0; i < p->end_i; i++)
			along_k(*p, i, j);
}

void matmul_jki(const struct product *p)
{
	for (size_t j = 0; j < p->end_j; j++)
		for (size_t k = 0; k < p->end_k; k++)
			along_i(*p, j, k);
}

void matmul_kij(const struct product *p)
{
	for (size_t k = 0; k < p->end_k; k++)
		for (size_t i = 0; i < p->end_i; i++)
			along_j(*p, i, k);
}

void matmul_kji(const struct product *p)
{
	for (size_t k = 0; k < p->end_k; k++)
		for (size_t j = 0; j < p->end_j; j++)
			along_i(*p, j, k);
}

static void multiply_block(const struct product *p, size_t i, size_t j, size_t k)
{
	struct product block = product_part(p, i, j, k, MATMUL_BLOCK, MATMUL_BLOCK, MATMUL_BLOCK);

	matmul_ikj(&block);
}

void matmul_blocked(const struct product *p)
{
	for (size_t i = 0; i < p->end_i; i += MATMUL_BLOCK)
		for (size_t k = 0; k < p->end_k; k += MATMUL_BLOCK)
			for (size_t j = 0; j < p->end_j; j += MATMUL_BLOCK)
				multiply_block(p, i, j, k);
}
