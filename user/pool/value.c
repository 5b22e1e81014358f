// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "message.h"
#include "thread.h"

/* Below this, two copies through an inbox cost less than a lease. */
#define MIN_SHARED_SIZE (32 * 1024)
/* One CPU cannot use all of the memory's bandwidth, and a copy this long repays a thread. */
#define MIN_SPLIT_SIZE (16 << 20)

static struct value *private_value(size_t size)
{
	struct value *value = malloc(sizeof(*value) + size);

	if (value) {
		value->count = 1;
		value->size = size;
		value->data = value->bytes;
		value->heap = NULL;
	}
	return value;
}

static struct value *shared_value(struct heap *heap, const struct lease *lease, size_t size)
{
	struct value *value = malloc(sizeof(*value));

	if (value)
		*value = (struct value){ 1, size, lease->view.address, heap, *lease };
	else
		heap_release(heap, lease);
	return value;
}

struct value *value_new(struct heap *heap, size_t size)
{
	struct lease lease;

	if (size >= MIN_SHARED_SIZE && heap_allocate(heap, size, &lease))
		return shared_value(heap, &lease, size);
	return private_value(size);
}

struct half {
	void *to;
	const void *from;
	size_t size;
};

static void *copy_half(void *context)
{
	const struct half *half = context;

	return memcpy(half->to, half->from, half->size);
}

void copy_bytes(void *to, const void *from, size_t size)
{
	struct half first = { to, from, size / 2 };
	pthread_t helper;

	if (size >= MIN_SPLIT_SIZE && !pool_thread(&helper, "pool-copy", copy_half, &first)) {
		memcpy((char *)to + first.size, (const char *)from + first.size, size - first.size);
		pthread_join(helper, NULL);
	} else if (size) {
		memcpy(to, from, size);
	}
}

struct value *value_copy(struct heap *heap, const void *data, size_t size)
{
	struct value *value = value_new(heap, size);

	if (value)
		copy_bytes(value->data, data, size);
	return value;
}

struct value *value_accept(struct heap *heap, int hold, size_t size)
{
	struct lease lease;

	return heap_accept(heap, hold, size, &lease) ? shared_value(heap, &lease, size) : NULL;
}

struct value *value_of_text(const char *text)
{
	size_t length = strnlen(text, SLUICE_MAX_REASON);
	struct value *value = private_value(length + 1);

	if (value)
		*(char *)mempcpy(value->data, text, length) = '\0';
	return value;
}

struct value *value_get(struct value *value)
{
	if (value)
		__atomic_add_fetch(&value->count, 1, __ATOMIC_RELAXED);
	return value;
}

void value_put(struct value *value)
{
	if (!value || __atomic_sub_fetch(&value->count, 1, __ATOMIC_ACQ_REL))
		return;
	if (value->heap)
		heap_release(value->heap, &value->lease);
	free(value);
}

struct message *message_new(const struct header *header, struct value *value)
{
	struct message *message = malloc(sizeof(*message));

	if (message)
		*message = (struct message){ .header = *header, .value = value };
	else
		value_put(value);
	return message;
}

void message_free(struct message *message)
{
	if (message)
		value_put(message->value);
	free(message);
}

struct message *messages_pop(struct message_queue *messages)
{
	struct message *message = TAILQ_FIRST(messages);

	if (message)
		TAILQ_REMOVE(messages, message, link);
	return message;
}

void messages_free(struct message_queue *messages)
{
	while (!TAILQ_EMPTY(messages))
		message_free(messages_pop(messages));
}
