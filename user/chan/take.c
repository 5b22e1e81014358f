// SPDX-License-Identifier: MIT
/* Taking a message by copying it, and looking at one. */
#include "message.h"

/* What slots of the two sizes hold. */
#define SHORT_SLOT_DATA (64 - sizeof(struct sluice_slot))
#define LONG_SLOT_DATA (128 - sizeof(struct sluice_slot))

#define CLOCK_SKIPS 8

/* The result of a short cut that does not apply. */
#define NOT_QUICK SLUICE_NOT_YET

static int search(sluice_chan *chan, bool to_hold, struct sluice_claim *claim)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);
	int error = sluice_chan_join_side(chan, SLUICE_MESSAGE);

	if (!error && chan->subscriber)
		error = sluice_load(&chan->reading) ? -EBUSY : sluice_chan_own_subscription(chan);
	if (error)
		return error;
	error = sluice_ring_find(ring, chan->subscriber, claim);
	if (likely(!error))
		return 0;
	/* Someone must be left to take over what another holds. */
	if (to_hold && sluice_is_end(error) && sluice_ring_outstanding(ring, true))
		error = -EAGAIN;
	return sluice_taker_result(ring, &chan->taker, error);
}

/* 1 if there is a message at the cursor, 0 if the channel is plainly empty, and otherwise -1. */
static __always_inline int glance(sluice_chan *chan, struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_ring_header *header = ring->header;

	if (unlikely(!chan->quick_take) ||
	    sluice_ring_look(ring, 0, sluice_load(sluice_cursor(ring, 0, SLUICE_MESSAGE)), claim) ||
	    sluice_behind(ring, claim))
		return -1;
	if (sluice_kind(claim->state) >= SLUICE_INLINE)
		return 1;
	if (sluice_kind(claim->state) != SLUICE_FREE || sluice_load(&header->closed) ||
	    sluice_load(&header->top_level) ||
	    sluice_load(&header->returns) != sluice_load(&header->returns_seen))
		return -1;
	return 0;
}

/* Whether the slot at the cursor is the place to take from, if it has a message. */
static __always_inline bool cursor_comes_first(const struct sluice_ring *ring)
{
	return sluice_load(&ring->header->returns) == sluice_load(&ring->header->returns_seen) &&
	       (ring->shape.capacity || !sluice_ring_closed(ring));
}

static __always_inline int find(sluice_chan *chan, bool to_hold, struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	int error;

	if (likely(glance(chan, claim) > 0 && sluice_chan_joined(chan) &&
		   cursor_comes_first(ring) && !sluice_ring_read(ring, claim)))
		return 0;
	error = search(chan, to_hold, claim);
	if (error == -EOWNERDEAD)
		sluice_taker_tell(sluice_chan_ring(chan), &chan->taker);
	return error;
}

int sluice_chan_find(sluice_chan *chan, bool to_hold, struct sluice_claim *claim)
{
	return find(chan, to_hold, claim);
}

static __attribute__((noinline)) bool would_find_slowly(sluice_chan *chan, bool to_hold)
{
	struct sluice_claim claim;

	return search(chan, to_hold, &claim) != -EAGAIN;
}

static __always_inline bool would_find(sluice_chan *chan, bool to_hold)
{
	struct sluice_claim claim;
	int found = glance(chan, &claim);

	return likely(found >= 0) ? found : would_find_slowly(chan, to_hold);
}

bool sluice_chan_would_find(sluice_chan *chan, bool to_hold)
{
	return would_find(chan, to_hold);
}

bool sluice_chan_ready(sluice_chan *chan, enum sluice_side side)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);

	if (chan->denied[side] || sluice_load(&chan->reading))
		return false;
	if (side == SLUICE_ROOM)
		return sluice_ring_writable(ring, 0);
	return sluice_ring_poll(ring, chan->subscriber, &chan->taker) != -EAGAIN;
}

static __always_inline bool consume(sluice_chan *chan, struct sluice_claim *claim, size_t size)
{
	struct sluice_link *link = &chan->base->link;

	if (!chan->subscriber)
		return sluice_ring_consume(&link->ring, claim, size);
	sluice_last_event = &link->events[SLUICE_MESSAGE];
	__builtin_prefetch((char *)claim->slot + PREFETCH_SLOTS * link->ring.slot_size);
	__builtin_prefetch((char *)claim->slot + PREFETCH_SLOTS * link->ring.slot_size + 64);
	return sluice_subscriber_consume(&link->ring, chan->subscriber, claim);
}

/* Copies without locking the message: for a peek, a subscriber, and a part of a stream's message. */
static ssize_t try_copy(sluice_chan *chan, void *buffer, size_t room, bool take)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);
	struct sluice_claim claim;
	size_t size;

	do {
		int error = sluice_chan_find(chan, false, &claim);

		if (error)
			return error;
		size = sluice_least(claim.size, room);
		if (size < claim.size && !(size && ring->shape.flags & SLUICE_SHAPE_STREAM))
			return -EMSGSIZE;
		sluice_copy(buffer, sluice_payload(ring, &claim), size);
	} while (take ? !consume(chan, &claim, size) : !sluice_ring_unchanged(&claim));
	sluice_chan_used_buffer(chan);
	return size;
}

/* Fetches the descriptor of the next message, if that has a buffer too. */
static void prefetch_next(struct sluice_ring *ring, const struct sluice_claim *claim)
{
	struct sluice_claim next;
	uint32_t id;

	if (sluice_ring_look(ring, claim->level, sluice_after(ring, claim->level, claim->position),
			     &next) ||
	    sluice_kind(next.state) != SLUICE_INDIRECT)
		return;
	id = sluice_argument(ring, next.state);
	if (sluice_id_class(id) == sluice_id_class(claim->id))
		sluice_prefetch_descriptor(ring, id);
}

static __attribute__((noinline)) ssize_t take_slowly(sluice_chan *chan, void *buffer, size_t room)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;

	do {
		int error = find(chan, false, &claim);

		if (error)
			return error;
		if (unlikely(claim.size > room))
			return try_copy(chan, buffer, room, true);
	} while (!sluice_ring_lock(ring, &claim));
	if (!claim.hold) {
		sluice_chan_moved(chan, SLUICE_MESSAGE, &claim);
		if (claim.buffer)
			prefetch_next(ring, &claim);
	}
	sluice_copy(buffer, sluice_payload(ring, &claim), claim.size);
	sluice_ring_finish(ring, &claim);
	sluice_chan_used_buffer(chan);
	return claim.size;
}

static __always_inline void copy_slot(char *copy, const struct sluice_claim *claim)
{
	memcpy(copy, claim->slot->data, SHORT_SLOT_DATA);
	if (claim->size > SHORT_SLOT_DATA)
		memcpy(copy, claim->slot->data, LONG_SLOT_DATA);
}

/* As quick_take(), for a subscriber. */
static __attribute__((noinline)) ssize_t take_subscribed(sluice_chan *chan, void *buffer,
							 size_t room)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);
	struct sluice_claim claim;
	char copy[LONG_SLOT_DATA];

	if (!sluice_chan_joined(chan->base) || sluice_load(&chan->reading) ||
	    sluice_chan_own_subscription(chan) ||
	    sluice_ring_look(ring, 0, sluice_load(&chan->subscriber->position), &claim) ||
	    sluice_behind(ring, &claim) || sluice_kind(claim.state) != SLUICE_INLINE ||
	    !sluice_read_inline(ring, &claim) || claim.in_area || claim.size > room)
		return try_copy(chan, buffer, room, true);
	copy_slot(copy, &claim);
	if (!consume(chan, &claim, claim.size))
		return try_copy(chan, buffer, room, true);
	sluice_copy(buffer, copy, claim.size);
	return claim.size;
}

/*
 * A message that lies in its slot is copied first and taken then, which needs one atomic operation
 * instead of two. The copy is private until then, as the caller's buffer must not get a lost race's.
 */
static __always_inline ssize_t quick_take(sluice_chan *chan, void *buffer, size_t room)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;
	char copy[LONG_SLOT_DATA];
	int found = glance(chan, &claim);

	if (found < 0 || !sluice_chan_joined(chan))
		return NOT_QUICK;
	if (!found)
		return -EAGAIN;
	if (sluice_kind(claim.state) != SLUICE_INLINE || !sluice_read_inline(ring, &claim) ||
	    claim.in_area || claim.call || claim.start || claim.size > room ||
	    !cursor_comes_first(ring))
		return NOT_QUICK;
	copy_slot(copy, &claim);
	if (unlikely(!sluice_consume_inline(ring, &claim)))
		return NOT_QUICK;
	sluice_chan_moved(chan, SLUICE_MESSAGE, &claim);
	sluice_copy(buffer, copy, claim.size);
	return claim.size;
}

/* The clock costs half as much as a take, so a thread that finds it unchanged skips it for a while. */
static __always_inline void watch_holders(sluice_chan *chan)
{
	static FAST_THREAD_LOCAL unsigned int skips;
	static FAST_THREAD_LOCAL int64_t before;
	int64_t now;

	if (skips && sluice_last_event == &chan->link.events[SLUICE_MESSAGE]) {
		skips--;
		return;
	}
	now = sluice_chan_watch_holders(chan);
	skips = now == before ? CLOCK_SKIPS : 0;
	before = now;
}

static __always_inline ssize_t try_take(sluice_chan *chan, void *buffer, size_t room)
{
	const struct sluice_ring_header *header = chan->link.ring.header;
	ssize_t result;

	if (likely(header) && unlikely(sluice_load(&header->holds_used)))
		watch_holders(chan);
	result = quick_take(chan, buffer, room);
	if (likely(result != NOT_QUICK))
		return result;
	return (chan->subscriber ? take_subscribed : take_slowly)(chan, buffer, room);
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

	return attempted(c, sluice_chan_find(c->object, false, &claim) ?: (ssize_t)claim.size);
}

/* Every subscriber wants every message, so none is an exclusive waiter. */
int sluice_enter_for_message(struct sluice_case *c, struct sluice_wait *wait,
			     struct sluice_event **event)
{
	sluice_chan *chan = c->object;

	if (chan->subscriber)
		wait->exclusive = false;
	return sluice_chan_enter_stream(chan, SLUICE_MESSAGE, wait, event);
}

ssize_t sluice_leave_for_message(struct sluice_case *c, bool wanted)
{
	return sluice_chan_stop_waiting(c->object, SLUICE_MESSAGE);
}

static int enter_to_take(struct sluice_case *c, struct sluice_wait *wait,
			 struct sluice_event **event)
{
	int error = sluice_enter_for_message(c, wait, event);

	if (!error)
		sluice_ring_count_taker(sluice_chan_ring(c->object), 1);
	return error;
}

static ssize_t leave_as_taker(struct sluice_case *c, bool wanted)
{
	sluice_ring_count_taker(sluice_chan_ring(c->object), -1);
	return sluice_leave_for_message(c, wanted);
}

static inline bool has_message(struct sluice_case *c)
{
	return would_find(c->object, false);
}

#define MESSAGE_OPS .ready = has_message, .check_peers = sluice_chan_case_check_peers
#define LOOK_OPS MESSAGE_OPS, .enter = sluice_enter_for_message, .leave = sluice_leave_for_message

const struct sluice_case_ops sluice_take_ops = { MESSAGE_OPS, .attempt = attempt_take,
						 .enter = enter_to_take, .leave = leave_as_taker,
						 .exclusive = true };
static const struct sluice_case_ops peek_ops = { LOOK_OPS, .attempt = attempt_peek };
static const struct sluice_case_ops size_ops = { LOOK_OPS, .attempt = attempt_size };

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

	if (likely(result >= 0) || (result != -EAGAIN && sluice_chan_mapped(chan)))
		return sluice_chan_done(chan, SLUICE_MESSAGE, result);
	if (result == -EAGAIN && timeout)
		return await_take(chan, buffer, size, timeout);
	return await_message(chan, SLUICE_TRANSFER_TAKE, buffer, size, timeout);
}

ssize_t sluice_chan_peek(sluice_chan *chan, void *buffer, size_t size, int64_t timeout)
{
	if (!sluice_chan_ring(chan)->shape.capacity)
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
	uint16_t told = sluice_load(&chan->taker.told);
	ssize_t size = 0;
	size_t done;

	for (done = 0; done < count; done++) {
		size = sluice_chan_take(chan, buffers[done].iov_base, buffers[done].iov_len,
					done ? 0 : timeout);
		if (size < 0)
			break;
		buffers[done].iov_len = size;
	}
	/* The caller does not get this error, so it has yet to be told. */
	if (done && size == -EOWNERDEAD)
		sluice_store(&chan->taker.told, told);
	return done ? (ssize_t)done : size;
}
