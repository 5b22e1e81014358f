// SPDX-License-Identifier: MIT
#include "level.h"

#include "timeline.h"

#define TIMELINE_FROM 16384 /* lines; with fewer, it gains little or loses */
#define PREFETCH_AHEAD 8
#define PREFETCH_FROM 8192 /* lines; a smaller store stays in the caches */

/* Which of 64 neighbouring lines have been seen. The key comes first, for g_int64_hash(). */
struct seen_group {
	uint64_t group;
	uint64_t lines;
};

void level_init(struct level *level, const struct geometry *geometry, struct level *below,
		bool classify, uint32_t seed)
{
	*level = (struct level){ .geometry = *geometry, .below = below };
	store_init(&level->store, geometry->sets, geometry->ways, geometry->policy, seed);
	if (!classify)
		return;
	store_init(&level->ideal, 1, geometry->sets * geometry->ways, POLICY_LRU, seed);
	level->seen = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

void level_destroy(struct level *level)
{
	store_destroy(&level->store);
	store_destroy(&level->ideal);
	g_clear_pointer(&level->timeline, timeline_free);
	g_clear_pointer(&level->seen, g_hash_table_unref);
}

static bool was_seen(struct level *level, uint64_t line, bool mark)
{
	struct seen_group key = { line / 64, 0 };
	struct seen_group *seen = g_hash_table_lookup(level->seen, &key);
	uint64_t bit = 1ull << line % 64, before = seen ? seen->lines : 0;

	if (!seen) {
		seen = g_memdup2(&key, sizeof(key));
		g_hash_table_add(level->seen, seen);
	}
	seen->lines |= mark ? bit : 0;
	return before & bit;
}

static void classify(struct level *level, uint64_t line, bool hit, enum look look)
{
	bool ideal_hit = look != LOOK_AROUND || store_find(&level->ideal, line).slot != NO_SLOT;

	ideal_hit = ideal_hit && store_use(&level->ideal, line);
	if (hit)
		return;
	if (look == LOOK_INVALIDATED)
		level->counts.classes[MISS_COHERENCE]++;
	else if (ideal_hit)
		level->counts.classes[MISS_CONFLICT]++;
	else if (was_seen(level, line, look != LOOK_AROUND))
		level->counts.classes[MISS_CAPACITY]++;
	else
		level->counts.classes[MISS_COMPULSORY]++;
}

struct place level_look_up(struct level *level, uint64_t line, enum look look)
{
	struct place place = store_find(&level->store, line);
	bool hit = place.slot != NO_SLOT;

	if (hit)
		store_hit(&level->store, place);
	level->counts.hits += hit;
	level->counts.misses += !hit;
	if (level->seen)
		classify(level, line, hit, look);
	return place;
}

/*
 * Written data sinks to the first write-back level that holds its line, or to memory. It is no
 * access there: it brings no line in and makes none newer.
 */
static void sink_write(struct level *level, uint64_t address)
{
	for (; level; level = level->below) {
		struct place place = store_find(&level->store,
						address >> level->geometry.line_shift);

		if (place.slot != NO_SLOT && !level->geometry.write_through) {
			level->store.states[place.slot] |= LINE_DIRTY;
			return;
		}
		level->counts.write_throughs++;
	}
}

void level_write_back(struct level *level, uint64_t line)
{
	level->counts.writebacks++;
	sink_write(level->below, line << level->geometry.line_shift);
}

struct eviction level_fill(struct level *level, struct place *place, uint64_t line)
{
	struct store *store = &level->store;
	struct eviction old;

	*place = store_victim(store, place->set);
	old = (struct eviction){ store->lines[place->slot], store->states[place->slot] };
	level->counts.evictions += old.state & LINE_VALID;
	if (old.state & LINE_DIRTY)
		level_write_back(level, old.line);
	store_put(store, *place, line, LINE_VALID);
	return old;
}

struct eviction level_access(struct level *level, uint64_t address, bool write)
{
	struct eviction old = {};
	struct place place;
	uint64_t line;
	bool around;

	if (!level)
		return old;
	line = address >> level->geometry.line_shift;
	around = write && level->geometry.write_around;
	place = level_look_up(level, line, around ? LOOK_AROUND : LOOK_USUAL);
	if (place.slot == NO_SLOT) {
		level_access(level->below, address, around);
		if (around) {
			level->counts.write_throughs++;
			return old;
		}
		old = level_fill(level, &place, line);
	}
	if (write && level->geometry.write_through)
		sink_write(level, address);
	else if (write)
		level->store.states[place.slot] |= LINE_DIRTY;
	return old;
}

bool level_is_plain(const struct level *level)
{
	return !level->below && !level->seen && !level->geometry.write_around;
}

static __always_inline void run_store(struct level *level, const struct access *accesses,
				      size_t count, bool wide, enum policy policy)
{
	/* Copies, which the compiler can keep in registers. */
	const uint8_t dirty = level->geometry.write_through ? 0 : LINE_DIRTY;
	const unsigned int shift = level->geometry.line_shift;
	uint64_t misses = 0, evictions = 0, writebacks = 0;
	struct store store = level->store;
	bool large = wide && store.sets * store.ways > PREFETCH_FROM;

	G_STATIC_ASSERT((int)ACCESS_WRITE == (int)LINE_DIRTY);
	store.wide = wide;
	store.policy = policy;
	for (size_t i = 0; i < count; i++) {
		uint64_t line = accesses[i].address >> shift;
		struct place place = store_find(&store, line);
		uint8_t kind = accesses[i].kind;

		if (large && i + 2 * PREFETCH_AHEAD < count)
			store_prefetch(&store, accesses[i + PREFETCH_AHEAD].address >> shift,
				       accesses[i + 2 * PREFETCH_AHEAD].address >> shift);
		if (place.slot != NO_SLOT) {
			/* Later loads may have to wait for a store, so it is made only if need be. */
			bool dirtied = kind & dirty & ~store.states[place.slot];

			store_hit(&store, place);
			if (dirtied)
				store.states[place.slot] |= LINE_DIRTY;
			continue;
		}
		place = store_victim(&store, place.set);
		misses++;
		evictions += store.states[place.slot] & LINE_VALID;
		writebacks += !!(store.states[place.slot] & LINE_DIRTY);
		store_put(&store, place, line, LINE_VALID | (kind & dirty));
	}
	level->counts.misses += misses;
	level->counts.evictions += evictions;
	level->counts.writebacks += writebacks;
}

static void prefer_timeline(struct level *level)
{
	const struct store *store = &level->store;

	if (store->sets != 1 || store->policy != POLICY_LRU || store->ways < TIMELINE_FROM ||
	    store->ways > TIMELINE_MAX_LINES)
		return;
	store_destroy(&level->store);
	level->store = (struct store){};
	level->timeline = timeline_new(level->geometry.ways);
}

__cloned void level_run_plain(struct level *level, const struct access *accesses, size_t count)
{
	const struct store *store = &level->store;
	uint64_t modifies = 0, writes = 0, misses = level->counts.misses;

	prefer_timeline(level);
	/* Constant arguments give the two usual stores a loop of their own. */
	if (level->timeline)
		timeline_run(level->timeline, &level->geometry, accesses, count, &level->counts);
	else if (store->policy != POLICY_LRU)
		run_store(level, accesses, count, store->wide, store->policy);
	else if (store->wide)
		run_store(level, accesses, count, true, POLICY_LRU);
	else
		run_store(level, accesses, count, false, POLICY_LRU);

	for (size_t i = 0; i < count; i++) {
		modifies += accesses[i].kind == ACCESS_MODIFY;
		writes += !!(accesses[i].kind & ACCESS_WRITE);
	}
	/* The write of a modify finds the line that its read has just used. */
	level->counts.hits += count + modifies - (level->counts.misses - misses);
	level->counts.write_throughs += level->geometry.write_through ? writes : 0;
}
