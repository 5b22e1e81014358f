/* SPDX-License-Identifier: MIT */
/*
 * A store holds lines in sets and knows which to replace. It serves as a cache, a TLB or a pool of
 * page frames. Every operation takes constant time:
 *
 * - A narrow store, of up to 16 ways, finds a line by comparing one-byte fingerprints of the whole
 *   set at once, and keeps the set's order as sixteen nibbles.
 * - A wide store finds a line in a hash table, and keeps each set's order as a circular list.
 *
 * In both, a set's empty slots are its oldest, so they are filled first.
 */
#ifndef SIM_STORE_H
#define SIM_STORE_H

#include <glib.h>
#include <stdbool.h>
#include <sys/cdefs.h>

#include "bytes.h"

#define STORE_NARROW 16
#define STORE_MAX_LINES (1u << 26)
#define NO_SLOT UINT32_MAX

enum policy {
	POLICY_LRU,
	POLICY_FIFO,
	POLICY_RANDOM,
	POLICIES
};

/* A slot's state. It is empty if none is set. */
enum {
	LINE_VALID = 1,
	LINE_DIRTY = 2,
	LINE_SHARED = 4
};

struct narrow_set {
	uint8_t fingerprints[STORE_NARROW]; /* 0: empty */
	uint64_t order;			    /* ways, the newest in the lowest nibble */
};

struct wide_link {
	uint32_t newer, older;
	uint32_t chain; /* the next slot in this bucket */
};

struct store {
	uint32_t sets, ways;
	bool wide;
	enum policy policy;
	uint64_t *lines; /* by slot, as is states; set s starts at slot s * ways */
	uint8_t *states;
	GRand *rand;

	struct narrow_set *narrow;

	struct wide_link *links;
	uint32_t *newest; /* by set */
	uint32_t *buckets;
	unsigned int bucket_shift;
};

struct place {
	uint32_t set, slot;
};

void store_init(struct store *store, uint32_t sets, uint32_t ways, enum policy policy,
		uint32_t seed);
void store_destroy(struct store *store);
void store_remove(const struct store *store, struct place place);
/* Uses @line, putting it in if need be. Returns whether it was there. */
bool store_use(const struct store *store, uint64_t line);

static __always_inline uint64_t store_hash(uint64_t line)
{
	return line * 0x9e3779b97f4a7c15;
}

static __always_inline uint8_t store_fingerprint(uint64_t line)
{
	return MAX(store_hash(line) >> 56, 1);
}

static __always_inline uint32_t *store_bucket(const struct store *store, uint64_t line)
{
	return &store->buckets[store_hash(line) >> store->bucket_shift];
}

/* The set of @line, and its slot or NO_SLOT. */
static __always_inline struct place store_find(const struct store *store, uint64_t line)
{
	uint32_t mask = store->sets - 1;
	uint32_t set = G_UNLIKELY(store->sets & mask) ? line % store->sets : line & mask;
	uint32_t slot;

	if (store->wide) {
		slot = *store_bucket(store, line);
		while (slot != NO_SLOT && store->lines[slot] != line)
			slot = store->links[slot].chain;
		return (struct place){ set, slot };
	}
	for (mask = bytes_equal(store->narrow[set].fingerprints, store_fingerprint(line)); mask;
	     mask &= mask - 1) {
		slot = set * store->ways + __builtin_ctz(mask);
		if (G_LIKELY(store->lines[slot] == line))
			return (struct place){ set, slot };
	}
	return (struct place){ set, NO_SLOT };
}

/* For a wide store: fetches the bucket of a @later line, and the slot of one that comes @soon. */
static __always_inline void store_prefetch(const struct store *store, uint64_t soon, uint64_t later)
{
	uint32_t slot = MIN(*store_bucket(store, soon), store->sets * store->ways - 1);

	__builtin_prefetch(store_bucket(store, later));
	__builtin_prefetch(&store->lines[slot]);
	__builtin_prefetch(&store->links[slot]);
}

static __always_inline uint64_t nibble_to_front(uint64_t order, uint64_t way)
{
	const uint64_t ones = 0x1111111111111111;
	uint64_t others = order ^ way * ones;
	uint64_t zeros = (others - ones) & ~others & ones << 3;
	uint64_t moved = zeros ^ (zeros - 1);

	return (order & ~moved) | (order << 4 & moved) | way;
}

static __always_inline void store_make_newest(const struct store *store, struct place place)
{
	struct wide_link *links = store->links;
	uint32_t newest, oldest, newer, older;

	if (!store->wide) {
		uint64_t *order = &store->narrow[place.set].order;

		*order = nibble_to_front(*order, place.slot - place.set * store->ways);
		return;
	}
	newest = store->newest[place.set];
	oldest = links[newest].newer;
	store->newest[place.set] = place.slot;
	/* The list is a circle, so its oldest slot is already beside its newest. */
	if (place.slot == oldest || place.slot == newest)
		return;
	newer = links[place.slot].newer;
	older = links[place.slot].older;
	links[newer].older = older;
	links[older].newer = newer;
	links[place.slot].newer = oldest;
	links[place.slot].older = newest;
	links[oldest].older = place.slot;
	links[newest].newer = place.slot;
}

static __always_inline void store_hit(const struct store *store, struct place place)
{
	if (store->policy == POLICY_LRU)
		store_make_newest(store, place);
}

/* The slot of @set that the next line will take. */
static __always_inline struct place store_victim(const struct store *store, uint32_t set)
{
	uint32_t first = set * store->ways;
	uint32_t slot = store->wide ?
				store->links[store->newest[set]].newer :
				first + (store->narrow[set].order >> 4 * (store->ways - 1) & 15);

	if (store->policy == POLICY_RANDOM && store->states[slot])
		slot = first + g_rand_int_range(store->rand, 0, store->ways);
	return (struct place){ set, slot };
}

static __always_inline void store_unhash(const struct store *store, uint32_t slot)
{
	uint32_t *from = store_bucket(store, store->lines[slot]);

	while (*from != slot)
		from = &store->links[*from].chain;
	*from = store->links[slot].chain;
}

/* Puts @line in place of whatever is at @place. */
static __always_inline void store_put(const struct store *store, struct place place, uint64_t line,
				      uint8_t state)
{
	store_make_newest(store, place);
	if (store->wide) {
		uint32_t *bucket = store_bucket(store, line);

		if (store->states[place.slot])
			store_unhash(store, place.slot);
		store->links[place.slot].chain = *bucket;
		*bucket = place.slot;
	} else {
		store->narrow[place.set].fingerprints[place.slot - place.set * store->ways] =
			store_fingerprint(line);
	}
	store->lines[place.slot] = line;
	store->states[place.slot] = state;
}

#endif
