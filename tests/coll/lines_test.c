// SPDX-License-Identifier: MIT
/* The modelled cache lines of each collective, held to their order of growth. */
#include "coll/lines.h"

#include "kselftest_harness.h"

#define LARGE (16UL << 20)
#define LARGE_LINES (LARGE / 64)

#define for_each_size_of_group(ranks) \
	for (unsigned int ranks = 4; ranks <= SLUICE_MAX_RANKS; ranks++)
#define for_each_collective(kind) for (unsigned int kind = 0; kind < SLUICE_CALL_SEND; kind++)

static size_t log2_of(unsigned int ranks)
{
	return 32 - __builtin_clz(ranks - 1);
}

/* Whether one rank takes data from each of the others. */
static bool has_block_for_each(unsigned int kind)
{
	return kind == SLUICE_CALL_REDUCE_SCATTER || kind >= SLUICE_CALL_ALLGATHER;
}

TEST(a_word_takes_trips_that_grow_as_log_n)
{
	for_each_collective(kind) for_each_size_of_group(ranks)
		ASSERT_GE(4 * log2_of(ranks) + 2, coll_crossings(kind, ranks, 8).trips);
}

TEST(a_word_takes_lines_that_grow_as_log_n_or_as_the_data)
{
	for_each_collective(kind)
	{
		bool linear = has_block_for_each(kind) || kind == SLUICE_CALL_SCAN ||
			      kind == SLUICE_CALL_EXSCAN;

		for_each_size_of_group(ranks) ASSERT_GE(3 * log2_of(ranks) + (linear ? ranks : 0),
							coll_crossings(kind, ranks, 8).lines);
	}
}

/* Twice for a vector, whatever the ranks. Once for each block, and once more for the caller's. */
TEST(each_line_of_large_data_crosses_a_fixed_number_of_times)
{
	for_each_collective(kind)
	{
		for_each_size_of_group(ranks)
		{
			size_t data = LARGE_LINES * (has_block_for_each(kind) ? ranks : 2);

			ASSERT_GE(data + data / 8, coll_crossings(kind, ranks, LARGE).lines);
		}
	}
}

TEST(no_threshold_has_a_cliff)
{
	for_each_size_of_group(ranks)
	{
		size_t limit = coll_thresholds(ranks, false).allreduce;
		size_t below =
			coll_crossing_time(coll_crossings(SLUICE_CALL_ALLREDUCE, ranks, limit));
		size_t above = coll_crossing_time(
			coll_crossings(SLUICE_CALL_ALLREDUCE, ranks, limit + 64));

		ASSERT_TRUE(above < below + below / 4 && below <= above)
		TH_LOG("%u ranks, %zu bytes: %zu, then %zu", ranks, limit, below, above);
	}
}

TEST_HARNESS_MAIN
