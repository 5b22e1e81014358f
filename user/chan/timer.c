// SPDX-License-Identifier: MIT
/*
 * Timers. Nothing runs when one fires: the clock says how often it has, and a waiter sleeps until
 * the next time. One borrows a ring for its close, and for a count that processes share.
 */
#include "chan.h"

struct sluice_timer {
	sluice_chan chan;
	int64_t first;
	int64_t interval;
};

/* The firings that waits have reported. */
static __u64 *reported(sluice_timer *timer)
{
	return &timer->chan.link.ring.header->cursors[SLUICE_MESSAGE].position;
}

static uint64_t firings(const sluice_timer *timer)
{
	int64_t since = sluice_now() - timer->first;

	return since < 0 ? 0 : timer->interval ? 1 + since / timer->interval : 1;
}

/* A case that waits has, in state[0], 1 + what was reported when it began: so all waiters wake. */
static uint64_t baseline(struct sluice_case *c)
{
	return c->state[0] ? c->state[0] - 1 : sluice_load(reported(c->object));
}

static ssize_t attempt_wait(struct sluice_case *c)
{
	sluice_timer *timer = c->object;
	uint64_t before = baseline(c), now = firings(timer), old;

	if (sluice_ring_closed(&timer->chan.link.ring) || (before && !timer->interval))
		return -EPIPE;
	if (now <= before)
		return SLUICE_NOT_YET;
	do
		old = sluice_load(reported(timer));
	while (old < now && !sluice_cas(reported(timer), old, now));
	return now - before;
}

static int enter_wait(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	sluice_timer *timer = c->object;
	uint64_t before = sluice_load(reported(timer));
	int64_t next;

	c->state[0] = 1 + before;
	if (!__builtin_mul_overflow(before, timer->interval, &next) &&
	    !__builtin_add_overflow(next, timer->first, &next) && next < wait->deadline)
		wait->deadline = next;
	return sluice_chan_enter(&timer->chan, SLUICE_MESSAGE, wait, event);
}

static bool fired(struct sluice_case *c)
{
	sluice_timer *timer = c->object;

	return sluice_ring_closed(&timer->chan.link.ring) || firings(timer) > baseline(c) ||
	       (baseline(c) && !timer->interval);
}

static ssize_t leave_wait(struct sluice_case *c, bool wanted)
{
	c->state[0] = 0;
	return SLUICE_NOT_YET;
}

static const struct sluice_case_ops wait_ops = {
	.attempt = attempt_wait,
	.enter = enter_wait,
	.ready = fired,
	.leave = leave_wait,
};

struct sluice_case sluice_case_timer(sluice_timer *timer)
{
	return (struct sluice_case){ .ops = &wait_ops, .object = timer };
}

ssize_t sluice_timer_wait(sluice_timer *timer, int64_t timeout)
{
	struct sluice_case c = sluice_case_timer(timer);

	return sluice_await(&c, timeout);
}

int sluice_timer_create(int64_t delay, int64_t interval, unsigned int flags, sluice_timer **out)
{
	int error = delay < 0 || interval < 0 ? -EINVAL : 0;

	if (!error)
		error = sluice_chan_embed(sizeof(**out), &(struct sluice_shape){}, flags,
					  (sluice_chan **)out);
	if (error)
		return error;
	(*out)->first = sluice_deadline(delay);
	(*out)->interval = interval;
	return 0;
}

void sluice_timer_close(sluice_timer *timer)
{
	sluice_chan_close(&timer->chan, NULL);
}

void sluice_timer_free(sluice_timer *timer)
{
	sluice_chan_free((sluice_chan *)timer);
}
