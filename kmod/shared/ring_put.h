/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Putting. A putter finds room, and then does one of three things:
 *
 * - begins a write, copies into the slot or its area, and commits, which fails if it was stepped over;
 * - fills a buffer, and publishes it, which fails if another has taken the room;
 * - reserves the slot, which others then wait behind, and commits, which cannot fail.
 */
#ifndef SLUICE_RING_PUT_H
#define SLUICE_RING_PUT_H

#include "ring_broadcast.h"

static inline int sluice_level_find_room(struct sluice_ring *ring, __u32 level,
					 struct sluice_claim *claim)
{
	sluice_ring_retry(ring, steps) {
		int error = sluice_ring_seek(ring, level, SLUICE_ROOM, claim);
		/* After the slot, so that a taker's seal comes later and spoils the claim. */
		int closed = sluice_ring_closed(ring);

		if (closed || error != -EAGAIN || !sluice_ring_clear_way(ring, claim))
			return closed ?: error;
	}
	return -EUCLEAN;
}

/* Looks at the slot that was claimed last. The position that it sets has no lap. */
static inline int sluice_level_last(struct sluice_ring *ring, __u32 level,
				    struct sluice_claim *claim)
{
	__u32 index = sluice_index_in_level(ring, sluice_ring_tail(ring, level));

	return sluice_ring_look(ring, level, (index ?: sluice_level_slots(ring, level)) - 1, claim);
}

/* By the last slot, which a backlog keeps far from the takers' cache lines. */
static inline bool sluice_level_empty(struct sluice_ring *ring, __u32 level)
{
	struct sluice_claim last;

	return !sluice_level_last(ring, level, &last) && sluice_kind(last.state) == SLUICE_FREE;
}

static inline int sluice_level_open(struct sluice_ring *ring, __u32 level)
{
	int error;

	if (level >= ring->levels)
		return -ENOSPC;
	if (level <= sluice_top_level(ring))
		return 0;
	error = sluice_ring_populate(ring, SLUICE_PART_CORE,
				     sluice_slot_offset(ring, sluice_level_base(ring, level)),
				     (__u64)sluice_level_slots(ring, level) * ring->slot_size);
	if (!error)
		sluice_raise(&ring->header->top_level, level);
	return error;
}

/*
 * A message goes to the highest level that has any, or the next if that is full. So order is kept,
 * and no level is touched until the backlog has filled the one before.
 */
static inline int sluice_levels_find_room(struct sluice_ring *ring, struct sluice_claim *claim)
{
	__u32 level = sluice_top_level(ring);
	int error;

	while (level && sluice_level_empty(ring, level))
		level--;
	while ((error = sluice_level_find_room(ring, level, claim)) == -EAGAIN) {
		error = sluice_level_open(ring, ++level);
		if (error)
			break;
	}
	return error;
}

/* 0 with @claim at a free slot, -EAGAIN if the ring is full, or the error that ends the channel. */
static inline int sluice_ring_find_room(struct sluice_ring *ring, struct sluice_claim *claim)
{
	if (ring->levels > 1)
		return sluice_levels_find_room(ring, claim);
	sluice_ring_retry(ring, steps) {
		int error = sluice_level_find_room(ring, 0, claim);

		if (error != -EAGAIN || !(ring->shape.flags & SLUICE_SHAPE_BROADCAST) ||
		    !sluice_broadcast_make_room(ring))
			return error;
	}
	return -EUCLEAN;
}

/* Whether the message can lie in @claim's slot or its area. Sets @claim for the one that fits. */
static __always_inline bool sluice_slot_fits(const struct sluice_ring *ring,
					     struct sluice_claim *claim)
{
	claim->start = 0;
	claim->in_area = claim->size > ring->inline_size;
	return !claim->in_area || claim->size <= sluice_area_size(ring, claim->index);
}

static __always_inline bool sluice_slot_marked(const struct sluice_claim *claim)
{
	return claim->state & SLUICE_MARK_MASK;
}

/* Claims a free slot that has no mark. False if another was first. */
static __always_inline bool sluice_ring_begin_write(struct sluice_ring *ring,
						    struct sluice_claim *claim)
{
	if (!sluice_slot_change(claim, sluice_become(ring, claim->state, SLUICE_WRITING, 0) |
					       sluice_mark(sluice_ring_self(ring))))
		return false;
	sluice_ring_pass(ring, SLUICE_ROOM, claim);
	return true;
}

/* Records the message in its slot. Returns the state that delivers it. */
static __always_inline __u64 sluice_slot_describe(const struct sluice_ring *ring,
						  const struct sluice_claim *claim)
{
	sluice_store(&claim->slot->info, claim->call << SLUICE_INFO_CALL_SHIFT | claim->size |
						 (claim->in_area ? SLUICE_INFO_IN_AREA : 0));
	return sluice_become(ring, claim->state & ~SLUICE_MARK_MASK, SLUICE_INLINE,
			     ring->shape.capacity ? 0 : sluice_ring_self(ring));
}

/* False if the write was stepped over: the putter should then use a buffer, which cannot be. */
static __always_inline bool sluice_ring_commit_write(struct sluice_ring *ring,
						     struct sluice_claim *claim)
{
	if (sluice_slot_change(claim, sluice_slot_describe(ring, claim)))
		return true;
	sluice_slot_unmark(claim->slot);
	return false;
}

static inline void sluice_ring_abandon_write(struct sluice_ring *ring, struct sluice_claim *claim)
{
	sluice_ring_void(ring, claim);
	sluice_slot_unmark(claim->slot);
}

/* Gives @claim a buffer to put its message in. -EAGAIN if all are in use. */
static inline int sluice_ring_get_buffer(struct sluice_ring *ring, struct sluice_claim *claim)
{
	/* Or the buffers of a whole lap would have memory, and none would be in a cache. */
	if (ring->shape.flags & SLUICE_SHAPE_BROADCAST)
		sluice_broadcast_reclaim(ring, false, 256);
	return sluice_buffer_alloc(ring, SLUICE_NO_BUFFER, claim);
}

/* Puts @claim's buffer. Returns as sluice_ring_find_room(), and on failure leaves it the caller's. */
static inline int sluice_ring_put_buffer(struct sluice_ring *ring, struct sluice_claim *claim)
{
	sluice_ring_retry(ring, steps) {
		int error = sluice_ring_find_room(ring, claim);

		if (error)
			return error;
		if (sluice_buffer_publish(ring, claim)) {
			sluice_ring_pass(ring, SLUICE_ROOM, claim);
			sluice_ring_notify_one(ring, SLUICE_MESSAGE);
			return 0;
		}
	}
	return -EUCLEAN;
}

/* Claims a free slot until a commit or sluice_ring_void(). False if another was first. */
static inline bool sluice_ring_reserve(struct sluice_ring *ring, struct sluice_claim *claim)
{
	if (!sluice_slot_change(claim, sluice_become(ring, claim->state, SLUICE_RESERVED,
						     sluice_ring_self(ring))))
		return false;
	sluice_ring_pass(ring, SLUICE_ROOM, claim);
	return true;
}

/* False only if the ring is damaged. */
static inline bool sluice_ring_commit_reserved(struct sluice_ring *ring, struct sluice_claim *claim)
{
	__u64 state = claim->buffer ? sluice_buffer_describe(ring, claim) :
				      sluice_slot_describe(ring, claim);

	if (!sluice_slot_replace(claim->slot, claim->state, state))
		return false;
	sluice_ring_notify_one(ring, SLUICE_MESSAGE);
	return true;
}

#endif
