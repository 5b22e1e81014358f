// SPDX-License-Identifier: MIT
/* Plans as pure functions, and the cost model against its closed forms. */
#include <errno.h>
#include <math.h>
#include <sluice.h>

#include "kselftest_harness.h"

#define MOST_RANKS 40
#define MOST_COUNT 67

/* An element is the set of ranks whose inputs it holds. */
struct world {
	uint64_t vectors[MOST_RANKS][MOST_COUNT];
	struct sluice_step sent[MOST_RANKS][MOST_RANKS];
	int in_flight;
};

static bool send_all(const struct sluice_plan *plan, unsigned int round, struct world *world)
{
	struct sluice_step steps[2 * MOST_RANKS];

	memset(world->sent, 0, sizeof(world->sent));
	for (unsigned int rank = 0; rank < plan->ranks; rank++) {
		unsigned int count = sluice_plan_steps(plan, rank, round, steps);

		for (unsigned int i = 0; i < count && steps[i].kind == SLUICE_STEP_SEND; i++) {
			if (steps[i].peer == rank || world->sent[rank][steps[i].peer].count)
				return false;
			world->sent[rank][steps[i].peer] = steps[i];
			world->in_flight++;
		}
	}
	return true;
}

/* It must match a send, and must not count an input twice. */
static bool receive(struct world *world, const struct world *before, unsigned int rank,
		    const struct sluice_step *step)
{
	const struct sluice_step *send = &before->sent[step->peer][rank];
	bool ok = step->count && send->offset == step->offset && send->count == step->count;

	for (size_t i = step->offset; ok && i < step->offset + step->count; i++) {
		uint64_t kept = step->kind == SLUICE_STEP_REDUCE ? world->vectors[rank][i] : 0;

		ok = !(kept & before->vectors[step->peer][i]);
		world->vectors[rank][i] = kept | before->vectors[step->peer][i];
	}
	world->in_flight--;
	return ok;
}

static bool run_round(const struct sluice_plan *plan, unsigned int round, struct world *world)
{
	struct sluice_step steps[2 * MOST_RANKS];
	bool ok = send_all(plan, round, world);
	struct world before = *world;

	for (unsigned int rank = 0; rank < plan->ranks; rank++)
		for (unsigned int i = 0, n = sluice_plan_steps(plan, rank, round, steps); i < n;
		     i++)
			if (steps[i].kind != SLUICE_STEP_SEND)
				ok &= receive(world, &before, rank, &steps[i]);
	return ok && !world->in_flight;
}

static bool plan_is_an_allreduce(struct sluice_plan plan)
{
	struct world world = {};
	bool ok = true;

	for (size_t i = 0; i < plan.ranks * plan.count; i++)
		world.vectors[i / plan.count][i % plan.count] = 1ULL << (i / plan.count);
	for (unsigned int round = 0; round < sluice_plan_rounds(&plan); round++)
		ok &= run_round(&plan, round, &world);
	for (size_t i = 0; i < plan.ranks * plan.count; i++)
		ok &= world.vectors[i / plan.count][i % plan.count] == (1ULL << plan.ranks) - 1;
	return ok;
}

TEST(each_input_reaches_each_rank_once)
{
	static const size_t counts[] = { 0, 1, 5, 32, MOST_COUNT };

	for (unsigned int algo = SLUICE_ALGO_DIRECT; algo < SLUICE_NR_ALGOS; algo++)
		for (unsigned int ranks = 1; ranks <= MOST_RANKS; ranks++)
			for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
				ASSERT_TRUE(plan_is_an_allreduce(
					(struct sluice_plan){ algo, ranks, counts[i] }))
				TH_LOG("%s, %u ranks", sluice_algo_name(algo), ranks);
			}
}

static size_t work_of(const struct sluice_plan *plan, unsigned int rank, unsigned int round)
{
	struct sluice_step steps[2 * MOST_RANKS];
	size_t elements = 0;

	for (unsigned int i = sluice_plan_steps(plan, rank, round, steps); i--;)
		elements += steps[i].count;
	return elements;
}

TEST(rank_0_is_the_busiest)
{
	for (unsigned int algo = SLUICE_ALGO_DIRECT; algo < SLUICE_NR_ALGOS; algo++) {
		for (unsigned int ranks = 2; ranks <= MOST_RANKS; ranks++) {
			struct sluice_plan plan = { algo, ranks, 64UL * ranks };

			for (unsigned int i = 0; i < ranks * sluice_plan_rounds(&plan); i++) {
				ASSERT_LE(work_of(&plan, i % ranks, i / ranks),
					  work_of(&plan, 0, i / ranks));
			}
		}
	}
}

static const double a = 2e-6, B = 1e9, C = 3e-10, S = 1e6;

static bool costs(enum sluice_algo algo, unsigned int ranks, double expected)
{
	struct sluice_cost cost;

	return !sluice_plan_cost(algo, ranks, &cost) &&
	       fabs(cost.messages * a + cost.moved * S / B + cost.reduced * S * C - expected) <=
		       1e-9 * expected;
}

TEST(closed_forms)
{
	for (unsigned int ranks = 1; ranks <= 4096; ranks += ranks < 33 ? 1 : ranks - 2) {
		double N = ranks, depth = ceil(log2(N));

		EXPECT_TRUE(costs(SLUICE_ALGO_RING, ranks,
				  2 * (N - 1) * (a + S / (N * B)) + (N - 1) * S * C / N));
		EXPECT_TRUE(costs(SLUICE_ALGO_TREE, ranks, depth * (2 * (a + S / B) + S * C)));
		EXPECT_TRUE(costs(SLUICE_ALGO_REDUCE_BCAST, ranks,
				  (N - 1) * (2 * (a + S / B) + S * C)));
	}
	for (unsigned int ranks = 1; ranks <= 4096; ranks *= 2) {
		double N = ranks;

		EXPECT_TRUE(costs(SLUICE_ALGO_BUTTERFLY, ranks, log2(N) * (a + S / B + S * C)));
		EXPECT_TRUE(costs(SLUICE_ALGO_RABENSEIFNER, ranks,
				  2 * log2(N) * a + (N - 1) / N * (2 * S / B + S * C)));
	}
	/* Two ranks beyond four: one more round to reduce, and one to copy. */
	EXPECT_TRUE(costs(SLUICE_ALGO_BUTTERFLY, 6, 4 * (a + S / B) + 3 * S * C));
}

TEST(auto_has_no_plan)
{
	struct sluice_cost cost;

	EXPECT_EQ(-EINVAL, sluice_plan_cost(SLUICE_ALGO_AUTO, 4, &cost));
	EXPECT_EQ(-EINVAL, sluice_plan_cost(SLUICE_ALGO_RING, 0, &cost));
}

TEST_HARNESS_MAIN
