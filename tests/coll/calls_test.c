// SPDX-License-Identifier: MIT
/* Random series of every collective in every form, with no barrier between the calls. */
#include <sys/param.h>

#include "ranks.h"

#define MOST_RANKS 19
#define GUARD 0x5a5a5a5a
#define PENDING 3

/* One side of a call: a block for each rank, or only the one at index 0. */
struct side {
	bool used, each;
	uint32_t *memory;
	struct iovec blocks[MOST_RANKS];
};

/* All ranks draw the first part alike. */
struct trial {
	enum sluice_call_kind kind;
	unsigned int rank, ranks, root;
	uint32_t salt;
	size_t count;
	bool uneven;

	struct side send, recv;
	sluice_request *request;
};

static unsigned short common[3], own[3];

static bool one_in(unsigned short *state, unsigned int n)
{
	return (nrand48(state) >> 8) % n == 0;
}

static bool reduces(const struct trial *t)
{
	return t->kind >= SLUICE_CALL_ALLREDUCE && t->kind <= SLUICE_CALL_EXSCAN;
}

/* The elements that go from one rank to another. */
static size_t count_of(const struct trial *t, unsigned int from, unsigned int to)
{
	uint32_t hash = (t->salt * 977 + (t->recv.each ? from * 31 : 0) + (t->send.each ? to : 0)) *
			2654435761U;

	if (!t->uneven)
		return t->count;
	return hash >> 29 ? t->count * (hash >> 16 & 255) / 255 >> (hash >> 24 & 3) * 4 : 0;
}

static uint32_t sent(const struct trial *t, unsigned int from, unsigned int to, size_t i)
{
	return input(from, i, t->salt + (t->send.each ? 1000 * to : 0));
}

static uint32_t expected(const struct trial *t, unsigned int from, size_t i)
{
	unsigned int operands = t->kind == SLUICE_CALL_SCAN   ? t->rank + 1 :
				t->kind == SLUICE_CALL_EXSCAN ? t->rank :
								t->ranks;

	return reduces(t) ? sent(t, 0, t->rank, i) * (operands * (operands + 1) / 2) :
			    sent(t, from, t->rank, i);
}

static unsigned int sender_of(const struct trial *t, unsigned int index)
{
	return t->recv.each ? index : t->root;
}

/* Blocks that are listed have a guard between them. */
static void lay_out(const struct trial *t, struct side *side, bool listed)
{
	size_t blocks = side->each ? t->ranks : 1;
	uint32_t *at = side->memory = malloc(4 * blocks * (t->count + 1));

	for (unsigned int i = 0; i < blocks; i++) {
		size_t count = side == &t->send ? count_of(t, t->rank, i) :
						  count_of(t, sender_of(t, i), t->rank);

		side->blocks[i] = (struct iovec){ at, 4 * count };
		for (size_t j = 0; j <= count; j++)
			at[j] = side == &t->send && j < count ? sent(t, t->rank, i, j) : GUARD;
		at += count + listed;
	}
}

static void pack(void *context, unsigned int rank, size_t offset, void *to, size_t bytes)
{
	const struct trial *t = context;
	const struct iovec *block = &t->send.blocks[t->send.each ? rank : rank - t->rank];

	CHECK(offset % 16 == 0 && offset + bytes <= block->iov_len);
	memcpy(to, block->iov_base + offset, bytes);
}

static void unpack(void *context, unsigned int rank, size_t offset, const void *from, size_t bytes)
{
	const struct trial *t = context;
	const struct iovec *block = &t->recv.blocks[t->recv.each ? rank : rank - t->rank];

	CHECK(offset % 16 == 0 && offset + bytes <= block->iov_len);
	memcpy(block->iov_base + offset, from, bytes);
}

static void draw(struct trial *t, enum sluice_call_kind kind, size_t most)
{
	bool is_root;

	t->kind = kind;
	t->root = nrand48(common) % t->ranks;
	t->count = nrand48(common) % (1 + (most >> nrand48(common) % 19));
	t->send.each = kind == SLUICE_CALL_REDUCE_SCATTER || kind >= SLUICE_CALL_SCATTER;
	t->recv.each = kind >= SLUICE_CALL_ALLGATHER && kind != SLUICE_CALL_SCATTER;
	t->uneven = (t->send.each || t->recv.each) && one_in(common, 2);
	is_root = t->rank == t->root;
	t->send.used = is_root || (kind != SLUICE_CALL_BROADCAST && kind != SLUICE_CALL_SCATTER);
	t->recv.used = kind == SLUICE_CALL_REDUCE || kind == SLUICE_CALL_GATHER ? is_root :
		       kind == SLUICE_CALL_BROADCAST				? !is_root :
		       kind == SLUICE_CALL_EXSCAN				? t->rank :
										  kind;
}

/* Where the call allows it, moves one side into the other's memory. */
static void put_in_place(struct trial *t)
{
	struct iovec *send = t->send.blocks, *recv = t->recv.blocks;

	if (t->send.each == t->recv.each && !t->uneven) {
		memcpy(recv, send, sizeof(t->send.blocks));
	} else if (t->send.each && !t->recv.each) {
		recv->iov_base = send[reduces(t) && one_in(own, 2) ? 0 : t->rank].iov_base;
	} else if (t->recv.each && !t->send.each) {
		memcpy(recv[t->rank].iov_base, send->iov_base, send->iov_len);
		send->iov_base = recv[t->rank].iov_base;
	}
}

static struct sluice_group_call describe(struct trial *t, bool *guarded)
{
	struct sluice_group_call call = CALL(BARRIER, .type = SLUICE_U32, .context = t);
	bool listed = t->uneven || one_in(own, 2);

	lay_out(t, &t->send, listed);
	lay_out(t, &t->recv, listed);
	*guarded = listed || !t->recv.each;
	if (t->send.used && t->recv.used && one_in(own, 3)) {
		put_in_place(t);
		*guarded = false;
	} else if (!reduces(t)) {
		call.pack = one_in(own, 3) ? pack : NULL;
		call.unpack = one_in(own, 3) ? unpack : NULL;
	}
	call.kind = t->kind;
	call.root = t->root;
	call.flags = t->uneven ? SLUICE_CALL_UNEVEN : 0;
	call.count = count_of(t, t->rank, t->rank);
	if (t->send.used && t->send.each && listed)
		call.send_blocks = t->send.blocks;
	else if (t->send.used && !call.pack)
		call.send = t->send.blocks[0].iov_base;
	if (t->recv.used && t->recv.each && listed)
		call.recv_blocks = t->recv.blocks;
	else if (t->recv.used && !call.unpack)
		call.recv = t->recv.blocks[0].iov_base;
	return call;
}

static void check(struct trial *t, bool guarded)
{
	CHECK(!t->request || !sluice_request_wait(t->request, one_in(own, 2) ? LONG_ENOUGH : -1));
	sluice_request_free(t->request);
	for (unsigned int i = 0; t->recv.used && i < (t->recv.each ? t->ranks : 1); i++) {
		const uint32_t *block = t->recv.blocks[i].iov_base;
		size_t count = t->recv.blocks[i].iov_len / 4, j = 0;

		while (j < count && block[j] == expected(t, sender_of(t, i), j))
			j++;
		if (j < count)
			fprintf(stderr,
				"# call %u: %s of %zu, rank %u of %u, block %u, element %zu\n",
				t->salt, sluice_call_name(t->kind), t->count, t->rank, t->ranks, i,
				j);
		CHECK(j == count && (!guarded || block[count] == GUARD));
	}
	free(t->send.memory);
	free(t->recv.memory);
}

static void run_series(sluice_group *group, unsigned int calls, size_t most)
{
	unsigned int rank = sluice_group_rank(group), ranks = sluice_group_size(group);
	struct trial trials[PENDING];
	bool guarded[PENDING];

	common[1] = ranks;
	own[1] = 100 + rank;
	for (unsigned int i = 0; i < calls + PENDING; i++) {
		struct trial *t = &trials[i % PENDING];
		struct sluice_group_call call;

		if (i >= PENDING)
			check(t, guarded[i % PENDING]);
		if (i >= calls)
			continue;
		*t = (struct trial){ .rank = rank, .ranks = ranks, .salt = i };
		draw(t, nrand48(common) % SLUICE_CALL_SEND, most);
		call = describe(t, &guarded[i % PENDING]);
		if (one_in(own, 8))
			CHECK(!sluice_group_start(group, &call, LONG_ENOUGH, &t->request));
		else
			CHECK(!sluice_group_run(group, &call, LONG_ENOUGH));
	}
}

static void any_calls(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	run_series(group, 4000 / ranks * soak(), ranks > 4 ? 30000 : 200000);
}

static int run_each_size_of_group(unsigned int flags, rank_fn *fn)
{
	static const unsigned int sizes[] = { 1, 2, 3, 4, 5, 9, MOST_RANKS };
	int failed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		failed += run_ranks_with(flags, sizes[i], fn);
	return failed;
}

TEST(ranks_in_step)
{
	EXPECT_EQ(0, run_each_size_of_group(0, any_calls));
}

TEST(ranks_that_run_ahead)
{
	EXPECT_EQ(0, run_each_size_of_group(SLUICE_GROUP_EAGER, any_calls));
}

/* The senders get as far ahead as they can, until they run out of arrivals or of their outbox. */
static void one_way_calls(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static uint32_t vector[5000];

	for (uint32_t i = 0; i < 1800; i++) {
		size_t count = i % 600 < 300 ? 2 : i * 37 % ARRAY_SIZE(vector) / ranks;
		bool late = rank == (i < 600 ? ranks - 1 : 0);

		if (late && i % 300 == 0)
			usleep(5000);
		fill(vector, count, rank, i);
		if (i < 600)
			CHECK(!sluice_broadcast(group, vector, 4 * count, 0, LONG_ENOUGH));
		else if (i < 1200)
			CHECK(!sluice_reduce(group, vector, vector, count, SLUICE_U32, SLUICE_SUM,
					     0, LONG_ENOUGH));
		else
			CHECK(!sluice_gather(group, vector, vector, 4 * count, 0, LONG_ENOUGH));
		CHECK(rank || i >= 1200 || holds_totals(vector, 0, count, i < 600 ? 1 : ranks, i));
		CHECK(i >= 600 || holds_totals(vector, 0, count, 1, i));
		CHECK(rank || i < 1200 || !count ||
		      vector[count * ranks - 1] == input(ranks - 1, count - 1, i));
	}
}

TEST(senders_far_ahead_overwrite_nothing)
{
	EXPECT_EQ(0, run_each_size_of_group(SLUICE_GROUP_EAGER, one_way_calls));
}

static int senders_gone[2];

static void send_and_exit(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	uint32_t values[100];

	for (unsigned int peer = 1; !rank && peer < ranks; peer++)
		CHECK(read(senders_gone[0], values, 1) == 1);
	for (uint32_t i = 0; i < 100; i++) {
		fill(values, 100, rank, i);
		CHECK(!sluice_reduce(group, values, values, 100, SLUICE_U32, SLUICE_SUM, 0, LONG));
		CHECK(rank || holds_totals(values, 0, 100, ranks, i));
	}
	if (rank)
		_exit(write(senders_gone[1], "", 1) != 1);
}

TEST(senders_need_not_wait_for_the_root)
{
	ASSERT_EQ(0, pipe(senders_gone));
	EXPECT_EQ(0, run_ranks_with(SLUICE_GROUP_EAGER, 2, send_and_exit) +
			     run_ranks_with(SLUICE_GROUP_EAGER, 11, send_and_exit));
}

static void with_room_to_spare(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static uint32_t vector[100000];

	for (size_t count = 0; count < ARRAY_SIZE(vector); count = 9 * count + 1) {
		fill(vector, ARRAY_SIZE(vector), rank, count);
		CHECK(!sluice_broadcast(group, vector, rank ? sizeof(vector) : 4 * count, 0, LONG));
		CHECK(holds_totals(vector, 0, count, 1, count));
		CHECK(vector[count] == input(rank, count, count));
	}
	for (size_t count = 0; count < ARRAY_SIZE(vector) / ranks; count = 9 * count + 1) {
		size_t room = ARRAY_SIZE(vector) / ranks;

		fill(vector, ARRAY_SIZE(vector), rank, count);
		CHECK(!sluice_scatter(group, vector, vector, 4 * (rank ? room : count), 0, LONG));
		CHECK(holds_totals(vector, rank * count, count, 1, count));
		CHECK(vector[count] == input(rank, count, count));
		CHECK(!sluice_gather(group, vector, vector, 4 * (rank ? count : room), 0, LONG));
		CHECK(rank || holds_totals(vector + room, count, count, 1, count));
		CHECK(rank || vector[room + count] == input(0, room + count, count));
	}
}

TEST(a_receiver_may_have_more_room)
{
	EXPECT_EQ(0, run_ranks_with(SLUICE_GROUP_EAGER, 3, with_room_to_spare) +
			     run_ranks_with(SLUICE_GROUP_EAGER, 10, with_room_to_spare));
}

static void huge_calls(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	size_t count = 2200003;
	uint32_t *one = calloc(count * ranks, 4), *all = malloc(4 * count * ranks);

	fill(one, count * ranks, rank, 1);
	CHECK(!sluice_alltoall(group, one, all, 4 * count, LONG_ENOUGH));
	for (size_t i = 0; i < count * ranks; i++)
		CHECK(all[i] == input(i / count, rank * count + i % count, 1));
	CHECK(!sluice_scatter(group, all, one, 4 * count, 0, LONG_ENOUGH));
	CHECK(!sluice_gather(group, one, all, 4 * count, 1, LONG_ENOUGH));
	for (size_t i = 0; rank == 1 && i < count * ranks; i++)
		CHECK(all[i] == input(i / count, i % count, 1));
	CHECK(!sluice_scan(group, one, all, count, SLUICE_U32, SLUICE_SUM, LONG_ENOUGH));
	CHECK(holds_totals(all, 0, count, rank + 1, 1));
	CHECK(!sluice_exscan(group, one, all, count, SLUICE_U32, SLUICE_SUM, LONG_ENOUGH));
	CHECK(holds_totals(all, 0, count, rank ?: 1, 1));
	free(one);
	free(all);
}

TEST(larger_than_the_caches)
{
	EXPECT_EQ(0, run_ranks(2, huge_calls) + run_ranks(3, huge_calls));
}

static void new_operations(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static struct {
		double value;
		int32_t index;
	} located[7001];
	static float mean[30001];
	int16_t truth[] = { 2 + 2 * rank, rank == 1 ? 256 : 0 }, all[2], odd[2];

	for (size_t count = 1; count < ARRAY_SIZE(mean); count *= 30) {
		size_t pairs = MIN(count, ARRAY_SIZE(located));

		for (size_t i = 0; i < count; i++)
			mean[i] = 2 * rank + i;
		for (size_t i = 0; i < pairs; i++)
			located[i] = (typeof(*located)){ rank >= i % ranks, rank };
		CHECK(!sluice_allreduce(group, mean, mean, count, SLUICE_F32, SLUICE_AVG, LONG));
		CHECK(!sluice_allreduce(group, located, located, pairs, SLUICE_F64, SLUICE_MAXLOC,
					LONG));
		for (size_t i = 0; i < count; i++)
			CHECK(mean[i] == ranks - 1 + i &&
			      located[i % pairs].index == (int)(i % pairs % ranks));
	}
	CHECK(!sluice_allreduce(group, truth, all, 2, SLUICE_I16, SLUICE_LAND, LONG));
	CHECK(!sluice_allreduce(group, truth, odd, 2, SLUICE_I16, SLUICE_LXOR, LONG));
	CHECK(all[0] == 1 && all[1] == 0 && odd[0] == (int)ranks % 2 && odd[1] == 1);
}

TEST(average_logic_and_location)
{
	EXPECT_EQ(0, run_ranks(2, new_operations) + run_ranks(3, new_operations) +
			     run_ranks(10, new_operations));
}

static void rounding_sums(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static float values[20000], sums[20000], few[8], scanned[8];
	size_t count = ARRAY_SIZE(values);

	srand48(rank);
	for (size_t i = 0; i < count; i++)
		values[i] = (drand48() - 0.5) * (1 << lrand48() % 20);
	CHECK(!sluice_allreduce(group, values, few, 8, SLUICE_F32, SLUICE_SUM, LONG_ENOUGH));
	CHECK(!sluice_allreduce(group, values, sums, count, SLUICE_F32, SLUICE_SUM, LONG_ENOUGH));
	CHECK(!memcmp((void *)few, (void *)sums, sizeof(few)));
	CHECK(!sluice_reduce(group, values, sums, 1000, SLUICE_F32, SLUICE_SUM, 1, LONG_ENOUGH));
	CHECK(!memcmp((void *)few, (void *)sums, sizeof(few)));
	CHECK(!sluice_scan(group, values, scanned, 8, SLUICE_F32, SLUICE_SUM, LONG_ENOUGH));
	CHECK(!sluice_scan(group, values, sums, count, SLUICE_F32, SLUICE_SUM, LONG_ENOUGH));
	CHECK(!memcmp((void *)scanned, (void *)sums, sizeof(scanned)));
}

TEST(the_bits_depend_on_neither_count_nor_root)
{
	EXPECT_EQ(0, run_ranks(5, rounding_sums) + run_ranks(17, rounding_sums) +
			     run_ranks(75, rounding_sums));
}

TEST_HARNESS_MAIN
