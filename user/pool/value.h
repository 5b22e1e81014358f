/* SPDX-License-Identifier: MIT */
/* Values: immutable, reference-counted bytes. Large ones are in the heap, and are not copied. */
#ifndef SLUICE_POOL_VALUE_H
#define SLUICE_POOL_VALUE_H

#include "heap.h"

struct value {
	unsigned int count; /* atomic */
	size_t size;
	char *data;
	struct heap *heap; /* NULL unless the bytes are in @lease */
	struct lease lease;
	_Alignas(16) char bytes[];
};

/* memcpy(), but quicker for a very large size. */
void copy_bytes(void *to, const void *from, size_t size);

/* These give NULL if memory is short. */
struct value *value_new(struct heap *heap, size_t size);
struct value *value_copy(struct heap *heap, const void *data, size_t size);
struct value *value_accept(struct heap *heap, int hold, size_t size);

/* For the reason of a failure: cut to SLUICE_MAX_REASON, with a NUL. NULL if memory is short. */
struct value *value_of_text(const char *text);

/* All of these take NULL for the empty value. */
struct value *value_get(struct value *value);
void value_put(struct value *value);

static inline size_t value_size(const struct value *value)
{
	return value ? value->size : 0;
}

static inline const char *value_data(const struct value *value)
{
	static _Alignas(16) const char nothing[1];

	return value ? value->data : nothing;
}

#endif
