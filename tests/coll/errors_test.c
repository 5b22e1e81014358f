// SPDX-License-Identifier: MIT
/* What each rank is told when a group ends, and the group's options. */
#include "ranks.h"

static uint32_t data[1 << 17];

/* Rank 1 makes the odd call. With more than two ranks, the sentence may name any other. */
static const struct disagreement {
	struct sluice_group_call usual, odd;
	const char *sentence;
} * trial;

#define SUM(kind, count_, ...) \
	CALL(kind, .send = data, .recv = data, .count = count_, .type = SLUICE_F32, __VA_ARGS__)

static void disagree(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	CHECK(sluice_group_run(group, rank == 1 ? &trial->odd : &trial->usual, LONG) == -EINVAL);
	CHECK(ranks > 2 ? !strncmp(sluice_group_error(group), trial->sentence, 22) :
			  ended_with(group, trial->sentence));
}

TEST(the_sentence_says_how_ranks_disagree)
{
	const struct disagreement all[] = {
		{ SUM(ALLREDUCE, 4), SUM(ALLREDUCE, 5),
		  "ranks disagree on the count: rank 0 called allreduce (4 f32, sum), "
		  "and rank 1 called allreduce (5 f32, sum)" },
		{ SUM(ALLREDUCE, 1), SUM(ALLREDUCE, 1, .op = SLUICE_MAX),
		  "ranks disagree on the operation: rank 0 called allreduce (1 f32, sum), "
		  "and rank 1 called allreduce (1 f32, max)" },
		{ SUM(ALLTOALL, 100), CALL(BARRIER),
		  "ranks disagree on the call: rank 0 called alltoall (100 f32), "
		  "and rank 1 called barrier" },
		{ SUM(GATHER, 3), SUM(GATHER, 3, .root = 1),
		  "ranks disagree on the root: rank 0 called gather (3 f32, root 0), "
		  "and rank 1 called gather (3 f32, root 1)" },
		{ SUM(BROADCAST, 9), CALL(BROADCAST, .recv = data, .count = 9),
		  "ranks disagree on the type: rank 0 called broadcast (9 f32, root 0), "
		  "and rank 1 called broadcast (9 i8, root 0)" },
		{ SUM(SCAN, 9), SUM(SCAN, 9, .op = SLUICE_AVG),
		  "rank 1 called scan with a type and an operation that do not go together" },
		{ SUM(SCATTER, 9), SUM(SCATTER, 9, .root = 99),
		  "rank 1 called scatter with a root that is no rank" },
		{ SUM(ALLTOALL, 9), SUM(ALLTOALL, 9, .flags = SLUICE_CALL_UNEVEN),
		  "rank 1 called alltoall with uneven blocks, but no list of them" },
		{ SUM(ALLTOALL, 9),
		  { .size = 8 },
		  "rank 1 called the group with a struct of the wrong size" },
	};

	for (trial = all; trial < all + ARRAY_SIZE(all); trial++)
		EXPECT_EQ(0, run_ranks(2, disagree) + run_ranks(3, disagree) +
				     run_ranks(10, disagree));
}

static enum sluice_call_kind kind;
static size_t block;

/* Rank 1 takes every block to be longer than the others do. */
static void misjudge_sizes(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	struct sluice_group_call call = SUM(BARRIER, block + (rank == 1),
					    .flags = SLUICE_CALL_UNEVEN);
	struct iovec blocks[3];

	for (unsigned int i = 0; i < ranks; i++)
		blocks[i] = (struct iovec){ data + i * call.count, 4 * call.count };
	call.kind = kind;
	call.send_blocks = call.recv_blocks = blocks;
	CHECK(sluice_group_run(group, &call, LONG) == -EINVAL);
	CHECK(strstr(sluice_group_error(group), "ranks disagree on ") &&
	      strstr(sluice_group_error(group), " size"));
}

TEST(uneven_sizes_that_do_not_match)
{
	static const enum sluice_call_kind kinds[] = { SLUICE_CALL_REDUCE_SCATTER,
						       SLUICE_CALL_ALLGATHER, SLUICE_CALL_GATHER,
						       SLUICE_CALL_SCATTER, SLUICE_CALL_ALLTOALL };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(kinds); i++) {
		kind = kinds[i / 2];
		block = i % 2 ? 30000 : 1;
		EXPECT_EQ(0, run_ranks(2, misjudge_sizes) + run_ranks(3, misjudge_sizes));
	}
}

static void all_are_root(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	int error = sluice_broadcast(group, data, 8, rank, LONG);

	CHECK((error ?: sluice_allreduce(group, data, data, 9, SLUICE_U32, SLUICE_SUM, LONG)) ==
	      -EINVAL);
}

static void too_little_room(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	int error = sluice_broadcast(group, data, rank == 1 ? 8 : sizeof(data), 0, LONG);

	CHECK((error ?: sluice_barrier(group, LONG)) == -EINVAL);
	CHECK(ended_with(group, "ranks disagree on a size in broadcast: rank 0 sends 524288 bytes, "
				"and rank 1 expects 8"));
}

static void none_is_root(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	CHECK(sluice_broadcast(group, data, 8, (rank + 1) % ranks, LONG) == -EINVAL);
}

TEST(ranks_that_run_ahead_learn_of_it_later)
{
	static rank_fn *const all[] = { all_are_root, too_little_room, none_is_root };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		EXPECT_EQ(0, run_ranks_with(SLUICE_GROUP_EAGER, 2, all[i]) +
				     run_ranks_with(SLUICE_GROUP_EAGER, 10, all[i]));
}

static int ending;

static void one_ends_it(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static const char *const sentences[] = { "rank 1 died", "rank 1 left the group",
						 "rank 1 aborted the group",
						 "rank 0 timed out waiting for rank 1" };
	static const int errors[] = { EOWNERDEAD, EOWNERDEAD, ECANCELED, ETIMEDOUT };

	if (rank == 1 && ending == 0)
		_exit(0);
	if (rank == 1 && ending == 1)
		return;
	if (rank == 1 && ending == 2)
		sluice_group_abort(group);
	CHECK(rank != 1 || EVENTUALLY(sluice_group_error(group)));
	CHECK(sluice_alltoall(group, data, data, 100, rank || ending < 3 ? LONG : MS) ==
	      -errors[ending]);
	CHECK(ended_with(group, sentences[ending]));
}

TEST(death_leaving_abort_and_timeout)
{
	for (ending = 0; ending < 4; ending++)
		EXPECT_EQ(0, run_ranks(2, one_ends_it) + run_ranks(10, one_ends_it));
}

static bool third_time(void *asked)
{
	return ++*(int *)asked % 3 == 0;
}

static void interrupt(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	int asked = 0;
	struct sluice_group_options options = { sizeof(options), .interrupted = third_time,
						.context = &asked };
	sluice_request *request;

	if (rank) {
		CHECK(EVENTUALLY(sluice_group_error(group)));
		return;
	}
	CHECK(!sluice_group_configure(group, &options));
	CHECK(!sluice_group_start(group, &CALL(RECV, .root = 1), SLUICE_FOREVER, &request));
	CHECK(sluice_request_wait(request, SLUICE_FOREVER) == -EINTR && !sluice_group_error(group));
	CHECK(sluice_barrier(group, SLUICE_FOREVER) == -EINTR && asked == 6);
	CHECK(ended_with(group, "rank 0 was interrupted while waiting for rank 1"));
	sluice_request_free(request);
	CHECK(sluice_group_join_with(new_name(), 2, 0, -1, &options, &group) == -EINTR);
	CHECK(sluice_group_join_with(new_name(), 2, 1, -1, &options, &group) == -EINTR);
}

TEST(the_caller_can_interrupt_a_wait)
{
	EXPECT_EQ(0, run_ranks(2, interrupt));
}

static int *turns;

static void count_turn(void *unused)
{
	__atomic_add_fetch(turns, 1, __ATOMIC_RELAXED);
}

static void depend_on_progress(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	struct sluice_group_options options = { sizeof(options), .progress = count_turn };

	CHECK(rank || !sluice_group_configure(group, &options));
	CHECK(!rank || EVENTUALLY(__atomic_load_n(turns, __ATOMIC_RELAXED) > 100));
	CHECK(!sluice_barrier(group, LONG));
	CHECK(rank || sluice_group_waited(group) > 0);
}

TEST(a_waiter_makes_the_callers_progress)
{
	turns = shared(sizeof(*turns));
	EXPECT_EQ(0, run_ranks(2, depend_on_progress));
}

TEST(a_probe_finds_only_what_is_announced)
{
	const char *name = new_name();
	int fd;

	EXPECT_EQ(0, sluice_group_probe(name));
	fd = sluice_group_announce(name);
	ASSERT_LE(0, fd);
	EXPECT_EQ(-EADDRINUSE, sluice_group_announce(name));
	EXPECT_TRUE(succeeds(CHILD(CHECK(sluice_group_probe(name) == 1))));
	close(fd);
	EXPECT_EQ(0, sluice_group_probe(name));
	EXPECT_EQ(-EINVAL, sluice_group_probe(""));
}

TEST_HARNESS_MAIN
