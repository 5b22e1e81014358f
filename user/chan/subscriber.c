// SPDX-License-Identifier: MIT
/* A subscriber's handle. It takes as any other does: see take.c. */
#include <stdlib.h>

#include "message.h"

static int subscribe(sluice_chan *base, bool lags, sluice_chan *chan)
{
	__u64 state;
	int error = sluice_subscribe(&base->link.ring, lags, &chan->subscriber, &state);

	if (error == -EUSERS) {
		sluice_chan_repair_dead(base, SLUICE_PRESENT);
		error = sluice_subscribe(&base->link.ring, lags, &chan->subscriber, &state);
	}
	if (error)
		return error;
	chan->subscription = state & ~(__u64)SLUICE_IDENTITY_MASK;
	chan->denied[SLUICE_ROOM] = true;
	chan->base = base;
	sluice_taker_tell(&base->link.ring, &chan->taker);
	sluice_chan_ref(base);
	return 0;
}

int sluice_chan_subscribe(sluice_chan *chan, unsigned int flags, sluice_chan **out)
{
	bool lags = flags & SLUICE_CHAN_LAG;
	sluice_chan *subscriber;
	int error;

	if (flags & ~(SLUICE_CHAN_LAG | SLUICE_CHAN_FOLLOW) ||
	    !(sluice_chan_ring(chan)->shape.flags & SLUICE_SHAPE_BROADCAST))
		return -EINVAL;
	subscriber = sluice_chan_alloc();
	if (!subscriber)
		return -ENOMEM;
	if (chan->taker.follows)
		flags |= SLUICE_CHAN_FOLLOW;
	if (!sluice_chan_mapped(chan))
		return sluice_chan_finish(
			subscriber, sluice_link_subscribe(&chan->link, lags, &subscriber->link),
			flags, out);

	subscriber->taker.follows = flags & SLUICE_CHAN_FOLLOW;
	error = sluice_chan_join_side(chan, SLUICE_MESSAGE) ?:
							      subscribe(chan->base, lags, subscriber);
	if (error)
		free(subscriber);
	else
		*out = subscriber;
	return error;
}

int sluice_chan_adopt_subscription(sluice_chan *chan)
{
	__u64 ours = chan->subscription | sluice_ring_self(sluice_chan_ring(chan)), state;

	do {
		state = sluice_load(&chan->subscriber->state);
		if ((state & ~(__u64)SLUICE_IDENTITY_MASK) != chan->subscription)
			return -ESTALE;
	} while (!sluice_cas(&chan->subscriber->state, state, ours));
	return 0;
}

/* It does nothing if another process has used the subscription since. */
void sluice_chan_unsubscribe(sluice_chan *chan)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);

	if (sluice_chan_joined(chan->base))
		sluice_unsubscribe(ring, chan->subscriber,
				   chan->subscription | sluice_ring_self(ring));
}

uint64_t sluice_chan_missed(sluice_chan *subscriber)
{
	struct sluice_ioc_stat stat;

	if (subscriber->subscriber)
		return sluice_subscriber_missed(sluice_chan_ring(subscriber),
						subscriber->subscriber);
	return subscriber->link.subscribed && !sluice_link_stat(&subscriber->link, 0, &stat) ?
		       stat.missed :
		       0;
}
