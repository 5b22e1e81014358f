// SPDX-License-Identifier: MIT
/*
 * patterns: legal programs that a drop-in could slow down. A line gives the microseconds with the
 * drop-in and with MPI alone, their ratio, and the pattern.
 */
#include <string.h>

#include "bench/allreduce/rounds.h"

#define STRIDED_DOUBLES (1 << 20)

static int rank, ranks;
static double small[2][128], *large;
static MPI_Datatype strided;
static MPI_Win window;

static void one_sided(enum side side)
{
	long one = 1, old;

	for (int i = 0; !rank && i < 500; i++) {
		MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
		MPI_Fetch_and_op(&one, &old, MPI_LONG, 1, 0, MPI_SUM, window);
		CALL(side, Win_unlock, 1, window);
	}
	CALL(side, Barrier, WORLD);
}

static void pending_send(enum side side)
{
	MPI_Request request = MPI_REQUEST_NULL;

	if (rank == 0)
		CALL(side, Isend, large, 1, strided, 1, 0, WORLD, &request);
	if (rank == 1)
		CALL(side, Recv, large, 1, strided, 0, 0, WORLD, MPI_STATUS_IGNORE);
	CALL(side, Allreduce, small[0], small[1], 1, MPI_DOUBLE, MPI_SUM, WORLD);
	CALL(side, Wait, &request, MPI_STATUS_IGNORE);
}

static void uneven_work(enum side side)
{
	for (int i = 0; i < 80; i++) {
		if (i / 10 % ranks == rank)
			work_for(100000);
		CALL(side, Reduce, small[0], small[1], 128, MPI_DOUBLE, MPI_SUM, 0, WORLD);
	}
}

static void new_communicators(enum side side)
{
	for (int i = 0; i < 100; i++) {
		MPI_Comm comm;

		CALL(side, Comm_dup, WORLD, &comm);
		CALL(side, Allreduce, small[0], small[1], 1, MPI_DOUBLE, MPI_SUM, comm);
		MPI_Comm_free(&comm);
	}
}

static void messages_only(enum side side)
{
	for (int i = 0; i < 1000; i++)
		CALL(side, Sendrecv, small[0], 1, MPI_DOUBLE, (rank + 1) % ranks, 0, small[1], 1,
		     MPI_DOUBLE, (rank + ranks - 1) % ranks, 0, WORLD, MPI_STATUS_IGNORE);
}

static struct pattern {
	void (*run)(enum side side);
	const char *name;
} patterns[] = {
	{ one_sided, "one-sided calls to a rank in a barrier" },
	{ pending_send, "a strided send that is pending in an allreduce" },
	{ uneven_work, "small reduces after uneven work" },
	{ new_communicators, "a new communicator for each allreduce" },
	{ messages_only, "point-to-point calls alone" },
	{},
};

static double time_pattern(enum side side, void *context)
{
	const struct pattern *pattern = context;
	int64_t start;

	PMPI_Barrier(WORLD);
	start = sluice_now();
	pattern->run(side);
	return slowest_since(start);
}

int main(int argc, char **argv)
{
	size_t bytes = 2 * sizeof(double) * STRIDED_DOUBLES;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	large = malloc(bytes);
	require(large && ranks > 1, "patterns: it needs two ranks, and 16 MiB for each");
	memset(large, 0, bytes);
	MPI_Type_vector(STRIDED_DOUBLES / 64, 64, 128, MPI_DOUBLE, &strided);
	MPI_Type_commit(&strided);
	MPI_Win_create(large, 4096, sizeof(long), MPI_INFO_NULL, WORLD, &window);
	for (struct pattern *pattern = patterns; pattern->run; pattern++) {
		struct medians m = take_turns(time_pattern, pattern, 2, 9);

		if (!rank)
			printf("%.4g %.4g %.3f %s\n", m.times[DROP_IN], m.times[PEER], m.ratio,
			       pattern->name);
	}
	MPI_Win_free(&window);
	MPI_Type_free(&strided);
	return MPI_Finalize();
}
