// SPDX-License-Identifier: MIT
/* Every way of multiplying, against the definition, on shapes that leave ragged edges. */
#include <glib.h>

#include "labs/cache/kernels.h"
#include "kselftest_harness.h"
#include "soak.h"

#define PITCH 301
#define CELLS (PITCH * PITCH)

static bool multiplies(kernel_fn *kernel, unsigned int seed)
{
	static double a[CELLS], b[CELLS], c[CELLS], want[CELLS];
	g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
	struct product p = { a,
			     b,
			     c,
			     PITCH,
			     g_rand_int_range(rand, 1, 70),
			     seed % 2 ? PITCH : g_rand_int_range(rand, 1, PITCH),
			     seed % 3 ? g_rand_int_range(rand, 1, PITCH) : PITCH };

	for (int i = 0; i < CELLS; i++) {
		a[i] = g_rand_int(rand) % 9;
		b[i] = g_rand_int(rand) % 9;
		c[i] = i;
		want[i] = i;
	}
	for (size_t i = 0; i < p.end_i; i++)
		for (size_t j = 0; j < p.end_j; j++)
			for (size_t k = 0; k < p.end_k; k++)
				want[i * PITCH + j] += a[i * PITCH + k] * b[k * PITCH + j];
	kernel(&p);
	for (int i = 0; i < CELLS; i++)
		if (c[i] != want[i])
			return false;
	return true;
}

TEST(plain_loops)
{
	kernel_fn *const kernels[] = { matmul_ijk, matmul_ikj, matmul_jik,    matmul_jki,
				       matmul_kij, matmul_kji, matmul_blocked };

	for (unsigned int seed = 0; seed < seeds(28); seed++)
		EXPECT_TRUE(multiplies(kernels[seed % ARRAY_SIZE(kernels)], seed));
}

TEST(every_vector_width_that_this_cpu_has)
{
	for (const struct vector_kernel *kernel = vector_kernels(); kernel->name; kernel++) {
		TH_LOG("%s", kernel->name);
		for (unsigned int seed = 0; seed < seeds(12); seed++)
			EXPECT_TRUE(multiplies(kernel->run, seed));
	}
}

TEST_HARNESS_MAIN
