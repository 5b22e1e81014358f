/* SPDX-License-Identifier: MIT */
/* From a process's address to a place in a file, and from there to a function and a line. */
#ifndef TRACE_SYMBOLS_H
#define TRACE_SYMBOLS_H

#include <glib.h>
#include <stdint.h>

/* Paths and names are interned strings, so they compare by address and are never freed. */
struct mapping {
	uint64_t start, end, offset;
	const char *path;
};

struct place {
	const char *path; /* NULL if the address was in no known mapping */
	uint64_t offset;
};

struct symbol {
	const char *function; /* NULL if unknown */
	const char *source;   /* NULL without debug information */
	int line;
};

struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

/* Call these in the order in which things happened. */
void symbols_map(struct symbols *symbols, uint32_t pid, struct mapping mapping);
void symbols_fork(struct symbols *symbols, uint32_t parent, uint32_t child);
void symbols_exec(struct symbols *symbols, uint32_t pid);
struct place symbols_locate(struct symbols *symbols, uint32_t pid, uint64_t address);

struct symbol symbols_resolve(struct symbols *symbols, struct place place);

#endif
