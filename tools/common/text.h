/* SPDX-License-Identifier: MIT */
/* Users' bytes as safe text, and quantities as people write and read them. */
#ifndef SLUICE_TOOLS_TEXT_H
#define SLUICE_TOOLS_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Both return malloc'd UTF-8, in which a byte that is not UTF-8 has become \xff or the like. */
char *text_valid(const char *bytes);
/* This one treats control characters so too: its result is safe in a terminal. */
char *text_printable(const char *bytes);
/* How many of a terminal's columns such a result takes. */
int text_width(const char *printable);
/* How often @byte is among @size @bytes. */
size_t text_count(const char *bytes, size_t size, char byte);

/* 4096, 4k, 4K, 4KiB, 1.5M; and 0.5, 500ms, 2m, in nanoseconds. 0, -EINVAL or -ERANGE. */
int parse_size(const char *text, uint64_t *bytes);
int parse_time(const char *text, int64_t *ns);

/* The value of the option @name, such as "--capacity". A bad one ends the program with status 2. */
uint64_t option_size(const char *name, const char *text, uint64_t min, uint64_t max);
int64_t option_time(const char *name, const char *text);
int64_t option_integer(const char *name, const char *text, int64_t min, int64_t max);
double option_real(const char *name, const char *text, double min, double max);
/* The index of the row of @table whose first member, a string, is @text. */
#define option_choice(name, text, table) \
	option_choice_of(name, text, table, sizeof(table) / sizeof((table)[0]), sizeof((table)[0]))
size_t option_choice_of(const char *name, const char *text, const void *table, size_t count,
			size_t row_size);

/* Returned by value, to be used in place: printf("%s", format_size(n).text). */
struct figure {
	char text[32];
};

struct figure format_size(double bytes);   /* "1.5 MiB" */
struct figure format_time(double seconds); /* "250 us" */

#endif
