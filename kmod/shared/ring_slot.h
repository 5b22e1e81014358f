/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Slots. All that matters about one is in its state word: a lap, an argument, a mark and a kind.
 *
 *	FREE -> WRITING or RESERVED -> INLINE or INDIRECT -> FREE, a lap later
 *	  |              `-----------> HOLE ---------------> FREE
 *	  `--------------------------> INDIRECT
 *
 * The mark names the participant that may be touching the slot's own bytes. It outlasts changes of
 * kind and lap, and while it is there the slot can only name a buffer. So nobody waits for a copy.
 *
 * Slots are claimed and freed in order. A position is a lap and an index in a level. The cursors
 * only save looking: one that is stale is corrected by the laps that it meets.
 */
#ifndef SLUICE_RING_SLOT_H
#define SLUICE_RING_SLOT_H

#include "ring_base.h"

/* Beside each kind, its argument. */
enum sluice_kind {
	SLUICE_FREE, /* how often a taker has sealed it */
	SLUICE_WRITING,
	SLUICE_RESERVED, /* the putter's identity */
	SLUICE_HOLE,	 /* in place of a reply, an errno */
	SLUICE_INLINE, /* on a stream, how much is taken; at a rendezvous, the putter's identity */
	SLUICE_INDIRECT, /* a buffer's id */
};

#define SLUICE_MARK_MASK 0x7ff8ULL
#define SLUICE_ARGUMENT_SHIFT 15

/* How long a put may be in the way before it is stepped over. Only speed depends on it. */
#define SLUICE_GRACE_SPINS 64

static inline enum sluice_kind sluice_kind(__u64 state)
{
	return state & 7;
}

static inline __u64 sluice_mark(__u32 identity)
{
	return (SLUICE_RING_PARTICIPANTS | sluice_number(identity)) << 3;
}

static inline __u64 sluice_one_lap(const struct sluice_ring *ring)
{
	return 1ULL << ring->lap_shift;
}

static inline __u32 sluice_argument(const struct sluice_ring *ring, __u64 state)
{
	return (state & (sluice_one_lap(ring) - 1)) >> SLUICE_ARGUMENT_SHIFT;
}

/* @state with another kind and argument. */
static inline __u64 sluice_become(const struct sluice_ring *ring, __u64 state,
				  enum sluice_kind kind, __u32 argument)
{
	return (state & (-sluice_one_lap(ring) | SLUICE_MARK_MASK)) |
	       (__u64)argument << SLUICE_ARGUMENT_SHIFT | kind;
}

static inline __u64 sluice_freed(const struct sluice_ring *ring, __u64 state)
{
	return sluice_become(ring, state, SLUICE_FREE, 0) + sluice_one_lap(ring);
}

/* How many laps @state is behind @lap. One that is ahead gives a large number. */
static inline __u64 sluice_laps_behind(const struct sluice_ring *ring, __u64 lap, __u64 state)
{
	return (lap - (state >> ring->lap_shift)) & (~0ULL >> ring->lap_shift);
}

static inline __u64 sluice_behind(const struct sluice_ring *ring, const struct sluice_claim *claim)
{
	return sluice_laps_behind(ring, claim->position >> ring->index_bits, claim->state);
}

static inline __u32 sluice_index_in_level(const struct sluice_ring *ring, __u64 position)
{
	return position & ((1U << ring->index_bits) - 1);
}

static inline __u64 sluice_after(const struct sluice_ring *ring, __u32 level, __u64 position)
{
	if (sluice_index_in_level(ring, position) + 1 < sluice_level_slots(ring, level))
		return position + 1;
	return (position | ((1U << ring->index_bits) - 1)) + 1;
}

/* How many positions come before @position. */
static inline __u64 sluice_sequence(const struct sluice_ring *ring, __u32 level, __u64 position)
{
	return (position >> ring->index_bits) * sluice_level_slots(ring, level) +
	       sluice_index_in_level(ring, position);
}

static inline __u64 *sluice_cursor(struct sluice_ring *ring, __u32 level, enum sluice_side side)
{
	return &ring->header->cursors[level][side].position;
}

static inline __u32 sluice_top_level(const struct sluice_ring *ring)
{
	return ring->levels > 1 ?
		       sluice_least(sluice_load(&ring->header->top_level), ring->levels - 1) :
		       0;
}

static inline __u64 sluice_slot_offset(const struct sluice_ring *ring, __u32 index)
{
	return ring->slots_offset + (__u64)index * ring->slot_size;
}

static inline __u64 sluice_area_offset(const struct sluice_ring *ring, __u32 index)
{
	return ring->areas_offset + (__u64)index * ring->area_size;
}

/* Only the first level has areas. */
static inline __u32 sluice_area_size(const struct sluice_ring *ring, __u32 index)
{
	return index < ring->slots ? ring->area_size : 0;
}

static inline struct sluice_slot *sluice_ring_slot(struct sluice_ring *ring, __u32 index)
{
	return sluice_ring_at(ring, SLUICE_PART_CORE, sluice_slot_offset(ring, index));
}

static inline __u32 sluice_calls_used(const struct sluice_ring *ring)
{
	if (ring->shape.flags & SLUICE_SHAPE_BROADCAST)
		return 0;
	return sluice_least(sluice_load(&ring->header->calls_used), sluice_ring_max_calls(ring));
}

static inline __u64 sluice_call_offset(const struct sluice_ring *ring, __u32 index)
{
	return ring->calls_offset + index * sizeof(struct sluice_call_entry);
}

/* The slots for replies are numbered on from the ring's own. NULL if there is no such slot. */
static inline struct sluice_slot *sluice_any_slot(struct sluice_ring *ring, __u32 index)
{
	if (index < ring->all_slots)
		return sluice_ring_slot(ring, index);
	index -= ring->all_slots;
	if (index >= sluice_calls_used(ring))
		return NULL;
	return sluice_ring_at(ring, SLUICE_PART_TABLES, sluice_call_offset(ring, index));
}

static __always_inline int sluice_ring_look(struct sluice_ring *ring, __u32 level, __u64 position,
					    struct sluice_claim *claim)
{
	__u32 index = sluice_index_in_level(ring, position);

	if (index >= sluice_level_slots(ring, level))
		return -EUCLEAN;
	claim->level = level;
	claim->position = position;
	claim->index = sluice_level_base(ring, level) + index;
	claim->slot = sluice_ring_slot(ring, claim->index);
	if (!claim->slot)
		return -ENOMEM;
	claim->state = sluice_load(&claim->slot->state);
	return 0;
}

/* Changes a slot if it is as @claim saw it. A full barrier if it does. */
static __always_inline bool sluice_slot_change(struct sluice_claim *claim, __u64 state)
{
	if (!sluice_cas(&claim->slot->state, claim->state, state))
		return false;
	claim->state = state;
	return true;
}

/* Whether what was read from a slot since @claim saw it belongs to that state. */
static __always_inline bool sluice_slot_unchanged(const struct sluice_claim *claim)
{
	sluice_read_fence(); /* pairs with the barrier of whoever frees the slot */
	return sluice_load(&claim->slot->state) == claim->state;
}

/* Whether a slot is still as @claim saw it, apart from its mark. */
static inline bool sluice_slot_same_but_mark(const struct sluice_claim *claim)
{
	return !((sluice_load(&claim->slot->state) ^ claim->state) & ~SLUICE_MARK_MASK);
}

/* Sets a slot to @to and keeps its mark, if apart from the mark it is @from. */
static inline bool sluice_slot_replace(struct sluice_slot *slot, __u64 from, __u64 to)
{
	/* A mark can only go meanwhile, so two tries are enough. */
	for (int tries = 0; tries < 2; tries++) {
		__u64 state = sluice_load(&slot->state), mark = state & SLUICE_MARK_MASK;

		if ((state ^ from) & ~SLUICE_MARK_MASK)
			break;
		if (sluice_cas(&slot->state, state, (to & ~SLUICE_MARK_MASK) | mark))
			return true;
	}
	return false;
}

static inline void sluice_slot_unmark(struct sluice_slot *slot)
{
	sluice_clear_bits64(&slot->state, SLUICE_MARK_MASK);
}

/* Moves @side's cursor past @claim's slot. */
static __always_inline void sluice_ring_pass(struct sluice_ring *ring, enum sluice_side side,
					     const struct sluice_claim *claim)
{
	if (claim->index < ring->all_slots)
		sluice_store(sluice_cursor(ring, claim->level, side),
			     sluice_after(ring, claim->level, claim->position));
}

/*
 * Moves @side's cursor past the slots that are done with, freeing holes on the way. Returns 0 with
 * @claim at the first that is not, or -EAGAIN if that one is still a lap behind.
 */
static inline int sluice_ring_seek(struct sluice_ring *ring, __u32 level, enum sluice_side side,
				   struct sluice_claim *claim)
{
	__u64 position = sluice_load(sluice_cursor(ring, level, side));

	sluice_ring_retry(ring, steps) {
		int error = sluice_ring_look(ring, level, position, claim);
		__u64 behind;

		if (error)
			return error;
		behind = sluice_behind(ring, claim);

		/* A hole is the oldest slot when a taker meets it, or a putter on the next lap. */
		if (sluice_kind(claim->state) == SLUICE_HOLE && behind == (side == SLUICE_ROOM)) {
			if (sluice_slot_change(claim, sluice_freed(ring, claim->state)))
				sluice_ring_notify_one(ring, SLUICE_ROOM);
			continue;
		}
		if (behind == 1)
			return -EAGAIN;
		if (behind) /* go to the lap before the slot's */
			position += ((~0ULL >> ring->lap_shift) - behind) << ring->index_bits;
		else if (side == SLUICE_MESSAGE || sluice_kind(claim->state) == SLUICE_FREE)
			return 0;
		position = sluice_after(ring, level, position);
		sluice_store(sluice_cursor(ring, level, side), position);
	}
	return -EUCLEAN;
}

/* Turns a put that has not been committed into a hole. */
static inline void sluice_ring_void(struct sluice_ring *ring, struct sluice_claim *claim)
{
	if (!sluice_slot_replace(claim->slot, claim->state,
				 sluice_become(ring, claim->state, SLUICE_HOLE, 0)))
		return;
	sluice_add64(&ring->header->holes, 1);
	sluice_ring_notify_one(ring, SLUICE_MESSAGE);
	sluice_ring_notify_one(ring, SLUICE_ROOM);
}

static inline bool sluice_slot_changes_soon(const struct sluice_claim *claim)
{
	for (int i = 0; i < SLUICE_GRACE_SPINS; i++) {
		if (sluice_load(&claim->slot->state) != claim->state)
			return true;
		sluice_ring_relax();
	}
	return false;
}

/*
 * @claim's slot is in the caller's way. Steps over a put that has stalled there, and voids a
 * reservation whose putter is gone. Returns whether to look again.
 */
static inline bool sluice_ring_clear_way(struct sluice_ring *ring, struct sluice_claim *claim)
{
	switch (sluice_kind(claim->state)) {
	case SLUICE_WRITING:
		if (sluice_slot_changes_soon(claim))
			return true;
		break;
	case SLUICE_RESERVED:
		if (!sluice_ring_gone(ring, sluice_argument(ring, claim->state)))
			return false;
		break;
	default:
		return false;
	}
	sluice_ring_void(ring, claim);
	return true;
}

#endif
