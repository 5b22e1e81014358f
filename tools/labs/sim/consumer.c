// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glib.h>
#include <string.h>

#include <sluice.h>

#include "common/command.h"
#include "consumer.h"

#define BATCHES 6
#define BATCH_BYTES (16384 * sizeof(struct access))

/* Each batch is written and read where it lies in the channel. */
struct consumer {
	struct sink sink;
	GThread *thread;
	sluice_chan *batches;
	struct sluice_message filling;
};

static void *drain(void *context)
{
	struct consumer *consumer = context;
	struct sluice_message batch;
	int error;

	while ((error = sluice_chan_acquire(consumer->batches, &batch, SLUICE_FOREVER)) != -EPIPE) {
		if (error)
			continue;
		consumer->sink.take(consumer->sink.context, batch.data,
				    batch.size / sizeof(struct access));
		sluice_chan_release(consumer->batches, &batch);
	}
	return NULL;
}

/* Only a signal can end this wait, or the one above. */
static void begin_batch(struct consumer *consumer)
{
	while (sluice_chan_reserve(consumer->batches, BATCH_BYTES, &consumer->filling,
				   SLUICE_FOREVER))
		;
	consumer->filling.size = 0;
}

struct consumer *consumer_start(struct sink sink)
{
	struct consumer *consumer = g_new0(struct consumer, 1);
	int error = sluice_chan_create(NULL, BATCHES, BATCH_BYTES, SLUICE_CHAN_LOCAL,
				       &consumer->batches);

	if (error)
		die_errno(EXIT_FAILURE, error, "cannot make a channel");
	consumer->sink = sink;
	begin_batch(consumer);
	consumer->thread = g_thread_new("simulate", drain, consumer);
	return consumer;
}

void consumer_take(void *context, const struct access *accesses, size_t count)
{
	struct consumer *consumer = context;
	struct sluice_message *batch = &consumer->filling;

	while (count) {
		size_t part = MIN(count, (BATCH_BYTES - batch->size) / sizeof(*accesses));

		memcpy((char *)batch->data + batch->size, accesses, part * sizeof(*accesses));
		batch->size += part * sizeof(*accesses);
		accesses += part;
		count -= part;
		if (batch->size == BATCH_BYTES) {
			sluice_chan_commit(consumer->batches, batch);
			begin_batch(consumer);
		}
	}
}

void consumer_finish(struct consumer *consumer)
{
	sluice_chan_commit(consumer->batches, &consumer->filling);
	sluice_chan_close(consumer->batches, NULL);
	g_thread_join(consumer->thread);
	sluice_chan_free(consumer->batches);
	g_free(consumer);
}
