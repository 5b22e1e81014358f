/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Broadcast. Each subscriber has a position, at which it copies a message and leaves it. The putters
 * are the ring's only takers: they drop what all subscribers have passed.
 */
#ifndef SLUICE_RING_BROADCAST_H
#define SLUICE_RING_BROADCAST_H

#include "ring_take.h"

/* A subscriber's word: these, its owner's identity, and in the high half a generation. */
#define SLUICE_SUBSCRIBER_OWNED (1U << 31)
#define SLUICE_SUBSCRIBER_ACTIVE (1U << 30) /* its position counts */
#define SLUICE_SUBSCRIBER_LAGS (1U << 29)

#define SLUICE_DROP_AHEAD 16

static inline __u32 sluice_subscribers_used(const struct sluice_ring *ring)
{
	if (!(ring->shape.flags & SLUICE_SHAPE_BROADCAST))
		return 0;
	return sluice_least(sluice_load(&ring->header->subscribers_used), SLUICE_RING_SUBSCRIBERS);
}

static inline __u64 sluice_subscriber_offset(const struct sluice_ring *ring, __u32 index)
{
	return ring->calls_offset + index * sizeof(struct sluice_subscriber);
}

static inline struct sluice_subscriber *sluice_subscriber_at(struct sluice_ring *ring, __u32 index)
{
	return sluice_ring_at(ring, SLUICE_PART_TABLES, sluice_subscriber_offset(ring, index));
}

/* The position of the next put. */
static inline __u64 sluice_ring_tail(struct sluice_ring *ring, __u32 level)
{
	struct sluice_claim claim = {};

	sluice_ring_seek(ring, level, SLUICE_ROOM, &claim);
	return claim.position;
}

/* The usual case: frees up to @most inline messages before @end. Returns how many. */
static inline __u32 sluice_broadcast_drop_inline(struct sluice_ring *ring,
						 struct sluice_claim *claim, __u64 end, __u32 most)
{
	__u32 count = 0;

	while (count < most && claim->position < end && !sluice_behind(ring, claim) &&
	       sluice_kind(claim->state) == SLUICE_INLINE) {
		/* Not beyond @end, where subscribers are reading. */
		if (claim->position + SLUICE_DROP_AHEAD < end)
			sluice_ring_prefetch_to_write((char *)claim->slot +
						      SLUICE_DROP_AHEAD * ring->slot_size);
		if (!sluice_slot_change(claim, sluice_freed(ring, claim->state)))
			break;
		count++;
		if (sluice_ring_look(ring, 0, sluice_after(ring, 0, claim->position), claim))
			return count;
	}
	if (count) {
		sluice_swap(sluice_cursor(ring, 0, SLUICE_MESSAGE), claim->position);
		sluice_ring_notify_one(ring, SLUICE_ROOM);
	}
	return count;
}

/*
 * Drops up to @most messages that all subscribers have passed; with @overtake, all who do not lag.
 * Returns whether there were any.
 */
static inline bool sluice_broadcast_reclaim(struct sluice_ring *ring, bool overtake, __u32 most)
{
	/* First: whoever subscribes unseen by the loop below starts no earlier. */
	__u64 end = sluice_ring_tail(ring, 0);
	struct sluice_claim claim;
	__u32 tries = 0;

	for (__u32 index = sluice_subscribers_used(ring); index--;) {
		struct sluice_subscriber *subscriber = sluice_subscriber_at(ring, index);
		__u64 state;

		if (!subscriber)
			return false;
		state = sluice_load(&subscriber->state);
		if (state & SLUICE_SUBSCRIBER_ACTIVE &&
		    !(overtake && state & SLUICE_SUBSCRIBER_LAGS))
			end = sluice_least(end, sluice_load(&subscriber->position));
	}
	while (tries < most) {
		int error = sluice_level_find(ring, 0, 0, &claim);

		if (error < 0 || claim.position >= end)
			break;
		if (!error && !claim.buffer) {
			tries += sluice_broadcast_drop_inline(ring, &claim, end, most - tries) ?: 1;
			continue;
		}
		if (!error)
			sluice_ring_consume(ring, &claim, claim.size);
		tries++;
	}
	return tries;
}

/* A few at a time, so that no put takes long and one who lags loses little. */
static inline bool sluice_broadcast_make_room(struct sluice_ring *ring)
{
	return sluice_broadcast_reclaim(ring, false, 256) ||
	       sluice_broadcast_reclaim(ring, true, sluice_least(ring->slots / 16 + 1, 256));
}

static inline int sluice_subscriber_own(struct sluice_ring *ring, struct sluice_subscriber **out,
					__u64 *state)
{
	for (__u32 index = 0; index < SLUICE_RING_SUBSCRIBERS; index++) {
		__u64 before;

		if (index >= sluice_subscribers_used(ring)) {
			int error = sluice_ring_extend(ring, &ring->header->subscribers_used, index,
						       sluice_subscriber_offset(ring, index),
						       sizeof(**out));

			if (error)
				return error;
		}
		*out = sluice_subscriber_at(ring, index);
		if (!*out)
			return -ENOMEM;
		before = sluice_load(&(*out)->state);
		*state = ((before >> 32) + 1) << 32 | SLUICE_SUBSCRIBER_OWNED |
			 sluice_ring_self(ring);
		if (!(before & SLUICE_SUBSCRIBER_OWNED) &&
		    sluice_cas(&(*out)->state, before, *state))
			return 0;
	}
	return -EUSERS;
}

/* Subscribes to what is put from now on. *@state is the word to give to sluice_unsubscribe(). */
static inline int sluice_subscribe(struct sluice_ring *ring, bool lags,
				   struct sluice_subscriber **out, __u64 *state)
{
	int error = sluice_subscriber_own(ring, out, state);
	struct sluice_subscriber *subscriber = *out;

	if (error)
		return error;
	*state |= SLUICE_SUBSCRIBER_ACTIVE | (lags ? SLUICE_SUBSCRIBER_LAGS : 0);
	sluice_store(&subscriber->position, sluice_ring_tail(ring, 0));
	sluice_swap(&subscriber->state, *state);
	/* Again, as a putter that has not seen us may drop all before the tail that it saw. */
	sluice_swap(&subscriber->position, sluice_ring_tail(ring, 0));
	sluice_store(&subscriber->skipped, 0);
	sluice_store(&subscriber->holes, sluice_load(&ring->header->holes));
	sluice_ring_notify_one(ring, SLUICE_ROOM);
	return 0;
}

static inline void sluice_unsubscribe(struct sluice_ring *ring,
				      struct sluice_subscriber *subscriber, __u64 state)
{
	if (sluice_cas(&subscriber->state, state, state >> 32 << 32))
		sluice_ring_notify_one(ring, SLUICE_ROOM);
}

/* Moves a subscriber from @from to @to. False if another thread has moved it. */
static __always_inline bool sluice_subscriber_move(struct sluice_ring *ring,
						   struct sluice_subscriber *subscriber, __u64 from,
						   __u64 to)
{
	if (!sluice_cas(&subscriber->position, from, to))
		return false;
	/* A putter can be waiting only for one who was at the oldest message. */
	if (from <= sluice_load(sluice_cursor(ring, 0, SLUICE_MESSAGE)))
		sluice_ring_notify_one(ring, SLUICE_ROOM);
	return true;
}

/* As sluice_ring_consume(), for a subscriber. */
static __always_inline bool sluice_subscriber_consume(struct sluice_ring *ring,
						      struct sluice_subscriber *subscriber,
						      const struct sluice_claim *claim)
{
	return sluice_slot_unchanged(claim) &&
	       sluice_subscriber_move(ring, subscriber, claim->position,
				      sluice_after(ring, 0, claim->position));
}

/* The message at @from has been dropped: goes on to the oldest. */
static inline int sluice_subscriber_skip(struct sluice_ring *ring,
					 struct sluice_subscriber *subscriber, __u64 from)
{
	struct sluice_claim oldest;
	int error = sluice_ring_seek(ring, 0, SLUICE_MESSAGE, &oldest);

	if (error)
		return error == -EAGAIN ? -EUCLEAN : error;
	if (sluice_subscriber_move(ring, subscriber, from, oldest.position))
		sluice_add64(&subscriber->skipped, sluice_sequence(ring, 0, oldest.position) -
							   sluice_sequence(ring, 0, from));
	return SLUICE_LOST_RACE;
}

static inline int sluice_subscriber_examine(struct sluice_ring *ring,
					    struct sluice_subscriber *subscriber,
					    struct sluice_claim *claim)
{
	int closed = sluice_ring_closed(ring);
	int error = sluice_ring_look(ring, 0, sluice_load(&subscriber->position), claim);

	if (error)
		return error;
	/* A putter that finds this slot free later will also find the channel closed. */
	if (sluice_behind(ring, claim) == 1)
		return closed ?: -EAGAIN;
	if (sluice_behind(ring, claim))
		return sluice_subscriber_skip(ring, subscriber, claim->position);
	if (sluice_kind(claim->state) != SLUICE_HOLE)
		return sluice_ring_examine(ring, closed, claim);
	if (sluice_subscriber_consume(ring, subscriber, claim))
		sluice_add64(&subscriber->holes, 1);
	return SLUICE_LOST_RACE;
}

/* As sluice_ring_find_message(), for a subscriber. */
static inline int sluice_subscriber_find(struct sluice_ring *ring,
					 struct sluice_subscriber *subscriber,
					 struct sluice_claim *claim)
{
	sluice_ring_retry(ring, steps) {
		int error = sluice_subscriber_examine(ring, subscriber, claim);

		if (error != SLUICE_LOST_RACE)
			return error;
	}
	return -EUCLEAN;
}

/* The slots that it skipped, less the holes that it has not met. Exact once it has caught up. */
static inline __u64 sluice_subscriber_missed(const struct sluice_ring *ring,
					     const struct sluice_subscriber *subscriber)
{
	__s64 unmet = sluice_load(&ring->header->holes) - sluice_load(&subscriber->holes);
	__s64 missed = sluice_load(&subscriber->skipped) - (unmet > 0 ? unmet : 0);

	return missed > 0 && sluice_load(&subscriber->state) & SLUICE_SUBSCRIBER_LAGS ? missed : 0;
}

#endif
