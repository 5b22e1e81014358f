/* SPDX-License-Identifier: MIT */
/* The one way to wait. */
#ifndef SLUICE_OS_WAIT_H
#define SLUICE_OS_WAIT_H

#include "clock.h"
#include "event.h"

/* How a waiter passes the time before it sleeps, and for how long it sleeps. Times are in ns. */
struct sluice_wait_policy {
	/*
	 * While no awaited peer shares this CPU. With SLUICE_NEVER, it yields only to one that
	 * does.
	 */
	int64_t spin;
	int64_t yield; /* then yields and spins by turns; SLUICE_NEVER to stay awake for good */
	/* If not 0, each sleep is twice as long as the last: for what nobody notifies. */
	int64_t min_nap, max_nap;
	/* Optional. By default, whether the last notification came from this CPU. */
	bool (*shares_cpu)(void *context);
	/*
	 * Optional: work for the waiter itself to do after each nap and, from @progress_after ns
	 * into the time of @yield, after each look.
	 */
	void (*progress)(void *context);
	int64_t progress_after;
};

struct sluice_wait {
	struct sluice_event *const *events;
	unsigned int count;
	bool exclusive; /* any other such waiter at the event could use what this one waits for */
	bool fair;	/* it is exclusive, and goes behind those who wait already */
	/*
	 * For a second kind of exclusive waiter at one event, which waits for something else than the
	 * first kind does. Coroutines keep the two apart; a thread of this kind is not exclusive.
	 */
	bool second_kind;
	uint8_t awaits; /* for a tracer, if the first event does not say it */

	/* Private, and false to begin with. */
	bool crowded;
	bool slept;
	int64_t hold_off;

	/* These two may be called on any thread. */
	bool (*ready)(void *context); /* must not block */
	/*
	 * Optional: looks for dead peers, at ticks and at the deadline; an error ends the wait. It
	 * must act for all waiters at the event, as only a few of a crowd wake at each tick.
	 */
	int (*check_peers)(void *context);
	/* If set, the wait is a cancellation point, and calls this before the thread unwinds. */
	void (*cancelled)(struct sluice_wait *wait);
	void *context;

	const struct sluice_wait_policy *policy; /* NULL for that of channels */
	int64_t deadline; /* if 0, it is set from @timeout when the clock is first needed */
	int64_t timeout;
};

/*
 * Returns 0 once ready() has held, or else -ETIMEDOUT, -EINTR after a signal handler, -ECANCELED in
 * a coroutine that is cancelled, or the error of check_peers(). In a coroutine it suspends only
 * that, and may return on another thread.
 */
int sluice_wait(struct sluice_wait *wait);

void sluice_wait_pass_on(struct sluice_wait *wait);

/* An exclusive waiter calls this once it has used what it waited for, or has given up. */
static inline void sluice_wait_end(struct sluice_wait *wait)
{
	if (unlikely(wait->slept))
		sluice_wait_pass_on(wait);
}

/* Waits for something that nobody notifies. */
int sluice_poll_until(bool (*ready)(void *context), void *context, int64_t deadline);

/*
 * Says that the waiter does nothing but put, or take, at @event. @position counts the messages on
 * its side, and @processes is how many use the channel.
 */
void sluice_wait_in_stream(struct sluice_wait *wait, struct sluice_event *event, uint32_t position,
			   uint64_t capacity, unsigned int processes);

/* A scheduler sets this on its threads, to take over waiting. */
extern FAST_THREAD_LOCAL int (*sluice_park)(const struct sluice_wait *wait);

static inline bool sluice_in_coroutine(void)
{
	return sluice_park;
}

#endif
