// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glib.h>
#include <string.h>

#include <sluice.h>

#include "common/command.h"
#include "relay.h"

#define BATCHES 6
#define BATCH_BYTES (16384 * sizeof(struct access))

/* Each batch is written and read where it lies in the channel. */
struct relay {
	struct sink sink;
	GThread *thread;
	sluice_chan *batches;
	struct sluice_message filling;
};

static void *drain(void *context)
{
	struct relay *relay = context;
	struct sluice_message batch;
	int error;

	while ((error = sluice_chan_acquire(relay->batches, &batch, SLUICE_FOREVER)) != -EPIPE) {
		if (error)
			continue;
		relay->sink.take(relay->sink.context, batch.data,
				 batch.size / sizeof(struct access));
		sluice_chan_release(relay->batches, &batch);
	}
	return NULL;
}

/* Only a signal can end this wait, or the one above. */
static void begin_batch(struct relay *relay)
{
	while (sluice_chan_reserve(relay->batches, BATCH_BYTES, &relay->filling, SLUICE_FOREVER))
		;
	relay->filling.size = 0;
}

struct relay *relay_start(struct sink sink)
{
	struct relay *relay = g_new0(struct relay, 1);
	int error = sluice_chan_create(NULL, BATCHES, BATCH_BYTES, SLUICE_CHAN_LOCAL,
				       &relay->batches);

	if (error)
		die_errno(EXIT_FAILURE, error, "cannot make a channel");
	relay->sink = sink;
	begin_batch(relay);
	relay->thread = g_thread_new("simulate", drain, relay);
	return relay;
}

void relay_take(void *context, const struct access *accesses, size_t count)
{
	struct relay *relay = context;
	struct sluice_message *batch = &relay->filling;

	while (count) {
		size_t part = MIN(count, (BATCH_BYTES - batch->size) / sizeof(*accesses));

		memcpy((char *)batch->data + batch->size, accesses, part * sizeof(*accesses));
		batch->size += part * sizeof(*accesses);
		accesses += part;
		count -= part;
		if (batch->size == BATCH_BYTES) {
			sluice_chan_commit(relay->batches, batch);
			begin_batch(relay);
		}
	}
}

void relay_finish(struct relay *relay)
{
	sluice_chan_commit(relay->batches, &relay->filling);
	sluice_chan_close(relay->batches, NULL);
	g_thread_join(relay->thread);
	sluice_chan_free(relay->batches);
	g_free(relay);
}
