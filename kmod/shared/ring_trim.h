/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Giving memory back. Allocation prefers low buffers, so those above the peak of a whole period have
 * not been needed. Whoever trims a buffer owns it meanwhile.
 */
#ifndef SLUICE_RING_TRIM_H
#define SLUICE_RING_TRIM_H

#include "ring_broadcast.h"
#include "ring_buffer.h"

#define SLUICE_TRIM_PERIOD_NS 500000000

/* Trims @count buffers that make up whole pages, if all of them are idle. */
static inline bool sluice_trim_run(struct sluice_ring *ring, __u32 class, __u32 first, __u32 count)
{
	struct sluice_claim claim;
	__u32 owned;

	for (owned = 0; owned < count; owned++) {
		__u32 id = sluice_buffer_id(class, first + owned);

		sluice_buffer_recover(ring, id);
		if (!sluice_buffer_own(ring, id, &claim))
			break;
		sluice_store(&claim.buffer->populated, 0);
	}
	if (owned == count)
		sluice_ring_punch(ring, SLUICE_PART_CLASS + class,
				  sluice_buffer_offset(ring, sluice_buffer_id(class, first)),
				  count * sluice_class_size(class));
	for (__u32 i = 0; i < owned; i++)
		if (!sluice_buffer_look(ring, sluice_buffer_id(class, first + i), &claim))
			sluice_buffer_free(ring, &claim);
	return owned == count;
}

static inline void sluice_trim_class(struct sluice_ring *ring, __u32 class,
				     struct sluice_buffer_pool *pool)
{
	__u32 run = SLUICE_RING_PAGE / sluice_class_size(class) ?: 1;
	__u32 used = sluice_buffers_used(ring, class, pool), peak, end, warm;

	/* Before the peak is reset, so that a death in between loses neither. */
	sluice_raise(&pool->warm, sluice_load(&pool->peak));
	peak = sluice_swap(&pool->peak, 0);
	sluice_batch_return(ring, class, sluice_swap(&pool->batch, 0));
	end = sluice_least(sluice_load(&pool->warm), used);
	warm = sluice_least(sluice_round_up(peak, run), sluice_most(end, peak));

	/* A last run that is not whole is left: it is under a page, and its end may be in use. */
	for (__u32 first = warm; first < end && first + run <= used; first += run)
		if (!sluice_trim_run(ring, class, first, run))
			warm = first + run;
	sluice_store(&pool->warm, warm);
}

/* Whoever has used a buffer asks this, and if so, begins to call sluice_ring_trim(). */
static inline bool sluice_ring_wants_trim(const struct sluice_ring *ring)
{
	return sluice_load(&ring->header->trim_wanted);
}

/* To be called once a period. Returns whether there may be more to give back later. */
static inline bool sluice_ring_trim(struct sluice_ring *ring, __u64 now)
{
	struct sluice_ring_header *header = ring->header;
	__u64 last = sluice_load(&header->last_trim);

	if (!sluice_ring_wants_trim(ring))
		return false;
	/* All who use the ring come here, and one trim in each period is enough. */
	if (now - last < SLUICE_TRIM_PERIOD_NS * 9ULL / 10 ||
	    !sluice_cas(&header->last_trim, last, now))
		return true;

	if (ring->shape.flags & SLUICE_SHAPE_BROADCAST)
		sluice_broadcast_reclaim(ring, false, ring->slots);
	for (__u32 class = 0; class < ring->classes; class ++) {
		struct sluice_buffer_pool *pool = sluice_pool_of(ring, class);

		if (pool)
			sluice_trim_class(ring, class, pool);
	}
	sluice_swap(&header->trim_wanted, 0); /* pairs with sluice_pool_note_peak() */
	if (sluice_ring_warm_bytes(ring) <= SLUICE_UNTRIMMED_BYTES)
		return false;
	sluice_store(&header->trim_wanted, 1);
	return true;
}

#endif
