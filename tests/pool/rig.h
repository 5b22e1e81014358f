/* SPDX-License-Identifier: MIT */
/* What the pool's tests share: a pool of three workers, and short ways to call them. */
#ifndef SLUICE_TESTS_POOL_RIG_H
#define SLUICE_TESTS_POOL_RIG_H

#include <kselftest_harness.h>
#include <sluice.h>

#include "functions.h"

#define MS 1000000LL
#define PATIENCE (60000 * MS)
#define SIZE_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NUMBER(n) SLUICE_BYTES(&(int64_t){ n }, sizeof(int64_t))
#define TEXT(text) SLUICE_BYTES(text, strlen(text))
#define FUTURES(...)                                                           \
	(&(struct sluice_args){ .futures = (sluice_future *[]){ __VA_ARGS__ }, \
				.nr_futures = SIZE_OF(((sluice_future *[]){ __VA_ARGS__ })) })
#define ON_CHAN(chan, n) \
	(&(struct sluice_args){ &(int64_t){ n }, sizeof(int64_t), NULL, 0, &(chan), 1 })

#define EVENTUALLY(condition)                                                   \
	for (int64_t end = sluice_now() + PATIENCE; !(condition); usleep(1000)) \
	ASSERT_LT(sluice_now(), end)

typedef void case_fn(struct __test_metadata *_metadata, sluice_pool *pool, int a, int b, int c);

static case_fn *cases[64];
static unsigned int nr_cases;

static inline int64_t soak(void)
{
	return strtol(getenv("SLUICE_SOAK") ?: "1", NULL, 10);
}

/* The number that a call gives, or its error. */
static inline int64_t ask(sluice_pool *pool, int where, const char *function,
			  const struct sluice_args *args)
{
	int64_t number = 0;
	ssize_t size = sluice_remotecall_fetch(pool, where, function, args, &number, 8, PATIENCE);

	return size < 0 ? size : number;
}

static inline sluice_future *start(sluice_pool *pool, int where, const char *function,
				   const struct sluice_args *args)
{
	sluice_future *future;

	if (sluice_remotecall(pool, where, function, args, &future))
		abort();
	return future;
}

static inline int64_t number_of(sluice_future *future)
{
	const void *value;
	ssize_t size = sluice_future_fetch(future, &value, PATIENCE);

	return size <= 0 ? size : number_in(value);
}

/* The same, and frees the future. */
static inline int64_t finish(sluice_future *future)
{
	int64_t number = number_of(future);

	sluice_future_free(future);
	return number;
}

static inline struct sluice_pool_stat stat_of(sluice_pool *pool)
{
	struct sluice_pool_stat stat;

	sluice_pool_stat(pool, &stat);
	return stat;
}

/* Gives the case new workers, and checks that it leaves nothing behind in any process. */
static void run_case(struct __test_metadata *_metadata, sluice_pool *pool, case_fn *run)
{
	int first = sluice_pool_add(pool, 3), ids[64], count;

	ASSERT_GT(first, SLUICE_MASTER);
	run(_metadata, pool, first, first + 1, first + 2);
	count = sluice_pool_workers(pool, ids, SIZE_OF(ids));
	for (int i = 0; i < count; i++) {
		EVENTUALLY(ask(pool, ids[i], "kept", NULL) == 0);
		ASSERT_EQ(0, sluice_pool_remove(pool, ids[i], PATIENCE));
	}
	EVENTUALLY(stat_of(pool).kept + stat_of(pool).held + stat_of(pool).shared_bytes == 0);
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
}

/* MPI starts only once in a job, so under mpirun this is the test to ask for. */
TEST_F_TIMEOUT(pool, all_cases_across_ranks, 280)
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
	TEST_F_TIMEOUT(pool, name, 280)                                                      \
	{                                                                                    \
		run_case(_metadata, self->pool, case_##name);                                \
	}                                                                                    \
	static void case_##name(struct __test_metadata *_metadata, sluice_pool *pool, int a, \
				int b, int c)

#endif
