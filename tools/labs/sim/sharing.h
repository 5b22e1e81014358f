/* SPDX-License-Identifier: MIT */
/*
 * Tells true sharing from false. A miss on a line that another core's write took away is false
 * sharing unless the core then uses a byte that others wrote meanwhile.
 */
#ifndef SIM_SHARING_H
#define SIM_SHARING_H

#include <glib.h>
#include <stdbool.h>

#include "access.h"

/* A line that has been invalidated. A mask of bytes has a bit for each byte, or each 64th. */
struct shared_line {
	uint64_t line; /* first, for g_int64_hash() */
	uint64_t false_misses, true_misses;
	uint64_t stale;	  /* cores that have lost it and not missed it yet */
	uint64_t suspect; /* cores whose last miss counts as false so far */
	struct {
		uint64_t used;	 /* bytes */
		uint64_t unseen; /* bytes that others wrote and this core has not needed yet */
	} cores[];
};

struct sharing {
	GHashTable *lines;
	unsigned int cores, line_shift;
};

void sharing_init(struct sharing *sharing, unsigned int cores, unsigned int line_shift);
void sharing_destroy(struct sharing *sharing);

bool sharing_is_stale(const struct sharing *sharing, uint64_t line, unsigned int core);
void sharing_invalidated(struct sharing *sharing, uint64_t line, unsigned int core);
/* Call it after the invalidations that the access caused. */
void sharing_access(struct sharing *sharing, const struct access *access, bool write, bool miss);

/* The lines that have false misses, the worst first. */
GPtrArray *sharing_false_lines(const struct sharing *sharing);
/* Such as "core 0: 0-7; core 1: 8-15", for g_free(). */
char *sharing_describe(const struct sharing *sharing, const struct shared_line *shared);

#endif
