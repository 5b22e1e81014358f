/* SPDX-License-Identifier: MIT */
/* The trace formats: how one line of each is read. */
#ifndef SIM_FORMAT_H
#define SIM_FORMAT_H

#include <stdbool.h>

#include "access.h"

/* A scanner may read this far past the end of a line, and one byte before it. */
#define SCAN_OVERREAD 64

/* Lines in a buffer: line i lies between the newlines at text[ends[i - 1]] and text[ends[i]]. */
struct lines {
	const char *text;
	const uint32_t *ends;
	size_t count;
};

struct format {
	const char *name;
	const char *example;
	/*
	 * Reads a line without its leading and trailing blanks, in any of its spellings. Returns
	 * NULL, or what is wrong with it. Sets the core only if the line names one.
	 */
	const char *(*parse)(const char *line, struct access *access);
	/*
	 * The fast path: reads lines for as long as they are spelt the usual way, and returns how
	 * many. Appends to @out what parse() would give, less the kinds in @drop.
	 */
	size_t (*scan)(struct lines lines, uint8_t core, uint8_t drop, struct access **out);
};

#define FORMATS 3
extern const struct format formats[FORMATS];

size_t scan_lackey(struct lines lines, uint8_t core, uint8_t drop, struct access **out);
size_t scan_din(struct lines lines, uint8_t core, uint8_t drop, struct access **out);
size_t scan_keys(struct lines lines, uint8_t core, uint8_t drop, struct access **out);
/* Writes the offset of each newline to @ends, and up to 64 more after them. Returns how many. */
size_t scan_newlines(const char *text, size_t from, size_t to, uint32_t *ends);

#endif
