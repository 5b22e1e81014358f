// SPDX-License-Identifier: MIT
/* Under mpirun with the drop-in: MPI_Allreduce() gives what MPI's own does, on every rank. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/finalize.h"

#define MOST 600011 /* more pieces than the window holds, and the last one short */

static unsigned char input[8 * MOST + 1], ours[8 * MOST + 1], theirs[8 * MOST];

static void require(bool condition, const char *what, int count)
{
	if (!condition) {
		fprintf(stderr, "sums: %s, at a count of %d\n", what, count);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
}

static void check_integers(MPI_Comm comm, int count, MPI_Datatype type, MPI_Op op, bool in_place)
{
	int size;

	MPI_Type_size(type, &size);
	for (int i = 0; i < count * size; i++)
		input[i] = ours[i + 1] = lrand48();
	PMPI_Allreduce(input, theirs, count, type, op, comm);
	MPI_Allreduce(in_place ? MPI_IN_PLACE : input, ours + 1, count, type, op, comm);
	require(!memcmp(ours + 1, theirs, (size_t)count * size), "the integers differ", count);
}

static void check_reals(MPI_Comm comm, int count)
{
	static double values[MOST], sums[MOST], other[MOST];

	for (int i = 0; i < count; i++)
		values[i] = drand48();
	MPI_Allreduce(values, sums, count, MPI_DOUBLE, MPI_SUM, comm);
	PMPI_Allreduce(values, other, count, MPI_DOUBLE, MPI_SUM, comm);
	for (int i = 0; i < count; i++)
		require(fabs(sums[i] - other[i]) < 1e-14, "a sum is wrong", count);
	memcpy(other, sums, count * sizeof(double));
	PMPI_Bcast(other, count, MPI_DOUBLE, 0, comm);
	require(!memcmp(sums, other, count * sizeof(double)), "the ranks' bits differ", count);
}

static void check(MPI_Comm comm)
{
	static const int counts[] = { 1, 2, 1009, 70001, MOST };

	for (size_t i = 0; i < sizeof(counts) / sizeof(counts[0]); i++) {
		check_integers(comm, counts[i], MPI_UINT64_T, MPI_SUM, false);
		check_integers(comm, counts[i], MPI_INT32_T, MPI_MIN, true);
		check_reals(comm, counts[i]);
	}
}

/* The last rank comes to the allreduce only once rank 1's long send has reached it. */
static void check_progress(int rank, int ranks)
{
	MPI_Request request = MPI_REQUEST_NULL;
	int one = 1;

	if (rank == 1)
		MPI_Isend(input, 8 * MOST, MPI_BYTE, ranks - 1, 0, MPI_COMM_WORLD, &request);
	if (rank == ranks - 1)
		MPI_Recv(theirs, 8 * MOST, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	require(one == ranks, "the ranks are miscounted", 1);
}

int main(int argc, char **argv)
{
	MPI_Comm mixed;
	int rank, ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	srand48(rank);
	check(MPI_COMM_WORLD);
	check_progress(rank, ranks);
	/* The machines' first ranks come in one order, and their second ranks in the other. */
	MPI_Comm_split(MPI_COMM_WORLD, 0, rank % 2 ? 2 * ranks - rank : rank, &mixed);
	check(mixed);
	MPI_Barrier(mixed);
	MPI_Comm_free(&mixed);
	finalize_safely();
	return 0;
}
