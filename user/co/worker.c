// SPDX-License-Identifier: MIT
/* A worker at work: starting, suspending and waking coroutines. */
#include <errno.h>
#include <unistd.h>
#include <sys/param.h>

#include "waitqueue.h"
#include "uring.h"
#include "switch.h"

/* A busy worker aims to poll this often, but counts switches instead of reading the clock. */
#define POLL_NS 100000
#define MAX_POLL_EVERY 128

FAST_THREAD_LOCAL struct worker *sluice_worker;

void sluice_worker_wake(struct sluice_co *co)
{
	struct worker *worker = sluice_worker;

	if (likely(worker && worker->run == co->run))
		enqueue_in_order(worker, co);
	else
		sluice_idle_wake_worker(co->run, co);
}

void sluice_worker_wake_all(const struct co_list *list)
{
	for (struct sluice_co *co = list->first, *next; co; co = next) {
		next = co->next;
		sluice_worker_wake(co);
	}
}

static __always_inline struct sluice_co *next_to_run(struct worker *worker,
						     struct sluice_co *chosen)
{
	settle_spinner(worker);
	return chosen ?: runq_pop(&worker->queue);
}

void sluice_worker_switch(struct sluice_co *self, struct sluice_co *next)
{
	struct worker *worker = worker_of(self);

	switch_to(worker, self, next_to_run(worker, next));
}

void sluice_co_yield(void)
{
	struct worker *worker = sluice_worker;
	struct sluice_co *self = worker ? worker->current : NULL, *next;

	if (unlikely(!self)) {
		sched_yield();
		return;
	}
	next = next_to_run(worker, NULL);
	if (next)
		enqueue(worker, self);
	switch_to(worker, self, next ?: self);
}

int sluice_worker_block(struct sluice_co *self, struct sluice_co *next, bool satisfied,
			int64_t deadline)
{
	struct alarms *alarms = &self->run->alarms;
	struct worker *worker = worker_of(self);
	bool timed = deadline != SLUICE_NEVER;
	struct alarm alarm;

	if (unlikely(satisfied || sluice_load(&self->cancelled)) && co_claim(self)) {
		if (!next)
			return co_cancelled(self) ? -ECANCELED : 0;
		enqueue_in_order(worker, self);
	}
	if (timed) {
		alarm.deadline = deadline;
		alarm.co = self;
		sluice_alarm_set(alarms, &alarm);
	}
	switch_to(worker, self, next_to_run(worker, next));
	timed = timed && sluice_alarm_clear(alarms, &alarm);
	return co_cancelled(self) ? -ECANCELED : timed ? -ETIMEDOUT : 0;
}

/* Returns what is to run next, if that is not for the queue to say. */
static __always_inline struct sluice_co *retire(struct worker *worker, struct sluice_co *co)
{
	struct sluice_co *waiter = sluice_co_finish(co);

	stack_unreserve(&worker->run->stacks, &worker->stacks);
	if (!waiter || (waiter->run == worker->run && may_take_shortcut(worker)))
		return waiter;
	sluice_worker_wake(waiter);
	return NULL;
}

static __always_inline void run_body(struct sluice_co *co)
{
	if (likely(!co->error && !co_cancelled(co))) {
		sluice_store(&co->started, true);
		co->value = co->fn(co->value);
	} else {
		co->value = NULL;
	}
	if (unlikely(sluice_load(&co->extra)))
		sluice_locals_destroy(co->extra);
}

/* In a child that was forked from a coroutine, there is nothing to return to. */
static __attribute__((noinline)) bool forked(void)
{
	return !sluice_worker;
}

/*
 * Runs one coroutine after another on @fiber, for as long as the next has no stack of its own.
 * Returns where to resume, in the fiber *@to.
 */
static inline void *use_fiber(struct fiber *fiber, struct fiber **to)
{
	struct worker *worker;
	struct sluice_co *next;

	for (;;) {
		run_body(fiber->co);
		if (unlikely(forked()))
			_exit(fiber->co->error != 0);
		worker = fiber->worker;
		worker->current = NULL;
		next = next_to_run(worker, retire(worker, fiber->co));
		if (!may_switch(worker) || !next ||
		    (next->fiber && !sluice_load(&next->fiber->sp))) {
			worker->pending = next;
			next = NULL;
		}
		if (!next || next->fiber)
			break;
		occupy(worker, fiber, next);
	}
	stack_put(&worker->run->stacks, &worker->stacks, fiber);
	*to = fiber_of(worker, next);
	return resume(worker, next);
}

/* To ThreadSanitizer this would begin in one fiber and return in another. */
__attribute__((no_sanitize("thread"))) void *sluice_fiber_main(struct fiber *fiber)
{
	struct fiber *to;
	void *sp;

	if (unlikely(sluice_checked))
		sluice_checker_arrive(fiber);
	sp = use_fiber(fiber, &to);
	if (unlikely(sluice_checked))
		sluice_checker_end(fiber, to);
	return sp;
}

static void empty_inbox(struct run *run)
{
	struct co_list woken;

	pthread_mutex_lock(&run->lock);
	woken = run->inbox;
	sluice_store(&run->inbox.first, NULL);
	pthread_mutex_unlock(&run->lock);
	sluice_worker_wake_all(&woken);
}

void sluice_worker_poll(struct worker *worker, int64_t now)
{
	struct run *run = worker->run;

	if (sluice_load(&run->inbox.first))
		empty_inbox(run);
	for (struct sluice_co *co; (co = sluice_alarm_due(&run->alarms, now));)
		enqueue_in_order(worker, co);
	if (sluice_uring_busy(worker->uring))
		sluice_uring_poll(worker->uring);
	sluice_waitqueues_poll(now);
}

static void poll_while_busy(struct worker *worker)
{
	int64_t now = sluice_now();
	int64_t every = worker->poll_every * (int64_t)POLL_NS / (now - worker->polled + 1);

	worker->poll_every = MIN(MIN(every, 2 * worker->poll_every), MAX_POLL_EVERY) ?: 1;
	worker->poll_at = worker->switches + worker->poll_every;
	sluice_worker_poll(worker, now);
	/* Submitting I/O takes long, and counting that would only make the batches smaller. */
	worker->polled = worker->uring ? sluice_now() : now;
}

static void run_from_main_fiber(struct worker *worker, struct sluice_co *co)
{
	if (co->fiber) {
		wait_until_saved(co->fiber);
		go_to(worker, &worker->main_fiber, co);
	} else if (!start(worker, &worker->main_fiber, co)) {
		co->error = -ENOMEM;
		co->value = NULL;
		worker->pending = retire(worker, co);
	}
}

void sluice_worker_loop(struct worker *worker)
{
	worker->poll_every = 1;
	worker->polled = sluice_now();
	for (;;) {
		struct sluice_co *co = worker->pending;

		worker->pending = NULL;
		if (worker->switches == worker->poll_at)
			poll_while_busy(worker);
		co = co ?: runq_pop(&worker->queue);
		if (co)
			run_from_main_fiber(worker, co);
		else if (!sluice_idle(worker))
			return;
	}
}
