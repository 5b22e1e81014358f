// SPDX-License-Identifier: MIT
#include "message.h"

__thread const struct sluice_event *sluice_last_event;

static bool is_stream(const sluice_chan *chan)
{
	return chan->link.ring.shape.flags & SLUICE_SHAPE_STREAM;
}

static __always_inline int try_claim(sluice_chan *chan, size_t size, struct sluice_claim *claim)
{
	int seat = sluice_chan_seat(chan);

	if (unlikely(size > chan->link.ring.shape.max_size))
		return -EMSGSIZE;
	return seat < 0 ? seat : sluice_ring_reserve(&chan->link.ring, seat, size, claim);
}

static __always_inline int try_put(sluice_chan *chan, const void *message, size_t size)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;
	int error;

	/* To a reader of a stream, no bytes would be the end. */
	if (unlikely(!size) && is_stream(chan) && sluice_chan_mapped(chan))
		return sluice_ring_closed(ring);
	error = try_claim(chan, size, &claim);
	if (error)
		return error;
	sluice_chan_moved(chan, SLUICE_ROOM, &claim);
	if (size)
		memcpy(sluice_payload(ring, &claim), message, size);
	sluice_ring_commit(ring, &claim);
	return 0;
}

static ssize_t attempt_put(struct sluice_case *c)
{
	sluice_chan *chan = c->object;

	return sluice_or_not_yet(
		sluice_chan_done(chan, SLUICE_ROOM, try_put(chan, c->data, c->size)));
}

static ssize_t attempt_claim(struct sluice_case *c)
{
	return sluice_or_not_yet(try_claim(c->object, c->size, c->data));
}

static int enter_for_room(struct sluice_case *c, struct sluice_wait *wait,
			  struct sluice_event **event)
{
	return sluice_chan_enter_stream(c->object, SLUICE_ROOM, wait, event);
}

static bool has_room(struct sluice_case *c)
{
	sluice_chan *chan = c->object;
	struct sluice_claim claim;

	return sluice_ring_find_room(&chan->link.ring, &claim) != -EAGAIN;
}

static const struct sluice_case_ops put_ops = {
	.attempt = attempt_put,
	.enter = enter_for_room,
	.ready = has_room,
	.check_peers = sluice_chan_case_check_peers,
	.exclusive = true,
};

static const struct sluice_case_ops claim_ops = {
	.attempt = attempt_claim,
	.enter = enter_for_room,
	.ready = has_room,
	.check_peers = sluice_chan_case_check_peers,
	.exclusive = true,
};

struct sluice_case sluice_case_put(sluice_chan *chan, const void *message, size_t size)
{
	return (struct sluice_case){
		.ops = chan->link.ring.shape.capacity ? &put_ops : &sluice_rendezvous_put_ops,
		.object = chan,
		.data = (void *)message,
		.size = size,
	};
}

int sluice_chan_claim(sluice_chan *chan, size_t size, struct sluice_claim *claim, int64_t timeout)
{
	struct sluice_case c = { .ops = &claim_ops, .object = chan, .data = claim, .size = size };

	return likely(!try_claim(chan, size, claim)) ? 0 : sluice_await(&c, timeout);
}

static __attribute__((noinline)) int put_slowly(sluice_chan *chan, const void *message, size_t size,
						int64_t timeout)
{
	struct sluice_case c = sluice_case_put(chan, message, size);
	ssize_t result;

	if (sluice_chan_mapped(chan)) {
		result = chan->link.ring.shape.capacity || !timeout ?
				 sluice_await(&c, timeout) :
				 sluice_rendezvous_put(chan, message, size, timeout);
		return sluice_chan_done(chan, SLUICE_ROOM, result);
	}
	result = sluice_link_transfer(&chan->link, SLUICE_TRANSFER_PUT, message, size, timeout);
	return result < 0 ? result : 0;
}

int sluice_chan_put(sluice_chan *chan, const void *message, size_t size, int64_t timeout)
{
	if (sluice_chan_must_queue(chan, SLUICE_ROOM, timeout)) {
		struct sluice_case c = sluice_case_put(chan, message, size);

		return sluice_await_in_turn(&c, timeout);
	}
	if (likely(chan->link.ring.shape.capacity && !try_put(chan, message, size)))
		return sluice_chan_done(chan, SLUICE_ROOM, 0);
	return put_slowly(chan, message, size, timeout);
}

ssize_t sluice_chan_put_many(sluice_chan *chan, const struct iovec *messages, size_t count,
			     int64_t timeout)
{
	size_t done;
	int error = 0;

	for (done = 0; done < count; done++) {
		error = sluice_chan_put(chan, messages[done].iov_base, messages[done].iov_len,
					done ? 0 : timeout);
		if (error)
			break;
	}
	return done ? (ssize_t)done : error;
}

int sluice_chan_reserve(sluice_chan *chan, size_t size, struct sluice_message *out, int64_t timeout)
{
	struct sluice_claim claim;
	int error;

	if (!chan->link.ring.shape.capacity)
		return -EINVAL;
	error = sluice_chan_claim(chan, size, &claim, timeout);
	if (!error) {
		sluice_chan_moved(chan, SLUICE_ROOM, &claim);
		sluice_message_lend(&chan->link.ring, &claim, out);
	}
	return sluice_chan_done(chan, SLUICE_ROOM, error);
}

int sluice_chan_commit(sluice_chan *chan, struct sluice_message *message)
{
	struct sluice_claim claim;
	int error;

	if (message->size > message->claim[2])
		return -EMSGSIZE;
	if (!message->size && is_stream(chan))
		return sluice_chan_abandon(chan, message);
	error = sluice_message_return(chan, message, SLUICE_WRITING, &claim);
	if (!error)
		sluice_ring_commit(&chan->link.ring, &claim);
	return sluice_chan_done(chan, SLUICE_ROOM, error);
}

int sluice_chan_abandon(sluice_chan *chan, struct sluice_message *message)
{
	struct sluice_claim claim;
	int error = sluice_message_return(chan, message, SLUICE_WRITING, &claim);

	if (!error)
		sluice_ring_abandon(&chan->link.ring, &claim);
	return sluice_chan_done(chan, SLUICE_ROOM, error);
}
