/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The ring protocol, compiled into both the module and the library. tests/model/ring.pml models it.
 *
 * A slot names a message, and holds only a short one. Each step that changes who owns something is one
 * compare-and-swap of a word that names the new owner. So a participant may be killed or stopped at
 * any instruction: the others can finish or undo its step, and none waits for its copy.
 *
 * Any participant may overwrite any word. So each is read once, and each index and loop is bounded.
 *
 * Read the parts in this order: layout, base, slot, buffer, call, hold, take, broadcast, put,
 * rendezvous, life, trim, stat.
 */
#ifndef SLUICE_RING_H
#define SLUICE_RING_H

#include "ring_life.h"
#include "ring_stat.h"
#include "ring_trim.h"

/* Where a message's bytes are, if they are not in its slot. */
static inline __u64 sluice_payload_offset(const struct sluice_ring *ring,
					  const struct sluice_claim *claim, __u32 *part)
{
	*part = claim->buffer ? sluice_id_part(claim->id) : SLUICE_PART_CORE;
	return claim->start + (claim->buffer ? sluice_buffer_offset(ring, claim->id) :
					       sluice_area_offset(ring, claim->index));
}

/* Finds the next message for @subscriber, or if that is NULL, for any taker. */
static inline int sluice_ring_find(struct sluice_ring *ring, struct sluice_subscriber *subscriber,
				   struct sluice_claim *claim)
{
	if (subscriber)
		return sluice_subscriber_find(ring, subscriber, claim);
	if (ring->shape.flags & SLUICE_SHAPE_BROADCAST)
		return -EINVAL;
	return sluice_ring_find_message(ring, claim);
}

/* What poll shows. The end is put off while anything is held, as it is for one who acquires. */
static inline int sluice_ring_poll(struct sluice_ring *ring, struct sluice_subscriber *subscriber,
				   const struct sluice_taker *taker)
{
	struct sluice_claim claim;
	int error = sluice_ring_find(ring, subscriber, &claim);

	if (error == -EINVAL)
		error = sluice_ring_closed(ring) ?: -EAGAIN;
	if (sluice_is_end(error) && sluice_ring_outstanding(ring, false))
		error = -EAGAIN;
	return sluice_taker_result(ring, taker, error);
}

/* Counts the takes, or the puts. */
static inline __u32 sluice_ring_progress(struct sluice_ring *ring, enum sluice_side side)
{
	__u32 count = 0;

	for (__u32 level = sluice_top_level(ring) + 1; level--;)
		count += sluice_sequence(ring, level,
					 sluice_load(sluice_cursor(ring, level, side)));
	return count;
}

#endif
