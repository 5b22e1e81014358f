/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Taking. A taker finds a message, and then either copies it and consumes it, which may fail, or
 * locks it, copies it and finishes. The first holds nothing during the copy, and the second never
 * copies in vain.
 */
#ifndef SLUICE_RING_TAKE_H
#define SLUICE_RING_TAKE_H

#include "ring_hold.h"

/* Returns whether what it read makes sense. */
static __always_inline bool sluice_read_inline(const struct sluice_ring *ring,
					       struct sluice_claim *claim)
{
	__u64 info = sluice_load(&claim->slot->info);
	__u32 size = info & SLUICE_INFO_SIZE;

	claim->buffer = NULL;
	claim->in_area = info & SLUICE_INFO_IN_AREA;
	claim->call = info >> SLUICE_INFO_CALL_SHIFT;
	claim->start = (claim->state & ring->start_mask) >> SLUICE_ARGUMENT_SHIFT;
	claim->size = size - claim->start;
	return claim->start <= size && size <= ring->shape.max_size &&
	       size <= (claim->in_area ? sluice_area_size(ring, claim->index) : ring->inline_size);
}

static inline int sluice_read_indirect(struct sluice_ring *ring, struct sluice_claim *claim)
{
	int error = sluice_buffer_look(ring, sluice_argument(ring, claim->state), claim);
	enum sluice_buffer_kind kind;
	__u32 size;

	if (error)
		return error;
	size = sluice_load(&claim->buffer->size);
	claim->call = sluice_load(&claim->buffer->call);
	/* While the slot names the buffer, that cannot be used again. */
	if (!sluice_slot_unchanged(claim))
		return SLUICE_LOST_RACE;

	kind = sluice_buffer_kind(claim->buffer_state);
	if (kind != SLUICE_BUFFER_FILLED && kind != SLUICE_BUFFER_PARTLY_TAKEN) {
		sluice_slot_unname(ring, claim->slot, claim->state);
		return SLUICE_LOST_RACE;
	}
	claim->start = kind == SLUICE_BUFFER_FILLED ? 0 :
						      sluice_buffer_argument(claim->buffer_state);
	claim->size = size - claim->start;
	return sluice_buffer_size_valid(ring, claim, size) ? 0 : -EUCLEAN;
}

/* Fills in @claim from its slot, which has a message. */
static __always_inline int sluice_ring_read(struct sluice_ring *ring, struct sluice_claim *claim)
{
	bool sane;

	claim->hold = NULL;
	if (sluice_kind(claim->state) == SLUICE_INDIRECT)
		return sluice_read_indirect(ring, claim);
	sane = sluice_read_inline(ring, claim) && sluice_kind(claim->state) == SLUICE_INLINE;
	if (!sluice_slot_unchanged(claim))
		return SLUICE_LOST_RACE;
	return sane ? 0 : -EUCLEAN;
}

/* Whether a later put has claimed the slot after @claim's. */
static inline bool sluice_ring_followed(struct sluice_ring *ring, const struct sluice_claim *claim)
{
	struct sluice_claim next;

	return !sluice_ring_look(ring, claim->level,
				 sluice_after(ring, claim->level, claim->position), &next) &&
	       !sluice_behind(ring, &next) && sluice_kind(next.state) != SLUICE_FREE;
}

/*
 * What a taker makes of the slot that is next for it, given that the channel was @closed before it
 * looked. To report the end it seals the slot, so that a putter who saw the channel open fails.
 */
static inline int sluice_ring_examine(struct sluice_ring *ring, int closed,
				      struct sluice_claim *claim)
{
	__u32 seals;

	switch (sluice_kind(claim->state)) {
	case SLUICE_FREE:
		if (!closed)
			return -EAGAIN;
		seals = (sluice_argument(ring, claim->state) + 1) & SLUICE_IDENTITY_MASK;
		if (sluice_slot_change(claim,
				       sluice_become(ring, claim->state, SLUICE_FREE, seals)))
			return closed;
		return SLUICE_LOST_RACE;
	case SLUICE_WRITING:
		if (!closed && !sluice_ring_followed(ring, claim))
			return -EAGAIN;
		return sluice_ring_clear_way(ring, claim);
	case SLUICE_RESERVED:
		return sluice_ring_clear_way(ring, claim) ? SLUICE_LOST_RACE : -EAGAIN;
	default:
		return sluice_ring_read(ring, claim);
	}
}

static inline int sluice_level_find(struct sluice_ring *ring, __u32 level, int closed,
				    struct sluice_claim *claim)
{
	int error = sluice_ring_seek(ring, level, SLUICE_MESSAGE, claim);

	if (error)
		return error == -EAGAIN ? -EUCLEAN : error;
	return sluice_ring_examine(ring, closed, claim);
}

/* Whether @error from sluice_level_find() means that no message of that level is to come first. */
static inline bool sluice_level_drained(int error, const struct sluice_claim *claim)
{
	return error == -EAGAIN ? sluice_kind(claim->state) != SLUICE_RESERVED :
				  sluice_is_end(error);
}

/* Lower levels have the older messages. One may have come since they were seen empty. */
static inline int sluice_levels_find(struct sluice_ring *ring, int closed,
				     struct sluice_claim *claim)
{
	__u32 top = sluice_top_level(ring), level = 0;
	int error = sluice_level_find(ring, 0, closed, claim);

	while (level < top && sluice_level_drained(error, claim))
		error = sluice_level_find(ring, ++level, closed, claim);
	while (!error && level--) {
		struct sluice_claim older;

		if (!sluice_level_drained(sluice_level_find(ring, level, 0, &older), &older))
			return SLUICE_LOST_RACE;
	}
	return error;
}

/* 0 with @claim at the next message, -EAGAIN if there is none yet, or the error that ends it all. */
static inline int sluice_ring_find_message(struct sluice_ring *ring, struct sluice_claim *claim)
{
	sluice_ring_retry(ring, steps) {
		int closed = sluice_ring_closed(ring), error;

		/* At a rendezvous, a message that is not taken has not been put. */
		if (closed == -EUCLEAN || (closed && !ring->shape.capacity))
			return closed;
		error = sluice_ring_find_returned(ring, claim);
		if (error == -EAGAIN)
			error = sluice_levels_find(ring, closed, claim);
		if (error != SLUICE_LOST_RACE)
			return error;
	}
	return -EUCLEAN;
}

/* Whether the bytes that were copied since the message was found are that message's. */
static inline bool sluice_ring_unchanged(const struct sluice_claim *claim)
{
	return claim->hold ? sluice_hold_unchanged(claim) : sluice_slot_unchanged(claim);
}

/* Takes a message, and keeps its bytes until sluice_ring_finish(). False if another was first. */
static __always_inline bool sluice_ring_lock(struct sluice_ring *ring, struct sluice_claim *claim)
{
	__u32 self = sluice_ring_self(ring);

	if (claim->hold)
		return sluice_hold_take_over(ring, claim);
	if (claim->buffer) {
		if (!sluice_buffer_change(claim, sluice_buffer_become(claim->buffer_state,
								      SLUICE_BUFFER_COPYING, self)))
			return false;
		sluice_slot_unname(ring, claim->slot, claim->state);
	} else if (!sluice_slot_change(claim,
				       sluice_freed(ring, claim->state) | sluice_mark(self))) {
		return false;
	}
	sluice_ring_pass(ring, SLUICE_MESSAGE, claim);
	return true;
}

/* Also tells the client, if the message is a request, that no reply will come. */
static __always_inline void sluice_ring_finish(struct sluice_ring *ring, struct sluice_claim *claim)
{
	if (claim->call)
		sluice_call_fail(ring, claim->call, ENOMSG);
	if (claim->hold) {
		sluice_hold_release(ring, claim);
	} else if (claim->buffer) {
		sluice_buffer_free(ring, claim);
	} else {
		sluice_slot_unmark(claim->slot);
		sluice_ring_notify_one(ring, SLUICE_ROOM);
	}
}

/* As sluice_ring_consume(), for a whole message that is inline and no request. */
static __always_inline bool sluice_consume_inline(struct sluice_ring *ring,
						  struct sluice_claim *claim)
{
	if (!sluice_slot_change(claim, sluice_freed(ring, claim->state)))
		return false;
	sluice_ring_pass(ring, SLUICE_MESSAGE, claim);
	sluice_ring_notify_one(ring, SLUICE_ROOM);
	return true;
}

/* Leaves a stream's message from @start on. */
static inline bool sluice_consume_part(struct sluice_ring *ring, struct sluice_claim *claim,
				       __u32 start)
{
	if (!claim->buffer)
		return sluice_slot_change(claim,
					  sluice_become(ring, claim->state, SLUICE_INLINE, start));
	if (!claim->hold)
		return sluice_buffer_change(claim, sluice_buffer_become(claim->buffer_state,
									SLUICE_BUFFER_PARTLY_TAKEN,
									start));
	if (!sluice_hold_take_over(ring, claim))
		return false;
	sluice_store(&claim->hold->start, start);
	sluice_hold_return(ring, claim, false);
	return true;
}

/*
 * Takes the first @size bytes of a message that the caller has copied already. False means that
 * another was first, and that the copy is worthless.
 */
static inline bool sluice_ring_consume(struct sluice_ring *ring, struct sluice_claim *claim,
				       __u32 size)
{
	if (size < claim->size)
		return sluice_consume_part(ring, claim, claim->start + size);
	if (!claim->buffer && !claim->call)
		return sluice_consume_inline(ring, claim);
	if (!sluice_ring_lock(ring, claim))
		return false;
	sluice_ring_finish(ring, claim);
	return true;
}

/*
 * Drops a message that was meant for, or offered by, the participant @identity. If that is gone, the
 * buffer is taken in its name: the caller may be a newcomer that has no identity yet.
 */
static inline bool sluice_ring_drop(struct sluice_ring *ring, struct sluice_claim *claim,
				    __u32 identity)
{
	claim->hold = NULL;
	if (!claim->buffer || !sluice_ring_gone(ring, identity))
		return sluice_ring_consume(ring, claim, claim->size);
	if (!sluice_buffer_change(claim, sluice_buffer_become(claim->buffer_state,
							      SLUICE_BUFFER_COPYING, identity)))
		return false;
	sluice_buffer_recover(ring, claim->id);
	return true;
}

/* Ends the call whose entry has the word @client, and drops any reply. Several may do so at once. */
static inline void sluice_call_end(struct sluice_ring *ring, __u32 index, __u64 client)
{
	struct sluice_call_entry *call = sluice_call_at(ring, index);
	struct sluice_claim claim;

	sluice_ring_retry(ring, steps) {
		if (!sluice_call_look(ring, sluice_call_token(index, client), &claim))
			break;
		if (sluice_kind(claim.state) != SLUICE_INDIRECT)
			sluice_slot_change(&claim, sluice_freed(ring, claim.state));
		else if (!sluice_read_indirect(ring, &claim))
			sluice_ring_drop(ring, &claim, client & SLUICE_IDENTITY_MASK);
	}
	if (call)
		sluice_cas(&call->client, client, ((client >> 32) + 1) << 32);
}

#endif
