// SPDX-License-Identifier: MIT
/* Sends and receives within a group. */
#include <malloc.h>

#include "ranks.h"

#define MOST 300007UL
#define MESSAGES 24

static uint32_t out[MESSAGES][MOST], in[MESSAGES][MOST];

static size_t count_of(unsigned int from, unsigned int number)
{
	return (from * 7919 + number * 104729) % MOST >> number % 20;
}

static bool holds_message(const uint32_t *buffer, unsigned int from, unsigned int number)
{
	for (size_t i = 0; i < count_of(from, number); i++)
		if (buffer[i] != input(from, i, number))
			return false;
	return true;
}

static sluice_request *start_send(sluice_group *group, unsigned int to, unsigned int number,
				  int tag)
{
	unsigned int rank = sluice_group_rank(group);
	struct sluice_group_call call = CALL(SEND, .send = out[number],
					     .count = count_of(rank, number), .type = SLUICE_U32,
					     .root = to, .tag = tag);
	sluice_request *request;

	fill(out[number], call.count, rank, number);
	CHECK(!sluice_group_start(group, &call, LONG_ENOUGH, &request));
	return request;
}

static void finish_all(sluice_request **requests)
{
	for (unsigned int i = 0; i < MESSAGES; i++) {
		CHECK(!sluice_request_wait(requests[i], LONG_ENOUGH));
		sluice_request_free(requests[i]);
	}
}

/* Each tag's messages arrive in order, and the tags are taken in reverse. */
static void round_a_ring(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	unsigned int from = (rank + ranks - 1) % ranks;
	sluice_request *sends[MESSAGES];

	for (unsigned int i = 0; i < MESSAGES; i++)
		sends[i] = start_send(group, (rank + 1) % ranks, i, i % 3);
	for (int tag = 2; tag >= 0; tag--) {
		for (unsigned int i = tag; i < MESSAGES; i += 3) {
			struct sluice_received got;

			CHECK(!sluice_group_recv(group, in[0], sizeof(*in), from, tag, &got,
						 LONG_ENOUGH));
			CHECK(got.rank == from && got.tag == tag &&
			      got.size == 4 * count_of(from, i));
			CHECK(holds_message(in[0], from, i));
		}
		CHECK(!sluice_barrier(group, LONG_ENOUGH));
	}
	finish_all(sends);
}

TEST(by_tag_and_in_order)
{
	EXPECT_EQ(0, run_ranks(1, round_a_ring) + run_ranks(2, round_a_ring) +
			     run_ranks(5, round_a_ring));
}

/* The receives are pending while their rank is in a collective that the sends come before. */
static void posted_first(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	sluice_request *receives[MESSAGES];

	for (unsigned int i = 0; i < MESSAGES; i++)
		CHECK(!sluice_group_start(group,
					  &CALL(RECV, .recv = in[i], .count = sizeof(*in),
						.root = !rank, .tag = SLUICE_ANY_TAG),
					  LONG_ENOUGH, &receives[i]));
	for (unsigned int turn = 0; turn < 2; turn++) {
		for (unsigned int i = 0; turn == rank && i < MESSAGES; i++) {
			fill(out[0], count_of(rank, i), rank, i);
			CHECK(!sluice_group_send(group, out[0], 4 * count_of(rank, i), !rank, i,
						 LONG_ENOUGH));
		}
		CHECK(!sluice_barrier(group, LONG_ENOUGH));
	}
	finish_all(receives);
	for (unsigned int i = 0; i < MESSAGES; i++)
		CHECK(holds_message(in[i], !rank, i));
}

TEST(started_receives_advance_by_themselves)
{
	EXPECT_EQ(0, run_ranks(2, posted_first));
}

static void to_one(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	unsigned int next[SLUICE_MAX_RANKS] = {};
	struct sluice_received got;

	for (unsigned int i = 0; rank && i < 3; i++) {
		fill(out[0], count_of(rank, 4 * i + 4), rank, 4 * i + 4);
		CHECK(!sluice_group_send(group, out[0], 4 * count_of(rank, 4 * i + 4), 0, i,
					 LONG_ENOUGH));
	}
	if (rank)
		return;
	for (unsigned int i = 0; i < 3 * (ranks - 1); i++) {
		CHECK(!sluice_group_recv(group, in[0], sizeof(*in), SLUICE_ANY_RANK, SLUICE_ANY_TAG,
					 &got, LONG_ENOUGH));
		CHECK(got.tag == (int)next[got.rank]++ &&
		      holds_message(in[0], got.rank, 4 * got.tag + 4));
	}
	CHECK(sluice_group_recv(group, NULL, 0, SLUICE_ANY_RANK, 0, NULL, LONG) == -EOWNERDEAD);
}

TEST(from_any_rank_until_all_have_left)
{
	EXPECT_EQ(0, run_ranks(3, to_one) + run_ranks(70, to_one));
}

#define FLOOD 20000

/* Rank 0 keeps looking for one tag, while 20 MB arrive with another. */
static void flood(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	size_t before = mallinfo2().uordblks;
	sluice_request *last;

	for (unsigned int i = 0; i < FLOOD; i++)
		in[0][i] = i;
	for (unsigned int i = 0; rank && i < FLOOD; i++)
		CHECK(!sluice_group_start(group, &CALL(SEND, .send = &in[0][i], .count = 1000), -1,
					  i == FLOOD - 1 ? &last : NULL));
	if (rank) {
		CHECK(!sluice_group_send(group, NULL, 0, 0, 1, LONG_ENOUGH));
		CHECK(!sluice_request_wait(last, LONG_ENOUGH));
		sluice_request_free(last);
		return;
	}
	CHECK(!sluice_group_recv(group, NULL, 0, 1, 1, NULL, LONG_ENOUGH));
	CHECK(mallinfo2().uordblks - before < 3 << 20);
	for (unsigned int i = 0; i < FLOOD; i++)
		CHECK(!sluice_group_recv(group, in[1], 1000, 1, 0, NULL, LONG_ENOUGH) &&
		      in[1][0] == i);
}

TEST(unwanted_messages_take_bounded_memory_and_block_nothing)
{
	EXPECT_EQ(0, run_ranks(2, flood));
}

static int trial;

static void go_wrong(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static const struct {
		unsigned int peer;
		int error;
		const char *sentence;
	} cases[] = {
		{ 1, -EMSGSIZE, "rank 1 sent 9 bytes with tag 7, and rank 0 has room for 8" },
		{ 1, -EOWNERDEAD, "rank 1 died" },
		{ SLUICE_ANY_RANK, -EOWNERDEAD, "rank 1 died" },
		{ 2, -ETIMEDOUT, "rank 0 timed out waiting for rank 2" },
		{ 3, -EINVAL, "rank 0 called recv with a peer that is no rank" },
	};

	if (rank == 1)
		_exit(!trial && sluice_group_send(group, out, 9, 0, 7, LONG) == -EINVAL);
	CHECK(!rank || EVENTUALLY(sluice_group_error(group)));
	CHECK(sluice_group_recv(group, in, 8, rank ? 0 : cases[trial].peer, 7, NULL,
				trial == 3 ? 50 * MS : LONG) == cases[trial].error);
	CHECK(ended_with(group, cases[trial].sentence));
}

TEST(errors_end_the_group)
{
	for (trial = 0; trial < 5; trial++)
		EXPECT_EQ(0, run_ranks(3, go_wrong));
}

TEST_HARNESS_MAIN
