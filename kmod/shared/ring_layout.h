/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A channel's shared memory: a header, the slots, and a bulk area for each slot.
 *
 * A short message lies in its slot, beside the state word, so a channel that allows large messages
 * is still compact while it carries small ones. All zeros is an empty ring: no page is touched
 * until it is used.
 */
#ifndef SLUICE_UAPI_RING_LAYOUT_H
#define SLUICE_UAPI_RING_LAYOUT_H

#include "eventcount.h"
#include "uapi/chan.h"

#define SLUICE_RING_MAGIC 0x31676e69726c73ULL /* "slring1" */
#define SLUICE_RING_MAX_CAPACITY (1U << 24)
#define SLUICE_RING_MAX_MESSAGE (64U << 20)
#define SLUICE_RING_MAX_BYTES (1ULL << 40)
#define SLUICE_RING_REASONS 4

/* A seat is a participant's number. Seat 0 is for those that cannot die half way: the kernel. */
#define SLUICE_SEATS 2048
#define SLUICE_SEAT_TAKEN 1U
#define SLUICE_SEAT_BOUND 2U
#define SLUICE_SEAT_TAKER 4U /* added for each taker that waits at a rendezvous */

/* Takers wait on the first side, and putters on the second. */
enum sluice_side {
	SLUICE_MESSAGE,
	SLUICE_ROOM,
};

/* Processors fetch cache lines in pairs. */
#define SLUICE_APART __attribute__((aligned(128)))

struct sluice_ring_header {
	__u64 magic;
	struct sluice_shape shape; /* for whoever receives the memfd; the module never reads it */
	__u32 closed; /* 0, or an errno in the low byte and 1 + an index of @reasons above it */
	__u32 reasons_used;
	__u32 seats_used; /* no seat from here up has ever been taken */
	struct sluice_eventcount eventcounts[2];
	/* A lap and an index, at or before the next place to take and to put. Only hints. */
	struct {
		__u64 position;
	} SLUICE_APART cursors[2];
	char reasons[SLUICE_RING_REASONS][SLUICE_REASON_SIZE];
	__u32 seats[];
};

#define SLUICE_SLOT_BULK (1U << 31)

struct sluice_slot {
	__u64 state;
	__u32 size; /* with SLUICE_SLOT_BULK if the message is not in @data */
	__u32 reserved;
	char data[];
};

/* Each participant's own copy of the geometry: nothing in shared memory can change it. */
struct sluice_ring {
	struct sluice_ring_header *header;
	struct sluice_shape shape;
	__u32 seats;
	__u32 slots;
	__u32 slot_size; /* a power of two, so that no slot crosses a page */
	__u32 inline_size;
	__u64 slots_offset;
	__u64 bulk_offset;
	__u64 bulk_size;
	__u64 bytes;
};

static inline __u64 sluice_round_up(__u64 value, __u64 unit)
{
	return (value + unit - 1) & ~(unit - 1);
}

/* Fills in all but @ring->header. Returns false if there can be no such ring. */
static inline bool sluice_ring_lay_out(struct sluice_ring *ring, const struct sluice_shape *shape,
				       __u32 seats)
{
	bool stream = shape->flags & SLUICE_SHAPE_STREAM;

	if (shape->capacity > SLUICE_RING_MAX_CAPACITY ||
	    shape->max_size > SLUICE_RING_MAX_MESSAGE || shape->flags & ~SLUICE_SHAPE_STREAM ||
	    shape->reserved || (stream && (!shape->capacity || !shape->max_size)))
		return false;

	ring->shape = *shape;
	ring->seats = seats;
	ring->slots = shape->capacity ?: 1;
	ring->slot_size = sizeof(struct sluice_slot) + shape->max_size <= 64 ? 64 : 128;
	ring->inline_size = ring->slot_size - sizeof(struct sluice_slot);
	ring->slots_offset = sluice_round_up(sizeof(*ring->header) + seats * sizeof(__u32), 128);
	ring->bulk_offset = ring->slots_offset + (__u64)ring->slots * ring->slot_size;
	ring->bulk_size = 0;
	if (shape->max_size > ring->inline_size) {
		ring->bulk_offset = sluice_round_up(ring->bulk_offset, 4096);
		ring->bulk_size = sluice_round_up(shape->max_size, 128);
	}
	ring->bytes = ring->bulk_offset + ring->slots * ring->bulk_size;
	return ring->bytes <= SLUICE_RING_MAX_BYTES;
}

static inline __u64 sluice_slot_offset(const struct sluice_ring *ring, __u32 index)
{
	return ring->slots_offset + (__u64)index * ring->slot_size;
}

static inline __u64 sluice_bulk_offset(const struct sluice_ring *ring, __u32 index)
{
	return ring->bulk_offset + index * ring->bulk_size;
}

#endif
