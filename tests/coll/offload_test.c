// SPDX-License-Identifier: MIT
/* The allreduce that runs as kernel tasks. */
#include <sys/mman.h>

#include "ranks.h"

#define LARGE 600011UL /* three pieces */

static uint32_t data[LARGE], result[LARGE];

static int start(sluice_group *group, const void *send, void *recv, size_t count)
{
	return sluice_allreduce_start(group, send, recv, count, SLUICE_U32, SLUICE_SUM);
}

static void check(sluice_group *group, void *send, void *recv, size_t count)
{
	static uint32_t salt;

	fill(send, count, sluice_group_rank(group), ++salt);
	CHECK(!start(group, send, recv, count));
	CHECK(!sluice_allreduce_wait(group, LONG_ENOUGH));
	CHECK(holds_totals(recv, 0, count, sluice_group_size(group), salt));
}

FIXTURE(module){};

FIXTURE_SETUP(module)
{
	if (sluice_module_status())
		SKIP(return, "needs the module");
}

FIXTURE_TEARDOWN(module)
{
}

static void each_algorithm(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	for (unsigned int algo = 0; algo < SLUICE_NR_ALGOS; algo++) {
		sluice_group_set_algo(group, algo);
		check(group, data, result, 0);
		check(group, data, result, 2);
		check(group, (char *)data + rank % 3, (char *)result + rank % 4, 2053);
		CHECK(!sum_u32(group, data, data, 100));
		if (ranks <= 3)
			check(group, data, algo % 2 ? data : result, LARGE);
	}
}

static void left_alone(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	check(group, data, data, 1);
	sluice_group_set_algo(group, SLUICE_ALGO_RING);
	fill(data, LARGE, rank, 7);
	CHECK(!mprotect((void *)((uintptr_t)(data + 2048) & -4096UL), 4096, PROT_READ));
	CHECK(!start(group, data, result, LARGE));
	CHECK(sluice_barrier(group, 0) == -EBUSY);
	/* No rank calls the library, and yet the result comes. */
	while (!holds_totals(result, 0, LARGE, ranks, 7))
		usleep(10000);
	CHECK(!sluice_allreduce_wait(group, LONG_ENOUGH));
}

static int go[2];

static void one_is_late(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	char byte;

	check(group, data, data, 1);
	fill(data, 100, rank, 3);
	CHECK(rank == 0 || read(go[0], &byte, 1) == 1);
	CHECK(!start(group, data, result, 100));
	if (rank == 0) {
		CHECK(sluice_allreduce_wait(group, 0) == -EAGAIN);
		CHECK(sluice_allreduce_wait(group, 1000000) == -ETIMEDOUT);
		CHECK(write(go[1], "", 1) == 1);
	}
	while (sluice_allreduce_wait(group, 0) == -EAGAIN)
		usleep(1000);
	CHECK(holds_totals(result, 0, 100, ranks, 3));
}

TEST(without_the_module_a_thread_does_it)
{
	setenv("SLUICE_BACKEND", "portable", 1);
	ASSERT_EQ(0, pipe(go));
	EXPECT_EQ(0, run_ranks(3, each_algorithm) + run_ranks(2, one_is_late));
}

TEST_F(module, start_does_not_wait_and_a_timeout_ends_nothing)
{
	ASSERT_EQ(0, pipe(go));
	EXPECT_EQ(0, run_ranks(2, one_is_late));
}

/* If another rank has already met the error, the start gives it. */
static int start_and_wait(sluice_group *group, size_t count)
{
	return start(group, data, result, count) ?: sluice_allreduce_wait(group, LONG_ENOUGH);
}

static void disagree(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	check(group, data, data, 1);
	CHECK(start_and_wait(group, rank ? LARGE : 5) == -EINVAL);
}

static void lose_one(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	check(group, data, data, 1);
	CHECK(!sluice_barrier(group, LONG_ENOUGH));
	if (rank == 1)
		raise(SIGKILL);
	CHECK(start_and_wait(group, LARGE) == -EOWNERDEAD);
}

/* One window and a little of the next. */
static void two_windows(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	size_t count = (64UL << 20) + 100;
	uint32_t *vector = calloc(count, sizeof(*vector));

	vector[0] = vector[count - 1] = rank + 1;
	CHECK(!start(group, vector, vector, count));
	CHECK(!sluice_allreduce_wait(group, LONG_ENOUGH));
	CHECK(vector[0] == 3 && vector[count - 1] == 3);
	free(vector);
}

TEST_F(module, every_algorithm)
{
	EXPECT_EQ(0, run_ranks(1, each_algorithm) + run_ranks(2, each_algorithm) +
			     run_ranks(3, each_algorithm) + run_ranks(11, each_algorithm));
}

TEST_F(module, it_advances_with_no_calls)
{
	EXPECT_EQ(0, run_ranks(3, left_alone));
}

TEST_F(module, ranks_that_disagree_get_an_error)
{
	EXPECT_EQ(0, run_ranks(3, disagree));
}

TEST_F(module, a_killed_rank_gives_the_others_an_error)
{
	EXPECT_EQ(1, run_ranks(3, lose_one));
}

TEST_F(module, more_than_one_window)
{
	EXPECT_EQ(0, run_ranks(2, two_windows));
}

TEST_HARNESS_MAIN
