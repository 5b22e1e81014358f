// SPDX-License-Identifier: MIT
/*
 * A coroutine's life: making it, its end, and waiting for that.
 *
 * One word, @end, settles who frees it and who is woken. CO_ENDING stands for the short while in
 * which the end is being made known; whoever sees that waits it out, so that when one call says a
 * coroutine is done, its channels are closed, and the other way round.
 */
#include <errno.h>
#include <stdlib.h>

#include "chan/select.h"
#include "worker.h"

static __always_inline struct sluice_co *new_co(sluice_co_fn *fn, void *arg, enum co_end end)
{
	struct sluice_co *co = malloc(sizeof(*co));

	if (likely(co))
		*co = (struct sluice_co){ .fn = fn, .value = arg, .end = end };
	return co;
}

static void destroy(struct sluice_co *co)
{
	if (unlikely(co->extra)) {
		sluice_failure_free(co);
		free(co->extra);
	}
	free(co);
}

struct co_extra *sluice_co_extra(struct sluice_co *co)
{
	struct co_extra *extra = sluice_load(&co->extra);

	if (extra)
		return extra;
	extra = calloc(1, sizeof(*extra));
	if (!extra)
		return NULL;
	extra->event = SLUICE_FUTEX_EVENT(&extra->eventcount);
	extra->event.local = true;
	if (!sluice_cas(&co->extra, NULL, extra))
		free(extra);
	return sluice_load(&co->extra);
}

int sluice_co_create(sluice_co_fn *fn, void *arg, sluice_co **out)
{
	if (!fn || !out)
		return -EINVAL;
	*out = new_co(fn, arg, CO_HELD);
	return *out ? 0 : -ENOMEM;
}

int sluice_co_admit(struct worker *worker, struct sluice_co *co)
{
	int error = stack_reserve(&worker->run->stacks, &worker->stacks);

	if (error)
		return error;
	if (!sluice_cas(&co->state, CO_NEW, CO_ACTIVE)) {
		stack_unreserve(&worker->run->stacks, &worker->stacks);
		return -EALREADY;
	}
	co->run = worker->run;
	return 0;
}

int sluice_co_spawn(sluice_co_fn *fn, void *arg, sluice_co **out)
{
	struct worker *worker = sluice_worker;
	struct sluice_co *co;

	if (unlikely(!worker || !fn))
		return fn ? -EPERM : -EINVAL;
	co = new_co(fn, arg, out ? CO_HELD : CO_DETACHED);
	if (unlikely(!co || stack_reserve(&worker->run->stacks, &worker->stacks))) {
		free(co);
		return -ENOMEM;
	}
	co->run = worker->run;
	co->state = CO_ACTIVE;
	if (out)
		*out = co;
	enqueue_in_order(worker, co);
	return 0;
}

struct sluice_co *sluice_co_finish(struct sluice_co *co)
{
	struct sluice_co *waiter = NULL;
	struct co_extra *extra;
	uintptr_t end;

	if (unlikely(co->saw_cancel && !co->error))
		co->error = -ECANCELED;
	if (unlikely(co->error))
		sluice_failure_settle(co);
	/* This barrier pairs with the one that sets @extra, or adds to it. */
	end = __atomic_exchange_n(&co->end, CO_ENDING, __ATOMIC_SEQ_CST);
	if (end > CO_ENDED && co_claim((struct sluice_co *)end))
		waiter = (struct sluice_co *)end;
	extra = sluice_load(&co->extra);
	if (unlikely(extra)) {
		sluice_bindings_close(co);
		sluice_notify_one(&extra->event);
	}
	if (end == CO_DETACHED)
		destroy(co);
	else
		sluice_store(&co->end, CO_ENDED);
	return waiter;
}

static __always_inline uintptr_t settled_end(struct sluice_co *co)
{
	unsigned int spins = 0;
	uintptr_t end;

	while (unlikely((end = sluice_load(&co->end)) == CO_ENDING))
		backoff(&spins);
	return end;
}

void sluice_co_cancel(sluice_co *co)
{
	sluice_swap(&co->cancelled, true); /* pairs with the barrier of one that is parking */
	if (sluice_cas(&co->state, CO_NEW, CO_ACTIVE)) {
		co->value = NULL;
		co->error = -ECANCELED;
		co = sluice_co_finish(co);
	} else if (!co_claim(co)) {
		return;
	}
	if (co)
		sluice_worker_wake(co);
}

void sluice_co_free(sluice_co *co)
{
	if (!co)
		return;
	if (unlikely(sluice_load(&co->state) == CO_NEW))
		sluice_co_cancel(co);
	while (settled_end(co) != CO_ENDED)
		if (sluice_cas(&co->end, CO_HELD, CO_DETACHED))
			return;
	destroy(co);
}

static bool is_ending(struct sluice_case *c)
{
	uintptr_t end = sluice_load(&((struct sluice_co *)c->object)->end);

	return end == CO_ENDING || end == CO_ENDED;
}

static ssize_t attempt_wait(struct sluice_case *c)
{
	return sluice_co_done(c->object) ? 0 : SLUICE_NOT_YET;
}

static int enter_wait(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	struct co_extra *extra = sluice_co_extra(c->object);

	if (!extra)
		return -ENOMEM;
	*event = &extra->event;
	return 0;
}

struct sluice_case sluice_case_co(sluice_co *co)
{
	static const struct sluice_case_ops ops = { .attempt = attempt_wait,
						    .enter = enter_wait,
						    .ready = is_ending };

	return (struct sluice_case){ .ops = &ops, .object = co };
}

static __attribute__((noinline)) int wait_at_event(struct sluice_co *co, int64_t timeout)
{
	struct sluice_case c = sluice_case_co(co);

	return sluice_await(&c, timeout);
}

/* The first coroutine to wait goes in @end itself. -EBUSY if there is no room there. */
static __always_inline int wait_in_end(struct sluice_co *self, struct sluice_co *co,
				       int64_t timeout)
{
	int64_t deadline = timeout < 0 ? SLUICE_NEVER : sluice_deadline(timeout);
	struct worker *worker = worker_of(self);
	struct sluice_co *next = NULL;
	bool first;
	int error;

	sluice_store(&self->state, CO_PARKED);
	first = sluice_cas(&co->end, CO_HELD, (uintptr_t)self);
	if (first && !sluice_load(&co->started) && may_take_shortcut(worker) &&
	    sluice_runq_remove(&worker->queue, co))
		next = co;
	error = sluice_worker_block(self, next, !first, deadline);
	if (!first)
		return -EBUSY;
	if (error && sluice_cas(&co->end, (uintptr_t)self, CO_HELD))
		return error;
	settled_end(co);
	return 0;
}

int sluice_co_wait(sluice_co *co, int64_t timeout)
{
	struct sluice_co *self = current_co();
	int error = -EBUSY;

	if (settled_end(co) == CO_ENDED)
		return 0;
	if (unlikely(co == self))
		return -EDEADLK;
	if (self && timeout)
		error = wait_in_end(self, co, timeout);
	return error == -EBUSY ? wait_at_event(co, timeout) : error;
}

int sluice_co_fetch(sluice_co *co, void **result, int64_t timeout)
{
	int error = sluice_co_wait(co, timeout);

	if (error)
		return error;
	if (result)
		*result = co->value;
	if (unlikely(co->error))
		sluice_failure_fetched(co);
	return co->error;
}

bool sluice_co_cancelled(void)
{
	struct sluice_co *self = current_co();

	return self && co_cancelled(self);
}

sluice_co *sluice_co_current(void)
{
	return current_co();
}

bool sluice_co_started(sluice_co *co)
{
	return sluice_load(&co->started);
}

bool sluice_co_done(sluice_co *co)
{
	return settled_end(co) == CO_ENDED;
}

bool sluice_co_failed(sluice_co *co)
{
	return sluice_co_done(co) && co->error;
}
