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

/* What a line alone does not say: the user's options, and what earlier lines have shown. */
struct dialect {
	unsigned int radix; /* of addresses without 0x; 0 for the format's own */
	bool words_allowed; /* as keys, which have no neighbours to share a line with */
	const char *key;    /* CSV: the column's name or its number from 1; NULL to look for one */

	bool hex_seen;	     /* an address that cannot be decimal */
	bool radix_matters;  /* an address that would be another in decimal */
	uint64_t words;	     /* keys that are not numbers */
	char separator;	     /* CSV: 0 until the header or the first row has been read */
	size_t column;	     /* CSV: the key's, from 0 */
	char assumption[80]; /* CSV: a guess that the user should hear of, or "" */
};

/*
 * Reads a line without its leading and trailing blanks, in any of its spellings. Returns NULL, or
 * what is wrong with it. Sets the core only if the line names one, and no kind for a header.
 */
typedef const char *parse_fn(struct dialect *dialect, const char *line, struct access *access);

struct format {
	const char *name;
	const char *example;
	unsigned int radix;
	bool radix_in_doubt; /* some tools write this format in decimal */
	parse_fn *parse;
	/*
	 * The fast path, or NULL: reads lines for as long as they are spelt the usual way, and
	 * returns how many. Appends to @out what parse() would give, less the kinds in @drop.
	 */
	size_t (*scan)(struct lines lines, uint8_t core, uint8_t drop, struct access **out);
};

enum {
	FORMAT_LACKEY,
	FORMAT_DIN,
	FORMAT_KEYS,
	FORMAT_PIN,
	FORMAT_COURSE,
	FORMAT_CSV,
	FORMATS
};

extern const struct format formats[FORMATS];

/* That of the first record, or NULL. */
const struct format *format_guess(const struct dialect *dialect, const char *line);

parse_fn parse_key, parse_csv;

size_t scan_lackey(struct lines lines, uint8_t core, uint8_t drop, struct access **out);
size_t scan_din(struct lines lines, uint8_t core, uint8_t drop, struct access **out);
size_t scan_keys(struct lines lines, uint8_t core, uint8_t drop, struct access **out);
/* Writes the offset of each newline to @ends, and up to 64 more after them. Returns how many. */
size_t scan_newlines(const char *text, size_t from, size_t to, uint32_t *ends);

#endif
