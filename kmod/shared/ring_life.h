/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Closing a ring, opening it again, and repair after a death. */
#ifndef SLUICE_RING_LIFE_H
#define SLUICE_RING_LIFE_H

#include "ring_rendezvous.h"

/* The word `closed`: an errno, then 1 + the index of the reason, and then a count of restarts. */
#define SLUICE_REASON_SHIFT 8
#define SLUICE_RESTART_SHIFT 16

/*
 * A repair looks at so many of the latest slots, and of the lowest buffers of each class. That is all
 * of a small ring. What it misses in a large one holds nobody up: a marked slot still names buffers,
 * and a trim or a lack of buffers recovers the others.
 */
#define SLUICE_REPAIR_WINDOW 4096

/*
 * The first close wins. Each closer writes its @reason, of @size bytes, in a place of its
 * own before it tries, so that none waits for another that may be stopped or dead.
 */
static inline void sluice_ring_close(struct sluice_ring *ring, int error, const char *reason,
				     __u32 size)
{
	struct sluice_ring_header *header = ring->header;
	__u32 before = sluice_load(&header->closed), closed = before | error;

	if (size && !(before & 0xff)) {
		__u32 number = sluice_add(&header->reasons_used, 1);

		if (number - 1 < SLUICE_RING_REASONS) {
			__builtin_memcpy(header->reasons[number - 1], reason, size);
			closed |= number << SLUICE_REASON_SHIFT;
		}
	}
	if (!(before & 0xff))
		sluice_cas(&header->closed, before, closed);
	sluice_ring_notify_all(ring, SLUICE_MESSAGE);
	sluice_ring_notify_all(ring, SLUICE_ROOM);
}

/* Opens a ring that a bound process's death has closed. */
static inline void sluice_ring_restart(struct sluice_ring *ring)
{
	__u32 closed = sluice_load(&ring->header->closed);

	if ((closed & 0xff) == EOWNERDEAD &&
	    sluice_cas(&ring->header->closed, closed,
		       ((closed >> SLUICE_RESTART_SHIFT) + 1) << SLUICE_RESTART_SHIFT))
		sluice_ring_notify_all(ring, SLUICE_ROOM);
}

/* How many bound processes' deaths have closed the ring. */
static inline __u16 sluice_ring_deaths(const struct sluice_ring *ring)
{
	__u32 closed = sluice_load(&ring->header->closed);

	return (closed >> SLUICE_RESTART_SHIFT) + ((closed & 0xff) == EOWNERDEAD);
}

/* What one taker knows of those deaths. */
struct sluice_taker {
	__u16 told;   /* of so many */
	bool follows; /* it would rather wait for a restart than be told */
};

/* What to tell a taker whose search for a message gave @error. A restart must not hide a death. */
static inline int sluice_taker_result(const struct sluice_ring *ring,
				      const struct sluice_taker *taker, int error)
{
	__u16 restarts;

	if (error != -EAGAIN && !sluice_is_end(error))
		return error;
	if (sluice_load(&taker->follows))
		return error == -EOWNERDEAD ? -EAGAIN : error;
	restarts = sluice_load(&ring->header->closed) >> SLUICE_RESTART_SHIFT;
	return (__s16)(restarts - sluice_load(&taker->told)) > 0 ? -EOWNERDEAD : error;
}

static inline void sluice_taker_tell(const struct sluice_ring *ring, struct sluice_taker *taker)
{
	sluice_store(&taker->told, sluice_ring_deaths(ring));
}

static inline void sluice_repair_slot(struct sluice_slot *slot, __u32 number)
{
	/* Bounded by how often others can change a slot that keeps its mark, within reason. */
	for (int tries = 0; slot && tries < 64; tries++) {
		__u64 state = sluice_load(&slot->state);

		if ((state & SLUICE_MARK_MASK) != sluice_mark(number) ||
		    sluice_cas(&slot->state, state, state & ~SLUICE_MARK_MASK))
			return;
	}
}

/* A write that it began stays, to be stepped over. */
static inline void sluice_repair_slots(struct sluice_ring *ring, __u32 number)
{
	__u64 tail = sluice_ring_tail(ring, 0);
	__u32 index = sluice_least(sluice_index_in_level(ring, tail), ring->slots);
	__u32 count = sluice_least(sluice_sequence(ring, 0, tail), ring->slots);

	for (count = sluice_least(count, SLUICE_REPAIR_WINDOW); count; count--) {
		index = (index ?: ring->slots) - 1;
		sluice_repair_slot(sluice_ring_slot(ring, index), number);
	}
}

static inline void sluice_repair_buffers(struct sluice_ring *ring)
{
	for (__u32 class = 0; class < ring->classes; class ++) {
		struct sluice_buffer_pool *pool = sluice_pool_of(ring, class);
		__u32 used = pool ? sluice_buffers_used(ring, class, pool) : 0;

		for (__u32 index = 0; index < used && index < SLUICE_REPAIR_WINDOW; index++)
			sluice_buffer_recover(ring, sluice_buffer_id(class, index));
		/* So that a putter who waits for a buffer searches them all again. */
		sluice_pool_end_starvation(ring, pool);
	}
}

static inline void sluice_repair_calls(struct sluice_ring *ring, __u32 number)
{
	for (__u32 index = sluice_calls_used(ring); index--;) {
		struct sluice_call_entry *call = sluice_call_at(ring, index);
		__u64 client = call ? sluice_load(&call->client) : 0;

		if (call)
			sluice_repair_slot(&call->reply, number);
		if (client & SLUICE_CALL_PENDING &&
		    sluice_ring_gone(ring, client & SLUICE_IDENTITY_MASK))
			sluice_call_end(ring, index, client);
	}
}

static inline void sluice_repair_subscribers(struct sluice_ring *ring)
{
	for (__u32 index = sluice_subscribers_used(ring); index--;) {
		struct sluice_subscriber *subscriber = sluice_subscriber_at(ring, index);
		__u64 state = subscriber ? sluice_load(&subscriber->state) : 0;

		if (state & SLUICE_SUBSCRIBER_OWNED &&
		    sluice_ring_gone(ring, state & SLUICE_IDENTITY_MASK))
			sluice_unsubscribe(ring, subscriber, state);
	}
}

/*
 * Undoes whatever the participant @number, who is gone, left half done. Nobody may get that number
 * meanwhile. Safe to interrupt, to repeat, and for several to do at once.
 */
static inline void sluice_ring_repair(struct sluice_ring *ring, __u32 number)
{
	struct sluice_participant_record *record = sluice_participant(ring, number);
	struct sluice_claim claim;
	/* Read before the binding, so that a repairer who is late cannot undo a restart. */
	__u32 closed = sluice_load(&ring->header->closed);

	if (!record)
		return;
	/* First, or a putter could be told that a dead taker has made room for it. */
	if (sluice_load(&record->state) & SLUICE_BOUND) {
		if (!(closed & 0xff))
			sluice_cas(&ring->header->closed, closed, closed | EOWNERDEAD);
		sluice_clear_bits(&record->state, SLUICE_BOUND);
	}
	sluice_store(&record->takers, 0);
	sluice_add(&record->incarnation, 1);

	sluice_for_each_hold(ring, &claim)
		sluice_hold_recover(ring, &claim);
	sluice_repair_slots(ring, number);
	sluice_ring_recover_offer(ring);
	sluice_repair_calls(ring, number);
	sluice_repair_subscribers(ring);
	sluice_repair_buffers(ring);

	/* Even if it held nothing, it may not have announced a return, or woken a waiter. */
	sluice_add(&ring->header->returns, 1);
	sluice_swap(&record->state, 0);
	sluice_ring_notify_all(ring, SLUICE_MESSAGE);
	sluice_ring_notify_all(ring, SLUICE_ROOM);
}

#endif
