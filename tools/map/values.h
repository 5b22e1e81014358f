/* SPDX-License-Identifier: MIT */
/*
 * A job has one or more inputs, and an input has one or more values: one for each list or column.
 * They are kept as flat bytes, to be sent and hashed as they are. A value is a mark, its text and a
 * NUL, and the mark says whether it starts an input.
 */
#ifndef SLUICE_TOOLS_MAP_VALUES_H
#define SLUICE_TOOLS_MAP_VALUES_H

#include <stdbool.h>

#include "buffer.h"

/* With its NUL, the most that Linux passes as one argument. */
#define LONGEST_VALUE (128 * 1024 - 1)

enum value_mark {
	STARTS_INPUT = 1,
	CONTINUES_INPUT
};

struct values {
	const char *bytes;
	size_t size;
};

static inline void values_add(struct buffer *to, enum value_mark mark, const char *text,
			      size_t length)
{
	buffer_add_byte(to, (char)mark);
	buffer_add(to, text, length);
	buffer_add_byte(to, '\0');
}

static inline struct values values_of(const struct buffer *buffer)
{
	return (struct values){ buffer->bytes, buffer->size };
}

/* These two move the first value, or the first input, from @rest to @out. False if there is none. */
static inline bool values_next(struct values *rest, struct values *out)
{
	if (!rest->size)
		return false;
	*out = (struct values){ rest->bytes, strlen(rest->bytes) + 1 };
	*rest = (struct values){ rest->bytes + out->size, rest->size - out->size };
	return true;
}

static inline bool values_next_input(struct values *rest, struct values *out)
{
	struct values more;

	if (!values_next(rest, out))
		return false;
	while (rest->size && *rest->bytes == CONTINUES_INPUT && values_next(rest, &more))
		out->size += more.size;
	return true;
}

/* The text of the first value. */
static inline const char *values_text(struct values values)
{
	return values.bytes + 1;
}

static inline size_t values_count(struct values values)
{
	size_t count = 0;

	for (struct values value; values_next(&values, &value);)
		count++;
	return count;
}

#endif
