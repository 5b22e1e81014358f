/* SPDX-License-Identifier: MIT */
/* The shape of a simulated cache, and how users write it. */
#ifndef SIM_GEOMETRY_H
#define SIM_GEOMETRY_H

#include "store.h"

struct geometry {
	uint32_t sets, ways;
	unsigned int line_shift;
	enum policy policy;
	bool write_through;
	bool write_around; /* a write that misses does not bring the line in */
};

extern const char *const policy_names[POLICIES];

/* Each returns NULL, or a message for g_free(). */

/* No @ways means fully associative. */
char *geometry_set(struct geometry *geometry, uint64_t size, uint64_t ways, uint64_t line);
/* "SIZE:WAYS:LINE[:WORD...]". What no word changes is left as it was. */
char *geometry_parse(struct geometry *geometry, const char *text);
/* "ENTRIES[:WAYS]", fully associative by default. */
char *geometry_parse_pages(struct geometry *geometry, const char *text, uint64_t page);

static inline uint64_t geometry_line(const struct geometry *geometry)
{
	return 1ull << geometry->line_shift;
}

static inline uint64_t geometry_size(const struct geometry *geometry)
{
	return (uint64_t)geometry->sets * geometry->ways << geometry->line_shift;
}

#endif
