/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What all parts of the ring protocol use: the includer's hooks, participants, and a claim. */
#ifndef SLUICE_RING_BASE_H
#define SLUICE_RING_BASE_H

#include "ring_layout.h"

/* Full barriers, as those of eventcount.h. */
#ifdef __KERNEL__
#define sluice_set_bits(p, v) ((void)atomic_fetch_or(v, (atomic_t *)(p)))
#define sluice_clear_bits(p, v) ((void)atomic_fetch_andnot(v, (atomic_t *)(p)))
#define sluice_clear_bits64(p, v) ((void)atomic64_fetch_andnot(v, (atomic64_t *)(p)))
#define sluice_add64(p, v) ((void)atomic64_add_return(v, (atomic64_t *)(p)))
#else
#define sluice_set_bits(p, v) ((void)__atomic_fetch_or(p, v, __ATOMIC_SEQ_CST))
#define sluice_clear_bits(p, v) ((void)__atomic_fetch_and(p, ~(v), __ATOMIC_SEQ_CST))
#define sluice_clear_bits64 sluice_clear_bits
#define sluice_add64(p, v) ((void)sluice_add(p, v))
#endif

/* The includer defines these. */

/* The address of an aligned object, or NULL for lack of memory. */
static inline void *sluice_ring_at(struct sluice_ring *ring, __u32 part, __u64 offset);
/* Makes sure that a range has memory, where to touch it might otherwise fail. */
static inline int sluice_ring_populate(struct sluice_ring *ring, __u32 part, __u64 offset,
				       __u64 size);
static inline void sluice_ring_punch(struct sluice_ring *ring, __u32 part, __u64 offset,
				     __u64 size);
static inline void sluice_ring_notify_one(struct sluice_ring *ring, enum sluice_side side);
static inline void sluice_ring_notify_all(struct sluice_ring *ring, enum sluice_side side);
static inline void sluice_ring_notify_client(struct sluice_ring *ring,
					     struct sluice_call_entry *call);
static inline void sluice_ring_relax(void);
static inline void sluice_ring_prefetch_to_write(const void *line);
/* The caller's identity. */
static inline __u32 sluice_ring_self(const struct sluice_ring *ring);

/* Within the protocol only: another was first, so look again. */
#define SLUICE_LOST_RACE 1

/* Each step means that another has got ahead, so this many means that the ring is damaged. */
#define sluice_ring_retry(ring, steps) \
	for (__u32 steps = 0; steps < 2 * (ring)->all_slots + 65536; steps++)

/* A place in the ring, and the message that is there or is to go there. */
struct sluice_claim {
	struct sluice_slot *slot;
	__u64 state; /* of the slot, as it was seen */
	__u64 position;
	__u32 index;
	__u32 level;

	__u32 size; /* of the message: its bytes from @start on */
	__u32 start;
	__u64 call; /* if it is a request */
	bool in_area;

	struct sluice_buffer *buffer; /* if it lies in one */
	__u64 buffer_state;
	__u32 id;

	__u32 hold_index;
	struct sluice_hold *hold; /* if it is held, or has been: it then has no slot */
	__u64 hold_state;
};

/* Raises a high-water mark. */
static inline void sluice_raise(__u32 *mark, __u32 value)
{
	/* The bound is for a peer that keeps lowering it. */
	for (__u32 tries = 0; tries < 65536; tries++) {
		__u32 before = sluice_load(mark);

		if (before >= value || sluice_cas(mark, before, value))
			return;
	}
}

/* Adds the entry @index, at @offset in the tables, to those that *@used counts. */
static inline int sluice_ring_extend(struct sluice_ring *ring, __u32 *used, __u32 index,
				     __u64 offset, __u32 size)
{
	int error = sluice_ring_populate(ring, SLUICE_PART_TABLES, offset, size);

	if (!error)
		sluice_raise(used, index + 1);
	return error;
}

/*
 * A participant has a number, which another may get after its death, and an identity, which adds
 * the low bits of the number's incarnation. Number 0 is for those that cannot die alone: the kernel,
 * and the threads that share a local channel.
 */
#define SLUICE_NUMBER_BITS 11
#define SLUICE_IDENTITY_MASK ((1U << 22) - 1)

static inline __u32 sluice_number(__u32 identity)
{
	return identity & (SLUICE_RING_PARTICIPANTS - 1);
}

static inline struct sluice_participant_record *sluice_participant(struct sluice_ring *ring,
								   __u32 number)
{
	if (number >= ring->participants)
		return NULL;
	return sluice_ring_at(ring, SLUICE_PART_CORE,
			      ring->participants_offset +
				      number * sizeof(struct sluice_participant_record));
}

/* One more than the highest number that can be in use. */
static inline __u32 sluice_participants_used(const struct sluice_ring *ring)
{
	return sluice_least(sluice_load(&ring->header->participants_used) ?: 1, ring->participants);
}

static inline __u32 sluice_identity(const struct sluice_participant_record *record, __u32 number)
{
	return (sluice_load(&record->incarnation) << SLUICE_NUMBER_BITS | number) &
	       SLUICE_IDENTITY_MASK;
}

/* Whether its repair has begun. Anyone may then undo what it left. */
static inline bool sluice_ring_gone(struct sluice_ring *ring, __u32 identity)
{
	__u32 number = sluice_number(identity);
	struct sluice_participant_record *record = number ? sluice_participant(ring, number) : NULL;

	return record && sluice_identity(record, number) != identity;
}

/* 0 while the channel is open; then the error that ends it. */
static inline int sluice_ring_closed(const struct sluice_ring *ring)
{
	int error = sluice_load(&ring->header->closed) & 0xff;

	if (!error)
		return 0;
	return error == EPIPE || error == ECONNABORTED || error == EOWNERDEAD ? -error : -EUCLEAN;
}

/* Whether @error is one of those. */
static inline bool sluice_is_end(long error)
{
	return error == -EPIPE || error == -ECONNABORTED || error == -EOWNERDEAD;
}

#endif
