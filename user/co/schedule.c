// SPDX-License-Identifier: MIT
/*
 * Scheduling by hand. The value and error of sluice_co_schedule() are kept as a pending wake-up,
 * because on several threads they can come just before the coroutine suspends.
 */
#include <errno.h>

#include "os/sleep.h"
#include "worker.h"

static int start_new(struct sluice_co *co, void *value, int error)
{
	int refusal = sluice_worker ? sluice_co_admit(sluice_worker, co) : -EPERM;

	if (refusal)
		return refusal;
	co->value = value ?: co->value;
	co->error = error;
	return 0;
}

/* Returns an error, or whether the caller has claimed @co. */
static int deliver(struct sluice_co *co, void *value, int error)
{
	int result;

	if (sluice_load(&co->state) == CO_NEW) {
		result = start_new(co, value, error);
		if (result != -EALREADY)
			return result ?: true;
	}
	if (sluice_co_done(co))
		return -ESRCH;
	spin_lock(&co->lock);
	if (co->has_wakeup && (co->wakeup_value || co->wakeup_error)) {
		result = -EBUSY;
	} else {
		co->has_wakeup = true;
		co->wakeup_value = value;
		co->wakeup_error = error;
		result = co->wants_wakeup && co_claim(co);
	}
	spin_unlock(&co->lock);
	return result;
}

/* Returns the pending wake-up's error, or @otherwise if there is none. */
static int collect(struct sluice_co *self, void **value, int otherwise)
{
	int error;

	spin_lock(&self->lock);
	error = self->has_wakeup ? self->wakeup_error : otherwise;
	if (value)
		*value = self->has_wakeup ? self->wakeup_value : NULL;
	self->has_wakeup = false;
	self->wants_wakeup = false;
	spin_unlock(&self->lock);
	return error;
}

static int await_wakeup(struct sluice_co *self, struct sluice_co *next, void **value,
			int64_t timeout)
{
	int64_t deadline = timeout < 0 ? SLUICE_NEVER : sluice_deadline(timeout);
	bool has_wakeup;

	sluice_store(&self->state, CO_PARKED);
	spin_lock(&self->lock);
	self->wants_wakeup = true;
	has_wakeup = self->has_wakeup;
	spin_unlock(&self->lock);
	return collect(self, value, sluice_worker_block(self, next, has_wakeup, deadline));
}

int sluice_co_schedule(sluice_co *co, void *value, int error)
{
	int claimed = error > 0 || error < -MAX_ERRNO ? -EINVAL : deliver(co, value, error);

	if (claimed > 0)
		sluice_worker_wake(co);
	return claimed < 0 ? claimed : 0;
}

int sluice_co_suspend(void **value, int64_t timeout)
{
	struct sluice_co *self = current_co();

	if (!self)
		return -EPERM;
	return timeout ? await_wakeup(self, NULL, value, timeout) : collect(self, value, -EAGAIN);
}

/* Schedules @co, and sets *@next to it if this worker may run it now. */
static int schedule_next(struct sluice_co *self, struct sluice_co *co, void *value,
			 struct sluice_co **next)
{
	int claimed = !self ? -EPERM : co == self ? -EDEADLK : deliver(co, value, 0);

	*next = NULL;
	if (claimed < 0)
		return claimed;
	settle_spinner(worker_of(self));
	if (claimed && co->run != self->run)
		sluice_worker_wake(co);
	else if (claimed || sluice_runq_remove(&worker_of(self)->queue, co))
		*next = co;
	return 0;
}

int sluice_co_yield_to(sluice_co *co, void *value, void **received)
{
	struct sluice_co *self = current_co(), *next;
	int error = schedule_next(self, co, value, &next);

	if (error)
		return error;
	enqueue(worker_of(self), self);
	sluice_worker_switch(self, next);
	return collect(self, received, 0);
}

int sluice_co_transfer(sluice_co *co, void *value, void **received)
{
	struct sluice_co *self = current_co(), *next;
	int error = schedule_next(self, co, value, &next);

	return error ?: await_wakeup(self, next, received, SLUICE_FOREVER);
}

int sluice_co_sleep(int64_t duration)
{
	int64_t deadline = sluice_deadline(duration);
	struct sluice_co *self = current_co();
	int error;

	if (self) {
		sluice_swap(&self->state, CO_PARKED); /* pairs with the barrier in a cancel */
		error = sluice_worker_block(self, NULL, false, deadline);
	} else {
		error = sluice_sleep(NULL, NULL, 0, deadline);
	}
	return error == -ETIMEDOUT ? 0 : error;
}
