// SPDX-License-Identifier: MIT
#include "message.h"

/* What slots of the two sizes hold. */
#define SHORT_SLOT_DATA (64 - sizeof(struct sluice_slot))
#define LONG_SLOT_DATA (128 - sizeof(struct sluice_slot))

/* The seat, or an error. */
static __always_inline int find(sluice_chan *chan, struct sluice_claim *claim)
{
	int seat = sluice_chan_seat(chan);

	return seat < 0 ? seat : sluice_ring_find_message(&chan->link.ring, claim) ?: seat;
}

/* Copies without holding the slot: for a peek, and for a part of a stream's message. */
static ssize_t try_copy(sluice_chan *chan, void *buffer, size_t room, bool consume)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;
	size_t size;

	do {
		int error = find(chan, &claim);

		if (error < 0)
			return error;
		size = claim.size < room ? claim.size : room;
		if (size < claim.size && !(size && ring->shape.flags & SLUICE_SHAPE_STREAM))
			return -EMSGSIZE;
		if (size)
			memcpy(buffer, sluice_payload(ring, &claim), size);
	} while (consume ? !sluice_ring_consume(ring, &claim, size) :
			   !sluice_ring_unchanged(&claim));
	return size;
}

static __always_inline int try_acquire(sluice_chan *chan, size_t room, struct sluice_claim *claim)
{
	int seat;

	do {
		seat = find(chan, claim);
		if (seat < 0)
			return seat;
		if (unlikely(claim->size > room))
			return -EMSGSIZE;
	} while (!sluice_ring_acquire(&chan->link.ring, seat, claim));
	sluice_chan_moved(chan, SLUICE_MESSAGE, claim);
	return 0;
}

static __attribute__((noinline)) ssize_t try_take_any(sluice_chan *chan, void *buffer, size_t room)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;
	int error = try_acquire(chan, room, &claim);

	if (error)
		return error == -EMSGSIZE ? try_copy(chan, buffer, room, true) : error;
	if (claim.size)
		memcpy(buffer, sluice_payload(ring, &claim), claim.size);
	sluice_ring_release(ring, &claim);
	return claim.size;
}

/*
 * A message that lies in its slot is copied first and taken then, which needs one atomic operation
 * instead of two. The copy is private until then, as the caller's buffer must not get a lost race's.
 */
static __always_inline ssize_t try_take(sluice_chan *chan, void *buffer, size_t room)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;
	char copy[LONG_SLOT_DATA];
	int seat = find(chan, &claim);

	if (seat < 0)
		return seat;
	if (claim.bulk || claim.start || claim.size > room || claim.size > sizeof(copy))
		return try_take_any(chan, buffer, room);
	memcpy(copy, claim.slot->data, SHORT_SLOT_DATA);
	if (claim.size > SHORT_SLOT_DATA)
		memcpy(copy, claim.slot->data, LONG_SLOT_DATA);
	if (unlikely(!sluice_ring_consume(ring, &claim, claim.size)))
		return try_take_any(chan, buffer, room);
	sluice_chan_moved(chan, SLUICE_MESSAGE, &claim);
	if (claim.size)
		memcpy(buffer, copy, claim.size);
	return claim.size;
}

static ssize_t attempted(struct sluice_case *c, ssize_t result)
{
	return sluice_or_not_yet(sluice_chan_done(c->object, SLUICE_MESSAGE, result));
}

static __always_inline ssize_t attempt_take(struct sluice_case *c)
{
	return attempted(c, try_take(c->object, c->data, c->size));
}

static ssize_t attempt_peek(struct sluice_case *c)
{
	return attempted(c, try_copy(c->object, c->data, c->size, false));
}

static ssize_t attempt_size(struct sluice_case *c)
{
	struct sluice_claim claim;
	int error = find(c->object, &claim);

	return attempted(c, error < 0 ? error : (ssize_t)claim.size);
}

static ssize_t attempt_acquire(struct sluice_case *c)
{
	return attempted(c, try_acquire(c->object, SIZE_MAX, c->data));
}

static int enter_to_look(struct sluice_case *c, struct sluice_wait *wait,
			 struct sluice_event **event)
{
	return sluice_chan_enter_stream(c->object, SLUICE_MESSAGE, wait, event);
}

static int enter_to_take(struct sluice_case *c, struct sluice_wait *wait,
			 struct sluice_event **event)
{
	sluice_chan *chan = c->object;
	int seat = enter_to_look(c, wait, event);

	if (seat >= 0)
		sluice_ring_count_taker(&chan->link.ring, seat, 1);
	return seat;
}

static ssize_t leave_as_taker(struct sluice_case *c, bool wanted)
{
	sluice_chan *chan = c->object;

	sluice_ring_count_taker(&chan->link.ring, sluice_chan_seat(chan), -1);
	return SLUICE_NOT_YET;
}

static __attribute__((noinline)) bool seek_message(struct sluice_ring *ring)
{
	struct sluice_claim claim;

	return sluice_ring_find_message(ring, &claim) != -EAGAIN;
}

/* Nearly always, a message that there is lies at the cursor. */
static inline bool has_message(struct sluice_case *c)
{
	struct sluice_ring *ring = &((sluice_chan *)c->object)->link.ring;
	uint64_t position = sluice_load(&ring->header->cursors[SLUICE_MESSAGE].position), state;

	if (unlikely((uint32_t)position >= ring->slots))
		return true;
	state = sluice_load(&sluice_ring_slot(ring, position)->state);
	if (sluice_lap(state) == sluice_lap(position) &&
	    (sluice_kind(state) == SLUICE_FULL || sluice_kind(state) == SLUICE_OFFER))
		return true;
	return seek_message(ring);
}

#define MESSAGE_OPS .ready = has_message, .check_peers = sluice_chan_case_check_peers

const struct sluice_case_ops sluice_take_ops = { MESSAGE_OPS, .attempt = attempt_take,
						 .enter = enter_to_take, .leave = leave_as_taker,
						 .exclusive = true };
static const struct sluice_case_ops acquire_ops = { MESSAGE_OPS, .attempt = attempt_acquire,
						    .enter = enter_to_look, .exclusive = true };
static const struct sluice_case_ops peek_ops = { MESSAGE_OPS, .attempt = attempt_peek,
						 .enter = enter_to_look };
static const struct sluice_case_ops size_ops = { MESSAGE_OPS, .attempt = attempt_size,
						 .enter = enter_to_look };

struct sluice_case sluice_case_take(sluice_chan *chan, void *buffer, size_t size)
{
	return (struct sluice_case){
		.ops = &sluice_take_ops, .object = chan, .data = buffer, .size = size
	};
}

static __attribute__((noinline)) ssize_t await_message(sluice_chan *chan, enum sluice_transfer op,
						       void *buffer, size_t size, int64_t timeout)
{
	static const struct sluice_case_ops *const ops[] = {
		[SLUICE_TRANSFER_TAKE] = &sluice_take_ops,
		[SLUICE_TRANSFER_PEEK] = &peek_ops,
		[SLUICE_TRANSFER_SIZE] = &size_ops,
	};
	struct sluice_case c = { .ops = ops[op], .object = chan, .data = buffer, .size = size };

	if (!sluice_chan_mapped(chan))
		return sluice_link_transfer(&chan->link, op, buffer, size, timeout);
	return sluice_await(&c, timeout);
}

static bool first_has_message(void *selection)
{
	return has_message(((struct sluice_selection *)selection)->cases);
}

static __attribute__((noinline)) ssize_t await_take(sluice_chan *chan, void *buffer, size_t size,
						    int64_t timeout)
{
	struct sluice_case c = sluice_case_take(chan, buffer, size);

	return sluice_await_with(&sluice_take_ops, first_has_message, &c, timeout);
}

ssize_t sluice_chan_take(sluice_chan *chan, void *buffer, size_t size, int64_t timeout)
{
	ssize_t result = sluice_chan_must_queue(chan, SLUICE_MESSAGE, timeout) ?
				 -EAGAIN :
				 try_take(chan, buffer, size);

	if (likely(result >= 0))
		return sluice_chan_done(chan, SLUICE_MESSAGE, result);
	if (result == -EAGAIN && timeout)
		return await_take(chan, buffer, size, timeout);
	return await_message(chan, SLUICE_TRANSFER_TAKE, buffer, size, timeout);
}

ssize_t sluice_chan_peek(sluice_chan *chan, void *buffer, size_t size, int64_t timeout)
{
	if (!chan->link.ring.shape.capacity)
		return -EINVAL;
	return await_message(chan, SLUICE_TRANSFER_PEEK, buffer, size, timeout);
}

ssize_t sluice_chan_wait(sluice_chan *chan, int64_t timeout)
{
	return await_message(chan, SLUICE_TRANSFER_SIZE, NULL, 0, timeout);
}

ssize_t sluice_chan_take_many(sluice_chan *chan, struct iovec *buffers, size_t count,
			      int64_t timeout)
{
	ssize_t size = 0;
	size_t done;

	for (done = 0; done < count; done++) {
		size = sluice_chan_take(chan, buffers[done].iov_base, buffers[done].iov_len,
					done ? 0 : timeout);
		if (size < 0)
			break;
		buffers[done].iov_len = size;
	}
	return done ? (ssize_t)done : size;
}

int sluice_chan_acquire(sluice_chan *chan, struct sluice_message *out, int64_t timeout)
{
	struct sluice_claim claim;
	struct sluice_case c = { .ops = &acquire_ops, .object = chan, .data = &claim };
	int error = chan->link.ring.shape.capacity ? sluice_await(&c, timeout) : -EINVAL;

	if (!error)
		sluice_message_lend(&chan->link.ring, &claim, out);
	return error;
}

int sluice_chan_release(sluice_chan *chan, struct sluice_message *message)
{
	struct sluice_claim claim;
	int error = sluice_message_return(chan, message, SLUICE_READING, &claim);

	if (!error)
		sluice_ring_release(&chan->link.ring, &claim);
	return sluice_chan_done(chan, SLUICE_MESSAGE, error);
}
