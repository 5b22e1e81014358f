/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Buffers, for the messages that do not lie in their slot. Each has a state word of its own: a
 * generation, an argument and a kind.
 *
 *	IDLE -> FILLED -> PARTLY_TAKEN -> COPYING or HELD -> IDLE
 *
 * A putter fills a buffer, and then names it in a slot. A taker claims the buffer's word, after which
 * anyone may free the slot; the taker itself must, before it frees the buffer.
 *
 * A tree of bits finds a low idle buffer. The bits are only hints: the word is the truth.
 */
#ifndef SLUICE_RING_BUFFER_H
#define SLUICE_RING_BUFFER_H

#include "ring_slot.h"

/* Beside each kind, its argument. */
enum sluice_buffer_kind {
	SLUICE_BUFFER_IDLE,
	SLUICE_BUFFER_FILLED,	    /* the putter's identity */
	SLUICE_BUFFER_PARTLY_TAKEN, /* how much */
	SLUICE_BUFFER_COPYING,	    /* the taker's identity */
	SLUICE_BUFFER_HELD,	    /* the index of its hold */
};

#define SLUICE_GENERATION (1ULL << 29)

/* Up to this size, allocation takes a whole word of the bitmap at a time. */
#define SLUICE_BATCHED_CLASS 7 /* 16 KiB */
/* A ring is trimmed while its buffers may have more memory than this. */
#define SLUICE_UNTRIMMED_BYTES (2U << 20)

static inline enum sluice_buffer_kind sluice_buffer_kind(__u64 state)
{
	return state & 7;
}

static inline __u32 sluice_buffer_argument(__u64 state)
{
	return (state & (SLUICE_GENERATION - 1)) >> 3;
}

static inline __u64 sluice_buffer_become(__u64 state, enum sluice_buffer_kind kind, __u32 argument)
{
	return (state & -SLUICE_GENERATION) | argument << 3 | kind;
}

static inline __u32 sluice_buffer_id(__u32 class, __u32 index)
{
	return index << 5 | class;
}

static inline __u32 sluice_id_class(__u32 id)
{
	return id & 31;
}

static inline __u32 sluice_id_index(__u32 id)
{
	return id >> 5;
}

static inline __u32 sluice_id_part(__u32 id)
{
	return SLUICE_PART_CLASS + sluice_id_class(id);
}

static inline __u64 sluice_descriptor_offset(const struct sluice_ring *ring, __u32 id)
{
	return ring->class[sluice_id_class(id)].descriptors +
	       sluice_id_index(id) * sizeof(struct sluice_buffer);
}

static inline __u64 sluice_buffer_offset(const struct sluice_ring *ring, __u32 id)
{
	return ring->class[sluice_id_class(id)].data +
	       sluice_id_index(id) * sluice_class_size(sluice_id_class(id));
}

static inline bool sluice_class_used(const struct sluice_ring *ring, __u32 class)
{
	return class < ring->classes && sluice_load(&ring->header->classes_used) >> class & 1;
}

/* NULL if the class has not been used, or for lack of memory. */
static inline struct sluice_buffer_pool *sluice_pool_of(struct sluice_ring *ring, __u32 class)
{
	if (!sluice_class_used(ring, class))
		return NULL;
	return sluice_ring_at(ring, SLUICE_PART_CLASS + class, 0);
}

static inline __u32 sluice_buffers_used(const struct sluice_ring *ring, __u32 class,
					const struct sluice_buffer_pool *pool)
{
	return sluice_least(sluice_load(&pool->used), ring->class[class].count);
}

static inline int sluice_buffer_look(struct sluice_ring *ring, __u32 id, struct sluice_claim *claim)
{
	__u32 class = sluice_id_class(id);

	if (!sluice_class_used(ring, class) || sluice_id_index(id) >= ring->class[class].count)
		return -EUCLEAN;
	claim->id = id;
	claim->buffer = sluice_ring_at(ring, sluice_id_part(id),
				       sluice_descriptor_offset(ring, id));
	if (!claim->buffer)
		return -ENOMEM;
	claim->buffer_state = sluice_load(&claim->buffer->state);
	return 0;
}

/* Whether @size, as read from @claim's buffer, is possible. Any writer can have damaged it. */
static inline bool sluice_buffer_size_valid(const struct sluice_ring *ring,
					    const struct sluice_claim *claim, __u32 size)
{
	return claim->start <= size && size <= ring->shape.max_size &&
	       size <= sluice_class_size(sluice_id_class(claim->id));
}

/* Changes a buffer if it is as @claim saw it. A full barrier if it does. */
static inline bool sluice_buffer_change(struct sluice_claim *claim, __u64 state)
{
	if (!sluice_cas(&claim->buffer->state, claim->buffer_state, state))
		return false;
	claim->buffer_state = state;
	return true;
}

/* The bitmap. At each height above the leaves, a bit says that a word below may have some. */

static inline __u32 *sluice_bitmap_word(struct sluice_ring *ring, __u32 class, __u32 height,
					__u32 number)
{
	const struct sluice_class *layout = &ring->class[class];

	if ((__u64)number << 5 * (height + 1) >= layout->count)
		return NULL;
	return sluice_ring_at(ring, SLUICE_PART_CLASS + class,
			      layout->bitmap[height] + number * sizeof(__u32));
}

static inline void sluice_bitmap_set(struct sluice_ring *ring, __u32 class, __u32 height,
				     __u32 number, __u32 bits)
{
	for (; height < ring->class[class].depth; height++) {
		__u32 *word = sluice_bitmap_word(ring, class, height, number);

		if (word && ~sluice_load(word) & bits)
			sluice_set_bits(word, bits);
		bits = 1U << number % 32;
		number /= 32;
	}
}

/* The word @number at @height was seen empty: clears the bit above it, unless it has filled. */
static inline void sluice_bitmap_prune(struct sluice_ring *ring, __u32 class, __u32 height,
				       __u32 number, const __u32 *word)
{
	__u32 *above = sluice_bitmap_word(ring, class, height + 1, number / 32);

	if (!above)
		return;
	sluice_clear_bits(above, 1U << number % 32);
	if (word && sluice_load(word))
		sluice_bitmap_set(ring, class, height + 1, number / 32, 1U << number % 32);
}

/* Takes bits from the lowest leaf that has any. Returns them below the leaf's number, or 0. */
static inline __u64 sluice_bitmap_take(struct sluice_ring *ring, __u32 class)
{
	__u32 top = ring->class[class].depth - 1, height = top, number = 0;

	for (int steps = 0; steps < 4096; steps++) {
		__u32 *word = sluice_bitmap_word(ring, class, height, number);
		__u32 bits = word ? sluice_load(word) : 0;

		if (!bits) {
			if (height == top)
				break;
			sluice_bitmap_prune(ring, class, height, number, word);
			height = top;
			number = 0;
		} else if (height) {
			number = number * 32 + __builtin_ctz(bits);
			height--;
		} else {
			if (class > SLUICE_BATCHED_CLASS) {
				bits &= -bits;
				sluice_clear_bits(word, bits);
			} else {
				bits = sluice_swap(word, 0);
			}
			if (bits)
				return (__u64)number << 32 | bits;
		}
	}
	return 0;
}

static inline void sluice_batch_return(struct sluice_ring *ring, __u32 class, __u64 batch)
{
	if ((__u32)batch)
		sluice_bitmap_set(ring, class, 0, batch >> 32, batch);
}

static inline __u32 sluice_batch_first(__u64 batch)
{
	return (batch >> 32) * 32 + __builtin_ctz(batch);
}

/* Finds the index of a buffer that is probably idle. */
static inline bool sluice_pool_suggest(struct sluice_ring *ring, __u32 class,
				       struct sluice_buffer_pool *pool, __u32 *index)
{
	sluice_ring_retry(ring, steps) {
		__u64 before = sluice_load(&pool->batch);
		__u64 batch = (__u32)before ? before : sluice_bitmap_take(ring, class);
		__u64 rest = batch & (batch - 1);

		if (!(__u32)batch)
			break;
		*index = sluice_batch_first(batch);
		if (batch != before && !(__u32)rest)
			return true;
		if (sluice_cas(&pool->batch, before, rest))
			return true;
		if (batch != before) {
			sluice_batch_return(ring, class, rest);
			return true;
		}
	}
	return false;
}

/* Freeing. */

static inline void sluice_pool_end_starvation(struct sluice_ring *ring,
					      struct sluice_buffer_pool *pool)
{
	if (pool && sluice_load(&pool->starved) && sluice_swap(&pool->starved, 0))
		sluice_ring_notify_all(ring, SLUICE_ROOM);
}

static inline void sluice_buffer_advertise(struct sluice_ring *ring, __u32 id)
{
	__u32 class = sluice_id_class(id), index = sluice_id_index(id);

	sluice_bitmap_set(ring, class, 0, index / 32, 1U << index % 32);
	sluice_pool_end_starvation(ring, sluice_pool_of(ring, class));
}

/* Frees a buffer that the caller owns, and that no slot names. */
static inline void sluice_buffer_free(struct sluice_ring *ring, struct sluice_claim *claim)
{
	sluice_swap(&claim->buffer->state, /* pairs with the barrier in sluice_pool_search() */
		    sluice_buffer_become(claim->buffer_state, SLUICE_BUFFER_IDLE, 0));
	sluice_buffer_advertise(ring, claim->id);
	claim->buffer = NULL;
}

/* Frees @slot, unless another has since it was @naming. */
static inline void sluice_slot_unname(struct sluice_ring *ring, struct sluice_slot *slot,
				      __u64 naming)
{
	if (sluice_slot_replace(slot, naming, sluice_freed(ring, naming)))
		sluice_ring_notify_one(ring, SLUICE_ROOM);
}

/*
 * Sets @claim's slot and state from its buffer's record of where it was last named. The slot is NULL
 * if it never was. Returns false if the buffer has changed, or the slot cannot be reached.
 */
static inline bool sluice_buffer_locate(struct sluice_ring *ring, struct sluice_claim *claim)
{
	claim->state = sluice_load(&claim->buffer->naming);
	claim->slot = NULL;
	if (sluice_kind(claim->state) == SLUICE_INDIRECT) {
		claim->slot = sluice_any_slot(ring, sluice_load(&claim->buffer->slot));
		if (!claim->slot)
			return false;
	}
	return sluice_load(&claim->buffer->state) == claim->buffer_state;
}

/* Frees a buffer whose owner is gone, unless it is a message in the ring; mends an idle one's bit. */
static inline void sluice_buffer_recover(struct sluice_ring *ring, __u32 id)
{
	struct sluice_claim claim;
	enum sluice_buffer_kind kind;

	if (sluice_buffer_look(ring, id, &claim))
		return;
	kind = sluice_buffer_kind(claim.buffer_state);
	if (kind != SLUICE_BUFFER_IDLE) {
		if ((kind != SLUICE_BUFFER_FILLED && kind != SLUICE_BUFFER_COPYING) ||
		    !sluice_ring_gone(ring, sluice_buffer_argument(claim.buffer_state)) ||
		    !sluice_buffer_locate(ring, &claim))
			return;
		if (claim.slot && kind == SLUICE_BUFFER_COPYING)
			sluice_slot_unname(ring, claim.slot, claim.state);
		else if (claim.slot && sluice_slot_same_but_mark(&claim))
			return;
		if (!sluice_buffer_change(&claim, sluice_buffer_become(claim.buffer_state,
								       SLUICE_BUFFER_IDLE, 0)))
			return;
	}
	sluice_buffer_advertise(ring, id);
}

/* Allocating. */

static inline bool sluice_buffer_own(struct sluice_ring *ring, __u32 id, struct sluice_claim *claim)
{
	return !sluice_buffer_look(ring, id, claim) &&
	       sluice_buffer_kind(claim->buffer_state) == SLUICE_BUFFER_IDLE &&
	       sluice_buffer_change(
		       claim, sluice_buffer_become(claim->buffer_state + SLUICE_GENERATION,
						   SLUICE_BUFFER_FILLED, sluice_ring_self(ring)));
}

/* The most memory that the buffers can have. */
static inline __u64 sluice_ring_warm_bytes(struct sluice_ring *ring)
{
	__u64 bytes = 0;

	for (__u32 class = 0; class < ring->classes; class ++) {
		struct sluice_buffer_pool *pool = sluice_pool_of(ring, class);

		if (pool)
			bytes += sluice_most(sluice_load(&pool->warm), sluice_load(&pool->peak)) *
				 sluice_class_size(class);
	}
	return bytes;
}

static inline void sluice_pool_note_peak(struct sluice_ring *ring, struct sluice_buffer_pool *pool,
					 __u32 index)
{
	struct sluice_ring_header *header = ring->header;

	if (index < sluice_load(&pool->peak))
		return;
	sluice_raise(&pool->peak, index + 1);
	if (!sluice_load(&header->trim_wanted) &&
	    sluice_ring_warm_bytes(ring) > SLUICE_UNTRIMMED_BYTES)
		sluice_store(&header->trim_wanted, 1);
}

/* The last resort, which does not trust the bits. */
static inline int sluice_pool_search(struct sluice_ring *ring, __u32 class,
				     struct sluice_buffer_pool *pool, struct sluice_claim *claim)
{
	for (__u32 index = 0; index < ring->class[class].count; index++)
		sluice_buffer_recover(ring, sluice_buffer_id(class, index));
	sluice_swap(&pool->starved, 1);
	for (__u32 index = 0; index < ring->class[class].count; index++) {
		if (sluice_buffer_own(ring, sluice_buffer_id(class, index), claim)) {
			sluice_pool_end_starvation(ring, pool);
			return 0;
		}
	}
	if (!ring->class[class].count)
		return -EFBIG;
	return ring->levels > 1 ? -ENOSPC : -EAGAIN;
}

static inline int sluice_pool_alloc(struct sluice_ring *ring, __u32 class,
				    struct sluice_buffer_pool *pool, struct sluice_claim *claim)
{
	sluice_ring_retry(ring, steps) {
		__u32 index;

		if (!sluice_pool_suggest(ring, class, pool, &index)) {
			int error;

			index = sluice_load(&pool->used);
			if (index >= ring->class[class].count)
				break;
			error = sluice_ring_populate(
				ring, SLUICE_PART_CLASS + class,
				sluice_descriptor_offset(ring, sluice_buffer_id(class, index)),
				sizeof(struct sluice_buffer));
			if (error)
				return error;
			sluice_cas(&pool->used, index, index + 1);
		}
		if (sluice_buffer_own(ring, sluice_buffer_id(class, index), claim))
			return 0;
	}
	return sluice_pool_search(ring, class, pool, claim);
}

static inline int sluice_pool_open(struct sluice_ring *ring, __u32 class,
				   struct sluice_buffer_pool **pool)
{
	if (!sluice_class_used(ring, class)) {
		/* With the first descriptor, which an unused hold names. */
		int error = sluice_ring_populate(ring, SLUICE_PART_CLASS + class, 0,
						 ring->class[class].descriptors +
							 sizeof(struct sluice_buffer));

		if (error)
			return error;
		sluice_set_bits(&ring->header->classes_used, 1U << class);
	}
	*pool = sluice_ring_at(ring, SLUICE_PART_CLASS + class, 0);
	return *pool ? 0 : -ENOMEM;
}

static inline int sluice_buffer_populate(struct sluice_ring *ring, struct sluice_claim *claim)
{
	int error;

	if (claim->size <= sluice_load(&claim->buffer->populated))
		return 0;
	error = sluice_ring_populate(ring, sluice_id_part(claim->id),
				     sluice_buffer_offset(ring, claim->id), claim->size);
	if (error)
		sluice_buffer_free(ring, claim);
	else
		sluice_store(&claim->buffer->populated, claim->size);
	return error;
}

#define SLUICE_NO_BUFFER (~0U)

/* Gives @claim a buffer for its size: @preferred, if that will do. -EAGAIN if all are in use. */
static inline int sluice_buffer_alloc(struct sluice_ring *ring, __u32 preferred,
				      struct sluice_claim *claim)
{
	__u32 class = sluice_class_of(claim->size);
	struct sluice_buffer_pool *pool;
	int error = sluice_pool_open(ring, class, &pool);

	if (!error && (sluice_id_class(preferred) != class ||
		       sluice_id_index(preferred) >= sluice_load(&pool->peak) ||
		       !sluice_buffer_own(ring, preferred, claim)))
		error = sluice_pool_alloc(ring, class, pool, claim);
	if (error) {
		claim->buffer = NULL;
		return error;
	}
	sluice_pool_note_peak(ring, pool, sluice_id_index(claim->id));
	claim->start = 0;
	return sluice_buffer_populate(ring, claim);
}

/* Whether a put of @size might have to wait for a buffer. */
static inline bool sluice_ring_starved(struct sluice_ring *ring, __u32 size)
{
	struct sluice_buffer_pool *pool = sluice_pool_of(ring, sluice_class_of(size));

	return pool && sluice_load(&pool->starved);
}

/* Records the message in @claim's buffer. Returns the state with which its slot would name it. */
static inline __u64 sluice_buffer_describe(struct sluice_ring *ring, struct sluice_claim *claim)
{
	__u64 naming = sluice_become(ring, claim->state, SLUICE_INDIRECT, claim->id);

	sluice_store(&claim->buffer->size, claim->size);
	sluice_store(&claim->buffer->call, claim->call);
	sluice_store(&claim->buffer->slot, claim->index);
	sluice_store(&claim->buffer->naming, naming);
	return naming;
}

/* Names @claim's buffer in its slot, if that is as it was seen. */
static inline bool sluice_buffer_publish(struct sluice_ring *ring, struct sluice_claim *claim)
{
	return sluice_slot_change(claim, sluice_buffer_describe(ring, claim));
}

#endif
