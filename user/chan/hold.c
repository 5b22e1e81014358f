// SPDX-License-Identifier: MIT
/* Acquiring a message, and then releasing it or giving it back. */
#include <time.h>

#include "message.h"

/* The entry that this thread used last, whose lines are probably still in its cache. */
static FAST_THREAD_LOCAL uint32_t last_hold;

int64_t sluice_chan_watch_holders(sluice_chan *chan)
{
	struct timespec time;
	int64_t now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
	now = time.tv_sec * 1000000000 + time.tv_nsec;
	if (unlikely(now >= sluice_load(&chan->next_peer_check)) && !sluice_chan_join(chan)) {
		sluice_store(&chan->next_peer_check, now + SLUICE_TICK_NS / 4);
		sluice_chan_check_peers(chan);
	}
	return now;
}

/* Moves an inline message to a buffer, which its slot then names. */
static int move_to_buffer(struct sluice_ring *ring, struct sluice_claim *claim)
{
	const void *bytes = sluice_payload(ring, claim);
	int error = sluice_buffer_alloc(ring, sluice_load(&claim->hold->buffer), claim);

	if (error)
		return error == -EAGAIN ? -ENOBUFS : error;
	sluice_copy(sluice_payload(ring, claim), bytes, claim->size);
	if (sluice_buffer_publish(ring, claim))
		return 0;
	sluice_buffer_free(ring, claim);
	return SLUICE_LOST_RACE;
}

static int hold(sluice_chan *chan, struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	int error;

	if (claim->hold)
		return sluice_hold_take_over(ring, claim) ? 0 : SLUICE_LOST_RACE;
	if (claim->call)
		sluice_prefetch_to_write(sluice_call_at(ring, sluice_token_index(claim->call)));
	error = sluice_hold_begin(ring, last_hold, claim);
	if (error)
		return error;
	last_hold = claim->hold_index;
	error = claim->buffer ? 0 : move_to_buffer(ring, claim);
	if (!error && !sluice_hold_take_buffer(ring, claim))
		error = SLUICE_LOST_RACE;
	if (error)
		sluice_hold_end(ring, claim);
	else
		sluice_chan_moved(chan, SLUICE_MESSAGE, claim);
	return error;
}

static void lend(struct sluice_ring *ring, const struct sluice_claim *claim, int64_t now,
		 struct sluice_message *out)
{
	sluice_store(&claim->hold->since, now);
	sluice_chan_used_buffer(sluice_chan_of(ring));
	*out = (struct sluice_message){
		sluice_payload(ring, claim),
		claim->size,
		{ claim->hold_state,
		  (uint64_t)SLUICE_LOAN_HELD << SLUICE_LOAN_SHIFT | claim->hold_index, 0 },
	};
}

/* A subscriber that holds the putters back can read in place: it just does not move on. */
static int try_read_in_place(sluice_chan *chan, struct sluice_message *out)
{
	struct sluice_claim claim;
	int error = chan->subscription & SLUICE_SUBSCRIBER_LAGS ?
			    -EINVAL :
			    sluice_chan_find(chan, false, &claim);

	if (error)
		return error;
	if (sluice_swap(&chan->reading, true))
		return -EBUSY;
	sluice_chan_used_buffer(chan);
	*out = (struct sluice_message){
		sluice_payload(sluice_chan_ring(chan), &claim),
		claim.size,
		{ 0, (uint64_t)SLUICE_LOAN_SUBSCRIBED << SLUICE_LOAN_SHIFT, claim.position },
	};
	return 0;
}

static int try_acquire(sluice_chan *chan, struct sluice_message *out)
{
	struct sluice_claim claim;
	int64_t now;
	int error;

	if (chan->subscriber)
		return try_read_in_place(chan, out);
	if (!chan->link.ring.shape.capacity)
		return -EINVAL;
	now = sluice_chan_watch_holders(chan);
	do
		error = sluice_chan_find(chan, true, &claim) ?: hold(chan, &claim);
	while (error == SLUICE_LOST_RACE);
	if (!error)
		lend(&chan->link.ring, &claim, now, out);
	return error;
}

static ssize_t attempt_acquire(struct sluice_case *c)
{
	return sluice_or_not_yet(
		sluice_chan_done(c->object, SLUICE_MESSAGE, try_acquire(c->object, c->data)));
}

static bool can_acquire(struct sluice_case *c)
{
	return sluice_chan_would_find(c->object, true);
}

static const struct sluice_case_ops acquire_ops = {
	.attempt = attempt_acquire,
	.enter = sluice_enter_for_message,
	.ready = can_acquire,
	.leave = sluice_leave_for_message,
	.check_peers = sluice_chan_case_check_peers,
	.exclusive = true,
};

struct sluice_case sluice_case_acquire(sluice_chan *chan, struct sluice_message *out)
{
	return (struct sluice_case){ .ops = &acquire_ops, .object = chan, .data = out };
}

int sluice_chan_acquire(sluice_chan *chan, struct sluice_message *out, int64_t timeout)
{
	int error = try_acquire(chan, out);
	struct sluice_case c;

	if (error != -EAGAIN)
		return sluice_chan_done(chan, SLUICE_MESSAGE, error);
	c = sluice_case_acquire(chan, out);
	return timeout ? sluice_await_in_turn(&c, timeout) : sluice_await(&c, 0);
}

int sluice_chan_acquire_aside(sluice_chan *chan, struct sluice_message *out)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);
	struct sluice_claim claim;
	int error = sluice_chan_join_side(chan, SLUICE_MESSAGE);

	if (error)
		return error;
	do
		error = sluice_hold_find(ring, SLUICE_HOLD_ASIDE, &claim) ?: hold(chan, &claim);
	while (error == SLUICE_LOST_RACE);
	if (!error)
		lend(ring, &claim, sluice_chan_watch_holders(chan), out);
	return error;
}

unsigned int sluice_chan_deliveries(const struct sluice_message *held)
{
	return sluice_hold_returns(held->claim[0]) + 1;
}

int sluice_chan_held(sluice_chan *chan, const struct sluice_message *message,
		     struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	uint32_t index = message->claim[1];

	if (message->claim[1] >> SLUICE_LOAN_SHIFT != SLUICE_LOAN_HELD ||
	    !sluice_chan_joined(chan) || index >= sluice_holds_used(ring) ||
	    !sluice_hold_look(ring, index, claim) || claim->hold_state != message->claim[0] ||
	    sluice_holder(claim->hold_state) != sluice_ring_self(ring))
		return -EINVAL;
	return sluice_hold_read(ring, claim) ? -EUCLEAN : 0;
}

static int stop_reading(sluice_chan *chan, struct sluice_message *message, bool move_on)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);
	uint64_t position = message->claim[2];

	if (message->claim[1] >> SLUICE_LOAN_SHIFT != SLUICE_LOAN_SUBSCRIBED ||
	    !sluice_load(&chan->reading))
		return -EINVAL;
	if (move_on)
		sluice_subscriber_move(ring, chan->subscriber, position,
				       sluice_after(ring, 0, position));
	sluice_store(&chan->reading, false);
	return 0;
}

enum outcome {
	DONE,
	FAILED,
	UNTRIED,
};

static int let_go(sluice_chan *chan, struct sluice_message *message, enum outcome outcome)
{
	struct sluice_claim claim;
	int error;

	if (chan->subscriber) {
		error = stop_reading(chan, message, outcome == DONE);
	} else {
		error = sluice_chan_held(chan, message, &claim);
		if (!error && outcome == DONE)
			sluice_ring_finish(&chan->link.ring, &claim);
		else if (!error)
			sluice_hold_return(&chan->link.ring, &claim, outcome == FAILED);
	}
	if (!error)
		message->claim[1] = 0;
	return sluice_chan_done(chan, SLUICE_MESSAGE, error);
}

int sluice_chan_release(sluice_chan *chan, struct sluice_message *message)
{
	return let_go(chan, message, DONE);
}

int sluice_chan_requeue(sluice_chan *chan, struct sluice_message *held)
{
	return let_go(chan, held, FAILED);
}

int sluice_chan_put_back(sluice_chan *chan, struct sluice_message *held)
{
	return let_go(chan, held, UNTRIED);
}
