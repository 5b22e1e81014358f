/* SPDX-License-Identifier: MIT */
/* Copying a call's data into shared memory and out of it: the one way that all collectives use. */
#ifndef SLUICE_COLL_STAGING_H
#define SLUICE_COLL_STAGING_H

#include "barrier.h"

/* Copies @bytes, from @at in the block for @rank, to shared memory. */
static inline void coll_pack(const struct sluice_group *group, const struct call *call,
			     unsigned int rank, size_t at, char *to, size_t bytes)
{
	const struct sluice_group_call *given = call->given;

	if (bytes && given->pack)
		given->pack(given->context, call->traits & SENDS_EACH ? rank : group->rank, at, to,
			    bytes);
	else if (bytes)
		group->loops->copy(to, coll_send_block(call, rank) + at, bytes);
}

/* The same, into lines that another rank was the last to read. */
static inline void coll_pack_one_way(struct sluice_group *group, const struct call *call,
				     unsigned int rank, size_t at, char *to, size_t bytes)
{
	if (bytes && !call->given->pack)
		coll_publish(&group->publisher, group->loops, to, coll_send_block(call, rank) + at,
			     bytes);
	else
		coll_pack(group, call, rank, at, to, bytes);
}

/* The reverse, for the block from @rank. */
static inline void coll_unpack(const struct sluice_group *group, const struct call *call,
			       unsigned int rank, size_t at, const char *from, size_t bytes,
			       copy_fn *copy)
{
	const struct sluice_group_call *given = call->given;

	if (bytes && given->unpack)
		given->unpack(given->context, call->traits & RECEIVES_EACH ? rank : group->rank, at,
			      from, bytes);
	else if (bytes)
		copy(coll_recv_block(call, rank) + at, from, bytes);
}

/* Copies up to @most bytes, from @at, of the block that the caller sends to itself. */
void coll_copy_own(const struct sluice_group *group, const struct call *call, size_t at,
		   size_t most, copy_fn *copy);

/* How to write the blocks that this rank receives. */
copy_fn *coll_block_copier(const struct sluice_group *group, const struct call *call);

/* 0 if the caller has the right room for the @size bytes that @sender has for it. */
int coll_check_size(struct sluice_group *group, const struct call *call, unsigned int sender,
		    size_t size);

/*
 * A payload goes with an arrival, for any rank to read: in the arrival's own line if it fits, and
 * else in the rank's outbox.
 */

/* The outbox must hold two, and the gap where a third did not fit before its end. */
#define MAX_PAYLOAD (OUTBOX_BYTES / 3 / CACHE_LINE * CACHE_LINE)
_Static_assert(PIECE_BYTES <= MAX_PAYLOAD, "a piece is one payload");

int coll_reserve_outbox(struct sluice_group *group, const struct call *call, size_t bytes,
			char **payload);

/* Finds room for the payload of the next arrival. It may have to wait for slower ranks. */
static inline int coll_reserve(struct sluice_group *group, const struct call *call, size_t bytes,
			       char **payload)
{
	if (bytes > INLINE_BYTES)
		return coll_reserve_outbox(group, call, bytes, payload);
	*payload = coll_arrival(group, group->rank, group->barrier + 1)->payload;
	return 0;
}

/* Makes @bytes, from @at in the caller's single block, the payload of the next arrival. */
static inline int coll_stage(struct sluice_group *group, const struct call *call, size_t at,
			     size_t bytes)
{
	char *payload;
	int error = coll_reserve(group, call, bytes, &payload);

	if (!error)
		coll_pack_one_way(group, call, group->rank, at, payload, bytes);
	return error;
}

/*
 * Where all send to all, data goes through a matrix of cells. The speed is that of lines moving
 * between caches, so every move must carry data: a rank fills only cells that it was the last to
 * read. Either a cell goes out and comes back, or the matrix is transposed after the barrier.
 */
static inline char *coll_cell(const struct sluice_group *group, unsigned int from, unsigned int to)
{
	size_t index = group->transposed ? to * group->ranks + from : from * group->ranks + to;

	return group->cells + index * group->cell_stride;
}

/*
 * The group->small_area bytes that go from one rank to another at this barrier or the @next, beside their cell: a
 * share of the sender's arrival in a small group, and else the line before the cell.
 */
static inline char *coll_small_area(const struct sluice_group *group, unsigned int from,
				    unsigned int to, bool next)
{
	if (group->small_area == CACHE_LINE)
		return coll_cell(group, from, to) - CACHE_LINE;
	return coll_arrival_of(group, from, next)->payload + (to - (to > from)) * group->small_area;
}

/* Where a block of @size begins its way, if the small area starts with @header bytes. */
static inline char *coll_route(const struct sluice_group *group, unsigned int from, unsigned int to,
			       bool next, size_t header, size_t size)
{
	if (header + size > group->small_area)
		return coll_cell(group, from, to);
	return coll_small_area(group, from, to, next) + header;
}

/* What leaves a cell for the caller's memory, and what takes its place. */
struct refill {
	char *to;
	size_t taken;
	const char *from;
	size_t given;
	copy_fn *deliver;
};

/* Empties and fills @cell in one pass, so that each of its lines moves once. */
void coll_refill(const struct sluice_group *group, char *cell, const struct refill *refill);

/* The size of the next block of such a pass, which has @left bytes to deliver at @to. */
size_t coll_block_size(const char *to, size_t left, bool streaming);
/* Asks for the lines, of @size in @cell, that come within reach as the @block at @at is begun. */
void coll_claim_ahead(const char *cell, size_t size, size_t at, size_t block);
/* A vector that is too large for the caches has its input in memory too. */
void coll_read_ahead(const char *input, size_t block);

/* Each rank has two boxes. */
static inline char *coll_box(const struct sluice_group *group, unsigned int rank,
			     unsigned int which)
{
	return group->boxes + (2 * rank + which % 2) * (BOX_BYTES + AREA_GAP);
}

#endif
