/* SPDX-License-Identifier: MIT */
/* Bytes that grow. They are always followed by a NUL, and the program ends if memory does. */
#ifndef SLUICE_TOOLS_MAP_BUFFER_H
#define SLUICE_TOOLS_MAP_BUFFER_H

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "common/command.h"

/* Starts as zeros. */
struct buffer {
	char *bytes;
	size_t size, room;
};

/* Returns the end, after which @more bytes fit. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
	if (buffer->size + more >= buffer->room) {
		buffer->room = 2 * buffer->size + more + 64;
		buffer->bytes = must(realloc(buffer->bytes, buffer->room));
	}
	return buffer->bytes + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	char *end = buffer_reserve(buffer, size);

	if (size)
		memcpy(end, bytes, size);
	end[size] = '\0';
	buffer->size += size;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_byte(struct buffer *buffer, char byte)
{
	buffer_add(buffer, &byte, 1);
}

/* Adds @text, and frees it. */
static inline void buffer_take_text(struct buffer *buffer, char *text)
{
	buffer_add_text(buffer, text);
	free(text);
}

static inline void buffer_drop_front(struct buffer *buffer, size_t size)
{
	buffer->size -= size;
	if (size)
		memmove(buffer->bytes, buffer->bytes + size, buffer->size + 1);
}

static inline void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){};
}

#endif
