// SPDX-License-Identifier: MIT
/* Putting at capacity 0: see shared/ring_rendezvous.h. */
#include "message.h"

struct offer {
	sluice_chan *chan;
	struct sluice_claim *claim;
	bool only_to_waiters;
};

static __always_inline bool offer_over(void *context)
{
	struct offer *offer = context;
	struct sluice_ring *ring = &offer->chan->link.ring;

	return !sluice_ring_offer_stands(ring, offer->claim) ||
	       (offer->only_to_waiters && !sluice_ring_has_takers(ring, 0));
}

static int check_offer_peers(void *offer)
{
	return sluice_chan_check_peers(((struct offer *)offer)->chan);
}

static void withdraw_offer(struct sluice_wait *wait)
{
	struct offer *offer = wait->context;

	sluice_chan_stop_waiting(offer->chan, SLUICE_ROOM);
	sluice_ring_end_offer(&offer->chan->link.ring, offer->claim, -ECANCELED);
}

/* Returns 0 if the message was taken, or why not: -EAGAIN if the takers have gone. */
static __always_inline int await_taker(struct offer *offer, int64_t deadline)
{
	struct sluice_event *event;
	struct sluice_wait wait = { .events = &event,
				    .count = 1,
				    .ready = offer_over,
				    .check_peers = check_offer_peers,
				    .cancelled = offer->only_to_waiters ? NULL : withdraw_offer,
				    .context = offer,
				    .deadline = deadline };
	int error = sluice_chan_enter(offer->chan, SLUICE_ROOM, &wait, &event);

	while (!error && !offer_over(offer))
		error = sluice_wait(&wait);
	sluice_chan_stop_waiting(offer->chan, SLUICE_ROOM);
	return sluice_ring_end_offer(&offer->chan->link.ring, offer->claim, error ?: -EAGAIN);
}

/* A put that must not wait, or is one case of a select, offers only to a taker who is waiting. */
static int offer_to_waiters(sluice_chan *chan, struct sluice_put *put)
{
	int error = sluice_chan_join_side(chan, SLUICE_ROOM);

	if (error)
		return error;
	if (!sluice_ring_writable(&chan->link.ring, 0))
		return -EAGAIN;
	error = sluice_chan_deliver(chan, put, 0);
	if (!error)
		error = await_taker(&(struct offer){ chan, &put->claim, true },
				    sluice_deadline(SLUICE_LINGER_NS));
	if (error != -ETIMEDOUT)
		return error;
	sluice_chan_repair_dead(chan, SLUICE_PRESENT);
	return -EAGAIN;
}

int sluice_rendezvous_await(sluice_chan *chan, struct sluice_claim *claim, int64_t deadline)
{
	return await_taker(&(struct offer){ chan, claim, false }, deadline);
}

int sluice_rendezvous_put(sluice_chan *chan, struct sluice_put *put, int64_t timeout)
{
	int64_t deadline = sluice_deadline(timeout);
	int error;

	if (timeout)
		return sluice_chan_deliver(chan, put, timeout) ?:
			       sluice_rendezvous_await(chan, &put->claim, deadline);
	error = offer_to_waiters(chan, put);
	return error == -EAGAIN ? sluice_chan_check_peers(chan) ?: error : error;
}

static ssize_t attempt_put(struct sluice_case *c)
{
	struct sluice_put put = { &(struct iovec){ c->data, c->size }, 1, .claim.size = c->size };
	sluice_chan *chan = c->object;

	if (c->size > chan->link.ring.shape.max_size)
		return -EMSGSIZE;
	return sluice_or_not_yet(offer_to_waiters(chan, &put));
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
	/* A put that waits for the slot needs no taker, so it could not use this one's wake-up. */
	wait->second_kind = true;
	wait->exclusive &= !c->state[0];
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
	.exclusive = true,
	.leave = sluice_leave_for_room,
	.check_peers = sluice_chan_case_check_peers,
};
