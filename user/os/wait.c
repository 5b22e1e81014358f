// SPDX-License-Identifier: MIT
/* A wait from start to end: spin, then sleep until a notification or a tick, and look again. */
#include <errno.h>

#include "cancel.h"
#include "sleep.h"
#include "spin.h"
#include "tick.h"

/* One of several who has slept this long is unlikely to get the next message by spinning. */
#define IDLE_NS 1000000
/* One that is still being overtaken after this long asks newcomers to queue. */
#define STARVING_NS 1000000

FAST_THREAD_LOCAL int (*sluice_park)(const struct sluice_wait *wait);

static const struct sluice_wait_policy channel_policy = { .spin = SLUICE_SPIN_NS };

/* A thread's wait, once spinning has failed. */
struct sleeping {
	struct sluice_wait *wait;
	const struct sluice_wait_policy *policy;
	struct sluice_sleeper *sleepers; /* one for each event */
	bool exclusive;
	bool behind_others; /* it must not look until it has slept */
	bool in_company;    /* others sleep at its first event */
	bool counted;
	int64_t start;
	int64_t nap;
};

static bool sleeps_exclusively(const struct sluice_wait *wait)
{
	return wait->exclusive && wait->count == 1 && !wait->second_kind;
}

static int check_peers(const struct sluice_wait *wait)
{
	SLUICE_DEFER_CANCEL();

	return wait->check_peers ? wait->check_peers(wait->context) : 0;
}

/* The end of the next nap, or @deadline if that is sooner. */
static int64_t next_nap(const struct sluice_wait_policy *policy, int64_t *nap, int64_t deadline)
{
	if (!policy->max_nap)
		return deadline;
	*nap = *nap ? sluice_earlier(2 * *nap, policy->max_nap) : policy->min_nap;
	return sluice_earlier(sluice_deadline(*nap), deadline);
}

/* Arms each event, and returns the time of this waiter's next tick. */
static int64_t join_queues(struct sleeping *s, uint32_t *seen, int64_t now)
{
	const struct sluice_wait *wait = s->wait;
	int64_t tick = SLUICE_NEVER;

	if (!wait->count && wait->check_peers)
		tick = (now / SLUICE_TICK_NS + 1) * SLUICE_TICK_NS;
	for (unsigned int i = 0; i < wait->count; i++) {
		struct sluice_event *event = wait->events[i];
		uint32_t others;

		seen[i] = sluice_sleep_queue_arm(&event->eventcount->queues[s->exclusive]);
		others = sluice_sleeper_add(&s->sleepers[i], event, s->exclusive);
		s->in_company = i ? s->in_company : others;
		tick = sluice_earlier(tick, sluice_sleeper_next_tick(&s->sleepers[i], event, now));
	}
	s->counted = true;
	return tick;
}

/* If it was not @woken by a wake-up of a whole queue, whoever began that has not finished it. */
static void leave_queues(struct sleeping *s, bool woken)
{
	for (unsigned int i = 0; s->counted && i < s->wait->count; i++)
		if (!sluice_sleeper_remove(&s->sleepers[i], s->wait->events[i], s->exclusive) &&
		    !woken)
			sluice_wake_queue(s->wait->events[i], s->exclusive);
	s->counted = false;
}

static void set_starving(const struct sleeping *s, bool starving)
{
	__u32 *sleepers = &s->wait->events[0]->eventcount->queues[true].sleepers;

	if (starving != !!(sluice_load(sleepers) & SLUICE_SLEEPERS_STARVING)) {
		if (starving)
			__atomic_fetch_or(sleepers, SLUICE_SLEEPERS_STARVING, __ATOMIC_RELAXED);
		else
			__atomic_fetch_and(sleepers, ~SLUICE_SLEEPERS_STARVING, __ATOMIC_RELAXED);
	}
}

/* Adjusts the event's hints to how the sleep that began at @began has ended. */
static void learn_from_sleep(struct sleeping *s, int64_t began, bool ready)
{
	int64_t now = sluice_now();

	if (s->in_company && now - began > IDLE_NS)
		sluice_store(&s->wait->events[0]->failed_spins, SLUICE_MAX_FAILED_SPINS);
	/* A quick success ends the starving, and a late failure begins it. */
	if (s->exclusive && ready == (now - s->start < STARVING_NS))
		set_starving(s, !ready);
}

/* For what has become true with no notification. An exclusive waiter passes it on later. */
static void wake_the_rest(const struct sleeping *s)
{
	for (unsigned int i = 0; !s->exclusive && i < s->wait->count; i++)
		if (sluice_eventcount_armed(s->wait->events[i]->eventcount))
			sluice_wake_one(s->wait->events[i]);
}

/* Returns as sluice_wait(), or -EAGAIN to sleep again. */
static int sleep_once(struct sleeping *s)
{
	struct sluice_wait *wait = s->wait;
	uint32_t seen[wait->count ?: 1];
	struct sluice_sleep sleep = { .events = wait->events,
				      .seen = seen,
				      .count = wait->count,
				      .exclusive = s->exclusive,
				      .cancellable = wait->cancelled };
	int64_t now = sluice_now(), tick;
	bool ready;
	int error;

	if (now >= wait->deadline)
		return -ETIMEDOUT;
	s->start = s->start ?: now;
	tick = join_queues(s, seen, now);
	if (!(s->behind_others && s->in_company) && wait->ready(wait->context)) {
		leave_queues(s, true);
		return 0;
	}
	s->behind_others = false;
	sleep.deadline = next_nap(s->policy, &s->nap, sluice_earlier(tick, wait->deadline));
	sleep.began = s->start;
	sleep.awaits = wait->awaits;
	wait->slept = s->exclusive;
	error = sluice_sleep_on(&sleep);
	leave_queues(s, error != -ETIMEDOUT);
	if (error && error != -ETIMEDOUT)
		return error;
	if (s->policy->progress)
		s->policy->progress(wait->context);
	ready = wait->ready(wait->context);
	if (!error)
		learn_from_sleep(s, now, ready);
	if (ready) {
		if (error && sleep.deadline == tick)
			wake_the_rest(s);
		return 0;
	}
	return (sluice_now() >= tick ? check_peers(wait) : 0) ?: -EAGAIN;
}

static int sleep_until_ready(void *sleeping)
{
	int error;

	do
		error = sleep_once(sleeping);
	while (error == -EAGAIN);
	return error;
}

static void on_cancel(void *sleeping)
{
	struct sleeping *s = sleeping;

	leave_queues(s, true);
	sluice_wait_end(s->wait);
	s->wait->cancelled(s->wait);
}

static __attribute__((noinline)) int sleep_in_thread(struct sluice_wait *wait,
						     const struct sluice_wait_policy *policy,
						     bool behind_others)
{
	struct sluice_sleeper sleepers[wait->count ?: 1];
	struct sleeping s = { .wait = wait,
			      .policy = policy,
			      .sleepers = sleepers,
			      .exclusive = sleeps_exclusively(wait),
			      .behind_others = behind_others };

	__builtin_memset(sleepers, 0, sizeof(sleepers));
	sluice_wait_set_deadline(wait);
	if (!wait->cancelled)
		return sleep_until_ready(&s);
	return sluice_with_cleanup(sleep_until_ready, on_cancel, &s);
}

static int wait_in_thread(struct sluice_wait *wait)
{
	const struct sluice_wait_policy *policy = wait->policy ?: &channel_policy;
	bool behind_others = wait->fair && sleeps_exclusively(wait) &&
			     sluice_sleep_queue_length(&wait->events[0]->eventcount->queues[true]);
	int error = behind_others ? -EAGAIN : sluice_spin(wait, policy);

	return error == -EAGAIN ? sleep_in_thread(wait, policy, behind_others) : error;
}

/* A coroutine does not spin, as its thread has others to run. So where it must poll, it naps. */
static __attribute__((noinline)) int nap_in_coroutine(const struct sluice_wait *wait,
						      int (*park)(const struct sluice_wait *wait))
{
	struct sluice_wait_policy policy = *wait->policy;
	int64_t nap = 0, tick = sluice_deadline(SLUICE_TICK_NS);
	struct sluice_wait part = *wait;

	if (!policy.max_nap)
		policy.min_nap = policy.max_nap = SLUICE_SPIN_NS;
	for (;;) {
		int error;

		part.deadline = next_nap(&policy, &nap, wait->deadline);
		error = park(&part);
		if (error != -ETIMEDOUT || part.deadline == wait->deadline)
			return error;
		if (policy.progress)
			policy.progress(wait->context);
		if (part.deadline < tick)
			continue;
		error = check_peers(wait);
		if (error)
			return error;
		tick = sluice_deadline(SLUICE_TICK_NS);
	}
}

/* A caller whose timeouts are all shorter than a tick must learn of a death too. */
static __attribute__((noinline)) int time_out(const struct sluice_wait *wait)
{
	int error = check_peers(wait);

	return error ?: wait->ready(wait->context) ? 0 : -ETIMEDOUT;
}

int sluice_wait(struct sluice_wait *wait)
{
	int (*park)(const struct sluice_wait *wait) = sluice_park;
	int error;

	if (park) {
		sluice_wait_set_deadline(wait);
		if (unlikely(wait->policy) && (wait->policy->max_nap || wait->policy->progress))
			error = nap_in_coroutine(wait, park);
		else
			error = park(wait);
	} else {
		error = wait_in_thread(wait);
	}
	return unlikely(error == -ETIMEDOUT) ? time_out(wait) : error;
}

/* Whoever woke this waiter has disarmed the word, for those who still sleep as well. */
void sluice_wait_pass_on(struct sluice_wait *wait)
{
	struct sluice_event *event = wait->events[0];
	struct sluice_sleep_queue *queue = &event->eventcount->queues[true];

	wait->slept = false;
	if (!sluice_sleep_queue_length(queue))
		return;
	sluice_sleep_queue_arm(queue);
	if (wait->ready(wait->context))
		sluice_wake_one(event);
}

int sluice_poll_until(bool (*ready)(void *context), void *context, int64_t deadline)
{
	static const struct sluice_wait_policy naps = { .min_nap = 50000, .max_nap = 10000000 };

	return sluice_wait(&(struct sluice_wait){
		.ready = ready, .context = context, .policy = &naps, .deadline = deadline });
}
