// SPDX-License-Identifier: MIT
/*
 * Putting at capacity 0. The putter offers its message in the one slot and waits; a taker's claim
 * and the putter's giving up are a compare-and-swap on the same word, so just one of them happens.
 */
#include "message.h"

struct offer {
	sluice_chan *chan;
	struct sluice_claim claim;
	bool only_to_waiters;
};

static bool offer_over(void *context)
{
	struct offer *offer = context;
	struct sluice_ring *ring = &offer->chan->link.ring;

	return !sluice_ring_offer_stands(ring, &offer->claim) ||
	       (offer->only_to_waiters && !sluice_ring_takers(ring));
}

static int check_offer_peers(void *offer)
{
	return sluice_chan_check_peers(((struct offer *)offer)->chan);
}

static void withdraw_offer(struct sluice_wait *wait)
{
	struct offer *offer = wait->context;

	sluice_ring_end_offer(&offer->chan->link.ring, &offer->claim, -ECANCELED);
}

/* Returns 0 if the message was taken, or why not: -EAGAIN if the takers have gone. */
static int make_offer(struct offer *offer, const void *message, int64_t deadline)
{
	struct sluice_ring *ring = &offer->chan->link.ring;
	struct sluice_event *event;
	struct sluice_wait wait = { .events = &event,
				    .count = 1,
				    .ready = offer_over,
				    .check_peers = check_offer_peers,
				    .cancelled = offer->only_to_waiters ? NULL : withdraw_offer,
				    .context = offer,
				    .deadline = deadline };
	int error = 0;

	if (offer->claim.size)
		memcpy(sluice_payload(ring, &offer->claim), message, offer->claim.size);
	sluice_ring_commit(ring, &offer->claim);

	sluice_chan_enter(offer->chan, SLUICE_ROOM, &wait, &event);
	while (!error && !offer_over(offer))
		error = sluice_wait(&wait);
	return sluice_ring_end_offer(ring, &offer->claim, error ?: -EAGAIN);
}

int sluice_rendezvous_put(sluice_chan *chan, const void *message, size_t size, int64_t timeout)
{
	int64_t deadline = sluice_deadline(timeout);
	struct offer offer = { .chan = chan };

	return sluice_chan_claim(chan, size, &offer.claim, timeout) ?:
		       make_offer(&offer, message, deadline);
}

/* A put that must not wait, or is one case of a select, offers only to a taker who is waiting. */
static ssize_t attempt_put(struct sluice_case *c)
{
	struct offer offer = { .chan = c->object, .only_to_waiters = true };
	int error = sluice_chan_seat(offer.chan);

	if (error < 0)
		return error;
	if (c->size > offer.chan->link.ring.shape.max_size)
		return -EMSGSIZE;
	if (!sluice_ring_writable(&offer.chan->link.ring, 0))
		return SLUICE_NOT_YET;
	error = sluice_chan_claim(offer.chan, c->size, &offer.claim, 0);
	if (!error)
		error = make_offer(&offer, c->data, sluice_deadline(SLUICE_LINGER_NS));
	if (error != -ETIMEDOUT)
		return sluice_or_not_yet(error);
	sluice_chan_bury_all(offer.chan, -SLUICE_SEAT_TAKER);
	return SLUICE_NOT_YET;
}

/* state[0] counts the caller's own takes from this channel: they are no reason to wake. */
static int enter_put(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	const struct sluice_selection *s = wait->context;
	sluice_chan *chan = c->object;

	c->state[0] = 0;
	for (const struct sluice_case *other = s->cases; other < s->cases + s->count; other++)
		c->state[0] += other->ops == &sluice_take_ops &&
			       ((sluice_chan *)other->object)->link.id == chan->link.id;
	return sluice_chan_enter(chan, SLUICE_ROOM, wait, event);
}

static bool taker_waits(struct sluice_case *c)
{
	sluice_chan *chan = c->object;

	return sluice_ring_writable(&chan->link.ring, c->state[0]);
}

const struct sluice_case_ops sluice_rendezvous_put_ops = {
	.attempt = attempt_put,
	.enter = enter_put,
	.ready = taker_waits,
	.check_peers = sluice_chan_case_check_peers,
};
