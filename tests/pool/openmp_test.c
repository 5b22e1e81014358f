// SPDX-License-Identifier: MIT
/* The master uses OpenMP before it makes its pool, and after. */
#include "helpers.h"

static int count_threads(void)
{
	int count = 0;

#pragma omp parallel num_threads(3) reduction(+ : count)
	count++;
	return count;
}

static int team(struct sluice_call *call)
{
	return sluice_return(call, &(int){ count_threads() }, sizeof(int));
}

TEST(workers_and_master_all_use_openmp)
{
	static const struct sluice_function functions[] = { { "team", team }, {} };
	sluice_pool *pool;
	int count;

	ASSERT_EQ(3, count_threads());
	ASSERT_EQ(0, sluice_pool_create(functions, 0, &pool));
	ASSERT_EQ(2, sluice_pool_add(pool, 1));
	ASSERT_EQ(4, sluice_remotecall_fetch(pool, 2, "team", NULL, &count, 4, LONG));
	ASSERT_EQ(3, count);
	ASSERT_EQ(3, count_threads());
	sluice_pool_destroy(pool, 0);
}

TEST_HARNESS_MAIN
