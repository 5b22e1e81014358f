/* SPDX-License-Identifier: MIT */
/* The placeholders of a command, such as {} and {2.}: how they are spelled, and what they mean. */
#ifndef SLUICE_TOOLS_MAP_PLACEHOLDER_H
#define SLUICE_TOOLS_MAP_PLACEHOLDER_H

#include "values.h"

enum placeholder_kind {
	WHOLE_VALUE,
	WITHOUT_EXTENSION,
	BASE_NAME,
	FOLDER,
	BASE_WITHOUT_EXTENSION,
	JOB_NUMBER,
	SLOT_NUMBER
};

/* Where in a shell script it stands. */
enum quoting {
	UNQUOTED,
	IN_SINGLE_QUOTES,
	IN_DOUBLE_QUOTES,
	IN_HERE_DOCUMENT,
	IN_ARITHMETIC
};

struct placeholder {
	size_t start, end;	     /* in the text that has it */
	size_t word_start, word_end; /* what -X repeats for each input */
	enum placeholder_kind kind;
	int position; /* of its value, from 1 or from -1; 0 for all values */
	enum quoting quoting;
	bool joined; /* several values must make one word, as in an assignment */
};

/* Starts as zeros. */
struct placeholders {
	struct placeholder *list;
	size_t count;
};

struct placeholder_syntax {
	const char *whole; /* what stands for the value in place of {}, or NULL */
	int max_position;  /* {3} is text if this is less than 3 */
};

/* Whether a placeholder starts at @text[@at]. If so, it is described in @out. */
bool placeholder_at(const struct placeholder_syntax *syntax, const char *text, size_t at,
		    struct placeholder *out);
void placeholders_add(struct placeholders *all, const struct placeholder *placeholder);

static inline bool placeholder_takes_value(const struct placeholder *placeholder)
{
	return placeholder->kind < JOB_NUMBER;
}

/* Adds to @to the part of @value that @kind asks for. */
void placeholder_add_part(struct buffer *to, enum placeholder_kind kind, const char *value);

#endif
