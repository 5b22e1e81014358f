// SPDX-License-Identifier: MIT
/*
 * Each rank may describe the same bytes by another type. So all take the call, and a rank whose
 * blocks are not contiguous copies them to and from shared memory through their layouts.
 */
#include "moves.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "alias.h"
#include "comm.h"
#include "layout.h"
#include "types.h"

/* What a block needs beyond its address and size, if it is not contiguous. */
struct scattered {
	const struct layout *layout; /* NULL if it is */
	/* If the layout is opaque, the block is a packed copy of the items here. */
	char *items;
	mpi_handle type;
};

/* What this rank sends or receives: no block, one, or one for each rank. */
struct side {
	int count;
	struct iovec *blocks;
	struct scattered *scattered;
	size_t bytes;
	bool has_layouts, has_opaque;
};

struct move {
	struct side send, recv;
};

static int index_of(const struct side *side, unsigned int rank)
{
	return side->count > 1 ? rank : 0;
}

static void pack(void *context, unsigned int rank, size_t offset, void *to, size_t bytes)
{
	const struct side *side = &((struct move *)context)->send;
	const struct layout *layout = side->scattered[index_of(side, rank)].layout;
	const char *base = side->blocks[index_of(side, rank)].iov_base;

	if (layout && !layout->opaque)
		layout_pack(layout, base, offset, to, bytes);
	else
		memcpy(to, base + offset, bytes);
}

static void unpack(void *context, unsigned int rank, size_t offset, const void *from, size_t bytes)
{
	const struct side *side = &((struct move *)context)->recv;
	const struct layout *layout = side->scattered[index_of(side, rank)].layout;
	char *base = side->blocks[index_of(side, rank)].iov_base;

	if (layout && !layout->opaque)
		layout_unpack(layout, base, offset, from, bytes);
	else
		memcpy(base + offset, from, bytes);
}

static mpi_handle type_at(const struct mpi_call *call, const struct buffer *buffer, int index)
{
	if (!buffer->types)
		return buffer->type;
	if (call->form >= FORM_FORTRAN)
		return mpi.Type_f2c(((const int *)buffer->types)[index]);
	return abi_handle_at(buffer->types, index);
}

/* -EINVAL if a count or a type is wrong. */
static __always_inline int describe(struct side *side, const struct mpi_call *call,
				    const struct buffer *buffer)
{
	const struct layout *layout = NULL;
	int64_t size = 0, extent = 0;
	mpi_handle type = 0;

	for (int i = 0; i < side->count; i++) {
		int64_t count = buffer->counts ? call_integer(call, buffer->counts, i) :
						 buffer->count;
		int64_t place = buffer->displacements ?
					call_integer(call, buffer->displacements, i) :
					i * count;
		char *base;

		if (count > 0 && (!type || buffer->types)) {
			type = type_at(call, buffer, i);
			if (!type || type == mpi.type_null)
				return -EINVAL;
			size = extent = types_plain_size(type);
			layout = size ? NULL : layout_of(type);
			if (!size && !layout)
				return -ENOMEM;
			size = layout ? (int64_t)layout->size : size;
			extent = layout ? layout->extent : extent;
		}
		if (count < 0)
			return -EINVAL;
		base = buffer->base + place * (buffer->types ? 1 : extent);
		side->blocks[i] = (struct iovec){ base, count * size };
		side->scattered[i].layout = NULL;
		side->bytes += count * size;
		if (likely(!layout) || !count || !size)
			continue;
		if (layout_is_contiguous(layout, count)) {
			side->blocks[i].iov_base = base + layout->runs->offset;
			continue;
		}
		side->scattered[i] = (struct scattered){ layout, base, type };
		side->has_opaque |= layout->opaque;
		side->has_layouts |= !layout->opaque;
	}
	return 0;
}

static void convert_part(const struct scattered *block, int64_t offset, int count, char *packed,
			 bool packing, mpi_handle comm)
{
	int bytes = count * block->layout->size, position = 0;
	char *items = block->items + offset;
	mpi_handle type = block->type;

	/* MPICH 4.0 refuses MPI_BOTTOM here, so absolute addresses are made relative to another. */
	if (!items) {
		items = (char *)block;
		type = 0;
		mpi.Type_create_hindexed_block(1, count, &(int64_t){ -(intptr_t)items },
					       block->type, &type);
		mpi.Type_commit(&type);
		count = 1;
	}
	if (packing)
		mpi.Pack(items, count, type, packed, bytes, &position, comm);
	else
		mpi.Unpack(packed, bytes, &position, items, count, type, comm);
	if (type != block->type)
		mpi.Type_free(&type);
}

/* MPI_Pack() counts in int. */
static void convert(const struct scattered *block, struct iovec copy, bool packing, mpi_handle comm)
{
	const struct layout *layout = block->layout;
	size_t items = copy.iov_len / layout->size, most = INT_MAX / layout->size;

	for (size_t done = 0; done < items; done += most) {
		int count = MIN(items - done, most);

		convert_part(block, (int64_t)done * layout->extent, count,
			     (char *)copy.iov_base + done * layout->size, packing, comm);
	}
}

static bool is_opaque(const struct side *side, int i)
{
	return side->scattered[i].layout && side->scattered[i].layout->opaque;
}

/* A block to receive is packed too: it may be sent in place, or get fewer bytes than it names. */
static int make_copies(struct side *side, mpi_handle comm)
{
	int error = 0;

	for (int i = 0; i < side->count; i++) {
		if (!is_opaque(side, i))
			continue;
		if (side->scattered[i].layout->size > INT_MAX)
			error = -EOVERFLOW;
		side->blocks[i].iov_base = error ? NULL : malloc(side->blocks[i].iov_len);
		if (side->blocks[i].iov_base)
			convert(&side->scattered[i], side->blocks[i], true, comm);
		else
			error = error ?: -ENOMEM;
	}
	return error;
}

static void end_copies(const struct side *side, bool received, mpi_handle comm)
{
	for (int i = 0; i < side->count; i++)
		if (is_opaque(side, i)) {
			if (received)
				convert(&side->scattered[i], side->blocks[i], false, comm);
			free(side->blocks[i].iov_base);
		}
}

/* For MPI_IN_PLACE: makes @side all of @other's blocks, or this rank's own among them. */
static void borrow_blocks(struct side *side, const struct side *other, int rank)
{
	int first = side->count == other->count ? 0 : rank;

	side->blocks = other->blocks + first;
	side->scattered = other->scattered + first;
	side->has_layouts = other->has_layouts;
}

static size_t own_size(const struct side *side, int rank)
{
	return side->blocks[index_of(side, rank)].iov_len;
}

/* Whether the call names one block twice, in the way that an MPI may check for. */
static bool is_aliased(const struct mpi_call *call, const struct move *move, int rank)
{
	const struct iovec *send = &move->send.blocks[index_of(&move->send, rank)];
	const struct iovec *recv = &move->recv.blocks[index_of(&move->recv, rank)];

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

static int submit(const struct mpi_call *call, struct sluice_group_call *request, struct move *move)
{
	const struct side *send = &move->send, *recv = &move->recv;
	int rank = call->state->rank;

	request->count = own_size(send->count && request->kind != SLUICE_CALL_SCATTER ? send : recv,
				  rank);
	if (send->count && recv->count && own_size(send, rank) > own_size(recv, rank))
		return -EMSGSIZE;
	if (call->entry == ENTRY_Allgather || call->entry == ENTRY_Alltoall) {
		if (!request->count)
			return 0;
		/* To name more room than is sent is wrong, but MPI lets it pass. */
		for (int i = 0; i < recv->count; i++)
			recv->blocks[i].iov_len = request->count;
	} else if (call->entry != ENTRY_Bcast) {
		request->flags |= SLUICE_CALL_UNEVEN;
	}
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
		error = make_copies(&move->send, call->comm);
	if (unlikely(move->recv.has_opaque))
		error = make_copies(&move->recv, call->comm) ?: error;
	if (absent) {
		borrow_blocks(absent, absent == &move->send ? &move->recv : &move->send,
			      call->state->rank);
		request->flags = call->entry == ENTRY_Bcast ? 0 : SLUICE_CALL_KEEP_OWN;
	}
	error = error ?: submit(call, request, move);
	if (unlikely(move->send.has_opaque))
		end_copies(&move->send, false, call->comm);
	if (unlikely(move->recv.has_opaque))
		end_copies(&move->recv, receives && !error, call->comm);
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
		error = describe(&move.send, call, &call->send);
	if (absent != &move.recv)
		error = error ?: describe(&move.recv, call, &call->recv);
	if (error == -EINVAL ||
	    (!error && !absent && is_aliased(call, &move, rank) && alias_is_refused(call, 2))) {
		call->verdict = PASS_ARGUMENTS;
		return 0;
	}
	call->bytes = MAX(move.send.bytes, move.recv.bytes);
	return error ?: run_described(call, request, &move, absent);
}

/* The commonest calls need no list of blocks: one predefined type, and one count. */
static bool is_simple(const struct mpi_call *call)
{
	const struct buffer *send = &call->send, *recv = &call->recv;

	if (call->entry == ENTRY_Bcast)
		return recv->count >= 0;
	return (call->entry == ENTRY_Alltoall || call->entry == ENTRY_Allgather) &&
	       recv->count > 0 && send->count == recv->count && send->type == recv->type &&
	       send->base != mpi.in_place;
}

int run_move(struct mpi_call *call, struct sluice_group_call *request)
{
	size_t size = is_simple(call) ? types_plain_size(call->recv.type) : 0;
	size_t block = size * call->recv.count;
	bool broadcast = call->entry == ENTRY_Bcast;
	size_t bytes = broadcast ? block : block * call->state->size;

	if (!size || (!broadcast && (size_t)(call->send.base - call->recv.base) < bytes))
		return run_by_blocks(call, request);
	call->bytes = bytes;
	request->send = broadcast ? call->recv.base : call->send.base;
	request->recv = call->recv.base;
	request->count = block;
	return sluice_group_run(call->state->group->local, request, SLUICE_FOREVER);
}
