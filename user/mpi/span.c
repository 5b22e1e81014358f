// SPDX-License-Identifier: MIT
/*
 * A vector is cut into pieces. Each is reduced onto one rank in each machine, allreduced among
 * those ranks over MPI, and broadcast back. The first few ranks of a machine are its "lanes", and
 * take a piece each in a "stage". Several stages are under way at once, so the network carries one
 * while shared memory works on those before and after it.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "span.h"
#include "types.h"

#define WINDOW 4 /* stages */
#define MAX_LANES 8
/* Among this few machines, vectors that are this short in all are simply sent to everyone. */
#define MAX_EXCHANGERS 8
#define EXCHANGE_BYTES (16UL << 10)
/* A piece stays in the cache, but still gives each machine a worthwhile part of it. */
#define PIECE_BYTES (512UL << 10)
#define PIECE_BYTES_PER_MACHINE (64UL << 10)

struct span {
	sluice_group *group;
	unsigned int lanes, lane; /* this rank has a lane if @lane is below @lanes */
	struct route route;	  /* this lane's rank in each machine */
	struct contenders contenders;
	struct transit transits[WINDOW];
};

struct cut {
	const struct reduction *whole;
	size_t count, pieces; /* @count elements in each but the last */
	enum sluice_algo algo;
};

static bool all_agree(mpi_handle comm, int ok)
{
	return !mpi.Allreduce(mpi.in_place, &ok, 1, mpi.type_int, types_mpi_op(SLUICE_MIN), comm) &&
	       ok;
}

struct span *span_create(mpi_handle comm, mpi_handle machine, sluice_group *group)
{
	int lane, first, sizes[2];
	struct span *span;
	struct route route;
	mpi_handle peers = 0;

	mpi.Comm_rank(machine, &lane);
	mpi.Comm_size(machine, &sizes[0]);
	sizes[1] = -sizes[0];
	mpi.Allreduce(mpi.in_place, sizes, 2, mpi.type_int, types_mpi_op(SLUICE_MIN), comm);
	if (sizes[1] == -1)
		return NULL;
	/* Every lane must have the machines in one order: that of their first ranks. */
	mpi.Comm_rank(comm, &first);
	mpi.Bcast(&first, 1, mpi.type_int, 0, machine);
	if (mpi.Comm_split(comm, lane, first, &peers))
		return NULL;
	route = route_over(peers);
	span = calloc(1, sizeof(*span));
	if (!all_agree(comm, span && !contenders_init(&span->contenders, route.size)) || !span) {
		mpi.Comm_free(&peers);
		free(span);
		return NULL;
	}
	span->group = group;
	span->lanes = MIN(sizes[0], MAX_LANES);
	span->lane = lane;
	span->route = route;
	return span;
}

void span_free(struct span *span)
{
	if (!span)
		return;
	for (int i = 0; i < WINDOW; i++)
		transit_free(&span->transits[i]);
	mpi.Comm_free(&span->route.comm);
	free(span);
}

static struct cut cut_up(const struct span *span, const struct reduction *whole)
{
	size_t size = sluice_type_size(whole->type);
	size_t bytes = MAX(PIECE_BYTES, PIECE_BYTES_PER_MACHINE * span->route.size);
	size_t pieces = howmany(whole->count, bytes / size);
	size_t count = howmany(whole->count, pieces);

	return (struct cut){
		.whole = whole,
		.count = count,
		.pieces = howmany(whole->count, count),
		/* The pieces in the window wait out their latencies together. */
		.algo = contenders_best(&span->contenders,
					count * size * MIN(pieces, WINDOW * span->lanes)),
	};
}

static struct reduction piece_of(const struct cut *cut, size_t index)
{
	struct reduction piece = *cut->whole;
	size_t first = index * cut->count, offset = first * sluice_type_size(piece.type);

	piece.send = (const char *)piece.send + offset;
	piece.recv = (char *)piece.recv + offset;
	piece.count = MIN(cut->count, piece.count - first);
	return piece;
}

/* Runs the plan in @slot to its end, and meanwhile begins the next rounds of the later ones. */
static int finish(struct span *span, unsigned int slot)
{
	int error = 0;

	while (!error && !transit_done(&span->transits[slot])) {
		bool tended = false;

		/* MPI sees a last round through by itself. */
		for (unsigned int i = 0; i < WINDOW && !error; i++)
			if (i != slot && span->transits[i].round + 1 < span->transits[i].rounds) {
				error = transit_advance(&span->transits[i], false);
				tended = true;
			}
		error = error ?: transit_advance(&span->transits[slot], !tended);
	}
	return error;
}

static int begin_piece(struct span *span, const struct cut *cut, size_t index)
{
	unsigned int lane = index % span->lanes, slot = index / span->lanes % WINDOW;
	struct reduction piece = piece_of(cut, index);
	int error = sluice_reduce(span->group, piece.send, piece.recv, piece.count, piece.type,
				  piece.op, lane, SLUICE_FOREVER);

	piece.send = piece.recv;
	if (!error && lane == span->lane)
		error = transit_start(&span->transits[slot], &span->route, slot, cut->algo, &piece);
	return error;
}

static int end_piece(struct span *span, const struct cut *cut, size_t index)
{
	unsigned int lane = index % span->lanes, slot = index / span->lanes % WINDOW;
	struct reduction piece = piece_of(cut, index);
	/* Each lane ends its piece of the stage before any waits for another's. */
	int error = lane ? 0 : finish(span, slot);

	return error ?:
		       sluice_broadcast(span->group, piece.recv,
					piece.count * sluice_type_size(piece.type), lane,
					SLUICE_FOREVER);
}

/* No plan gets by with one latency, since it takes each rank's whole vector to every other. */
static int exchange(struct span *span, const struct reduction *own)
{
	const struct route *route = &span->route;
	size_t size = own->count * sluice_type_size(own->type);
	mpi_handle requests[2 * MAX_EXCHANGERS];
	_Alignas(64) char vectors[EXCHANGE_BYTES];
	int count = 0, error = 0;

	memcpy(vectors + route->rank * size, own->recv, size);
	for (unsigned int i = 1; i < route->size && !error; i++) {
		unsigned int peer = (route->rank + i) % route->size;

		error = mpi.Isend(own->recv, size, mpi.type_byte, peer, WINDOW, route->comm,
				  &requests[count++]) ||
			mpi.Irecv(vectors + peer * size, size, mpi.type_byte, peer, WINDOW,
				  route->comm, &requests[count++]);
	}
	while (count && !error)
		error = mpi.Wait(&requests[--count], mpi.status_ignore);
	for (unsigned int i = 1; i < route->size && !error; i++)
		sluice_reduce_local(own->recv, i == 1 ? vectors : own->recv, vectors + i * size,
				    own->count, own->type, own->op);
	return error ? -EIO : 0;
}

static int allreduce_short(struct span *span, const struct reduction *whole, size_t size)
{
	int error = sluice_reduce(span->group, whole->send, whole->recv, whole->count, whole->type,
				  whole->op, 0, SLUICE_FOREVER);

	if (!error && !span->lane)
		error = exchange(span, whole);
	return error ?: sluice_broadcast(span->group, whole->recv, size, 0, SLUICE_FOREVER);
}

static int allreduce_long(struct span *span, const struct reduction *whole)
{
	struct cut cut = cut_up(span, whole);
	size_t begun = 0, ended = 0;
	int error = 0;

	while (!error && ended < cut.pieces) {
		/* A whole stage must have ended before its slot is used again. */
		if (begun < cut.pieces && begun / span->lanes < ended / span->lanes + WINDOW)
			error = begin_piece(span, &cut, begun++);
		else
			error = end_piece(span, &cut, ended++);
	}
	return error;
}

int span_allreduce(struct span *span, const struct reduction *reduction)
{
	size_t size = reduction->count * sluice_type_size(reduction->type);

	if (span->route.size <= MAX_EXCHANGERS && size * span->route.size <= EXCHANGE_BYTES)
		return allreduce_short(span, reduction, size);
	return allreduce_long(span, reduction);
}
