/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Capacity 0. The message is put in the ring's one slot as an offer, and its putter waits. To give
 * up, the putter takes the message itself, so just one of the two can happen.
 */
#ifndef SLUICE_RING_RENDEZVOUS_H
#define SLUICE_RING_RENDEZVOUS_H

#include "ring_put.h"

/* How long a put that must not wait gives a taker, who is known to be waiting, to wake. */
#define SLUICE_LINGER_NS 100000000

/* Takers say when they wait, for the sake of puts that must not. */
static inline void sluice_ring_count_taker(struct sluice_ring *ring, int change)
{
	struct sluice_participant_record *self;

	if (ring->shape.capacity)
		return;
	self = sluice_participant(ring, sluice_number(sluice_ring_self(ring)));
	if (self)
		sluice_add(&self->takers, change);
	sluice_ring_notify_one(ring, SLUICE_ROOM);
}

/* Whether more takers wait than the caller's @own. */
static inline bool sluice_ring_has_takers(struct sluice_ring *ring, __u32 own)
{
	__u32 takers = 0;

	for (__u32 number = sluice_participants_used(ring); number-- && takers <= own;) {
		struct sluice_participant_record *record = sluice_participant(ring, number);

		takers += record ? sluice_load(&record->takers) : 0;
	}
	return takers > own;
}

/* Whether a put would go through, or fail, without waiting. The caller is @own of the takers. */
static inline bool sluice_ring_writable(struct sluice_ring *ring, __u32 own)
{
	struct sluice_claim claim;
	int error = sluice_ring_find_room(ring, &claim);

	if (error)
		return error != -EAGAIN;
	return ring->shape.capacity || sluice_ring_has_takers(ring, own);
}

/* Whether an offer has neither been taken nor overtaken by a close. */
static inline bool sluice_ring_offer_stands(struct sluice_ring *ring,
					    const struct sluice_claim *claim)
{
	return !sluice_ring_closed(ring) && sluice_slot_same_but_mark(claim);
}

static inline __u32 sluice_offer_putter(const struct sluice_ring *ring,
					const struct sluice_claim *claim)
{
	return claim->buffer ? sluice_buffer_argument(claim->buffer_state) :
			       sluice_argument(ring, claim->state);
}

/* Ends an offer. Returns 0 if it was taken; else the channel's error, or @why if it has none. */
static inline int sluice_ring_end_offer(struct sluice_ring *ring, struct sluice_claim *claim,
					int why)
{
	if (!sluice_slot_same_but_mark(claim) ||
	    !sluice_ring_drop(ring, claim, sluice_offer_putter(ring, claim)))
		return 0;
	sluice_add64(&ring->header->holes, 1);
	return sluice_ring_closed(ring) ?: why;
}

/* Withdraws an offer whose putter is gone. */
static inline void sluice_ring_recover_offer(struct sluice_ring *ring)
{
	struct sluice_claim claim;

	if (ring->shape.capacity || sluice_level_find(ring, 0, 0, &claim))
		return;
	if (sluice_ring_gone(ring, sluice_offer_putter(ring, &claim)))
		sluice_ring_end_offer(ring, &claim, 0);
}

#endif
