// SPDX-License-Identifier: MIT
/* openblas ORDER: prints the GFLOP/s of dgemm, on huge pages as `sluice cache matmul` has them. */
#include <cblas.h>
#include <sluice.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/huge_page.h"

#define TRIAL_NS 30000000

int main(int argc, char **argv)
{
	size_t n = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	size_t size = (3 * n * n * sizeof(double) / HUGE_PAGE + 1) * HUGE_PAGE;
	double *a = aligned_alloc(HUGE_PAGE, size), *b = a + n * n, *c = b + n * n;
	int64_t start = 0, times = -1;

	if (!n || !a)
		return 2;
	madvise(a, size, MADV_HUGEPAGE);
	for (size_t i = 0; i < 3 * n * n; i++)
		a[i] = i < 2 * n * n;
	/* The first call warms up, and is not timed. */
	do {
		cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 1, c,
			    n);
		if (!++times)
			start = sluice_now();
	} while (sluice_now() - start < TRIAL_NS);
	printf("%.1f\n", 2.0 * n * n * n * times / (sluice_now() - start));
	return c[n * n - 1] != (double)n * (times + 1);
}
