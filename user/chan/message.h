/* SPDX-License-Identifier: MIT */
/* What putting and taking have in common. */
#ifndef SLUICE_MESSAGE_H
#define SLUICE_MESSAGE_H

#include <string.h>

#include "chan.h"
#include "os/prefetch.h"

/* How far ahead of itself each side fetches the slots that it will change. */
#define PREFETCH_SLOTS 16

/* The event at which this thread last put or took. */
extern __thread const struct sluice_event *sluice_last_event
	__attribute__((tls_model("initial-exec")));

extern const struct sluice_case_ops sluice_take_ops;

/* rendezvous.c: a put to a channel of capacity 0. */
int sluice_rendezvous_put(sluice_chan *chan, const void *message, size_t size, int64_t timeout);
extern const struct sluice_case_ops sluice_rendezvous_put_ops;

/* put.c: waits for a slot, and claims it. */
int sluice_chan_claim(sluice_chan *chan, size_t size, struct sluice_claim *claim, int64_t timeout);

static inline void *sluice_payload(struct sluice_ring *ring, const struct sluice_claim *claim)
{
	char *bulk = (char *)ring->header + sluice_bulk_offset(ring, claim->index);

	return (claim->bulk ? bulk : claim->slot->data) + claim->start;
}

static inline ssize_t sluice_or_not_yet(ssize_t result)
{
	return result == -EAGAIN ? SLUICE_NOT_YET : result;
}

/* Notes that this thread has just used @claim's slot, and will likely want the next few. */
static inline void sluice_chan_moved(sluice_chan *chan, enum sluice_side side,
				     const struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	const struct sluice_event *event = &chan->link.events[side];
	uint32_t ahead = claim->index + PREFETCH_SLOTS;

	if (ahead >= ring->slots)
		ahead -= ring->slots;
	if (sluice_last_event == event && ring->slots >= 4 * PREFETCH_SLOTS) {
		char *slot = (char *)sluice_ring_slot(ring, ahead);

		sluice_prefetch_to_write(slot);
		sluice_prefetch_to_write(slot + ring->slot_size - 1);
	}
	sluice_last_event = event;
}

/* A thread that does nothing but put, or take, is one end of a stream. */
static inline int sluice_chan_enter_stream(sluice_chan *chan, enum sluice_side side,
					   struct sluice_wait *wait, struct sluice_event **event)
{
	struct sluice_ring *ring = &chan->link.ring;

	if (sluice_last_event == &chan->link.events[side])
		sluice_wait_in_stream(wait, &chan->link.events[side],
				      sluice_ring_progress(ring, side), ring->shape.capacity,
				      sluice_ring_seats_used(ring) - 1);
	return sluice_chan_enter(chan, side, wait, event);
}

/* A claim, as a zero-copy message keeps it: in a form that can be checked when it comes back. */
static inline void sluice_message_lend(struct sluice_ring *ring, const struct sluice_claim *claim,
				       struct sluice_message *message)
{
	*message = (struct sluice_message){ sluice_payload(ring, claim),
					    claim->size,
					    { claim->state, claim->index, claim->size } };
}

static inline int sluice_message_return(sluice_chan *chan, struct sluice_message *message,
					enum sluice_kind kind, struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	int seat = sluice_chan_seat(chan);

	*claim = (struct sluice_claim){ .state = message->claim[0],
					.index = message->claim[1],
					.size = message->size,
					.bulk = message->claim[2] > ring->inline_size };
	if (seat < 0 || claim->index >= ring->slots ||
	    claim->state != sluice_state(sluice_lap(claim->state), kind, seat))
		return -EINVAL;
	claim->slot = sluice_ring_slot(ring, claim->index);
	message->claim[0] = 0;
	return 0;
}

#endif
