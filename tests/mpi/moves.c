// SPDX-License-Identifier: MIT
/*
 * moves ROUNDS: random calls of each collective that moves data, in which every rank picks its own
 * types. The whole receive buffer, gaps included, must be what point-to-point calls make it.
 */
#include "check.h"

/* Every type holds this many integers, or one. Its extent and its lower bound are within SPAN. */
#define UNIT 12
#define SPAN 64

enum kind {
	BCAST,
	ALLGATHER,
	GATHER,
	SCATTER,
	ALLTOALL,
	NR_KINDS
};

struct side {
	int *memory, *base;
	int counts[MOST_RANKS], places[MOST_RANKS], offsets[MOST_RANKS]; /* items, items, bytes */
	MPI_Datatype types[MOST_RANKS];
};

struct trial {
	enum kind kind;
	bool uneven, typed, in_place; /* @typed: a type for each rank */
	int root, most, salt;
	struct side send, recv;
};

static int rank, ranks;
static MPI_Datatype types[20];
static unsigned int nr_types;
/* All ranks draw the same numbers from the first. */
static unsigned short shared_seed[3] = { 1 }, own_seed[3];

static MPI_Datatype *next(void)
{
	return &types[nr_types++];
}

static void make_types(void)
{
	MPI_Datatype pair, backward, column;

	*next() = MPI_INT;
	MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
	MPI_Type_vector(UNIT, 1, -2, MPI_INT, &backward);
	MPI_Type_vector(3, 2, 5, MPI_INT, &column);
	MPI_Type_contiguous(UNIT, MPI_INT, next());
	MPI_Type_contiguous(6, pair, next());
	MPI_Type_contiguous(6, MPI_2INT, next());
	MPI_Type_vector(3, 4, 7, MPI_INT, next());
	MPI_Type_create_hvector(2, 1, 100, column, next());
	MPI_Type_dup(backward, next());
	/* It has no gaps, but is out of order. */
	MPI_Type_indexed(3, (int[]){ 5, 3, 4 }, (int[]){ 7, 0, 3 }, MPI_INT, next());
	MPI_Type_create_hindexed(3, (int[]){ 0, 12, 0 }, (MPI_Aint[]){ 16, 16, 16 }, MPI_INT,
				 next());
	MPI_Type_create_indexed_block(3, 2, (int[]){ 8, 0, 4 }, pair, next());
	MPI_Type_create_hindexed_block(4, 3, (MPI_Aint[]){ 0, 16, 32, 60 }, MPI_INT, next());
	MPI_Type_create_struct(3, (int[]){ 2, 2, 1 }, (MPI_Aint[]){ 4, 20, 64 },
			       (MPI_Datatype[]){ MPI_INT, pair, column }, next());
	for (int i = 0; i < 2; i++)
		MPI_Type_create_subarray(3, (int[]){ 3, 4, 5 }, (int[]){ 2, 2, 3 },
					 (int[]){ 1, 2, 1 }, i ? MPI_ORDER_C : MPI_ORDER_FORTRAN,
					 MPI_INT, next());
	MPI_Type_create_resized(types[1], -8, 64, next());
	MPI_Type_create_darray(2, 1, 1, (int[]){ 2 * UNIT }, (int[]){ MPI_DISTRIBUTE_CYCLIC },
			       (int[]){ 3 }, (int[]){ 2 }, MPI_ORDER_C, MPI_INT, next());
#if MPI_VERSION >= 4
	MPI_Type_vector_c(4, 3, 5, MPI_INT, next());
#endif
	for (unsigned int i = 1; i < nr_types; i++)
		MPI_Type_commit(&types[i]);
}

static bool sends(const struct trial *t, int from, int to)
{
	if (t->kind == BCAST || t->kind == SCATTER)
		return from == t->root;
	return t->kind != GATHER || to == t->root;
}

static int units(const struct trial *t, int from, int to)
{
	unsigned int key = from;

	if (t->kind == SCATTER || t->kind == ALLTOALL)
		key = (t->kind == ALLTOALL && t->in_place ? from : 3 * from) + to;

	return t->uneven ? (key + t->salt) % 4 * t->most / 3 : t->most;
}

static size_t integers(const struct trial *t)
{
	return ((size_t)ranks * (t->most + 1) + 2) * SPAN;
}

/* Uneven blocks lie in reverse order, with gaps. */
static void lay_out(const struct trial *t, struct side *side, bool sending, bool one_block)
{
	MPI_Datatype type = types[nrand48(own_seed) % 3 ? nrand48(own_seed) % nr_types : 0];

	side->memory = malloc(integers(t) * sizeof(int));
	side->base = side->memory + SPAN;
	for (size_t i = 0; i < integers(t); i++)
		side->memory[i] = (int)(i * 32 + rank * 2 + sending);
	for (int peer = 0; peer < ranks; peer++) {
		MPI_Aint start, extent;
		int items;

		side->types[peer] = t->typed ? types[nrand48(own_seed) % nr_types] : type;
		items = side->types[peer] == MPI_INT ? UNIT : 1;
		side->counts[peer] = items *
				     (sending ? units(t, rank, peer) : units(t, peer, rank));
		side->places[peer] = items * (t->uneven ? (ranks - 1 - peer) * (t->most + 1) :
							  peer * t->most);
		MPI_Type_get_extent(side->types[peer], &start, &extent);
		side->offsets[peer] = one_block ? 0 : side->places[peer] * (int)extent;
		if (t->typed)
			side->offsets[peer] = (ranks - 1 - peer) * (t->most + 1) * SPAN *
					      (int)sizeof(int);
	}
}

static void by_messages(const struct trial *t, int *expected)
{
	const struct side *recv = &t->recv;
	bool from_recv = t->kind == BCAST || (t->in_place && t->kind != SCATTER);
	const struct side *send = from_recv ? recv : &t->send;
	MPI_Request requests[2 * MOST_RANKS];
	int count = 0;

	for (int peer = 0; peer < ranks; peer++) {
		int block = from_recv && t->kind != ALLTOALL ? rank : peer;

		if (peer == rank && (t->in_place || t->kind == BCAST))
			continue;
		if (sends(t, peer, rank))
			PMPI_Irecv((char *)(expected + SPAN) + recv->offsets[peer],
				   recv->counts[peer], recv->types[peer], peer, 0, WORLD,
				   &requests[count++]);
		if (sends(t, rank, peer))
			PMPI_Isend((char *)send->base + send->offsets[block], send->counts[block],
				   send->types[block], peer, 0, WORLD, &requests[count++]);
	}
	while (count)
		PMPI_Wait(&requests[--count], MPI_STATUS_IGNORE);
}

static int by_collective(const struct trial *t)
{
	const struct side *s = &t->send, *r = &t->recv;
	void *send = t->in_place && t->kind != SCATTER ? MPI_IN_PLACE : s->base;
	void *recv = t->in_place && t->kind == SCATTER ? MPI_IN_PLACE : r->base;
	MPI_Datatype st = s->types[0], rt = r->types[0];
	int sn = s->counts[t->root], rn = r->counts[t->root], root = t->root;

	if (t->typed)
		return MPI_Alltoallw(send, s->counts, s->offsets, s->types, recv, r->counts,
				     r->offsets, r->types, WORLD);
	switch (t->kind * 2 + t->uneven) {
	case ALLGATHER * 2:
		return MPI_Allgather(send, sn, st, recv, rn, rt, WORLD);
	case ALLGATHER * 2 + 1:
		return MPI_Allgatherv(send, sn, st, recv, r->counts, r->places, rt, WORLD);
	case GATHER * 2:
		return MPI_Gather(send, sn, st, recv, rn, rt, root, WORLD);
	case GATHER * 2 + 1:
		return MPI_Gatherv(send, sn, st, recv, r->counts, r->places, rt, root, WORLD);
	case SCATTER * 2:
		return MPI_Scatter(send, sn, st, recv, rn, rt, root, WORLD);
	case SCATTER * 2 + 1:
		return MPI_Scatterv(send, s->counts, s->places, st, recv, rn, rt, root, WORLD);
	case ALLTOALL * 2:
		return MPI_Alltoall(send, sn, st, recv, rn, rt, WORLD);
	case ALLTOALL * 2 + 1:
		return MPI_Alltoallv(send, s->counts, s->places, st, recv, r->counts, r->places, rt,
				     WORLD);
	default:
		return MPI_Bcast(recv, rn, rt, root, WORLD);
	}
}

#if MPI_VERSION >= 4
static int by_large_counts(const struct trial *t)
{
	MPI_Count send_counts[MOST_RANKS], recv_counts[MOST_RANKS];
	MPI_Aint send_offsets[MOST_RANKS], recv_offsets[MOST_RANKS];

	for (int peer = 0; peer < ranks; peer++) {
		send_counts[peer] = t->send.counts[peer];
		recv_counts[peer] = t->recv.counts[peer];
		send_offsets[peer] = t->send.offsets[peer];
		recv_offsets[peer] = t->recv.offsets[peer];
	}
	return MPI_Alltoallw_c(t->in_place ? MPI_IN_PLACE : t->send.base, send_counts, send_offsets,
			       t->send.types, t->recv.base, recv_counts, recv_offsets,
			       t->recv.types, WORLD);
}
#else
static int by_large_counts(const struct trial *t)
{
	return by_collective(t);
}
#endif

static void try_one(int round)
{
	static const int sizes[] = { 0, 1, 1, 3, 20, 90, 700, 6000 };
	struct trial t = { .kind = round % NR_KINDS, .salt = round };
	int *expected;

	t.uneven = nrand48(shared_seed) % 2 && t.kind != BCAST;
	t.typed = nrand48(shared_seed) % 2 && t.kind == ALLTOALL && t.uneven;
	t.root = nrand48(shared_seed) % ranks;
	t.most = sizes[nrand48(shared_seed) % ARRAY_SIZE(sizes)];
	t.in_place = nrand48(shared_seed) % 3 == 0 && t.kind != BCAST &&
		     (rank == t.root || (t.kind != GATHER && t.kind != SCATTER));
	lay_out(&t, &t.send, true, t.kind == ALLGATHER || t.kind == GATHER);
	lay_out(&t, &t.recv, false, t.kind == BCAST || t.kind == SCATTER);
	expected = malloc(integers(&t) * sizeof(int));
	memcpy(expected, t.recv.memory, integers(&t) * sizeof(int));
	by_messages(&t, expected);
	CHECK(!(t.typed && rank % 2 ? by_large_counts(&t) : by_collective(&t)));
	if (memcmp(expected, t.recv.memory, integers(&t) * sizeof(int)) != 0) {
		fprintf(stderr,
			"round %d, rank %d: kind %d, uneven %d, typed %d, in place %d, size %d\n",
			round, rank, t.kind, t.uneven, t.typed, t.in_place, t.most);
		abort();
	}
	free(expected);
	free(t.send.memory);
	free(t.recv.memory);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	CHECK(argc == 2 && ranks <= MOST_RANKS);
	own_seed[2] = rank + 1;
	make_types();
	for (int round = 0; round < atoi(argv[1]); round++)
		try_one(round);
	return MPI_Finalize();
}
