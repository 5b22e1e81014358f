/* SPDX-License-Identifier: MIT */
/* From a process's address to a place in a file, and from there to a function and a line. */
#ifndef TRACE_SYMBOLS_H
#define TRACE_SYMBOLS_H

#include <elfutils/libdwfl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A mapped file. Paths and names are interned, so they compare by address and are never freed. */
struct object {
	const char *path;
	uint64_t inode;

	/* Private. */
	uint32_t pid; /* a process that has mapped it, and so can find it */
	struct object_file *file;
};

struct mapping {
	uint64_t start, end, offset;
	struct object *object;
};

struct place {
	struct object *object; /* NULL if the address was in no known mapping */
	uint64_t offset;
};

struct symbol {
	uint64_t address;     /* as addr2line takes it */
	const char *function; /* demangled; NULL if unknown */
	const char *source;   /* NULL without debug information */
	int line;
};

/* A separate file of debug information, such as libc's, takes tenths of a second to unpack. */
enum lines {
	OWN_LINES,
	ALL_LINES
};

struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);
struct object *symbols_object(struct symbols *symbols, const char *path, uint64_t inode);

/* Call these in the order in which things happened. A process that is not known is read in /proc. */
void symbols_expect(struct symbols *symbols, uint32_t pid);
void symbols_map(struct symbols *symbols, uint32_t pid, struct mapping mapping);
void symbols_fork(struct symbols *symbols, uint32_t parent, uint32_t child);
void symbols_exec(struct symbols *symbols, uint32_t pid);
void symbols_exit(struct symbols *symbols, uint32_t pid);
void symbols_forget_processes(struct symbols *symbols);
struct place symbols_locate(struct symbols *symbols, uint32_t pid, uint64_t address);

struct symbol symbols_resolve(struct symbols *symbols, struct place place, enum lines lines);
/* The static variable at @address, such as "locks+40", or "". Valid until the next call. */
const char *symbols_variable(struct symbols *symbols, uint32_t pid, uint64_t address);
/* Adds the file of @place to @dwfl, so that the place is at @address. */
void symbols_report(struct symbols *symbols, struct place place, uint64_t address, Dwfl *dwfl);

#endif
