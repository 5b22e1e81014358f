/* SPDX-License-Identifier: MIT */
/* One simulated cache: a store, its counts, and what it passes to the level below. */
#ifndef SIM_LEVEL_H
#define SIM_LEVEL_H

#include "access.h"
#include "geometry.h"

enum miss_class {
	MISS_COMPULSORY,
	MISS_CAPACITY,
	MISS_CONFLICT,
	MISS_COHERENCE,
	MISS_CLASSES
};

struct counts {
	uint64_t hits, misses, evictions;
	uint64_t writebacks;	 /* dirty lines written to the level below */
	uint64_t write_throughs; /* writes passed on at once */
	uint64_t classes[MISS_CLASSES];
};

struct level {
	struct geometry geometry;
	struct store store;
	struct timeline *timeline; /* which level_run_plain() may put in its place */
	struct counts counts;
	struct level *below; /* NULL: memory */

	/* To classify misses: a fully associative LRU cache of this size, and the lines seen. */
	struct store ideal;
	GHashTable *seen;
};

/* A line that was pushed out; its state is 0 if the slot was empty. */
struct eviction {
	uint64_t line;
	uint8_t state;
};

void level_init(struct level *level, const struct geometry *geometry, struct level *below,
		bool classify, uint32_t seed);
void level_destroy(struct level *level);

/* One read or write, with all that follows from it below. @level may be NULL, for memory. */
struct eviction level_access(struct level *level, uint64_t address, bool write);
/* Gives the counts that level_access() would, several times faster. For level_is_plain() only. */
void level_run_plain(struct level *level, const struct access *accesses, size_t count);
bool level_is_plain(const struct level *level);

enum look {
	LOOK_USUAL,
	LOOK_AROUND,	  /* a miss will not bring the line in */
	LOOK_INVALIDATED, /* another core's write took the line away */
};

/* The steps of an access, for a coherence protocol to put its own between. */
struct place level_look_up(struct level *level, uint64_t line, enum look look);
struct eviction level_fill(struct level *level, struct place *place, uint64_t line);
void level_write_back(struct level *level, uint64_t line);

#endif
