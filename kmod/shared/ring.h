/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The ring protocol, compiled into both the module and the library. tests/model/ring.pml models it.
 *
 * All that matters about a slot is in one word: its lap, its kind, and the seat of its owner.
 *
 *	FREE -> WRITING(seat) -> FULL -> READING(seat) -> FREE, a lap later
 *	             |             `---------------------> FREE  (copied first, then taken)
 *	             `---------> HOLE -------------------> FREE  (abandoned, or its owner died)
 *
 * A claim and its owner's tag are one compare-and-swap, so after a death at any instruction
 * sluice_ring_repair() finds all that the dead held. Slots are claimed in order, and the cursors
 * only save looking: one that is stale is corrected by the laps that it meets.
 *
 * At a rendezvous a message is an OFFER(seat) rather than FULL, and its putter may take it back.
 *
 * Any participant may overwrite any word. So each is read once, and each index and loop is bounded.
 */
#ifndef SLUICE_UAPI_RING_H
#define SLUICE_UAPI_RING_H

#include <linux/errno.h>

#include "ring_layout.h"

/* The includer's part. A slot may be NULL for lack of memory; a notify rings an eventcount. */
static inline struct sluice_slot *sluice_ring_slot(struct sluice_ring *ring, __u32 index);
static inline void sluice_ring_notify(struct sluice_ring *ring, enum sluice_side side);
static inline void sluice_ring_notify_all(struct sluice_ring *ring, enum sluice_side side);

enum sluice_kind {
	SLUICE_FREE,
	SLUICE_WRITING,
	SLUICE_OFFER,
	SLUICE_READING,
	SLUICE_FULL, /* its tag is how much of it has been taken, on a stream */
	SLUICE_HOLE,
	SLUICE_REFUSED, /* an offer that the close overtook */
};

/* A place in the ring, and what was there. */
struct sluice_claim {
	struct sluice_slot *slot;
	__u64 state;
	__u32 index;
	__u32 size; /* of a message: the bytes from @start on */
	__u32 start;
	bool bulk;
};

/* Each step means that another has got ahead, so this many means that the ring is damaged. */
#define SLUICE_RING_MAX_STEPS(ring) (2 * (ring)->slots + 65536)

static inline __u64 sluice_state(__u32 lap, enum sluice_kind kind, __u32 tag)
{
	return (__u64)lap << 32 | tag << 4 | kind;
}

static inline __u32 sluice_lap(__u64 state_or_position)
{
	return state_or_position >> 32;
}

static inline enum sluice_kind sluice_kind(__u64 state)
{
	return state & 15;
}

static inline __u32 sluice_tag(__u64 state)
{
	return (__u32)state >> 4;
}

static inline bool sluice_owned(__u64 state)
{
	return sluice_kind(state) >= SLUICE_WRITING && sluice_kind(state) <= SLUICE_READING;
}

/* Tagged, so that only a slot that has never been used is zero, even when the laps wrap. */
static inline __u64 sluice_freed(__u64 state)
{
	return sluice_state(sluice_lap(state) + 1, SLUICE_FREE, 1);
}

static inline __u64 sluice_after(const struct sluice_ring *ring, __u32 lap, __u32 index)
{
	return index + 1 < ring->slots ? ((__u64)lap << 32) + index + 1 : (__u64)(lap + 1) << 32;
}

/* 0 while the channel is open; then the error that ends it. */
static inline int sluice_ring_closed(const struct sluice_ring *ring)
{
	__u32 closed = sluice_load(&ring->header->closed);
	int error = closed & 0xff;

	if (!closed)
		return 0;
	return error == EPIPE || error == ECONNABORTED || error == EOWNERDEAD ? -error : -EUCLEAN;
}

/* Changes a slot if it is as @claim saw it. A full barrier if it does. */
static inline bool sluice_ring_change(struct sluice_claim *claim, __u64 state)
{
	if (!sluice_cas(&claim->slot->state, claim->state, state))
		return false;
	claim->state = state;
	return true;
}

/* Whether what was read from a slot since @claim saw it belongs to that state. */
static inline bool sluice_ring_unchanged(const struct sluice_claim *claim)
{
	sluice_read_fence(); /* pairs with the barrier of whoever frees the slot */
	return sluice_load(&claim->slot->state) == claim->state;
}

static inline void sluice_ring_pass(struct sluice_ring *ring, enum sluice_side side, __u32 lap,
				    __u32 index)
{
	sluice_store(&ring->header->cursors[side].position, sluice_after(ring, lap, index));
}

/*
 * Moves @side's cursor past the slots that are done with, freeing holes on the way. Returns 0 with
 * @claim at the first that is not, or -EAGAIN if that one is still a lap behind.
 */
static __always_inline int sluice_ring_seek(struct sluice_ring *ring, enum sluice_side side,
					    struct sluice_claim *claim)
{
	__u64 position = sluice_load(&ring->header->cursors[side].position);

	for (__u32 steps = 0; steps < SLUICE_RING_MAX_STEPS(ring); steps++) {
		__u32 lap = sluice_lap(position), behind;
		enum sluice_kind kind;

		claim->index = (__u32)position;
		if (claim->index >= ring->slots)
			break;
		claim->slot = sluice_ring_slot(ring, claim->index);
		if (!claim->slot)
			return -ENOMEM;
		claim->state = sluice_load(&claim->slot->state);
		kind = sluice_kind(claim->state);
		behind = lap - sluice_lap(claim->state);

		/* A hole is the oldest slot when a taker meets it, or a putter on the next lap. */
		if (kind == SLUICE_HOLE && behind == (side == SLUICE_ROOM)) {
			if (sluice_ring_change(claim, sluice_freed(claim->state)))
				sluice_ring_notify(ring, SLUICE_ROOM);
			continue;
		}
		if (behind == 1)
			return -EAGAIN;
		if (behind)
			lap = sluice_lap(claim->state) - 1;
		else if (side == SLUICE_ROOM ? kind == SLUICE_FREE : kind != SLUICE_READING)
			return 0;
		position = sluice_after(ring, lap, claim->index);
		sluice_store(&ring->header->cursors[side].position, position);
	}
	return -EUCLEAN;
}

/* Putting. */

/* 0 with @claim at a free slot, -EAGAIN if the ring is full, or the error that ends the channel. */
static inline int sluice_ring_find_room(struct sluice_ring *ring, struct sluice_claim *claim)
{
	return sluice_ring_closed(ring) ?: sluice_ring_seek(ring, SLUICE_ROOM, claim);
}

static inline void sluice_ring_abandon(struct sluice_ring *ring, struct sluice_claim *claim)
{
	sluice_ring_change(claim, sluice_state(sluice_lap(claim->state), SLUICE_HOLE, 0));
	sluice_ring_notify(ring, SLUICE_MESSAGE);
	sluice_ring_notify(ring, SLUICE_ROOM);
}

/* Claims the next slot for a message of up to @size bytes. Returns as sluice_ring_find_room(). */
static __always_inline int sluice_ring_reserve(struct sluice_ring *ring, __u32 seat, __u32 size,
					       struct sluice_claim *claim)
{
	__u32 steps = 0;
	int error;

	do {
		error = sluice_ring_find_room(ring, claim);
		if (error)
			return error;
		if (++steps > SLUICE_RING_MAX_STEPS(ring))
			return -EUCLEAN;
	} while (!sluice_ring_change(claim,
				     sluice_state(sluice_lap(claim->state), SLUICE_WRITING, seat)));
	sluice_ring_pass(ring, SLUICE_ROOM, sluice_lap(claim->state), claim->index);
	claim->size = size;
	claim->start = 0;
	claim->bulk = size > ring->inline_size;

	/*
	 * The claim's barrier pairs with the order of the loads in sluice_ring_find_message(): a
	 * taker that saw the channel closed, and then this slot free, has reported the end.
	 */
	error = sluice_ring_closed(ring);
	if (error)
		sluice_ring_abandon(ring, claim);
	return error;
}

static inline void sluice_ring_commit(struct sluice_ring *ring, struct sluice_claim *claim)
{
	__u32 lap = sluice_lap(claim->state);

	sluice_store(&claim->slot->size, claim->size | (claim->bulk ? SLUICE_SLOT_BULK : 0));
	claim->state = ring->shape.capacity ?
			       sluice_state(lap, SLUICE_FULL, 0) :
			       sluice_state(lap, SLUICE_OFFER, sluice_tag(claim->state));
	sluice_swap(&claim->slot->state, claim->state); /* pairs with sluice_eventcount_arm() */
	sluice_ring_notify(ring, SLUICE_MESSAGE);
}

/* Whether an offer has neither been taken nor overtaken by a close. */
static inline bool sluice_ring_offer_stands(struct sluice_ring *ring, struct sluice_claim *claim)
{
	return !sluice_ring_closed(ring) && sluice_ring_unchanged(claim);
}

/* Ends an offer. Returns 0 if it was taken; else the channel's error, or @why if it has none. */
static inline int sluice_ring_end_offer(struct sluice_ring *ring, struct sluice_claim *claim,
					int why)
{
	__u64 refused = sluice_state(sluice_lap(claim->state), SLUICE_REFUSED, 0);

	if (sluice_ring_unchanged(claim) && sluice_ring_change(claim, sluice_freed(claim->state)))
		sluice_ring_notify(ring, SLUICE_ROOM);
	else if (sluice_load(&claim->slot->state) != refused)
		return 0;
	return sluice_ring_closed(ring) ?: why;
}

/* Taking. */

static inline bool sluice_ring_measure(const struct sluice_ring *ring, struct sluice_claim *claim)
{
	__u32 size = sluice_load(&claim->slot->size);

	claim->bulk = size & SLUICE_SLOT_BULK;
	size &= ~SLUICE_SLOT_BULK;
	claim->start = sluice_kind(claim->state) == SLUICE_FULL ? sluice_tag(claim->state) : 0;
	claim->size = size - claim->start;
	return claim->start <= size && size <= ring->shape.max_size &&
	       size <= (claim->bulk ? ring->bulk_size : ring->inline_size);
}

/* 0 with @claim at the next message, -EAGAIN if there is none yet, or the error that ends it all. */
static __always_inline int sluice_ring_find_message(struct sluice_ring *ring,
						    struct sluice_claim *claim)
{
	for (__u32 steps = 0; steps < SLUICE_RING_MAX_STEPS(ring); steps++) {
		int closed = sluice_ring_closed(ring); /* first: see sluice_ring_reserve() */
		int error = sluice_ring_seek(ring, SLUICE_MESSAGE, claim);
		enum sluice_kind kind;
		bool sane;

		if (error)
			return error == -EAGAIN && closed ? closed : error;
		kind = sluice_kind(claim->state);
		if (kind == SLUICE_WRITING)
			return -EAGAIN;
		if (kind != SLUICE_FULL && kind != SLUICE_OFFER)
			return closed ?: -EAGAIN;
		if (kind == SLUICE_OFFER && closed) {
			sluice_ring_change(
				claim, sluice_state(sluice_lap(claim->state), SLUICE_REFUSED, 0));
			continue;
		}
		sane = sluice_ring_measure(ring, claim);
		if (sluice_ring_unchanged(claim))
			return sane ? 0 : -EUCLEAN;
	}
	return -EUCLEAN;
}

/*
 * Takes the first @size bytes of a message that the caller has copied already. False means that
 * another was first, and that the copy is worthless. Nothing is ever held, so this may follow a
 * copy that faults.
 */
static inline bool sluice_ring_consume(struct sluice_ring *ring, struct sluice_claim *claim,
				       __u32 size)
{
	__u32 lap = sluice_lap(claim->state);

	if (size < claim->size)
		return sluice_ring_change(claim,
					  sluice_state(lap, SLUICE_FULL, claim->start + size));
	if (!sluice_ring_change(claim, sluice_freed(claim->state)))
		return false;
	sluice_ring_pass(ring, SLUICE_MESSAGE, lap, claim->index);
	sluice_ring_notify(ring, SLUICE_ROOM);
	return true;
}

/* Takes a message and keeps its slot until sluice_ring_release(). False if another was first. */
static inline bool sluice_ring_acquire(struct sluice_ring *ring, __u32 seat,
				       struct sluice_claim *claim)
{
	__u32 lap = sluice_lap(claim->state);

	if (!sluice_ring_change(claim, sluice_state(lap, SLUICE_READING, seat)))
		return false;
	sluice_ring_pass(ring, SLUICE_MESSAGE, lap, claim->index);
	return true;
}

static inline void sluice_ring_release(struct sluice_ring *ring, struct sluice_claim *claim)
{
	sluice_swap(&claim->slot->state,
		    sluice_freed(claim->state)); /* pairs with _eventcount_arm() */
	sluice_ring_notify(ring, SLUICE_ROOM);
}

#endif
