// SPDX-License-Identifier: MIT
/*
 * Scheduling by hand. What sluice_co_schedule() brings is left as mail, because on several threads
 * it can come just before the coroutine suspends.
 */
#include <errno.h>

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
	if (co->has_mail && (co->mail_value || co->mail_error)) {
		result = -EBUSY;
	} else {
		co->has_mail = true;
		co->mail_value = value;
		co->mail_error = error;
		result = co->wants_mail && co_claim(co);
	}
	spin_unlock(&co->lock);
	return result;
}

/* Returns the mail's error, or @otherwise if there is no mail. */
static int collect(struct sluice_co *self, void **value, int otherwise)
{
	int error;

	spin_lock(&self->lock);
	error = self->has_mail ? self->mail_error : otherwise;
	if (value)
		*value = self->has_mail ? self->mail_value : NULL;
	self->has_mail = false;
	self->wants_mail = false;
	spin_unlock(&self->lock);
	return error;
}

static int await_mail(struct sluice_co *self, struct sluice_co *next, void **value, int64_t timeout)
{
	int64_t deadline = timeout < 0 ? SLUICE_NEVER : sluice_deadline(timeout);
	bool has_mail;

	sluice_store(&self->state, CO_PARKED);
	spin_lock(&self->lock);
	self->wants_mail = true;
	has_mail = self->has_mail;
	spin_unlock(&self->lock);
	return collect(self, value, sluice_worker_block(self, next, has_mail, deadline));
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
	return timeout ? await_mail(self, NULL, value, timeout) : collect(self, value, -EAGAIN);
}

/* Schedules @co, and sets *@next to it if this worker may run it now. */
static int single_out(struct sluice_co *self, struct sluice_co *co, void *value,
		      struct sluice_co **next)
{
	int claimed = !self ? -EPERM : co == self ? -EDEADLK : deliver(co, value, 0);

	*next = NULL;
	if (claimed < 0)
		return claimed;
	settle_dozer(worker_of(self));
	if (claimed && co->run != self->run)
		sluice_worker_wake(co);
	else if (claimed || sluice_runq_remove(&worker_of(self)->queue, co))
		*next = co;
	return 0;
}

int sluice_co_yield_to(sluice_co *co, void *value, void **received)
{
	struct sluice_co *self = current_co(), *next;
	int error = single_out(self, co, value, &next);

	if (error)
		return error;
	enqueue(worker_of(self), self);
	sluice_worker_switch(self, next);
	return collect(self, received, 0);
}

int sluice_co_transfer(sluice_co *co, void *value, void **received)
{
	struct sluice_co *self = current_co(), *next;
	int error = single_out(self, co, value, &next);

	return error ?: await_mail(self, next, received, SLUICE_FOREVER);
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
