// SPDX-License-Identifier: MIT
/* Finds the caches of made-up machines, whose sizes are known. */
#include <glib.h>
#include <math.h>

#include "labs/cache/curve.h"
#include "kselftest_harness.h"
#include "soak.h"

#define K 1024.0
#define M (K * K)
#define TLB_REACH (384 * K)

static const struct machine {
	double sizes[3], times[4];
} machines[] = {
	{ { 48 * K, 1 * M, 32 * M }, { 1.1, 3.5, 11, 120 } },
	{ { 32 * K, 256 * K, 8 * M }, { 1, 3, 11, 65 } },
	{ { 48 * K, 2 * M, 24 * M }, { 1.6, 5.3, 33, 110 } },
	{ { 128 * K, 1.25 * M, 12 * M }, { 1, 4, 18, 90 } },
};

/* L1 ends sharply. The others end gradually, as their lines fall unevenly into sets. */
static double load_time(const struct machine *machine, double size)
{
	double time = machine->times[size > machine->sizes[0]];

	for (int level = 1; level < 3; level++)
		time += (machine->times[level + 1] - machine->times[level]) /
			(1 + pow(1.1 * machine->sizes[level] / size, 7));
	return time + 1.2 * fmax(0, 1 - TLB_REACH / size);
}

TEST(levels_are_found_within_a_step_through_noise)
{
	for (unsigned int seed = 0; seed < seeds(200); seed++) {
		const struct machine *machine = &machines[seed % ARRAY_SIZE(machines)];
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct plateau plateaus[MAX_PLATEAUS];
		struct curve curve;

		curve_sweep(&curve, 4 * K, 128 * M, 4, 4 * M);
		for (size_t i = 0; i < curve.count; i++)
			curve.time[i] = load_time(machine, curve.x[i]) *
					g_rand_double_range(rand, 1, 1.05);
		curve.time[g_rand_int_range(rand, 0, curve.count - 1)] *= 3;
		ASSERT_EQ(4, curve_plateaus(&curve, plateaus));
		for (int level = 0; level < 3; level++) {
			EXPECT_TRUE(curve.x[plateaus[level].last - 1] <= machine->sizes[level]);
			EXPECT_TRUE(curve.x[plateaus[level].last + 1] >= machine->sizes[level]);
		}
	}
}

TEST(a_flat_curve_shows_nothing)
{
	struct plateau plateaus[MAX_PLATEAUS];
	struct curve curve;

	curve_sweep(&curve, 4 * K, 8 * M, 4, 4 * M);
	for (size_t i = 0; i < curve.count; i++)
		curve.time[i] = i == 20 ? 50 : 5;
	EXPECT_EQ(1, curve_plateaus(&curve, plateaus));
	EXPECT_EQ(0, curve_step(&curve, 1.2));
}

TEST(a_step_is_where_the_curve_stays_up)
{
	const struct curve curve = { .count = 7, .time = { 2, 9, 2, 2.1, 6, 3, 3 } };

	EXPECT_EQ(4, curve_step(&curve, 1.3));
}

TEST_HARNESS_MAIN
