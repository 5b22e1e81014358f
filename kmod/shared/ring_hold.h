/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Held messages. Each lies in a buffer, and has an entry in a table, so that a repair need not search
 * the ring. The entry's word has a generation, a count of returns, the holder's identity and a kind.
 *
 *	UNUSED <-> HELD <-> RETURNED or ASIDE
 *
 * A holder takes its entry before the buffer, and gives it up after. So the entry stands for a message
 * just while the buffer's word names it.
 */
#ifndef SLUICE_RING_HOLD_H
#define SLUICE_RING_HOLD_H

#include "ring_buffer.h"
#include "ring_call.h"

enum sluice_hold_kind {
	SLUICE_HOLD_UNUSED,
	SLUICE_HOLD_HELD,
	SLUICE_HOLD_RETURNED,
	SLUICE_HOLD_ASIDE,
};

/* A search gives the oldest of the first so many that it finds. */
#define SLUICE_HOLDS_COMPARED 256

static inline enum sluice_hold_kind sluice_hold_kind(__u64 state)
{
	return state & 3;
}

static inline __u32 sluice_holder(__u64 state)
{
	return state >> 2 & SLUICE_IDENTITY_MASK;
}

static inline __u32 sluice_hold_returns(__u64 state)
{
	return state >> 24 & 0xffff;
}

static inline __u64 sluice_hold_become(__u64 state, enum sluice_hold_kind kind, __u32 holder,
				       __u32 returns)
{
	return ((state >> 40) + 1) << 40 | (__u64)returns << 24 | holder << 2 | kind;
}

static inline __u32 sluice_holds_used(const struct sluice_ring *ring)
{
	return sluice_least(sluice_load(&ring->header->holds_used), ring->shape.max_held);
}

static inline bool sluice_hold_look(struct sluice_ring *ring, __u32 index,
				    struct sluice_claim *claim)
{
	claim->hold_index = index;
	claim->hold = sluice_ring_at(ring, SLUICE_PART_TABLES, index * sizeof(struct sluice_hold));
	claim->hold_state = claim->hold ? sluice_load(&claim->hold->state) : 0;
	return claim->hold;
}

#define sluice_for_each_hold(ring, claim)                       \
	for (__u32 hold_ = 0, holds_ = sluice_holds_used(ring); \
	     hold_ < holds_ && sluice_hold_look(ring, hold_, claim); hold_++)

/* Changes a hold if it is as @claim saw it. A full barrier if it does. */
static inline bool sluice_hold_change(struct sluice_claim *claim, enum sluice_hold_kind kind,
				      __u32 holder, __u32 returns)
{
	__u64 state = sluice_hold_become(claim->hold_state, kind, holder, returns);

	if (!sluice_cas(&claim->hold->state, claim->hold_state, state))
		return false;
	claim->hold_state = state;
	return true;
}

/* Takes an unused entry, looking from @hint on. -ENOBUFS if there is none. */
static inline int sluice_hold_begin(struct sluice_ring *ring, __u32 hint,
				    struct sluice_claim *claim)
{
	for (;;) {
		__u32 used = sluice_holds_used(ring);
		int error;

		for (__u32 i = 0; i < used; i++, hint++) {
			hint = hint < used ? hint : 0;
			if (!sluice_hold_look(ring, hint, claim))
				return -ENOMEM;
			if (sluice_hold_kind(claim->hold_state) == SLUICE_HOLD_UNUSED &&
			    sluice_hold_change(claim, SLUICE_HOLD_HELD, sluice_ring_self(ring), 0))
				return 0;
		}
		if (used == ring->shape.max_held)
			return -ENOBUFS;
		/* Doubling, so that to hold many takes linear time. */
		hint = used;
		used = sluice_least(2 * used ?: 1, ring->shape.max_held);
		error = sluice_ring_extend(ring, &ring->header->holds_used, used - 1, 0,
					   used * sizeof(struct sluice_hold));
		if (error)
			return error;
	}
}

/* Gives up an entry that stands for no message. */
static inline void sluice_hold_end(struct sluice_ring *ring, struct sluice_claim *claim)
{
	sluice_hold_change(claim, SLUICE_HOLD_UNUSED, 0, 0);
	claim->hold = NULL;
	/* Some may be waiting to see whether they must take over. */
	if (sluice_ring_closed(ring))
		sluice_ring_notify_all(ring, SLUICE_MESSAGE);
}

/* Ties @claim's buffer, which its slot names, to its new entry. False if another was first. */
static inline bool sluice_hold_take_buffer(struct sluice_ring *ring, struct sluice_claim *claim)
{
	sluice_store(&claim->hold->buffer, claim->id);
	sluice_store(&claim->hold->start, claim->start);
	sluice_store(&claim->hold->sequence, sluice_sequence(ring, claim->level, claim->position));
	if (!sluice_buffer_change(claim,
				  sluice_buffer_become(claim->buffer_state, SLUICE_BUFFER_HELD,
						       claim->hold_index)))
		return false;
	sluice_slot_unname(ring, claim->slot, claim->state);
	sluice_ring_pass(ring, SLUICE_MESSAGE, claim);
	return true;
}

/* Takes over a message that has been returned or set aside. False if another was first. */
static inline bool sluice_hold_take_over(struct sluice_ring *ring, struct sluice_claim *claim)
{
	return sluice_hold_change(claim, SLUICE_HOLD_HELD, sluice_ring_self(ring),
				  sluice_hold_returns(claim->hold_state));
}

static inline void sluice_hold_release(struct sluice_ring *ring, struct sluice_claim *claim)
{
	/* As sluice_buffer_free(), with one barrier for both. */
	sluice_store(&claim->buffer->state,
		     sluice_buffer_become(claim->buffer_state, SLUICE_BUFFER_IDLE, 0));
	sluice_hold_end(ring, claim);
	sluice_buffer_advertise(ring, claim->id);
}

/* Gives a message back, or sets it aside if it has been @tried too often. */
static inline void sluice_hold_return(struct sluice_ring *ring, struct sluice_claim *claim,
				      bool tried)
{
	__u32 returns = sluice_least(sluice_hold_returns(claim->hold_state) + tried,
				     SLUICE_RING_MAX_RETURNS - 1);
	bool aside = returns >= ring->shape.max_returns;

	/* First, as nothing would do it after a death in between. */
	if (aside && claim->call)
		sluice_call_fail(ring, claim->call, EREMOTEIO);
	if (!sluice_hold_change(claim, aside ? SLUICE_HOLD_ASIDE : SLUICE_HOLD_RETURNED, 0,
				returns))
		return;
	if (tried && !aside)
		sluice_add64(&ring->header->redelivered, 1);
	sluice_add(&ring->header->returns, 1);
	if (sluice_ring_closed(ring))
		sluice_ring_notify_all(ring, SLUICE_MESSAGE);
	else
		sluice_ring_notify_one(ring, SLUICE_MESSAGE);
}

/* Fills in @claim from its entry. -ENOENT if that stands for no message. */
static inline int sluice_hold_read(struct sluice_ring *ring, struct sluice_claim *claim)
{
	int error = sluice_buffer_look(ring, sluice_load(&claim->hold->buffer), claim);
	__u32 size;

	if (error)
		return error == -EUCLEAN ? -ENOENT : error;
	if (claim->buffer_state !=
	    sluice_buffer_become(claim->buffer_state, SLUICE_BUFFER_HELD, claim->hold_index))
		return -ENOENT;
	size = sluice_load(&claim->buffer->size);
	claim->start = sluice_load(&claim->hold->start);
	claim->size = size - claim->start;
	claim->call = sluice_load(&claim->buffer->call);
	return sluice_buffer_size_valid(ring, claim, size) ? 0 : -ENOENT;
}

static inline bool sluice_hold_unchanged(const struct sluice_claim *claim)
{
	sluice_read_fence(); /* pairs with the barrier of whoever takes it over */
	return sluice_load(&claim->hold->state) == claim->hold_state;
}

/* Finds a message of @kind, which nobody holds. -EAGAIN if there is none. */
static inline int sluice_hold_find(struct sluice_ring *ring, enum sluice_hold_kind kind,
				   struct sluice_claim *claim)
{
	__u32 used = sluice_holds_used(ring), index = sluice_load(&ring->header->next_returned);
	__u32 found = 0, first = 0, oldest = 0;
	__u64 least = 0;
	int error;

	for (__u32 i = 0; i < used && found < SLUICE_HOLDS_COMPARED; i++, index++) {
		__u64 sequence;

		index = index < used ? index : 0;
		if (!sluice_hold_look(ring, index, claim))
			return -ENOMEM;
		if (sluice_hold_kind(claim->hold_state) != kind)
			continue;
		sequence = sluice_load(&claim->hold->sequence);
		if (!found || sequence < least) {
			least = sequence;
			oldest = index;
		}
		first = found++ ? first : index;
	}
	if (!found)
		return -EAGAIN;
	sluice_store(&ring->header->next_returned, first);
	if (!sluice_hold_look(ring, oldest, claim))
		return -ENOMEM;
	error = sluice_hold_read(ring, claim);
	if (sluice_hold_kind(claim->hold_state) != kind || !sluice_hold_unchanged(claim))
		return SLUICE_LOST_RACE;
	return error == -ENOENT ? -EUCLEAN : error;
}

static inline int sluice_ring_find_returned(struct sluice_ring *ring, struct sluice_claim *claim)
{
	__u32 returns = sluice_load(&ring->header->returns);
	int error;

	if (returns == sluice_load(&ring->header->returns_seen))
		return -EAGAIN;
	error = sluice_hold_find(ring, SLUICE_HOLD_RETURNED, claim);
	if (error == -EAGAIN)
		sluice_store(&ring->header->returns_seen, returns);
	return error;
}

/* Returns the message of a holder that is gone. Several may do this at once. */
static inline void sluice_hold_recover(struct sluice_ring *ring, struct sluice_claim *claim)
{
	int error;

	if (sluice_hold_kind(claim->hold_state) != SLUICE_HOLD_HELD ||
	    !sluice_ring_gone(ring, sluice_holder(claim->hold_state)))
		return;
	error = sluice_hold_read(ring, claim);
	if (error == -ENOENT) {
		sluice_hold_end(ring, claim);
	} else if (!error && sluice_buffer_locate(ring, claim) && sluice_hold_unchanged(claim)) {
		if (claim->slot)
			sluice_slot_unname(ring, claim->slot, claim->state);
		sluice_hold_return(ring, claim, true);
	}
}

/* Whether a message is or may yet be returned. With @unless_mine, false if the caller holds one. */
static inline bool sluice_ring_outstanding(struct sluice_ring *ring, bool unless_mine)
{
	struct sluice_claim claim;
	bool any = false;

	sluice_for_each_hold(ring, &claim) {
		enum sluice_hold_kind kind = sluice_hold_kind(claim.hold_state);

		if (unless_mine && kind == SLUICE_HOLD_HELD &&
		    sluice_holder(claim.hold_state) == sluice_ring_self(ring))
			return false;
		any |= kind == SLUICE_HOLD_HELD || kind == SLUICE_HOLD_RETURNED;
	}
	return any;
}

#endif
