// SPDX-License-Identifier: MIT
#include "store.h"

/* A nearly empty hash table keeps the search's branches predictable, while it fits in a cache. */
#define SPARSE_BITS 15

static void init_narrow(struct store *store)
{
	store->narrow = g_new0(struct narrow_set, store->sets);
	for (uint32_t set = 0; set < store->sets; set++)
		store->narrow[set].order = 0xfedcba9876543210;
}

static void init_wide(struct store *store)
{
	uint32_t ways = store->ways, slots = store->sets * ways;
	unsigned int bits = MAX(g_bit_storage(slots) + 1, SPARSE_BITS);

	store->bucket_shift = 64 - bits;
	store->buckets = g_new(uint32_t, 1ul << bits);
	memset(store->buckets, 0xff, sizeof(uint32_t) << bits);
	store->newest = g_new(uint32_t, store->sets);
	store->links = g_new(struct wide_link, slots);
	for (uint32_t set = 0; set < store->sets; set++) {
		uint32_t first = set * ways;

		store->newest[set] = first + ways - 1;
		for (uint32_t way = 0; way < ways; way++) {
			store->links[first + way].newer = first + (way + 1) % ways;
			store->links[first + way].older = first + (way + ways - 1) % ways;
		}
	}
}

void store_init(struct store *store, uint32_t sets, uint32_t ways, enum policy policy,
		uint32_t seed)
{
	*store = (struct store){
		.sets = sets,
		.ways = ways,
		.wide = ways > STORE_NARROW,
		.policy = policy,
		.lines = g_new0(uint64_t, (size_t)sets * ways),
		.states = g_new0(uint8_t, (size_t)sets * ways),
		.rand = g_rand_new_with_seed(seed),
	};
	if (store->wide)
		init_wide(store);
	else
		init_narrow(store);
}

void store_destroy(struct store *store)
{
	g_free(store->lines);
	g_free(store->states);
	g_free(store->narrow);
	g_free(store->links);
	g_free(store->newest);
	g_free(store->buckets);
	g_clear_pointer(&store->rand, g_rand_free);
}

/* Makes the slot the newest, then turns the set's order by one so that it is the oldest. */
void store_remove(const struct store *store, struct place place)
{
	store_make_newest(store, place);
	if (store->wide) {
		store_unhash(store, place.slot);
		store->newest[place.set] = store->links[place.slot].older;
	} else {
		struct narrow_set *set = &store->narrow[place.set];
		uint64_t used = UINT64_MAX >> 4 * (STORE_NARROW - store->ways);
		uint64_t way = set->order & 15;

		set->fingerprints[way] = 0;
		set->order = (set->order & used) >> 4 | way << 4 * (store->ways - 1);
	}
	store->states[place.slot] = 0;
}

bool store_use(const struct store *store, uint64_t line)
{
	struct place place = store_find(store, line);

	if (place.slot == NO_SLOT) {
		store_put(store, store_victim(store, place.set), line, LINE_VALID);
		return false;
	}
	store_hit(store, place);
	return true;
}
