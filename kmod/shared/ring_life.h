/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The rest of the ring protocol: who takes part, closing, and repair after a death. */
#ifndef SLUICE_UAPI_RING_LIFE_H
#define SLUICE_UAPI_RING_LIFE_H

#include "ring.h"

/* One more than the highest seat that can be in use. */
static inline __u32 sluice_ring_seats_used(const struct sluice_ring *ring)
{
	__u32 used = sluice_load(&ring->header->seats_used) ?: 1;

	return used < ring->seats ? used : ring->seats;
}

/* Takers say when they wait at a rendezvous, for the sake of puts that must not. */
static inline void sluice_ring_count_taker(struct sluice_ring *ring, __u32 seat, int change)
{
	if (ring->shape.capacity)
		return;
	sluice_add(&ring->header->seats[seat], change * SLUICE_SEAT_TAKER);
	sluice_ring_notify(ring, SLUICE_ROOM);
}

static inline __u32 sluice_ring_takers(const struct sluice_ring *ring)
{
	__u32 takers = 0;

	for (__u32 seat = sluice_ring_seats_used(ring); seat--;)
		takers += sluice_load(&ring->header->seats[seat]) / SLUICE_SEAT_TAKER;
	return takers;
}

/* How long a put that must not wait gives a taker, who is known to be waiting, to wake. */
#define SLUICE_LINGER_NS 100000000

/* Whether a put would go through, or fail, without waiting. The caller is @own of the takers. */
static inline bool sluice_ring_writable(struct sluice_ring *ring, __u32 own)
{
	struct sluice_claim claim;
	int error = sluice_ring_find_room(ring, &claim);

	if (error)
		return error != -EAGAIN;
	return ring->shape.capacity || sluice_ring_takers(ring) > own;
}

/*
 * The first close wins. Each closer writes its @reason, of @size bytes, in a place of its
 * own before it tries, so that none waits for another that may be stopped or dead.
 */
static inline void sluice_ring_close(struct sluice_ring *ring, int error, const char *reason,
				     __u32 size)
{
	struct sluice_ring_header *header = ring->header;
	__u32 closed = error;

	if (size && !sluice_ring_closed(ring)) {
		__u32 number = sluice_add(&header->reasons_used, 1);

		if (number - 1 < SLUICE_RING_REASONS) {
			__builtin_memcpy(header->reasons[number - 1], reason, size);
			closed |= number << 8;
		}
	}
	sluice_cas(&header->closed, 0, closed);
	sluice_ring_notify_all(ring, SLUICE_MESSAGE);
	sluice_ring_notify_all(ring, SLUICE_ROOM);
}

/* Slots are first used in order, so this stops at the first that is zero. */
#define sluice_ring_for_each_used(ring, claim)                                                    \
	for ((claim)->index = 0; (claim)->index < (ring)->slots && sluice_ring_look(ring, claim); \
	     (claim)->index++)

static inline bool sluice_ring_look(struct sluice_ring *ring, struct sluice_claim *claim)
{
	claim->slot = sluice_ring_slot(ring, claim->index);
	claim->state = claim->slot ? sluice_load(&claim->slot->state) : 0;
	return claim->state;
}

/* Undoes whatever the participant at @seat, who is gone, left half done. Safe to repeat. */
static inline void sluice_ring_repair(struct sluice_ring *ring, __u32 seat)
{
	struct sluice_claim claim;

	/* First, or a putter could be told that a dead taker has made room for it. */
	if (sluice_load(&ring->header->seats[seat]) & SLUICE_SEAT_BOUND)
		sluice_ring_close(ring, EOWNERDEAD, "", 0);

	sluice_ring_for_each_used(ring, &claim) {
		if (!sluice_owned(claim.state) || sluice_tag(claim.state) != seat)
			continue;
		sluice_ring_change(&claim,
				   sluice_kind(claim.state) == SLUICE_READING ?
					   sluice_freed(claim.state) :
					   sluice_state(sluice_lap(claim.state), SLUICE_HOLE, 0));
	}
	sluice_store(&ring->header->seats[seat], 0);

	/* Even if it held nothing, it may have owed a wake-up, or cleared an eventcount and woken nobody. */
	for (int side = SLUICE_MESSAGE; side <= SLUICE_ROOM; side++)
		sluice_ring_notify_all(ring, side);
}

/* Whether a take, or a put, would not have to wait. */
static inline bool sluice_ring_ready(struct sluice_ring *ring, enum sluice_side side)
{
	struct sluice_claim claim;

	return side == SLUICE_ROOM ? sluice_ring_writable(ring, 0) :
				     sluice_ring_find_message(ring, &claim) != -EAGAIN;
}

/* Counts the takes, or the puts. */
static inline __u32 sluice_ring_progress(struct sluice_ring *ring, enum sluice_side side)
{
	__u64 position = sluice_load(&ring->header->cursors[side].position);

	return sluice_lap(position) * ring->slots + (__u32)position;
}

/* The messages between the cursors: a count of a moment, in which a hole may pass for one. */
static inline __u32 sluice_ring_length(struct sluice_ring *ring)
{
	struct sluice_claim claim;
	__u64 head, tail;
	__s64 length;

	if (!ring->shape.capacity || sluice_ring_find_message(ring, &claim))
		return 0;
	sluice_ring_seek(ring, SLUICE_ROOM, &claim);
	head = sluice_load(&ring->header->cursors[SLUICE_MESSAGE].position);
	tail = sluice_load(&ring->header->cursors[SLUICE_ROOM].position);
	length = (__s64)(__s32)(sluice_lap(tail) - sluice_lap(head)) * ring->slots + (__u32)tail -
		 (__u32)head;
	return length < 0 ? 0 : length > ring->slots ? ring->slots : length;
}

static inline void sluice_ring_stat(struct sluice_ring *ring, struct sluice_ioc_stat *stat)
{
	__u32 closed = -sluice_ring_closed(ring);
	__u32 reason = (sluice_load(&ring->header->closed) >> 8) - 1;

	__builtin_memset(stat, 0, sizeof(*stat));
	stat->shape = ring->shape;
	stat->closed = closed;
	stat->length = sluice_ring_length(ring);
	for (__u32 seat = sluice_ring_seats_used(ring); seat--;)
		stat->seats += sluice_load(&ring->header->seats[seat]) & SLUICE_SEAT_TAKEN;
	if (closed && reason < SLUICE_RING_REASONS)
		__builtin_memcpy(stat->reason, ring->header->reasons[reason],
				 sizeof(stat->reason) - 1);
}

#endif
