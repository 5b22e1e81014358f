/* SPDX-License-Identifier: MIT */
/* Tests that run each in its own pool or, under mpirun, all in one. */
#include "rig.h"

typedef void case_fn(struct __test_metadata *_metadata, sluice_pool *pool, int a, int b, int c);

static case_fn *cases[64];
static unsigned int nr_cases;

/* Gives the case new workers, and checks that it leaves nothing behind in any process. */
static void run_case(struct __test_metadata *_metadata, sluice_pool *pool, case_fn *run)
{
	int first = sluice_pool_add(pool, 3), ids[64], count;

	ASSERT_GT(first, SLUICE_MASTER);
	run(_metadata, pool, first, first + 1, first + 2);
	count = sluice_pool_workers(pool, ids, SIZE_OF(ids));
	for (int i = 0; i < count; i++) {
		ASSERT_TRUE(EVENTUALLY(ask(pool, ids[i], "kept", NULL) == 0));
		ASSERT_EQ(0, ask(pool, ids[i], "leaked", NULL));
		ASSERT_EQ(0, sluice_pool_remove(pool, ids[i], LONG));
	}
	ASSERT_TRUE(EVENTUALLY(
		stat_of(pool).kept + stat_of(pool).held + stat_of(pool).shared_bytes == 0));
}

FIXTURE(pool)
{
	sluice_pool *pool;
};

FIXTURE_SETUP(pool)
{
	ASSERT_EQ(0, sluice_pool_create(functions, 0, &self->pool));
}

FIXTURE_TEARDOWN(pool)
{
	sluice_pool_destroy(self->pool, 0);
	EXPECT_FALSE(has_leaked());
}

/* MPI starts only once in a job, so under mpirun this is the test to ask for. */
TEST_F(pool, all_cases_across_ranks)
{
	for (unsigned int i = 0; i < nr_cases; i++)
		run_case(_metadata, self->pool, cases[i]);
}

/* A test that holds however many ranks the pool spans. @a, @b and @c are its workers. */
#define CASE(name)                                                                           \
	static case_fn case_##name;                                                          \
	static void __attribute__((constructor)) add_##name(void)                            \
	{                                                                                    \
		cases[nr_cases++] = case_##name;                                             \
	}                                                                                    \
	TEST_F(pool, name)                                                                   \
	{                                                                                    \
		run_case(_metadata, self->pool, case_##name);                                \
	}                                                                                    \
	static void case_##name(struct __test_metadata *_metadata, sluice_pool *pool, int a, \
				int b, int c)
