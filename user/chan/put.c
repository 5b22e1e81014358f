// SPDX-License-Identifier: MIT
/* Putting a message by copying it. */
#include <stdlib.h>

#include "message.h"

FAST_THREAD_LOCAL const struct sluice_event *sluice_last_event;

/* The usual case: the slot at the cursor is free, and the message fits there. */
static __always_inline bool quick_put(sluice_chan *chan, const void *message, size_t size,
				      struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;

	if (unlikely(size - 1 >= __atomic_load_n(&chan->quick_put_size, __ATOMIC_RELAXED)) ||
	    !sluice_chan_joined(chan) || !sluice_room_at_cursor(ring, claim) ||
	    sluice_slot_marked(claim) || !sluice_ring_begin_write(ring, claim))
		return false;
	claim->size = size;
	claim->start = 0;
	claim->call = 0;
	claim->buffer = NULL;
	claim->in_area = size > ring->inline_size;
	sluice_chan_moved(chan, SLUICE_ROOM, claim);
	sluice_copy(sluice_payload(ring, claim), message, size);
	if (unlikely(!sluice_ring_commit_write(ring, claim)))
		return false;
	sluice_ring_notify_one(ring, SLUICE_MESSAGE);
	return true;
}

static void gather(struct sluice_ring *ring, const struct sluice_put *put)
{
	char *to = sluice_payload(ring, &put->claim);

	for (const struct iovec *part = put->parts; part < put->parts + put->count; part++) {
		sluice_copy(to, part->iov_base, part->iov_len);
		to += part->iov_len;
	}
}

/* A mark on a free slot is nearly always that of a taker who is about to finish its copy. */
bool sluice_chan_slot_usable(sluice_chan *chan, struct sluice_claim *claim)
{
	if (!sluice_slot_fits(&chan->link.ring, claim) ||
	    (claim->in_area && !sluice_chan_populate_areas(chan)))
		return false;
	if (sluice_slot_marked(claim) && sluice_slot_changes_soon(claim))
		claim->state &= ~SLUICE_MARK_MASK;
	return !sluice_slot_marked(claim);
}

/* Returns SLUICE_LOST_RACE if there is room, but the message needs a buffer. */
static int try_write(sluice_chan *chan, struct sluice_put *put)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim *claim = &put->claim;

	claim->buffer = NULL;
	sluice_ring_retry(ring, steps) {
		int error = sluice_chan_find_room(chan, claim);

		if (error)
			return error;
		if (!sluice_chan_slot_usable(chan, claim))
			break;
		if (!sluice_ring_begin_write(ring, claim))
			continue;
		gather(ring, put);
		if (!sluice_ring_commit_write(ring, claim))
			break;
		sluice_ring_notify_one(ring, SLUICE_MESSAGE);
		return 0;
	}
	return SLUICE_LOST_RACE;
}

/* Fetches the descriptor of the buffer that the next put of this size will probably get. */
static void prefetch_buffer(struct sluice_ring *ring, uint32_t class)
{
	struct sluice_buffer_pool *pool = sluice_pool_of(ring, class);
	uint64_t batch = pool ? sluice_load(&pool->batch) : 0;

	if ((uint32_t)batch)
		sluice_prefetch_descriptor(ring,
					   sluice_buffer_id(class, sluice_batch_first(batch)));
}

/* A buffer for which another has taken the room stays filled, so as not to copy it again. */
static int try_put(sluice_chan *chan, struct sluice_put *put)
{
	struct sluice_ring *ring = &chan->link.ring;
	int error = sluice_chan_join_side(chan, SLUICE_ROOM);

	if (error)
		return error;
	/* To a reader of a stream, no bytes would be the end. */
	if (!put->claim.size && ring->shape.flags & SLUICE_SHAPE_STREAM)
		return sluice_ring_closed(ring);
	error = put->filled ? SLUICE_LOST_RACE : try_write(chan, put);
	if (error == SLUICE_LOST_RACE) {
		if (!put->filled) {
			error = sluice_ring_get_buffer(ring, &put->claim);
			if (error)
				return error;
			prefetch_buffer(ring, sluice_id_class(put->claim.id));
			gather(ring, put);
		}
		error = sluice_chan_put_result(chan, sluice_ring_put_buffer(ring, &put->claim));
		put->filled = error;
		sluice_chan_used_buffer(chan);
	}
	if (!error)
		sluice_chan_moved(chan, SLUICE_ROOM, &put->claim);
	return error;
}

static void drop_buffer(sluice_chan *chan, struct sluice_put *put)
{
	if (put->filled)
		sluice_buffer_free(&chan->link.ring, &put->claim);
	put->filled = false;
}

static int try_put_once(sluice_chan *chan, struct sluice_put *put)
{
	int error = try_put(chan, put);

	drop_buffer(chan, put);
	return error;
}

int sluice_enter_for_room(struct sluice_case *c, struct sluice_wait *wait,
			  struct sluice_event **event)
{
	return sluice_chan_enter_stream(c->object, SLUICE_ROOM, wait, event);
}

ssize_t sluice_leave_for_room(struct sluice_case *c, bool wanted)
{
	return sluice_chan_stop_waiting(c->object, SLUICE_ROOM);
}

static bool has_slot(struct sluice_case *c)
{
	struct sluice_claim claim;

	return sluice_chan_find_room(c->object, &claim) != -EAGAIN;
}

bool sluice_has_room(struct sluice_case *c)
{
	struct sluice_ring *ring = sluice_chan_ring(c->object);

	return has_slot(c) && (!sluice_ring_starved(ring, c->size) || sluice_ring_closed(ring));
}

/* The case of a put that waits alone. Its data is the struct sluice_put. */

static ssize_t attempt_delivery(struct sluice_case *c)
{
	return sluice_or_not_yet(try_put(c->object, c->data));
}

static bool can_deliver(struct sluice_case *c)
{
	return ((struct sluice_put *)c->data)->filled ? has_slot(c) : sluice_has_room(c);
}

static ssize_t leave_delivery(struct sluice_case *c, bool wanted)
{
	drop_buffer(c->object, c->data);
	return sluice_leave_for_room(c, wanted);
}

static const struct sluice_case_ops delivery_ops = {
	.attempt = attempt_delivery,
	.enter = sluice_enter_for_room,
	.ready = can_deliver,
	.leave = leave_delivery,
	.check_peers = sluice_chan_case_check_peers,
	.exclusive = true,
};

int sluice_chan_deliver(sluice_chan *chan, struct sluice_put *put, int64_t timeout)
{
	struct sluice_case c = {
		.ops = &delivery_ops, .object = chan, .data = put, .size = put->claim.size
	};
	int error = sluice_chan_must_queue(chan, SLUICE_ROOM, timeout) ? -EAGAIN :
									 try_put_once(chan, put);

	if (error != -EAGAIN)
		return error;
	if (timeout)
		return sluice_await_in_turn(&c, timeout);
	return sluice_chan_check_peers(chan) ?: try_put_once(chan, put);
}

static int put_whole_through_module(sluice_chan *chan, void *data, size_t size, int64_t timeout)
{
	ssize_t result = sluice_link_transfer(&chan->link, SLUICE_TRANSFER_PUT, data, size,
					      timeout);

	return result < 0 ? result : 0;
}

static int put_through_module(sluice_chan *chan, const struct sluice_put *put, int64_t timeout)
{
	char *whole;
	int error;

	if (put->count == 1)
		return put_whole_through_module(chan, put->parts->iov_base, put->claim.size,
						timeout);
	whole = malloc(put->claim.size + 1);
	if (!whole)
		return -ENOMEM;
	for (size_t i = 0, done = 0; i < put->count; i++) {
		sluice_copy(whole + done, put->parts[i].iov_base, put->parts[i].iov_len);
		done += put->parts[i].iov_len;
	}
	error = put_whole_through_module(chan, whole, put->claim.size, timeout);
	free(whole);
	return error;
}

static __attribute__((noinline)) int put_slowly(sluice_chan *chan, const struct iovec *parts,
						size_t count, int64_t timeout)
{
	const struct sluice_shape *shape = &sluice_chan_ring(chan)->shape;
	struct sluice_put put;

	put.parts = parts;
	put.count = count;
	put.filled = false;
	put.claim.size = 0;
	put.claim.call = 0;
	for (size_t i = 0; i < count; i++) {
		if (parts[i].iov_len > shape->max_size - put.claim.size)
			return -EMSGSIZE;
		put.claim.size += parts[i].iov_len;
	}
	if (!sluice_chan_mapped(chan))
		return put_through_module(chan, &put, timeout);
	return sluice_chan_done(chan, SLUICE_ROOM,
				shape->capacity ? sluice_chan_deliver(chan, &put, timeout) :
						  sluice_rendezvous_put(chan, &put, timeout));
}

static __attribute__((noinline)) int offer(sluice_chan *chan, const void *message, size_t size,
					   int64_t timeout)
{
	struct sluice_claim claim;

	if (!timeout || !quick_put(chan, message, size, &claim))
		return put_slowly(chan, &(struct iovec){ (void *)message, size }, 1, timeout);
	return sluice_chan_done(chan, SLUICE_ROOM,
				sluice_rendezvous_await(chan, &claim, sluice_deadline(timeout)));
}

int sluice_chan_put(sluice_chan *chan, const void *message, size_t size, int64_t timeout)
{
	struct sluice_claim claim;

	if (unlikely(!chan->link.ring.shape.capacity))
		return offer(chan, message, size, timeout);
	if (likely(!sluice_chan_must_queue(chan, SLUICE_ROOM, timeout) &&
		   quick_put(chan, message, size, &claim)))
		return sluice_chan_done(chan, SLUICE_ROOM, 0);
	return put_slowly(chan, &(struct iovec){ (void *)message, size }, 1, timeout);
}

int sluice_chan_putv(sluice_chan *chan, const struct iovec *parts, size_t count, int64_t timeout)
{
	if (count == 1)
		return sluice_chan_put(chan, parts->iov_base, parts->iov_len, timeout);
	return put_slowly(chan, parts, count, timeout);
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

/* The case of a select. */

static ssize_t attempt_put(struct sluice_case *c)
{
	struct sluice_put put = { &(struct iovec){ c->data, c->size }, 1, .claim.size = c->size };
	sluice_chan *chan = c->object;

	if (c->size > sluice_chan_ring(chan)->shape.max_size)
		return -EMSGSIZE;
	return sluice_or_not_yet(sluice_chan_done(chan, SLUICE_ROOM, try_put_once(chan, &put)));
}

static const struct sluice_case_ops put_ops = {
	.attempt = attempt_put,
	.enter = sluice_enter_for_room,
	.ready = sluice_has_room,
	.leave = sluice_leave_for_room,
	.check_peers = sluice_chan_case_check_peers,
	.exclusive = true,
};

struct sluice_case sluice_case_put(sluice_chan *chan, const void *message, size_t size)
{
	return (struct sluice_case){
		.ops = sluice_chan_ring(chan)->shape.capacity ? &put_ops :
								&sluice_rendezvous_put_ops,
		.object = chan,
		.data = (void *)message,
		.size = size,
	};
}
