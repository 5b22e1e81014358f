// SPDX-License-Identifier: MIT
/*
 * versus [--late] COLLECTIVE[,...] BYTES...: under mpirun with the drop-in, time MPI_X beside
 * PMPI_X on floats. BYTES is the size of a vector, or of one block.
 *
 * In each round each side gets fresh inputs, makes a batch of calls and has its results checked.
 * A line gives the bytes, then medians over the rounds: the microseconds a call of the drop-in and
 * of MPI, the ratio of the two, and for allreduce the microseconds with sluice_alloc() buffers and
 * of a memcpy() of the same size on every rank at once. Last comes the collective's name.
 *
 * With --late, the ranks take turns at working before each call, and the times include that work.
 */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "mpi/finalize.h"
#include "rounds.h"

#define MOST_RANKS 256
#define BATCH_BYTES (2 << 20)
#define MOST_CALLS 200
#define LATE_CALLS 40
#define LATE_TURN 10 /* calls */
#define LATE_NS 20000
/* Alltoallw sends columns of this many floats out of a matrix, as a parallel FFT does. */
#define COLUMN 128

static int rank, ranks;
static bool late;
static sluice_group *group; /* NULL if the ranks are on several machines */

struct trial {
	const struct collective *collective;
	enum side side;
	float *send, *recv, *buffers[2][2];
	int count, salt, columns;
	/* In the uneven calls, every other block has one more float. */
	int by_rank[MOST_RANKS], by_pair[MOST_RANKS], places[MOST_RANKS];
	int ones[MOST_RANKS], zeros[MOST_RANKS], offsets[MOST_RANKS], counts[MOST_RANKS];
	MPI_Datatype column_types[MOST_RANKS], floats[MOST_RANKS];
};

/* Each has a call, and says what it must leave at @i in the result: -1 if nothing. */
struct collective {
	const char *name;
	void (*call)(const struct trial *trial);
	float (*result)(const struct trial *trial, int i);
	bool sends_blocks, gets_blocks;
};

static float input(const struct trial *t, int of_rank, int i)
{
	return (float)((of_rank + 1) * ((i + t->salt) & 1023));
}

static float sum_of_first(const struct trial *t, int count, int i)
{
	return input(t, 0, i) * (float)(count * (count + 1)) / 2;
}

static void allreduce(const struct trial *t)
{
	if (t->side == SHARED)
		sluice_allreduce(group, t->send, t->recv, t->count, SLUICE_F32, SLUICE_SUM,
				 SLUICE_FOREVER);
	else if (t->side == COPY)
		memcpy(t->recv, t->send, t->count * sizeof(float));
	else
		CALL(t->side, Allreduce, t->send, t->recv, t->count, MPI_FLOAT, MPI_SUM, WORLD);
}

static float allreduced(const struct trial *t, int i)
{
	return t->side == COPY ? input(t, rank, i) : sum_of_first(t, ranks, i);
}

static void reduce(const struct trial *t)
{
	CALL(t->side, Reduce, t->send, t->recv, t->count, MPI_FLOAT, MPI_SUM, 0, WORLD);
}

static float reduced(const struct trial *t, int i)
{
	return rank ? -1 : sum_of_first(t, ranks, i);
}

static void maxloc(const struct trial *t)
{
	CALL(t->side, Allreduce, t->send, t->recv, t->count / 2, MPI_FLOAT_INT, MPI_MAXLOC, WORLD);
}

static float located(const struct trial *t, int i)
{
	return i % 2 || i + 1 == t->count ? -1 : input(t, ranks - 1, i);
}

static void scan(const struct trial *t)
{
	CALL(t->side, Scan, t->send, t->recv, t->count, MPI_FLOAT, MPI_SUM, WORLD);
}

static float scanned(const struct trial *t, int i)
{
	return sum_of_first(t, rank + 1, i);
}

static void reduce_scatter(const struct trial *t)
{
	CALL(t->side, Reduce_scatter_block, t->send, t->recv, t->count, MPI_FLOAT, MPI_SUM, WORLD);
}

static float reduce_scattered(const struct trial *t, int i)
{
	return sum_of_first(t, ranks, t->count * rank + i);
}

static void reduce_scatterv(const struct trial *t)
{
	CALL(t->side, Reduce_scatter, t->send, t->recv, t->by_rank, MPI_FLOAT, MPI_SUM, WORLD);
}

static float reduce_scatteredv(const struct trial *t, int i)
{
	return reduce_scattered(t, rank / 2 + i);
}

static void bcast(const struct trial *t)
{
	CALL(t->side, Bcast, rank ? t->recv : t->send, t->count, MPI_FLOAT, 0, WORLD);
}

static float broadcast(const struct trial *t, int i)
{
	return rank ? input(t, 0, i) : -1;
}

static void allgather(const struct trial *t)
{
	CALL(t->side, Allgather, t->send, t->count, MPI_FLOAT, t->recv, t->count, MPI_FLOAT, WORLD);
}

static float allgathered(const struct trial *t, int i)
{
	return input(t, i / t->count, i % t->count);
}

static void allgatherv(const struct trial *t)
{
	CALL(t->side, Allgatherv, t->send, t->by_rank[rank], MPI_FLOAT, t->recv, t->by_rank,
	     t->places, MPI_FLOAT, WORLD);
}

static float allgatheredv(const struct trial *t, int i)
{
	int from = i / (t->count + 1), at = i % (t->count + 1);

	return at < t->by_rank[from] ? input(t, from, at) : -1;
}

static void gather(const struct trial *t)
{
	CALL(t->side, Gather, t->send, t->count, MPI_FLOAT, t->recv, t->count, MPI_FLOAT, 0, WORLD);
}

static float gathered(const struct trial *t, int i)
{
	return rank ? -1 : allgathered(t, i);
}

static void gatherv(const struct trial *t)
{
	CALL(t->side, Gatherv, t->send, t->by_rank[rank], MPI_FLOAT, t->recv, t->by_rank, t->places,
	     MPI_FLOAT, 0, WORLD);
}

static float gatheredv(const struct trial *t, int i)
{
	return rank ? -1 : allgatheredv(t, i);
}

static void scatter(const struct trial *t)
{
	CALL(t->side, Scatter, t->send, t->count, MPI_FLOAT, t->recv, t->count, MPI_FLOAT, 0,
	     WORLD);
}

static float scattered(const struct trial *t, int i)
{
	return input(t, 0, t->count * rank + i);
}

static void scatterv(const struct trial *t)
{
	CALL(t->side, Scatterv, t->send, t->by_rank, t->places, MPI_FLOAT, t->recv,
	     t->by_rank[rank], MPI_FLOAT, 0, WORLD);
}

static float scatteredv(const struct trial *t, int i)
{
	return input(t, 0, t->places[rank] + i);
}

static void alltoall(const struct trial *t)
{
	CALL(t->side, Alltoall, t->send, t->count, MPI_FLOAT, t->recv, t->count, MPI_FLOAT, WORLD);
}

static float exchanged(const struct trial *t, int i)
{
	return input(t, i / t->count, t->count * rank + i % t->count);
}

static void alltoallv(const struct trial *t)
{
	CALL(t->side, Alltoallv, t->send, t->by_pair, t->places, MPI_FLOAT, t->recv, t->by_pair,
	     t->places, MPI_FLOAT, WORLD);
}

static float exchangedv(const struct trial *t, int i)
{
	int from = i / (t->count + 1), at = i % (t->count + 1);

	return at < t->by_pair[from] ? input(t, from, t->places[rank] + at) : -1;
}

static void alltoallw(const struct trial *t)
{
	CALL(t->side, Alltoallw, t->send, t->ones, t->zeros, t->column_types, t->recv, t->counts,
	     t->offsets, t->floats, WORLD);
}

static float transposed(const struct trial *t, int i)
{
	int row = i % t->count / t->columns, column = i % t->count % t->columns;

	return input(t, i / t->count, (row * ranks + rank) * t->columns + column);
}

static void barrier(const struct trial *t)
{
	CALL(t->side, Barrier, WORLD);
}

static float nothing(const struct trial *t, int i)
{
	return -1;
}

static const struct collective collectives[] = {
	{ "allreduce", allreduce, allreduced },
	{ "reduce", reduce, reduced },
	{ "maxloc", maxloc, located },
	{ "scan", scan, scanned },
	{ "reduce-scatter", reduce_scatter, reduce_scattered, true },
	{ "reduce-scatterv", reduce_scatterv, reduce_scatteredv, true },
	{ "bcast", bcast, broadcast },
	{ "allgather", allgather, allgathered, false, true },
	{ "allgatherv", allgatherv, allgatheredv, false, true },
	{ "gather", gather, gathered, false, true },
	{ "gatherv", gatherv, gatheredv, false, true },
	{ "scatter", scatter, scattered, true },
	{ "scatterv", scatterv, scatteredv, true },
	{ "alltoall", alltoall, exchanged, true, true },
	{ "alltoallv", alltoallv, exchangedv, true, true },
	{ "alltoallw", alltoallw, transposed, true, true },
	{ "barrier", barrier, nothing },
	{},
};

static int floats_in(const struct trial *t, bool blocks)
{
	return (t->count + 1) * (blocks ? ranks : 1);
}

static void fill(struct trial *t)
{
	int count = floats_in(t, t->collective->sends_blocks);

	t->salt++;
	for (int i = 0; i < MIN(count, 1024); i++)
		t->send[i] = input(t, rank, i);
	for (int i = 1024; i < count; i += 1024)
		memcpy(t->send + i, t->send, MIN(count - i, 1024) * sizeof(float));
}

/* Every element of a small result, and a sample of a large one. */
static void check(const struct trial *t)
{
	int count = t->count * (t->collective->gets_blocks ? ranks : 1);

	for (int i = count - 1; i >= 0; i -= count < 1 << 14 ? 1 : 251) {
		float wanted = t->collective->result(t, i);

		require(wanted < 0 || t->recv[i] == wanted, "versus: a wrong result");
	}
}

/* The slowest rank's microseconds a call. */
static double time_batch(enum side side, void *context)
{
	struct trial *t = context;
	int calls = MAX(MIN(BATCH_BYTES / 4 / t->count, late ? LATE_CALLS : MOST_CALLS), 1);
	int64_t start;
	double took;

	t->side = side;
	t->send = t->buffers[side == SHARED][0];
	t->recv = t->buffers[side == SHARED][1];
	if (!t->send)
		return 0;
	fill(t);
	PMPI_Barrier(WORLD);
	start = sluice_now();
	for (int i = 0; i < calls; i++) {
		/* Both sides of a round have the same late rank. */
		if (late && (i / LATE_TURN + (t->salt - 1) / 2) % ranks == rank)
			work_for(LATE_NS);
		t->collective->call(t);
	}
	took = slowest_since(start) / calls;
	check(t);
	return took;
}

static void lay_out(struct trial *t)
{
	for (t->columns = MIN(t->count, COLUMN); t->count % t->columns;)
		t->columns--;
	for (int peer = 0; peer < ranks; peer++) {
		int rows = t->count / t->columns;

		t->by_rank[peer] = t->count + peer % 2;
		t->by_pair[peer] = t->count + (peer + rank) % 2;
		t->places[peer] = peer * (t->count + 1);
		t->ones[peer] = 1;
		t->counts[peer] = t->count;
		t->offsets[peer] = (int)((size_t)peer * t->count * sizeof(float));
		t->floats[peer] = MPI_FLOAT;
		MPI_Type_create_subarray(2, (int[]){ rows, ranks * t->columns },
					 (int[]){ rows, t->columns },
					 (int[]){ 0, peer * t->columns }, MPI_ORDER_C, MPI_FLOAT,
					 &t->column_types[peer]);
		MPI_Type_commit(&t->column_types[peer]);
	}
}

static void time_size(const struct collective *collective, size_t bytes)
{
	struct trial t = { .collective = collective, .count = bytes / sizeof(float) };
	bool every_side = collective->call == allreduce && !late;
	struct medians m;

	require(t.count > 0, "versus: a size is at least 4");
	lay_out(&t);
	for (int i = 0; i < 2; i++) {
		size_t size = floats_in(&t,
					i ? collective->gets_blocks : collective->sends_blocks) *
			      sizeof(float);

		t.buffers[0][i] = malloc(size);
		require(t.buffers[0][i] && !(every_side && group &&
					     sluice_alloc(size, (void **)&t.buffers[1][i])),
			"versus: cannot allocate that size");
	}
	m = take_turns(time_batch, &t, every_side ? NR_SIDES : 2,
		       bytes > 8 << 20	       ? 3 :
		       bytes > 1 << 20 || late ? 7 :
						 MOST_ROUNDS);
	if (!rank)
		printf("%zu %.4g %.4g %.3f %.4g %.4g %s\n", bytes, m.times[DROP_IN], m.times[PEER],
		       m.ratio, m.times[SHARED], m.times[COPY], collective->name);
	for (int i = 0; i < 2; i++) {
		free(t.buffers[0][i]);
		sluice_free(t.buffers[1][i]);
	}
	for (int peer = 0; peer < ranks; peer++)
		MPI_Type_free(&t.column_types[peer]);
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
		"versus: cannot join");
}

int main(int argc, char **argv)
{
	const char *usage = "usage: versus [--late] COLLECTIVE[,...] BYTES...", *name;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	late = argc > 1 && !strcmp(argv[1], "--late");
	require(argc > 2 + late && ranks <= MOST_RANKS, usage);
	join_if_together();
	for (char *names = argv[1 + late]; (name = strsep(&names, ","));) {
		const struct collective *collective = collectives;

		while (collective->name && strcmp(collective->name, name) != 0)
			collective++;
		require(collective->name, usage);
		for (int i = 2 + late; i < argc; i++)
			time_size(collective, strtoul(argv[i], NULL, 10));
	}
	sluice_group_free(group);
	finalize_safely();
	return 0;
}
