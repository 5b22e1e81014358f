/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a ring has in it. All comes from the protocol's own words, so counting costs the data nothing. */
#ifndef SLUICE_RING_STAT_H
#define SLUICE_RING_STAT_H

#include "ring_life.h"

/* Counts the messages from @position to @end one by one, with their bytes. */
static inline void sluice_stat_messages(struct sluice_ring *ring, __u32 level, __u64 position,
					__u64 end, struct sluice_ioc_stat *stat)
{
	struct sluice_claim claim;

	for (__u32 count = sluice_level_slots(ring, level); count && position < end; count--) {
		if (sluice_ring_look(ring, level, position, &claim))
			return;
		if (!sluice_behind(ring, &claim) && sluice_kind(claim.state) >= SLUICE_INLINE &&
		    !sluice_ring_read(ring, &claim)) {
			stat->length++;
			stat->bytes += claim.size;
		}
		position = sluice_after(ring, level, position);
	}
}

/* Without SLUICE_STAT_BYTES the length comes from the cursors, and a hole may pass for a message. */
static inline void sluice_stat_level(struct sluice_ring *ring, __u32 level, __u32 flags,
				     struct sluice_ioc_stat *stat)
{
	struct sluice_claim head = {};
	int error = SLUICE_LOST_RACE;
	__u64 tail;

	for (int tries = 0; tries < 64 && error == SLUICE_LOST_RACE; tries++)
		error = sluice_level_find(ring, level, 0, &head);
	tail = sluice_ring_tail(ring, level);
	stat->put += sluice_sequence(ring, level, tail);
	if (!ring->shape.capacity || error < 0 || head.position >= tail)
		return;
	if (flags & SLUICE_STAT_BYTES)
		sluice_stat_messages(ring, level, head.position, tail, stat);
	else
		stat->length += sluice_least(sluice_sequence(ring, level, tail) -
						     sluice_sequence(ring, level, head.position),
					     sluice_level_slots(ring, level));
}

static inline void sluice_stat_holds(struct sluice_ring *ring, struct sluice_ioc_stat *stat)
{
	struct sluice_claim claim;

	sluice_for_each_hold(ring, &claim) {
		enum sluice_hold_kind kind = sluice_hold_kind(claim.hold_state);

		stat->held += kind == SLUICE_HOLD_HELD;
		stat->aside += kind == SLUICE_HOLD_ASIDE;
		if (kind == SLUICE_HOLD_RETURNED && !sluice_hold_read(ring, &claim)) {
			stat->returned++;
			stat->length++;
			stat->bytes += claim.size;
		}
	}
}

static inline void sluice_stat_members(struct sluice_ring *ring, struct sluice_ioc_stat *stat)
{
	for (__u32 number = sluice_participants_used(ring); number--;) {
		struct sluice_participant_record *record = sluice_participant(ring, number);

		stat->participants += record && sluice_load(&record->state) & SLUICE_PRESENT;
	}
	for (__u32 index = sluice_subscribers_used(ring); index--;) {
		struct sluice_subscriber *subscriber = sluice_subscriber_at(ring, index);

		stat->subscribers += subscriber &&
				     sluice_load(&subscriber->state) & SLUICE_SUBSCRIBER_ACTIVE;
	}
}

/* Fills in all but the memory and the count of missed messages, which are the caller's to know. */
static inline void sluice_ring_stat(struct sluice_ring *ring, __u32 flags,
				    struct sluice_ioc_stat *stat)
{
	struct sluice_ring_header *header = ring->header;
	__u32 closed = sluice_load(&header->closed);
	__u32 reason = (closed >> SLUICE_REASON_SHIFT & 0xff) - 1;

	__builtin_memset(stat, 0, sizeof(*stat));
	stat->shape = ring->shape;
	stat->closed = -sluice_ring_closed(ring);
	stat->restarts = closed >> SLUICE_RESTART_SHIFT;
	stat->redelivered = sluice_load(&header->redelivered);
	if (reason < SLUICE_RING_REASONS)
		__builtin_memcpy(stat->reason, header->reasons[reason], sizeof(stat->reason) - 1);

	if (ring->shape.flags & SLUICE_SHAPE_BROADCAST)
		sluice_broadcast_reclaim(ring, false, ring->slots);
	for (__u32 level = sluice_top_level(ring) + 1; level--;)
		sluice_stat_level(ring, level, flags, stat);
	stat->put -= sluice_least(stat->put, sluice_load(&header->holes));
	sluice_stat_holds(ring, stat);
	sluice_stat_members(ring, stat);
}

#endif
