/* SPDX-License-Identifier: MIT */
/* One collective's arguments, once they have been checked. */
#ifndef SLUICE_COLL_CALL_H
#define SLUICE_COLL_CALL_H

#include "group.h"
#include "kinds.h"

#define NO_ROOT SLUICE_MAX_RANKS

struct call {
	const struct sluice_group_call *given;
	unsigned int traits;
	const char *send; /* NULL if this rank sends nothing */
	char *recv;	  /* NULL if it gets no result */
	/* If not NULL, these say where the block for each rank is. */
	const struct iovec *send_blocks, *recv_blocks;
	size_t bytes; /* of the vector, or of a block that those do not list */
	sluice_reduce_fn *combine;
	unsigned int element; /* its size */
	unsigned int root;    /* or NO_ROOT */
	bool uneven;
	bool run_ahead; /* a rank waits only for those whose data it needs */
};

/* A side with a single block gives that for every @rank. */

static inline size_t coll_send_size(const struct call *call, unsigned int rank)
{
	return call->send_blocks ? call->send_blocks[rank].iov_len : call->bytes;
}

static inline size_t coll_recv_size(const struct call *call, unsigned int rank)
{
	return call->recv_blocks ? call->recv_blocks[rank].iov_len : call->bytes;
}

static inline const char *coll_send_block(const struct call *call, unsigned int rank)
{
	if (call->send_blocks)
		return call->send_blocks[rank].iov_base;
	return call->traits & SENDS_EACH ? call->send + rank * call->bytes : call->send;
}

static inline char *coll_recv_block(const struct call *call, unsigned int rank)
{
	if (call->recv_blocks)
		return call->recv_blocks[rank].iov_base;
	return call->traits & RECEIVES_EACH ? call->recv + rank * call->bytes : call->recv;
}

/* How much of a block of @size lies in the piece of up to @most bytes that starts @at. */
static inline size_t coll_piece(size_t size, size_t at, size_t most)
{
	return size > at ? MIN(size - at, most) : 0;
}

/* How to write a result of @bytes. In place, its lines have just been read, and so are cached. */
static inline copy_fn *coll_result_copier(const struct sluice_group *group, const struct call *call,
					  size_t bytes)
{
	bool in_place = call->send && call->send == call->recv && !(call->traits & FROM_ROOT);

	return bytes >= group->stream_from && !in_place ? group->loops->stream : group->loops->copy;
}

#endif
