// SPDX-License-Identifier: MIT
/*
 * sluice_wait() in a coroutine.
 *
 * To park fully, in wait queues and with an alarm, and to be woken from there, takes half a dozen
 * atomic operations. Yet what a coroutine waits for is very often done by the next one to run. So
 * at first it is only its worker's spinner: the worker remembers it for one turn, and then looks
 * whether its wait is over. If that turn is a long one, an idle worker takes the spinner over.
 */
#include <errno.h>

#include "waitqueue.h"
#include "switch.h"

static __always_inline bool is_ready(const struct parking *parking)
{
	return parking->wait->ready(parking->wait->context) || sluice_load(&parking->co->cancelled);
}

bool sluice_parking_ready(struct parking *parking)
{
	return is_ready(parking);
}

static void park_fully(struct worker *worker, struct parking *parking, bool front)
{
	const struct sluice_wait *wait = parking->wait;
	struct sluice_co *co = parking->co;
	struct waiter *waiter = parking->waiters;

	parking->fully_parked = true;
	sluice_store(&co->state, CO_PARKED);
	for (parking->joined = 0; parking->joined < wait->count; parking->joined++, waiter++) {
		waiter->parking = parking;
		if (!sluice_waitqueue_join(wait->events[parking->joined], waiter, front))
			break;
	}
	if (wait->deadline != SLUICE_NEVER) {
		*parking->alarm = (struct alarm){ .deadline = wait->deadline, .co = co };
		sluice_alarm_set(&co->run->alarms, parking->alarm);
	}
	sluice_fence(); /* pairs with the barriers of notifiers and of sluice_co_cancel() */
	if ((parking->joined < wait->count || is_ready(parking)) && co_claim(co))
		enqueue(worker, co);
}

/* Parks a coroutine that is not running. It may be woken meanwhile, but must not resume. */
static __attribute__((noinline)) void park_other_fully(struct worker *worker,
						       struct parking *parking)
{
	struct fiber *fiber = parking->co->fiber;
	void *sp = wait_until_saved(fiber);

	sluice_store(&fiber->sp, NULL);
	park_fully(worker, parking, false);
	sluice_store(&fiber->sp, sp);
}

void sluice_parking_settle(struct worker *worker, struct parking *parking)
{
	if (is_ready(parking))
		enqueue(worker, parking->co);
	else if (parking->co == worker->current)
		park_fully(worker, parking, false);
	else
		park_other_fully(worker, parking);
}

/* Returns why the coroutine was woken, or -EAGAIN if for nothing. */
static int leave_waitqueues(struct parking *parking)
{
	const struct sluice_wait *wait = parking->wait;
	struct sluice_co *self = parking->co;
	bool late = wait->deadline != SLUICE_NEVER &&
		    sluice_alarm_clear(&self->run->alarms, parking->alarm);

	for (unsigned int i = 0; i < parking->joined; i++)
		sluice_waitqueue_leave(&parking->waiters[i]);
	if (co_cancelled(self))
		return -ECANCELED;
	if (parking->joined < wait->count)
		return -ENOMEM;
	if (late)
		return -ETIMEDOUT;
	return wait->ready(wait->context) ? 0 : sluice_load(&parking->error) ?: -EAGAIN;
}

static __attribute__((noinline)) int wake_up(struct parking *parking)
{
	int error;

	while ((error = leave_waitqueues(parking)) == -EAGAIN) {
		park_fully(worker_of(parking->co), parking, true);
		sluice_worker_switch(parking->co, NULL);
	}
	return error;
}

/* The spinner is looked at first, so it would overtake those who are parked at its events. */
static __always_inline bool others_wait(const struct sluice_wait *wait)
{
	for (unsigned int i = 0; i < wait->count; i++)
		if (unlikely(sluice_load(&wait->events[i]->parked)))
			return true;
	return false;
}

/* Makes @parking the spinner, and returns what is to run next. */
static __always_inline struct sluice_co *become_spinner(struct worker *worker,
							struct parking *parking)
{
	struct parking *previous = swap_spinner(worker, parking);
	struct sluice_co *next = NULL;

	if (previous && !is_ready(previous))
		park_other_fully(worker, previous);
	else if (previous && runq_length(&worker->queue))
		enqueue(worker, previous->co);
	else if (previous)
		next = previous->co;
	if (others_wait(parking->wait))
		settle_spinner(worker);
	next = next ?: runq_pop(&worker->queue);
	if (next)
		offer_work(worker);
	return next;
}

int sluice_park_coroutine(const struct sluice_wait *wait)
{
	struct worker *worker = sluice_worker;
	struct sluice_co *self = worker->current;
	struct waiter waiters[wait->count ?: 1];
	struct alarm alarm;
	struct parking parking = { .wait = wait, .co = self, .waiters = waiters, .alarm = &alarm };

	if (unlikely(!self))
		return -EDEADLK; /* a reporter has tried to wait */
	if (co_cancelled(self))
		return -ECANCELED;
	if (unlikely(wait->deadline != SLUICE_NEVER) && sluice_now() >= wait->deadline)
		return -ETIMEDOUT;
	switch_to(worker, self, become_spinner(worker, &parking));
	if (parking.fully_parked)
		return wake_up(&parking);
	return co_cancelled(self) ? -ECANCELED : 0;
}
