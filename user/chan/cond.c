// SPDX-License-Identifier: MIT
/*
 * Conditions. One borrows a ring for its seats, its eventcount and its repair, and uses the slots as a
 * table of waiters. A waiter owns its entry throughout, so a repair frees it; a notify is a single
 * compare-and-swap of the state and the value together, so it has no half-way point to die at.
 *
 *	WRITING(seat), with a ticket for its lap:	waiting
 *	OFFER(seat), with the outcome for its lap:	notified
 */
#include <stdlib.h>
#include <string.h>

#include "chan.h"

#define MAX_ERRNO 4095
/* In an outcome, beside the errno: the notify was for one waiter, not for all. */
#define FOR_ONE (1U << 31)

struct sluice_cond {
	sluice_chan chan;
	uint32_t first_free; /* only a hint */
};

union entry {
	struct {
		__u64 state;
		int64_t value;
	};
	unsigned __int128 whole;
};

static union entry *entry_at(sluice_cond *cond, uint32_t index)
{
	return (union entry *)sluice_ring_slot(&cond->chan.link.ring, index);
}

static __u64 *tickets(sluice_cond *cond)
{
	return &cond->chan.link.ring.header->cursors[SLUICE_ROOM].position;
}

/* How many ticket numbers have been given since @state's; negative if it is later than @now. */
static int32_t age(uint32_t now, uint64_t state)
{
	return now - sluice_lap(state);
}

/* Returns whether the waiter at @index, if it is still as in @state, has been notified. */
static bool notify_entry(sluice_cond *cond, uint32_t index, uint64_t state, int64_t value,
			 uint32_t outcome)
{
	union entry *entry = entry_at(cond, index);
	union entry before = { { state, sluice_load(&entry->value) } };
	union entry after = { { sluice_state(outcome, SLUICE_OFFER, sluice_tag(state)), value } };

	/* The dead must not be counted, nor swallow a notify. */
	if ((int)sluice_tag(state) != sluice_chan_seat(&cond->chan))
		sluice_chan_bury(&cond->chan, sluice_tag(state));
	return sluice_cas(&entry->whole, before.whole, after.whole);
}

static int notify_all(sluice_cond *cond, uint32_t now, int64_t value, uint32_t outcome)
{
	struct sluice_claim at;
	int woken = 0;

	sluice_ring_for_each_used(&cond->chan.link.ring, &at)
		if (sluice_kind(at.state) == SLUICE_WRITING && age(now, at.state) >= 0)
			woken += notify_entry(cond, at.index, at.state, value, outcome);
	return woken;
}

static int notify_oldest(sluice_cond *cond, uint32_t now, int64_t value, uint32_t outcome)
{
	struct sluice_claim at, oldest;

	do {
		oldest.state = sluice_state(now + 1, SLUICE_FREE, 0);
		oldest.index = 0;
		sluice_ring_for_each_used(&cond->chan.link.ring, &at)
			if (sluice_kind(at.state) == SLUICE_WRITING &&
			    age(now, at.state) > age(now, oldest.state))
				oldest = at;
		if (sluice_kind(oldest.state) != SLUICE_WRITING)
			return 0;
	} while (!notify_entry(cond, oldest.index, oldest.state, value, outcome | FOR_ONE));
	return 1;
}

int sluice_cond_notify(sluice_cond *cond, int64_t value, int error, unsigned int flags)
{
	uint32_t now = sluice_load(tickets(cond));
	int woken = sluice_chan_seat(&cond->chan);

	if (woken < 0)
		return woken;
	if (error > 0 || error < -MAX_ERRNO || flags & ~SLUICE_COND_ALL)
		return -EINVAL;
	woken = (flags ? notify_all : notify_oldest)(cond, now, value, -error);
	if (woken)
		sluice_ring_notify(&cond->chan.link.ring, SLUICE_MESSAGE);
	return woken;
}

static ssize_t attempt_wait(struct sluice_case *c)
{
	return SLUICE_NOT_YET;
}

/* A case keeps its entry's index in state[0], and what it wrote there in state[1]. */
static bool enlist(sluice_cond *cond, struct sluice_case *c)
{
	uint32_t first = sluice_load(&cond->first_free);

	for (uint32_t i = 0; i < SLUICE_MAX_WAITERS; i++) {
		uint32_t index = (first + i) % SLUICE_MAX_WAITERS;
		__u64 *state = &entry_at(cond, index)->state, before = sluice_load(state);

		if (!sluice_owned(before) && sluice_cas(state, before, c->state[1])) {
			c->state[0] = index;
			sluice_store(&cond->first_free, index + 1);
			return true;
		}
	}
	return false;
}

static int enter_wait(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	sluice_cond *cond = c->object;
	int seat = sluice_chan_enter(&cond->chan, SLUICE_MESSAGE, wait, event);

	if (seat < 0)
		return seat;
	c->state[1] = sluice_state(sluice_add(tickets(cond), 1), SLUICE_WRITING, seat);
	if (enlist(cond, c))
		return 0;
	sluice_chan_bury_all(&cond->chan, SLUICE_SEAT_TAKEN);
	return enlist(cond, c) ? 0 : -EUSERS;
}

static bool notified(struct sluice_case *c)
{
	return sluice_load(&entry_at(c->object, c->state[0])->state) != c->state[1];
}

/* A notifier may have been stopped before its wake-up, and in a crowd few wake by themselves. */
static int wake_notified(struct sluice_case *c)
{
	sluice_cond *cond = c->object;
	struct sluice_event *event = &cond->chan.link.events[SLUICE_MESSAGE];
	struct sluice_claim at;

	if (event->local ||
	    !(sluice_load(&event->eventcount->queues[false].sleepers) & SLUICE_SLEEPERS_LEVEL) ||
	    !sluice_event_claim_tick(event))
		return 0;
	sluice_ring_for_each_used(&cond->chan.link.ring, &at) {
		if (sluice_kind(at.state) != SLUICE_OFFER)
			continue;
		sluice_chan_bury(&cond->chan, sluice_tag(at.state));
		sluice_wake_one(event);
		break;
	}
	return 0;
}

static ssize_t leave_wait(struct sluice_case *c, bool wanted)
{
	const __u64 vacant = sluice_state(0, SLUICE_HOLE, 0);
	sluice_cond *cond = c->object;
	union entry *entry = entry_at(cond, c->state[0]);
	uint32_t outcome;
	int64_t value;
	int error;

	if (c->state[0] < sluice_load(&cond->first_free))
		sluice_store(&cond->first_free, c->state[0]);
	if (sluice_cas(&entry->state, c->state[1], vacant))
		return SLUICE_NOT_YET;
	outcome = sluice_lap(sluice_load(&entry->state));
	error = -(int)(outcome & MAX_ERRNO);
	value = sluice_load(&entry->value);
	sluice_store(&entry->state, vacant);

	if (wanted && c->data)
		memcpy(c->data, &value, sizeof(value));
	if (!wanted && outcome & FOR_ONE)
		sluice_cond_notify(cond, value, error, 0);
	return error;
}

static const struct sluice_case_ops wait_ops = {
	.attempt = attempt_wait,
	.enter = enter_wait,
	.ready = notified,
	.check_peers = wake_notified,
	.leave = leave_wait,
};

struct sluice_case sluice_case_cond(sluice_cond *cond, int64_t *value)
{
	return (struct sluice_case){ .ops = &wait_ops, .object = cond, .data = value };
}

int sluice_cond_wait(sluice_cond *cond, int64_t *value, int64_t timeout)
{
	struct sluice_case c = sluice_case_cond(cond, value);

	return sluice_await(&c, timeout);
}

int sluice_cond_create(unsigned int flags, sluice_cond **out)
{
	const struct sluice_shape shape = { .capacity = SLUICE_MAX_WAITERS };

	return sluice_chan_embed(sizeof(**out), &shape, flags, (sluice_chan **)out);
}

void sluice_cond_free(sluice_cond *cond)
{
	sluice_chan_free((sluice_chan *)cond);
}
