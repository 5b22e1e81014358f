// SPDX-License-Identifier: MIT
/* What the collectives compute, on each side of every size at which they change their ways. */
#include <math.h>
#include <sys/mman.h>

#include "ranks.h"
#include "soak/sanitizer.h"

#define MOST 150001UL
#define ROOM (4 * MOST + 64)
#define GUARD 0x5a

static const unsigned int rank_counts[] = { 1, 2, 3, 5, 6, 7, 16 };
static const size_t counts[] = { 0, 1, 2, 12, 13, 257, 2053, 6151, 30011, 65536, MOST };

static int run_each_size_of_group(rank_fn *fn)
{
	int failed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(rank_counts); i++)
		failed += run_ranks(rank_counts[i], fn);
	return failed;
}

static void check_allreduce(sluice_group *group, char *send, char *recv, size_t count)
{
	static uint32_t salt;

	fill(send, count, sluice_group_rank(group), ++salt);
	recv[4 * count] = GUARD;
	CHECK(!sum_u32(group, send, recv, count));
	CHECK(holds_totals(recv, 0, count, sluice_group_size(group), salt));
	CHECK(recv[4 * count] == GUARD);
}

static void each_algorithm(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	char *send = malloc(ROOM), *recv = malloc(ROOM);

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		for (unsigned int algo = 0; algo < SLUICE_NR_ALGOS; algo++) {
			CHECK(!sluice_group_set_algo(group, algo));
			check_allreduce(group, send + rank % 4, recv + (rank + i) % 9, counts[i]);
			check_allreduce(group, recv + rank % 5, recv + rank % 5, counts[i]);
		}
	}
	free(send);
	free(recv);
}

TEST(every_algorithm_unaligned_and_in_place)
{
	EXPECT_EQ(0, run_each_size_of_group(each_algorithm));
}

static void each_kind_of_memory(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	char *own = malloc(ROOM), *send = shared_buffer(ROOM), *recv = shared_buffer(ROOM);

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		check_allreduce(group, send + rank % 3, recv + rank % 7, counts[i]);
		check_allreduce(group, recv, recv, counts[i]);
		check_allreduce(group, send, rank % 2 ? recv : send, counts[i]);
		check_allreduce(group, rank == ranks - 1 ? own : send, recv, counts[i]);
		check_allreduce(group, send, rank ? own : recv, counts[i]);
		/* The new buffer has the old one's descriptor, and most likely its address. */
		sluice_free(send);
		send = shared_buffer(ROOM);
	}
	free(own);
}

TEST(shared_and_mixed_memory)
{
	EXPECT_EQ(0, run_each_size_of_group(each_kind_of_memory));
}

static void with_one_hidden(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	char *buffer = shared_buffer(ROOM);

	/* Root may look into any process. */
	CHECK(getuid() || !setuid(65534));
	CHECK(!prctl(PR_SET_DUMPABLE, rank != 1));
	for (int i = 0; i < 3; i++)
		check_allreduce(group, buffer, buffer, MOST);
}

TEST(shared_memory_that_peers_may_not_map)
{
	EXPECT_EQ(0, run_ranks(2, with_one_hidden) + run_ranks(5, with_one_hidden));
}

static bool holds_input(const char *buffer, size_t count, unsigned int rank, uint32_t salt)
{
	for (size_t i = 0; i < count; i++)
		if (((const any_u32 *)buffer)[i] != input(rank, i, salt))
			return false;
	return true;
}

static void check_rooted(sluice_group *group, char *send, char *recv, size_t count, uint32_t salt)
{
	unsigned int rank = sluice_group_rank(group), ranks = sluice_group_size(group);
	unsigned int root = salt % ranks;

	fill(send, count, rank, salt);
	CHECK(!sluice_reduce(group, send, rank == root ? recv : NULL, count, SLUICE_U32, SLUICE_SUM,
			     root, LONG_ENOUGH));
	CHECK(rank != root || holds_totals(recv, 0, count, ranks, salt));
	fill(send, count, rank, salt);
	CHECK(!sluice_broadcast(group, send, 4 * count, root, LONG_ENOUGH));
	CHECK(holds_input(send, count, root, salt));
}

static void check_blocks(sluice_group *group, char *all, char *own, size_t count, uint32_t salt)
{
	unsigned int rank = sluice_group_rank(group), ranks = sluice_group_size(group);

	fill(all, count * ranks, rank, salt);
	CHECK(!sluice_reduce_scatter(group, all, own, count, SLUICE_U32, SLUICE_SUM, LONG_ENOUGH));
	CHECK(holds_totals(own, rank * count, count, ranks, salt));
	if (own == all)
		own = all + 4 * count * rank;
	fill(own, count, rank, salt);
	CHECK(!sluice_allgather(group, own, all, 4 * count, LONG_ENOUGH));
	for (unsigned int peer = 0; peer < ranks; peer++)
		CHECK(holds_input(all + 4 * count * peer, count, peer, salt));
}

static void each_collective(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	char *one = malloc(ROOM), *other = malloc(ROOM);

	for (uint32_t i = 0; i < ARRAY_SIZE(counts); i++) {
		size_t block = counts[i] * ranks > MOST ? counts[i] / ranks : counts[i];

		check_rooted(group, one + 1, other + 2, counts[i], i);
		check_rooted(group, one, one, counts[i], i + 1);
		check_blocks(group, one + 3, other + 1, block, i);
		check_blocks(group, one, one, block, i + 1);
		check_blocks(group, one, one + 4 * block * rank, block, i + 2);
	}
	free(one);
	free(other);
}

TEST(reduce_broadcast_scatter_and_gather)
{
	EXPECT_EQ(0, run_each_size_of_group(each_collective));
}

/* No barrier separates the calls, so a rank that runs ahead tests when boxes are reused. */
static void random_calls(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	char *one = malloc(ROOM), *other = malloc(ROOM), *common = shared_buffer(ROOM);
	long calls = 3000 / ranks * soak();

	srand48(ranks);
	for (uint32_t i = 0; i < calls; i++) {
		size_t count = lrand48() % (MOST >> lrand48() % 16);
		long kind = lrand48() % 5;

		sluice_group_set_algo(group, lrand48() % 2 ? lrand48() % SLUICE_NR_ALGOS : 0);
		if (kind == 0)
			check_rooted(group, one, other, count, i);
		else if (kind == 1)
			check_blocks(group, one, other, count / ranks, i);
		else if (kind == 2)
			CHECK(!sluice_barrier(group, LONG_ENOUGH));
		else
			check_allreduce(group, kind == 3 ? one : common, common, count);
	}
	free(one);
	free(other);
}

TEST(any_call_may_follow_any_other)
{
	EXPECT_EQ(0, run_each_size_of_group(random_calls));
}

/* Results this large bypass the caches. */
static void streamed(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	size_t count = 2500009, room = 4 * count + 64;
	char *send = malloc(room), *recv = malloc(room);

	check_allreduce(group, send, recv + 4UL * rank, count);
	check_allreduce(group, send + 1, recv + 3, count);
	check_allreduce(group, shared_buffer(room), shared_buffer(room) + 8, count);
	check_rooted(group, send + 2, recv + 1, count, 1);
	check_blocks(group, send, recv, count / ranks, 2);
	free(send);
	free(recv);
}

TEST(larger_than_the_caches)
{
	EXPECT_EQ(0, run_ranks(2, streamed) + run_ranks(3, streamed));
}

static void over_2_gib(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	size_t size = (1UL << 31) + 4099, stride = 4093;
	uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			      0);

	CHECK(bytes != MAP_FAILED);
	madvise(bytes, size, MADV_HUGEPAGE);
	for (size_t i = (size - 1) % stride; i < size; i += stride)
		bytes[i] = input(rank, i, 1);
	CHECK(!sluice_allreduce(group, bytes, bytes, size, SLUICE_U8, SLUICE_SUM, LONG_ENOUGH));
	for (size_t i = (size - 1) % stride; i < size; i += stride)
		CHECK(bytes[i] == (uint8_t)total(ranks, i, 1));
}

TEST(more_than_2_gib)
{
	if (UNDER_TSAN)
		SKIP(return, "ThreadSanitizer would need 20 GiB of memory");
	if (sysconf(_SC_PHYS_PAGES) * getpagesize() < 7L << 30)
		SKIP(return, "needs 8 GiB of memory");
	EXPECT_EQ(0, run_ranks(2, over_2_gib));
}

static void many_ranks(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static char buffer[4 * 4099 + 1];

	for (unsigned int algo = 0; algo < SLUICE_NR_ALGOS; algo++) {
		sluice_group_set_algo(group, algo);
		check_allreduce(group, buffer, buffer, 3);
	}
	sluice_group_set_algo(group, SLUICE_ALGO_AUTO);
	check_allreduce(group, buffer, buffer, 300);
	check_allreduce(group, buffer, buffer, 4099);
	check_blocks(group, buffer, buffer, 7, 1);
}

TEST(the_most_ranks)
{
	EXPECT_EQ(0, run_ranks(65, many_ranks) + run_ranks(SLUICE_MAX_RANKS, many_ranks));
}

/* The first rank to finish each case leaves its digest here, for all ranks of all runs. */
static uint64_t *digests;

static void check_digest(uint64_t *slot, const float *values, size_t count)
{
	uint64_t digest = 1;

	for (size_t i = 0; i < count; i++)
		digest = (digest * 1000003 ^ ((const any_u32 *)values)[i]) | 1UL << 63;
	__sync_bool_compare_and_swap(slot, 0, digest);
	CHECK(*slot == digest);
}

static void rounding_sums(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	float *send = shared_buffer(ROOM), *recvs[] = { malloc(ROOM), shared_buffer(ROOM) };
	uint64_t *slot = digests;

	srand48(rank);
	for (size_t i = 0; i < MOST; i++)
		send[i] = ldexp(drand48() - 0.5, lrand48() % 20);
	/* Which of two NaNs survives depends on the order of the operands. */
	((any_u32 *)send)[1] = 0x7fc00001 + rank;
	for (unsigned int algo = 0; algo < SLUICE_NR_ALGOS; algo++) {
		sluice_group_set_algo(group, algo);
		for (size_t i = 0; i < 4; i++) {
			size_t count = i < 2 ? 11 : MOST;

			usleep(sluice_now() % 100);
			CHECK(!sluice_allreduce(group, send, recvs[i % 2], count, SLUICE_F32,
						SLUICE_SUM, LONG_ENOUGH));
			check_digest(slot++, recvs[i % 2], count);
		}
	}
	free(recvs[0]);
}

TEST(same_bits_on_every_rank_and_run)
{
	digests = shared_buffer(4096);
	for (size_t i = 0; i < ARRAY_SIZE(rank_counts); i++) {
		memset(digests, 0, 4096);
		for (int run = 0; run < 2; run++)
			EXPECT_EQ(0, run_ranks(rank_counts[i], rounding_sums));
	}
}

static void odd_values(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	uint8_t byte = 100 + 14 * rank, sum, most;

	for (unsigned int odd = 0; odd < ranks; odd++) {
		double values[] = { rank == odd ? NAN : 1.0, rank == odd ? -0.0 : 0.0 };
		double min[2], max[2];

		CHECK(!sluice_allreduce(group, values, min, 2, SLUICE_F64, SLUICE_MIN,
					LONG_ENOUGH));
		CHECK(!sluice_allreduce(group, values, max, 2, SLUICE_F64, SLUICE_MAX,
					LONG_ENOUGH));
		CHECK(isnan(min[0]) && isnan(max[0]) && signbit(min[1]) && !signbit(max[1]));
	}
	CHECK(!sluice_allreduce(group, &byte, &sum, 1, SLUICE_I8, SLUICE_SUM, LONG_ENOUGH));
	CHECK(!sluice_allreduce(group, &byte, &most, 1, SLUICE_U8, SLUICE_MAX, LONG_ENOUGH));
	CHECK(sum == (100 + 114 + 128) % 256 && most == 128);
}

TEST(nan_signed_zero_wrapping_and_unsigned)
{
	EXPECT_EQ(0, run_ranks(3, odd_values));
}

TEST_HARNESS_MAIN
