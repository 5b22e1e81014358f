// SPDX-License-Identifier: MIT
/*
 * versus COLLECTIVE BYTES...: under mpirun with the drop-in, time MPI_X beside PMPI_X on floats.
 *
 * In each round each side gets fresh inputs, makes a batch of calls and has its results checked.
 * A line gives the bytes, then medians over the rounds: the microseconds a call of the drop-in and
 * of MPI, the ratio of the two, and for allreduce the microseconds with sluice_alloc() buffers and
 * of a memcpy() of the same size on every rank at once.
 */
#include <mpi.h>
#include <sluice.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/spread.h"
#include "mpi/finalize.h"

#define WORLD MPI_COMM_WORLD
#define MOST_ROUNDS 15
#define BATCH_BYTES (2 << 20)
#define MOST_CALLS 200

enum side {
	DROP_IN,
	PEER,
	SHARED,
	COPY,
	NR_SIDES
};

static int rank, ranks;
static sluice_group *group; /* NULL if the ranks are on several machines */

struct trial {
	enum side side;
	float *send, *recv;
	int count, salt;
};

#define CALL(trial, name, ...) \
	((trial)->side == PEER ? PMPI_##name(__VA_ARGS__) : MPI_##name(__VA_ARGS__))

static float input(const struct trial *trial, int of_rank, int i)
{
	return (float)((of_rank + 1) * ((i + trial->salt) & 1023));
}

static float sum(const struct trial *trial, int i)
{
	return input(trial, 0, i) * (float)(ranks * (ranks + 1)) / 2;
}

static void allreduce(const struct trial *t)
{
	if (t->side == SHARED)
		sluice_allreduce(group, t->send, t->recv, t->count, SLUICE_F32, SLUICE_SUM,
				 SLUICE_FOREVER);
	else if (t->side == COPY)
		memcpy(t->recv, t->send, t->count * sizeof(float));
	else
		CALL(t, Allreduce, t->send, t->recv, t->count, MPI_FLOAT, MPI_SUM, WORLD);
}

static bool allreduced(const struct trial *t, int i)
{
	return t->recv[i] == (t->side == COPY ? input(t, rank, i) : sum(t, i));
}

static void reduce(const struct trial *t)
{
	CALL(t, Reduce, t->send, t->recv, t->count, MPI_FLOAT, MPI_SUM, 0, WORLD);
}

static bool reduced(const struct trial *t, int i)
{
	return rank || t->recv[i] == sum(t, i);
}

static void bcast(const struct trial *t)
{
	CALL(t, Bcast, t->send, t->count, MPI_FLOAT, 0, WORLD);
}

static bool broadcast(const struct trial *t, int i)
{
	return t->send[i] == input(t, 0, i);
}

static void scatter(const struct trial *t)
{
	CALL(t, Reduce_scatter_block, t->send, t->recv, t->count / ranks, MPI_FLOAT, MPI_SUM,
	     WORLD);
}

static bool scattered(const struct trial *t, int i)
{
	return i >= t->count / ranks || t->recv[i] == sum(t, t->count / ranks * rank + i);
}

static void gather(const struct trial *t)
{
	CALL(t, Allgather, t->send, t->count / ranks, MPI_FLOAT, t->recv, t->count / ranks,
	     MPI_FLOAT, WORLD);
}

static bool gathered(const struct trial *t, int i)
{
	int block = t->count / ranks;

	return i >= block * ranks || t->recv[i] == input(t, i / block, i % block);
}

static void barrier(const struct trial *t)
{
	CALL(t, Barrier, WORLD);
}

static const struct collective {
	const char *name;
	void (*call)(const struct trial *trial);
	bool (*right)(const struct trial *trial, int i);
	int sides;
} collectives[] = {
	{ "allreduce", allreduce, allreduced, NR_SIDES },
	{ "reduce", reduce, reduced, 2 },
	{ "bcast", bcast, broadcast, 2 },
	{ "reduce-scatter", scatter, scattered, 2 },
	{ "allgather", gather, gathered, 2 },
	{ "barrier", barrier, NULL, 2 },
	{},
};

static void require(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "versus: %s\n", what);
		MPI_Abort(WORLD, 1);
	}
}

/* The slowest rank's microseconds a call. */
static double time_batch(const struct collective *collective, const struct trial *trial)
{
	int calls = MAX(MIN(BATCH_BYTES / 4 / trial->count, MOST_CALLS), 1);
	/* Every element of a small result, and a sample of a large one. */
	int stride = trial->count < 1 << 16 ? 1 : 61;
	int64_t start;
	double took;

	for (int i = 0; i < MIN(trial->count, 1024); i++)
		trial->send[i] = input(trial, rank, i);
	for (int i = 1024; i < trial->count; i += 1024)
		memcpy(trial->send + i, trial->send, MIN(trial->count - i, 1024) * sizeof(float));
	PMPI_Barrier(WORLD);
	start = sluice_now();
	for (int i = 0; i < calls; i++)
		collective->call(trial);
	took = (double)(sluice_now() - start) / 1e3 / calls;
	PMPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, WORLD);
	for (int i = trial->count - 1; collective->right && i >= 0; i -= stride)
		require(collective->right(trial, i), "a wrong result");
	return took;
}

static void time_size(const struct collective *collective, size_t bytes)
{
	int rounds = bytes > 8 << 20 ? 3 : bytes > 1 << 20 ? 7 : MOST_ROUNDS;
	double times[NR_SIDES][MOST_ROUNDS] = {}, ratios[MOST_ROUNDS];
	void *send[] = { malloc(bytes), NULL }, *recv[] = { malloc(bytes), NULL };

	require(bytes >= 4 && send[0] && recv[0] && !sluice_alloc(bytes, &send[1]) &&
			!sluice_alloc(bytes, &recv[1]),
		"cannot allocate that size");
	/* The first round only warms up, and the order of the sides turns round. */
	for (int round = -1, salt = 0; round < rounds; round++) {
		for (int i = 0; i < collective->sides; i++) {
			enum side side = round % 2 ? i : i ^ 1;
			struct trial trial = { side, send[side == SHARED], recv[side == SHARED],
					       bytes / sizeof(float), ++salt };

			if (side != SHARED || group)
				times[side][MAX(round, 0)] = time_batch(collective, &trial);
		}
		ratios[MAX(round, 0)] = times[PEER][MAX(round, 0)] / times[DROP_IN][MAX(round, 0)];
	}
	if (!rank)
		printf("%zu %.4g %.4g %.3f %.4g %.4g\n", bytes, median_of(times[DROP_IN], rounds),
		       median_of(times[PEER], rounds), median_of(ratios, rounds),
		       median_of(times[SHARED], rounds), median_of(times[COPY], rounds));
	free(send[0]);
	free(recv[0]);
	sluice_free(send[1]);
	sluice_free(recv[1]);
}

static void join_if_together(void)
{
	MPI_Comm machine;
	char name[32];
	int here;

	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
	MPI_Comm_size(machine, &here);
	MPI_Comm_free(&machine);
	snprintf(name, sizeof(name), "versus-%d", getpid());
	PMPI_Bcast(name, sizeof(name), MPI_CHAR, 0, WORLD);
	require(here < ranks || !sluice_group_join(name, ranks, rank, SLUICE_FOREVER, &group),
		"cannot join");
}

int main(int argc, char **argv)
{
	const struct collective *collective = collectives;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	while (argc > 1 && collective->name && strcmp(collective->name, argv[1]) != 0)
		collective++;
	require(argc > 2 && collective->name, "usage: versus COLLECTIVE BYTES...");
	join_if_together();
	for (int i = 2; i < argc; i++)
		time_size(collective, strtoul(argv[i], NULL, 10));
	sluice_group_free(group);
	finalize_safely();
	return 0;
}
