// SPDX-License-Identifier: MIT
/* Random commands harm nothing. tests/run watches the kernel's log; SLUICE_SEED picks the moves. */
#include "chaos.h"
#include "module.h"

#define MOVES 3000 /* in each thread */

TEST(random_commands_leave_nothing_behind)
{
	struct chaos_tally *tallies = shared(CHAOS_MAX_MOVES * sizeof(*tallies));
	unsigned int first = atoi(getenv("SLUICE_SEED") ?: "1");

	for (unsigned int seed = first; seed < first + soak(); seed++) {
		ASSERT_TRUE(succeeds(CHILD(become(ALICE), chaos_run(seed, MOVES, tallies))))
		TH_LOG("seed %u", seed);
		ASSERT_TRUE(reloads())
		TH_LOG("seed %u", seed);
	}
	/* A move that is always refused tests only the first check. */
	for (const struct chaos_tally *tally = tallies; tally->name; tally++) {
		printf("# %-22s %8lu accepted %8lu refused\n", tally->name, tally->accepted,
		       tally->refused);
		EXPECT_GT(tally->accepted, 0);
	}
}

TEST_HARNESS_MAIN
