// SPDX-License-Identifier: MIT
#include <glib.h>
#include <string.h>

#include "relay.h"

#define BATCHES 6
#define BATCH_SIZE 16384

/* One that is not full is the last. */
struct batch {
	size_t count;
	struct access accesses[BATCH_SIZE];
};

/* A batch belongs to whichever thread last took it from a queue. */
struct relay {
	struct sink sink;
	GThread *thread;
	GAsyncQueue *empty, *filled;
	struct batch *filling;
	struct batch batches[BATCHES];
};

static void *drain(void *context)
{
	struct relay *relay = context;
	size_t count;

	do {
		struct batch *batch = g_async_queue_pop(relay->filled);

		count = batch->count;
		relay->sink.take(relay->sink.context, batch->accesses, count);
		batch->count = 0;
		g_async_queue_push(relay->empty, batch);
	} while (count == BATCH_SIZE);
	return NULL;
}

struct relay *relay_start(struct sink sink)
{
	struct relay *relay = g_new0(struct relay, 1);

	relay->sink = sink;
	relay->empty = g_async_queue_new();
	relay->filled = g_async_queue_new();
	relay->filling = &relay->batches[0];
	for (int i = 1; i < BATCHES; i++)
		g_async_queue_push(relay->empty, &relay->batches[i]);
	relay->thread = g_thread_new("simulate", drain, relay);
	return relay;
}

void relay_take(void *context, const struct access *accesses, size_t count)
{
	struct relay *relay = context;

	while (count) {
		struct batch *batch = relay->filling;
		size_t part = MIN(count, BATCH_SIZE - batch->count);

		memcpy(batch->accesses + batch->count, accesses, part * sizeof(*accesses));
		batch->count += part;
		accesses += part;
		count -= part;
		if (batch->count == BATCH_SIZE) {
			g_async_queue_push(relay->filled, batch);
			relay->filling = g_async_queue_pop(relay->empty);
		}
	}
}

void relay_finish(struct relay *relay)
{
	g_async_queue_push(relay->filled, relay->filling);
	g_thread_join(relay->thread);
	g_async_queue_unref(relay->empty);
	g_async_queue_unref(relay->filled);
	g_free(relay);
}
