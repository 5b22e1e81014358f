/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A channel's shared memory. All zeros is an empty ring, so no page is touched until it is used.
 *
 *	the core	the header, the participants, the slots, and the slots' areas
 *	the tables	holds, calls and subscribers
 *	each class	of buffers: its pool, its bitmap, the buffers' descriptors, and their bytes
 */
#ifndef SLUICE_RING_LAYOUT_H
#define SLUICE_RING_LAYOUT_H

#include <linux/errno.h>

#include "eventcount.h"
#include "uapi/chan.h"

#define SLUICE_RING_MAGIC 0x32676e69726c73ULL /* "slring2" */
#define SLUICE_RING_MAX_CAPACITY (1U << 24)
#define SLUICE_RING_MAX_MESSAGE (64U << 20)
#define SLUICE_RING_MAX_BYTES (1ULL << 40) /* capacity times size */
#define SLUICE_RING_MAX_HELD 65536
#define SLUICE_RING_MAX_RETURNS 65535 /* stands for no limit */
#define SLUICE_RING_CALLS 65535
#define SLUICE_RING_SUBSCRIBERS 4096
#define SLUICE_RING_PARTICIPANTS 2048
#define SLUICE_RING_REASONS 4

/* A huge ring has no bound, or messages over the usual limit. The module takes none. */
#define SLUICE_RING_MAX_HUGE_MESSAGE 0x7fffffffU
#define SLUICE_RING_MIN_PART_BITS 20
#define SLUICE_RING_MAX_PART_BITS 36

/* An unbounded ring has levels of slots, each four times the one before. */
#define SLUICE_RING_LEVELS 9
#define SLUICE_RING_FIRST_LEVEL 1024

#define SLUICE_RING_MAX_AREA 4096
#define SLUICE_RING_AREA_BYTES (4U << 20) /* all of a ring's areas */
#define SLUICE_RING_CLASSES 25		  /* of 128 B, 256 B and so on */
#define SLUICE_RING_SPARE_BUFFERS 64	  /* of each class, for puts and takes under way */
#define SLUICE_RING_BITMAP_DEPTH 5
#define SLUICE_RING_PAGE 65536 /* a multiple of any machine's page */

enum sluice_part {
	SLUICE_PART_CORE,
	SLUICE_PART_TABLES,
	SLUICE_PART_CLASS, /* the first of them */
	SLUICE_NR_PARTS = SLUICE_PART_CLASS + SLUICE_RING_CLASSES,
};

/* Takers wait on the first side, and putters on the second. */
enum sluice_side {
	SLUICE_MESSAGE,
	SLUICE_ROOM,
};

/* Processors fetch cache lines in pairs. */
#define SLUICE_APART __attribute__((aligned(128)))
#define SLUICE_OWN_LINE __attribute__((aligned(64)))

/* Each *_used is a high-water mark: no entry from there up has been touched. */
struct sluice_ring_header {
	__u64 magic;
	struct sluice_shape shape; /* for whoever opens the file; the module never reads it */
	__u32 closed;		   /* see sluice_ring_close() */
	__u32 holds_used;
	__u32 returns;	    /* goes up whenever a held message comes back */
	__u32 returns_seen; /* its value when a search last found none */
	__u32 top_level;
	__u32 classes_used; /* a bit for each */
	__u32 trim_wanted;
	__u32 participants_used;
	struct sluice_eventcount eventcounts[2];

	__u32 calls_used SLUICE_APART;
	__u32 subscribers_used;
	__u32 reasons_used;
	__u32 next_returned; /* where to begin a search: only a hint */
	__u64 holes;	     /* slots that were claimed, and carried no message */
	__u64 redelivered;
	__u64 last_trim;
	char reasons[SLUICE_RING_REASONS][SLUICE_REASON_SIZE];

	/* For each level and side, a position at or before the next to use: only a hint. */
	struct {
		__u64 position;
	} SLUICE_APART cursors[][2];
};

#define SLUICE_PRESENT 1U
#define SLUICE_BOUND 2U

struct sluice_participant_record {
	__u32 state;
	__u32 incarnation; /* goes up at each repair */
	__u32 takers;	   /* how many wait at a rendezvous */
	/* These are only for people to read. */
	__u32 pid;
	__u8 waiting[2]; /* by side */
	char name[16];
} SLUICE_OWN_LINE;

#define SLUICE_INFO_SIZE 0x7fffU
#define SLUICE_INFO_IN_AREA 0x8000U
#define SLUICE_INFO_CALL_SHIFT 16

struct sluice_slot {
	__u64 state;
	__u64 info; /* of an inline message: SLUICE_INFO_* */
	char data[];
};

/* The descriptor of a buffer. Only its owner writes the fields after @state. */
struct sluice_buffer {
	__u64 state;
	__u64 naming; /* the state of the slot that names it, or last did */
	__u32 slot;   /* that slot's index */
	__u32 size;
	__u64 call;
	__u32 populated; /* this many of its bytes are known to have memory */
} SLUICE_OWN_LINE;

struct sluice_buffer_pool {
	__u32 used;
	__u32 peak;    /* no buffer from here up has been allocated since the last trim */
	__u32 warm;    /* nor did one from here up have memory after it */
	__u32 starved; /* a putter has found none free */
	__u64 batch SLUICE_APART; /* a word of the bitmap that is being used up, and its number */
};

struct sluice_hold {
	__u64 state;
	__u32 buffer;
	__u32 start;	/* how much of a stream's message has been taken */
	__u64 sequence; /* the message's number, so that the oldest returns first */
	__u64 since;
} SLUICE_OWN_LINE;

struct sluice_call_entry {
	union {
		struct sluice_slot reply;
		char room[128];
	};
	__u64 client;
	struct sluice_eventcount answered;
} SLUICE_APART;

struct sluice_subscriber {
	__u64 position;
	__u64 state;
	/* From these comes how many messages it has missed. */
	__u64 skipped, holes;
} SLUICE_APART;

/* Each participant's own copy of the geometry: nothing in shared memory can change it. */
struct sluice_ring {
	struct sluice_ring_header *header;
	__u32 slots;	 /* of the first level */
	__u32 slot_size; /* a power of two, so that no slot crosses a page */
	__u32 inline_size;
	__u32 area_size;
	__u8 index_bits; /* of a position, below its lap */
	__u8 lap_shift;	 /* in a slot's state */
	__u8 levels;
	__u8 classes;
	__u32 participants;
	__u64 start_mask; /* the bits of an inline message's state that say how much is taken */
	__u64 slots_offset;
	__u64 areas_offset;
	struct sluice_shape shape;
	__u32 all_slots;
	__u32 participants_offset;
	__u32 calls_offset; /* or the subscribers', on a broadcast */
	struct sluice_class {
		__u32 count;
		__u32 descriptors, data; /* offsets in its part */
		__u32 depth, bitmap[SLUICE_RING_BITMAP_DEPTH];
	} class[SLUICE_RING_CLASSES];
	__u64 part_offset[SLUICE_NR_PARTS + 1];
	__u64 bytes;
};

static inline __u64 sluice_round_up(__u64 value, __u64 unit)
{
	return (value + unit - 1) & ~(unit - 1);
}

static inline __u64 sluice_least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static inline __u64 sluice_most(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

/* How many bits the numbers below @count need. */
static inline __u32 sluice_bits_for(__u32 count)
{
	return count > 1 ? 32 - __builtin_clz(count - 1) : 0;
}

static inline __u32 sluice_class_of(__u32 size)
{
	return size <= 128 ? 0 : sluice_bits_for(size) - 7;
}

static inline __u64 sluice_class_size(__u32 class)
{
	return 128ULL << class;
}

static inline __u32 sluice_level_slots(const struct sluice_ring *ring, __u32 level)
{
	return ring->slots << 2 * level;
}

/* The index of a level's first slot. */
static inline __u32 sluice_level_base(const struct sluice_ring *ring, __u32 level)
{
	return (sluice_level_slots(ring, level) - ring->slots) / 3;
}

static inline bool sluice_shape_huge(const struct sluice_shape *shape)
{
	return shape->flags & SLUICE_SHAPE_UNBOUNDED || shape->max_size > SLUICE_RING_MAX_MESSAGE;
}

static inline bool sluice_shape_valid(const struct sluice_shape *shape)
{
	if (shape->capacity > SLUICE_RING_MAX_CAPACITY ||
	    shape->max_size > SLUICE_RING_MAX_HUGE_MESSAGE ||
	    shape->max_held - 1 >= SLUICE_RING_MAX_HELD ||
	    shape->max_returns - 1 >= SLUICE_RING_MAX_RETURNS)
		return false;
	if (sluice_shape_huge(shape) ? shape->part_bits < SLUICE_RING_MIN_PART_BITS ||
					       shape->part_bits > SLUICE_RING_MAX_PART_BITS :
				       shape->part_bits)
		return false;
	switch (shape->flags) {
	case 0:
		return true;
	case SLUICE_SHAPE_STREAM:
		return shape->capacity && shape->max_size && !sluice_shape_huge(shape);
	case SLUICE_SHAPE_BROADCAST:
		return shape->capacity;
	case SLUICE_SHAPE_UNBOUNDED:
		return shape->capacity == SLUICE_RING_FIRST_LEVEL;
	}
	return false;
}

/* Returns the size of the core. */
static inline __u64 sluice_lay_out_core(struct sluice_ring *ring)
{
	__u32 max_size = ring->shape.max_size;

	ring->slot_size = sizeof(struct sluice_slot) + max_size <= 64 ? 64 : 128;
	ring->inline_size = ring->slot_size - sizeof(struct sluice_slot);
	ring->participants_offset = sizeof(*ring->header) +
				    ring->levels * sizeof(ring->header->cursors[0]);
	ring->slots_offset = sluice_round_up(
		ring->participants_offset +
			ring->participants * sizeof(struct sluice_participant_record),
		128);
	ring->areas_offset = ring->slots_offset + (__u64)ring->all_slots * ring->slot_size;
	ring->area_size = 0;
	if (max_size > ring->inline_size) {
		ring->areas_offset = sluice_round_up(ring->areas_offset, 4096);
		ring->area_size = sluice_least(
			sluice_least(sluice_round_up(max_size, 128), SLUICE_RING_MAX_AREA),
			SLUICE_RING_AREA_BYTES / ring->slots & ~127U);
	}
	return ring->areas_offset + (__u64)ring->slots * ring->area_size;
}

/* Returns the size of the class's part. */
static inline __u64 sluice_lay_out_class(struct sluice_class *class, __u32 count, __u64 size)
{
	__u32 offset = sizeof(struct sluice_buffer_pool), words = count;

	class->count = count;
	class->depth = 0;
	do {
		words = (words + 31) / 32;
		class->bitmap[class->depth++] = offset;
		offset += sluice_round_up(words * sizeof(__u32), 128);
	} while (words > 1);
	class->descriptors = offset;
	class->data = sluice_round_up(offset + count * sizeof(struct sluice_buffer),
				      SLUICE_RING_PAGE);
	return class->data + count * size;
}

/* Enough for every participant, and for every request that the ring can have at once. */
static inline __u32 sluice_ring_max_calls(const struct sluice_ring *ring)
{
	return sluice_least(SLUICE_RING_CALLS,
			    ring->all_slots + ring->shape.max_held + SLUICE_RING_PARTICIPANTS);
}

static inline void sluice_add_part(struct sluice_ring *ring, __u32 part, __u64 size)
{
	ring->part_offset[part + 1] = ring->part_offset[part] +
				      sluice_round_up(size, SLUICE_RING_PAGE);
	ring->bytes = ring->part_offset[part + 1];
}

/* Fills in all but @ring->header. Returns -EINVAL or -EFBIG if there can be no such ring. */
static inline int sluice_ring_lay_out(struct sluice_ring *ring, const struct sluice_shape *shape,
				      __u32 participants)
{
	bool unbounded = shape->flags & SLUICE_SHAPE_UNBOUNDED, huge = sluice_shape_huge(shape);
	__u32 buffers = (unbounded ? SLUICE_RING_MAX_CAPACITY : shape->capacity) + shape->max_held +
			SLUICE_RING_SPARE_BUFFERS;

	if (!sluice_shape_valid(shape))
		return -EINVAL;
	if (!huge && (__u64)shape->capacity * shape->max_size > SLUICE_RING_MAX_BYTES)
		return -EFBIG;

	ring->shape = *shape;
	ring->participants = participants;
	ring->slots = shape->capacity ?: 1;
	/* One level fits in 2^18 bytes, and each further one needs two more bits. */
	ring->levels = unbounded ? sluice_least(SLUICE_RING_LEVELS, (shape->part_bits - 16) / 2) :
				   1;
	ring->all_slots = sluice_level_base(ring, ring->levels - 1) +
			  sluice_level_slots(ring, ring->levels - 1);
	ring->index_bits = sluice_bits_for(sluice_level_slots(ring, ring->levels - 1));
	/* Below the lap: 15 bits, and then a participant's identity or a buffer's id. */
	ring->lap_shift = 15 + sluice_most(22, 5 + sluice_bits_for(buffers));
	ring->start_mask = shape->flags & SLUICE_SHAPE_STREAM ?
				   (1ULL << ring->lap_shift) - (1 << 15) :
				   0;
	ring->classes = sluice_class_of(shape->max_size) + 1;
	ring->calls_offset = sluice_round_up(shape->max_held * sizeof(struct sluice_hold), 256);

	ring->part_offset[SLUICE_PART_CORE] = 0;
	sluice_add_part(ring, SLUICE_PART_CORE, sluice_lay_out_core(ring));
	sluice_add_part(
		ring, SLUICE_PART_TABLES,
		ring->calls_offset +
			(shape->flags & SLUICE_SHAPE_BROADCAST ?
				 SLUICE_RING_SUBSCRIBERS * sizeof(struct sluice_subscriber) :
				 sluice_ring_max_calls(ring) * sizeof(struct sluice_call_entry)));
	for (__u32 class = 0; class < ring->classes; class ++) {
		__u64 size = sluice_class_size(class);

		if (huge)
			buffers = sluice_least(buffers, (1ULL << shape->part_bits) / size);
		sluice_add_part(ring, SLUICE_PART_CLASS + class,
				sluice_lay_out_class(&ring->class[class], buffers, size));
	}
	return 0;
}

#endif
