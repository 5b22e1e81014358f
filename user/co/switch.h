/* SPDX-License-Identifier: MIT */
/* Switching between coroutines. Inline, as each frame costs a return on the other side. */
#ifndef SLUICE_CO_SWITCH_H
#define SLUICE_CO_SWITCH_H

#include "worker.h"

static __always_inline void occupy(struct worker *worker, struct fiber *fiber, struct sluice_co *co)
{
	fiber->worker = worker;
	fiber->co = co;
	co->fiber = fiber;
	worker->current = co;
}

/* Here a @co that is NULL stands for the worker's main fiber. */
static __always_inline struct fiber *fiber_of(struct worker *worker, struct sluice_co *co)
{
	return co ? co->fiber : &worker->main_fiber;
}

/* Makes @co the worker's current one, and says where it resumes. */
static __always_inline void *resume(struct worker *worker, struct sluice_co *co)
{
	struct fiber *fiber = fiber_of(worker, co);
	void *sp = sluice_load(&fiber->sp);

	sluice_store(&fiber->sp, NULL);
	fiber->worker = worker;
	worker->current = co;
	return sp;
}

static __always_inline void go_to(struct worker *worker, struct fiber *from, struct sluice_co *co)
{
	struct fiber *to = fiber_of(worker, co);
	void *sp = resume(worker, co);

	if (unlikely(sluice_checked))
		sluice_checker_leave(from, to);
	sluice_context_swap(&from->sp, sp);
	if (unlikely(sluice_checked))
		sluice_checker_arrive(from);
}

/* False, at once, if there is no stack for @co. */
static __always_inline bool start(struct worker *worker, struct fiber *from, struct sluice_co *co)
{
	struct fiber *fiber = stack_get(&worker->run->stacks, &worker->stacks);

	if (unlikely(!fiber))
		return false;
	occupy(worker, fiber, co);
	if (unlikely(sluice_checked)) {
		sluice_checker_begin(fiber);
		sluice_checker_leave(from, fiber);
	}
	sluice_context_start(&from->sp, fiber);
	if (unlikely(sluice_checked))
		sluice_checker_arrive(from);
	return true;
}

/* Counts a switch. False if it must go by way of the main fiber, which is due to poll. */
static __always_inline bool may_switch(struct worker *worker)
{
	sluice_store(&worker->switches, worker->switches + 1);
	return likely(worker->switches != worker->poll_at);
}

/*
 * Only the main fiber waits for a coroutine that is still leaving another thread: if two coroutines
 * each waited for the other's stack, neither would leave its own.
 */
static __always_inline void switch_to(struct worker *worker, struct sluice_co *self,
				      struct sluice_co *next)
{
	struct fiber *from = self->fiber;

	if (likely(may_switch(worker) && next)) {
		if (next == self || (!next->fiber && start(worker, from, next)))
			return;
		if (likely(next->fiber && sluice_load(&next->fiber->sp))) {
			go_to(worker, from, next);
			return;
		}
	}
	worker->pending = next;
	go_to(worker, from, NULL);
}

#endif
