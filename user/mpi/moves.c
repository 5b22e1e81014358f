// SPDX-License-Identifier: MIT
/*
 * Each rank may describe the same bytes by another type. So all take the call, and a rank whose
 * blocks are not contiguous copies them to and from shared memory through their layouts.
 */
#include "moves.h"

#include <errno.h>
#include <sys/param.h>

#include "alias.h"
#include "comm.h"
#include "side.h"
#include "types.h"

struct move {
	struct side send, recv;
};

static void pack(void *context, unsigned int rank, size_t offset, void *to, size_t bytes)
{
	side_pack(&((struct move *)context)->send, rank, offset, to, bytes);
}

static void unpack(void *context, unsigned int rank, size_t offset, const void *from, size_t bytes)
{
	side_unpack(&((struct move *)context)->recv, rank, offset, from, bytes);
}

static size_t own_size(const struct side *side, int rank)
{
	return side->blocks[side_index(side, rank)].iov_len;
}

/* Whether the call names one block twice, in the way that an MPI may check for. */
static bool is_aliased(const struct mpi_call *call, const struct move *move, int rank)
{
	const struct iovec *send = &move->send.blocks[side_index(&move->send, rank)];
	const struct iovec *recv = &move->recv.blocks[side_index(&move->recv, rank)];

	return move->send.count && move->recv.count && unlikely(send->iov_base == recv->iov_base) &&
	       send->iov_len && send->iov_len == recv->iov_len && call->send.base &&
	       call->send.type == call->recv.type && call->send.types == call->recv.types &&
	       (!call->send.counts || !call->recv.counts || call->send.counts == call->recv.counts);
}

static void count_blocks(struct move *move, enum sluice_call_kind kind, bool root, int ranks)
{
	switch (kind) {
	case SLUICE_CALL_BROADCAST:
		move->send.count = move->recv.count = 1;
		break;
	case SLUICE_CALL_ALLTOALL:
		move->send.count = move->recv.count = ranks;
		break;
	case SLUICE_CALL_SCATTER:
		move->send.count = root ? ranks : 0;
		move->recv.count = 1;
		break;
	default:
		move->send.count = 1;
		move->recv.count = root || kind == SLUICE_CALL_ALLGATHER ? ranks : 0;
	}
}

/* To name more room than is sent is wrong, but MPI lets it pass. Returns the size of a block. */
static size_t make_even(const struct mpi_call *call, struct sluice_group_call *request,
			struct move *move)
{
	struct side *send = &move->send, *recv = &move->recv, own = { .count = 1 };
	int rank = call->state->rank;

	if (!send->count || !recv->count || own_size(send, rank) == own_size(recv, rank) ||
	    call->entry == ENTRY_Scatter)
		return own_size(send->count ? send : recv, rank);
	if (call->entry != ENTRY_Gather) {
		for (int i = 0; i < recv->count; i++)
			recv->blocks[i].iov_len = own_size(send, rank);
		return own_size(send, rank);
	}
	/* The other ranks may send more than the root does. */
	side_borrow_blocks(&own, recv, rank);
	side_copy(&own, send);
	send->blocks->iov_base = send->has_opaque ? send->blocks->iov_base : own.blocks->iov_base;
	request->flags |= SLUICE_CALL_KEEP_OWN;
	return own_size(recv, rank);
}

static int submit(const struct mpi_call *call, struct sluice_group_call *request, struct move *move)
{
	const struct side *send = &move->send, *recv = &move->recv;
	int rank = call->state->rank;

	if (send->count && recv->count && own_size(send, rank) > own_size(recv, rank))
		return -EMSGSIZE;
	if (call->state->size == 1) {
		if (!(request->flags & SLUICE_CALL_KEEP_OWN))
			side_copy(recv, send);
		return 0;
	}
	if (request->flags & SLUICE_CALL_UNEVEN)
		request->count = own_size(request->kind == SLUICE_CALL_SCATTER ? recv : send, rank);
	else
		request->count = make_even(call, request, move);
	/* As in MPI, no rank waits for another that has nothing to give it. */
	if (!request->count && (call->entry == ENTRY_Allgather || call->entry == ENTRY_Alltoall))
		return 0;
	request->send = send->count ? send->blocks->iov_base : NULL;
	request->recv = recv->count ? recv->blocks->iov_base : NULL;
	request->send_blocks = send->count > 1 ? send->blocks : NULL;
	request->recv_blocks = recv->count > 1 ? recv->blocks : NULL;
	request->pack = send->has_layouts ? pack : NULL;
	request->unpack = recv->has_layouts ? unpack : NULL;
	request->context = move;
	return sluice_group_run(call->state->group->local, request, SLUICE_FOREVER);
}

/* The side that the call does not describe: that of MPI_IN_PLACE, or what a broadcast sends. */
static struct side *absent_side(const struct mpi_call *call, enum sluice_call_kind kind,
				struct move *move)
{
	if (!move->send.count || !move->recv.count)
		return NULL;
	if (kind == SLUICE_CALL_SCATTER)
		return call->recv.base == mpi.in_place ? &move->recv : NULL;
	return kind == SLUICE_CALL_BROADCAST || call->send.base == mpi.in_place ? &move->send :
										  NULL;
}

static int run_described(const struct mpi_call *call, struct sluice_group_call *request,
			 struct move *move, struct side *absent)
{
	bool receives = call->entry != ENTRY_Bcast || call->root != call->state->rank;
	int error = 0;

	if (unlikely(move->send.has_opaque))
		error = side_make_copies(&move->send, call->comm);
	if (unlikely(move->recv.has_opaque))
		error = side_make_copies(&move->recv, call->comm) ?: error;
	if (absent) {
		side_borrow_blocks(absent, absent == &move->send ? &move->recv : &move->send,
				   call->state->rank);
		request->flags |= call->entry == ENTRY_Bcast ? 0 : SLUICE_CALL_KEEP_OWN;
	}
	error = error ?: submit(call, request, move);
	if (unlikely(move->send.has_opaque))
		side_end_copies(&move->send, false, call->comm);
	if (unlikely(move->recv.has_opaque))
		side_end_copies(&move->recv, receives && !error, call->comm);
	return error;
}

static int run_by_blocks(struct mpi_call *call, struct sluice_group_call *request)
{
	const int ranks = call->state->size, rank = call->state->rank;
	struct iovec send_blocks[ranks], recv_blocks[ranks];
	struct scattered send_scattered[ranks], recv_scattered[ranks];
	struct move move = { { .blocks = send_blocks, .scattered = send_scattered },
			     { .blocks = recv_blocks, .scattered = recv_scattered } };
	struct side *absent;
	int error = 0;

	count_blocks(&move, request->kind, call->root == rank, ranks);
	absent = absent_side(call, request->kind, &move);
	if (absent != &move.send)
		error = side_describe(&move.send, call, &call->send);
	if (absent != &move.recv)
		error = error ?: side_describe(&move.recv, call, &call->recv);
	if (error == -EINVAL ||
	    (!error && !absent && is_aliased(call, &move, rank) && alias_is_refused(call, 2))) {
		call->verdict = PASS_ARGUMENTS;
		return 0;
	}
	call->bytes = MAX(move.send.bytes, move.recv.bytes);
	return error ?: run_described(call, request, &move, absent);
}

/*
 * The commonest calls need no list of blocks: they have one predefined type, one count, and buffers
 * that are apart. Returns the size of their blocks, or 0.
 */
static size_t simple_size(const struct mpi_call *call, const struct sluice_group_call *request)
{
	const struct buffer *send = &call->send, *recv = &call->recv;
	bool rooted = call->entry == ENTRY_Gather || call->entry == ENTRY_Scatter;
	const struct buffer *own = call->entry == ENTRY_Gather ? send : recv;
	size_t size, whole;

	if (request->flags & SLUICE_CALL_UNEVEN || own->count <= 0)
		return 0;
	if (call->entry == ENTRY_Bcast || (rooted && call->root != call->state->rank))
		return own->count * types_plain_size(own->type);
	if (send->count != recv->count || send->type != recv->type || send->base == mpi.in_place ||
	    recv->base == mpi.in_place)
		return 0;
	size = own->count * types_plain_size(own->type);
	whole = size * call->state->size;
	return (size_t)(call->entry == ENTRY_Scatter ? recv->base - send->base :
						       send->base - recv->base) < whole ?
		       0 :
		       size;
}

int run_move(struct mpi_call *call, struct sluice_group_call *request)
{
	size_t size = simple_size(call, request);
	bool has_all = call->entry == ENTRY_Allgather || call->entry == ENTRY_Alltoall ||
		       (call->entry != ENTRY_Bcast && call->root == call->state->rank);

	if (!size)
		return run_by_blocks(call, request);
	call->bytes = has_all ? size * call->state->size : size;
	request->send = call->entry == ENTRY_Bcast ? call->recv.base : call->send.base;
	request->recv = call->recv.base;
	request->count = size;
	return sluice_group_run(call->state->group->local, request, SLUICE_FOREVER);
}
