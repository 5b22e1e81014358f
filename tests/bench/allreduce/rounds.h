/* SPDX-License-Identifier: MIT */
/* For programs that time MPI_X, which is the drop-in, in turn with PMPI_X. */
#ifndef SLUICE_BENCH_ROUNDS_H
#define SLUICE_BENCH_ROUNDS_H

#include <mpi.h>
#include <sluice.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define MOST_ROUNDS 15

enum side {
	DROP_IN,
	PEER,
	SHARED,
	COPY,
	NR_SIDES
};

#define CALL(side, name, ...) ((side) == PEER ? PMPI_##name(__VA_ARGS__) : MPI_##name(__VA_ARGS__))

static inline void require(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "%s\n", what);
		MPI_Abort(WORLD, 1);
	}
}

static inline void work_for(int64_t ns)
{
	for (int64_t end = sluice_now() + ns; sluice_now() < end;)
		;
}

/* The slowest rank's microseconds since its @start. */
static inline double slowest_since(int64_t start)
{
	double took = (double)(sluice_now() - start) / 1e3;

	PMPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, WORLD);
	return took;
}

static inline int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static inline double median(double *values, int count)
{
	qsort(values, count, sizeof(*values), ascending);
	return values[count / 2];
}

struct medians {
	double times[NR_SIDES], ratio;
};

/* The first round only warms up, and the order of the sides turns round. */
static inline struct medians take_turns(double (*time)(enum side, void *), void *context, int sides,
					int rounds)
{
	double times[NR_SIDES][MOST_ROUNDS] = {}, ratios[MOST_ROUNDS];
	struct medians medians;

	for (int round = -1; round < rounds; round++) {
		int slot = round < 0 ? 0 : round;

		for (int i = 0; i < sides; i++) {
			enum side side = round % 2 ? i : i ^ 1;

			times[side][slot] = time(side, context);
		}
		ratios[slot] = times[PEER][slot] / times[DROP_IN][slot];
	}
	for (int side = 0; side < NR_SIDES; side++)
		medians.times[side] = median(times[side], rounds);
	medians.ratio = median(ratios, rounds);
	return medians;
}

#endif
