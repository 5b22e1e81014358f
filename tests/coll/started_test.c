// SPDX-License-Identifier: MIT
/* Calls that are started and waited for later, and calls from threads and coroutines. */
#include <pthread.h>

#include "ranks.h"

#define COUNT 70001
#define CALLS 20
#define THREADS 4

static uint32_t vectors[CALLS][COUNT];
static int *ended; /* shared: calls whose function has run */

static void count_end(void *context, int error)
{
	CHECK(error == (intptr_t)context);
	__atomic_add_fetch(ended, 1, __ATOMIC_SEQ_CST);
}

static struct sluice_group_call sum_of(uint32_t *vector, size_t count)
{
	return CALL(ALLREDUCE, .send = vector, .recv = vector, .count = count, .type = SLUICE_U32);
}

static void start_and_look_away(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	for (uint32_t i = 0; i < CALLS; i++) {
		struct sluice_group_call call = sum_of(vectors[i], COUNT);

		call.done = count_end;
		fill(vectors[i], COUNT, rank, i);
		CHECK(!sluice_group_start(group, &call, LONG_ENOUGH, NULL));
	}
	CHECK(EVENTUALLY(__atomic_load_n(ended, __ATOMIC_SEQ_CST) == CALLS * (int)ranks));
	for (uint32_t i = 0; i < CALLS; i++)
		CHECK(holds_totals(vectors[i], 0, COUNT, ranks, i));
}

TEST(they_advance_without_the_caller)
{
	ended = shared(sizeof(*ended));
	EXPECT_EQ(0, run_ranks(3, start_and_look_away));
}

static void one_is_late(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	struct sluice_group_call call = sum_of(vectors[0], 100);
	sluice_request *request;

	fill(vectors[0], 100, rank, 1);
	CHECK(!rank || !sluice_group_recv(group, NULL, 0, 0, 0, NULL, LONG));
	CHECK(!sluice_group_start(group, &call, LONG_ENOUGH, &request));
	if (!rank) {
		CHECK(sluice_request_wait(request, 0) == -EINPROGRESS);
		CHECK(sluice_request_wait(request, MS) == -EINPROGRESS);
		CHECK(!sluice_group_send(group, NULL, 0, 1, 0, LONG));
	}
	/* A blocking call goes behind it. */
	CHECK(!sluice_barrier(group, LONG));
	CHECK(holds_totals(vectors[0], 0, 100, ranks, 1));
	CHECK(!sluice_request_wait(request, LONG) && !sluice_request_wait(request, 0));
	sluice_request_free(request);
}

TEST(a_start_does_not_wait_and_a_waits_timeout_ends_nothing)
{
	EXPECT_EQ(0, run_ranks(2, one_is_late));
}

static void *count_up(void *group)
{
	for (int i = 0; i < 200; i++) {
		uint32_t values[20] = { [0 ... 19] = 1 };
		struct sluice_group_call call = sum_of(values, 20);
		sluice_request *request = NULL;

		if (i % 3)
			CHECK(!sluice_group_run(group, &call, LONG_ENOUGH));
		else
			CHECK(!sluice_group_start(group, &call, LONG_ENOUGH, &request) &&
			      !sluice_request_wait(request, i % 2 ? LONG_ENOUGH : SLUICE_FOREVER));
		sluice_request_free(request);
		CHECK(values[19] == sluice_group_size(group));
	}
	return NULL;
}

static void from_threads(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, count_up, group));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

TEST(threads_share_a_group)
{
	EXPECT_EQ(0, run_ranks(2, from_threads) + run_ranks(3, from_threads));
}

static int ending;

static void never_joined(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static const int errors[] = { -ETIMEDOUT, -ECANCELED, -EOWNERDEAD };
	struct sluice_group_call calls[] = { sum_of(vectors[0], 1), sum_of(vectors[1], COUNT),
					     CALL(RECV, .root = 1) };
	sluice_request *requests[ARRAY_SIZE(calls)];

	if (rank) {
		CHECK(!sluice_group_recv(group, NULL, 0, 0, 0, NULL, LONG) || ending < 2);
		CHECK(ending == 2 || EVENTUALLY(sluice_group_error(group)));
		_exit(0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		calls[i].done = count_end;
		calls[i].context = (void *)(intptr_t)errors[ending];
		CHECK(!sluice_group_start(group, &calls[i], ending || i < 2 ? -1 : MS,
					  &requests[i]));
	}
	CHECK(ending < 2 || !sluice_group_send(group, NULL, 0, 1, 0, LONG));
	if (ending == 1)
		sluice_group_free(group);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		CHECK(sluice_request_wait(requests[i], LONG) == errors[ending]);
	_exit(0);
}

TEST(a_timeout_a_free_or_a_death_ends_them_all)
{
	ended = shared(sizeof(*ended));
	for (ending = 0; ending < 3; ending++)
		EXPECT_EQ(0, run_ranks(2, never_joined));
	EXPECT_EQ(9, *ended);
}

static const char *name;
static unsigned int coroutines_done;

static void *be_a_rank(void *argument)
{
	unsigned int rank = (uintptr_t)argument;
	uint32_t *vector = vectors[rank];
	struct sluice_group_call call = sum_of(vector, COUNT);
	sluice_request *request;
	sluice_group *group;

	CHECK(!sluice_group_join(name, 2, rank, LONG, &group));
	CHECK(!sluice_barrier(group, LONG));
	fill(vector, COUNT, rank, 5);
	CHECK(!sum_u32(group, vector, vector, COUNT) && holds_totals(vector, 0, COUNT, 2, 5));
	CHECK(!sluice_group_start(group, &call, LONG, &request) &&
	      !sluice_request_wait(request, -1));
	sluice_request_free(request);
	CHECK(rank ? !sluice_group_send(group, vector, sizeof(*vectors), 0, 0, LONG) :
		     !sluice_group_recv(group, vector, sizeof(*vectors), 1, 0, NULL, LONG));
	sluice_group_free(group);
	coroutines_done++;
	return NULL;
}

static void *start_both(void *unused)
{
	CHECK(!sluice_co_spawn(be_a_rank, (void *)1, NULL));
	return be_a_rank(NULL);
}

TEST(two_coroutines_of_one_thread_form_a_group)
{
	name = new_name();
	EXPECT_EQ(0, sluice_co_run(1, start_both, NULL));
	EXPECT_EQ(2, coroutines_done);
}

TEST_HARNESS_MAIN
