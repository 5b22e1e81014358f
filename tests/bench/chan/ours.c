// SPDX-License-Identifier: MIT
/* Channels. Each process opens a named one for itself, as an unrelated process would. */
#include <stdlib.h>
#include <string.h>

#include <sluice.h>

#include "transports.h"

struct channel {
	struct endpoint base;
	sluice_chan *chan;
	struct sluice_message held;
};

static void *create_as(const struct traffic *traffic, bool named)
{
	struct channel *channel = endpoint_new(traffic, sizeof(*channel));
	unsigned int flags = traffic->pattern == TRAFFIC_BROADCAST ? SLUICE_CHAN_BROADCAST : 0;

	check(!sluice_chan_create(named ? channel->base.name : NULL, traffic->capacity,
				  traffic->size, flags, &channel->chan));
	return channel;
}

static void *create_anonymous(const struct traffic *traffic)
{
	return create_as(traffic, false);
}

static void *create(const struct traffic *traffic)
{
	return create_as(traffic, true);
}

static void destroy(void *queue)
{
	struct channel *channel = queue;

	sluice_chan_unlink(channel->base.name);
	sluice_chan_free(channel->chan);
	free(channel);
}

static void join(void *queue, bool to_put)
{
	struct channel *channel = queue;

	sluice_chan_free(channel->chan);
	check(!sluice_chan_open(channel->base.name, 0, &channel->chan));
	if (!to_put && channel->base.traffic.pattern == TRAFFIC_BROADCAST)
		check(!sluice_chan_subscribe(channel->chan, 0, &channel->chan));
}

static void put(void *queue, const void *message, size_t size)
{
	check(!sluice_chan_put(((struct channel *)queue)->chan, message, size, SLUICE_FOREVER));
}

static void take(void *queue, void *buffer, size_t size)
{
	check(sluice_chan_take(((struct channel *)queue)->chan, buffer, size, SLUICE_FOREVER) > 0);
}

static void acquire(void *queue, void *buffer, size_t size)
{
	struct channel *channel = queue;

	check(!sluice_chan_acquire(channel->chan, &channel->held, SLUICE_FOREVER));
	memcpy(buffer, channel->held.data, channel->held.size);
}

static void acquire_and_release(void *queue, void *buffer, size_t size)
{
	struct channel *channel = queue;

	acquire(channel, buffer, size);
	check(!sluice_chan_release(channel->chan, &channel->held));
}

/* The creator holds a message for the whole run. */
static void *create_with_one_held(const struct traffic *traffic)
{
	struct channel *channel = create_anonymous(traffic);
	uint64_t number = 0;

	put(channel, &number, sizeof(number));
	acquire(channel, &number, sizeof(number));
	return channel;
}

static void reply(void *queue, const void *message, size_t size)
{
	struct channel *channel = queue;

	check(!sluice_chan_reply(channel->chan, &channel->held, message, size));
}

static void call(void *queue, void *message, size_t size)
{
	sluice_chan *chan = ((struct channel *)queue)->chan;

	check(sluice_chan_call(chan, message, size, message, size, SLUICE_FOREVER) > 0);
}

const struct transport anonymous_transport = { "anonymous", create_anonymous, put, take, destroy };
const struct transport named_transport = { "named", create, put, take, destroy, join };
const struct transport holding_transport = { "holding",		  create,  put,
					     acquire_and_release, destroy, join };
const struct transport one_held_transport = { "one-held", create_with_one_held, put, take,
					      destroy };
const struct transport call_transport = { "call", create, reply, acquire, destroy, join, call };
