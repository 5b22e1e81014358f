// SPDX-License-Identifier: MIT
/*
 * Timers. Nothing runs when one fires: the clock says how often it has, and a waiter sleeps until
 * the next time. Only a close is notified.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "select.h"

struct timer_state {
	struct sluice_eventcount eventcount;
	uint64_t reported; /* the firings that waits have returned */
	bool closed;
};

struct sluice_timer {
	int64_t first;
	int64_t interval;
	struct sluice_event event;
	struct timer_state *state; /* @own, or memory that children share */
	struct timer_state own;
};

static uint64_t firings(const sluice_timer *timer)
{
	int64_t since = sluice_now() - timer->first;

	return since < 0 ? 0 : timer->interval ? 1 + since / timer->interval : 1;
}

/* A case that waits has, in state[0], 1 + what was reported when it began: so all waiters wake. */
static uint64_t baseline(const struct sluice_case *c)
{
	const sluice_timer *timer = c->object;

	return c->state[0] ? c->state[0] - 1 : sluice_load(&timer->state->reported);
}

static bool is_over(const sluice_timer *timer, uint64_t reported)
{
	return sluice_load(&timer->state->closed) || (reported && !timer->interval);
}

static ssize_t attempt_wait(struct sluice_case *c)
{
	sluice_timer *timer = c->object;
	uint64_t before = baseline(c), now = firings(timer), old;

	if (is_over(timer, before))
		return -EPIPE;
	if (now <= before)
		return SLUICE_NOT_YET;
	do
		old = sluice_load(&timer->state->reported);
	while (old < now && !sluice_cas(&timer->state->reported, old, now));
	return now - before;
}

static int enter_wait(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	sluice_timer *timer = c->object;
	uint64_t before = sluice_load(&timer->state->reported);
	int64_t next;

	c->state[0] = 1 + before;
	if (!__builtin_mul_overflow(before, timer->interval, &next) &&
	    !__builtin_add_overflow(next, timer->first, &next) && next < wait->deadline)
		wait->deadline = next;
	*event = &timer->event;
	return 0;
}

static bool fired(struct sluice_case *c)
{
	return is_over(c->object, baseline(c)) || firings(c->object) > baseline(c);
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
	sluice_timer *timer;

	if (delay < 0 || interval < 0 || flags & ~SLUICE_CHAN_LOCAL)
		return -EINVAL;
	timer = calloc(1, sizeof(*timer));
	if (!timer)
		return -ENOMEM;
	timer->state = flags ? &timer->own :
			       mmap(NULL, sizeof(*timer->state), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (timer->state == MAP_FAILED) {
		free(timer);
		return -ENOMEM;
	}
	timer->event = SLUICE_FUTEX_EVENT(&timer->state->eventcount);
	timer->event.local = flags;
	timer->first = sluice_deadline(delay);
	timer->interval = interval;
	*out = timer;
	return 0;
}

void sluice_timer_close(sluice_timer *timer)
{
	sluice_swap(&timer->state->closed, true); /* pairs with the waiter's barrier */
	sluice_notify_one(&timer->event);
}

void sluice_timer_free(sluice_timer *timer)
{
	if (timer && timer->state != &timer->own)
		munmap(timer->state, sizeof(*timer->state));
	free(timer);
}
