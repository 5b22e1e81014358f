/* SPDX-License-Identifier: MIT */
/*
 * The scheduler. A run has a worker for each thread. Coroutines switch straight to one another, and
 * return to the worker's main fiber, which is the thread's own stack, only now and then: to poll
 * what happens outside, or to idle.
 */
#ifndef SLUICE_CO_WORKER_H
#define SLUICE_CO_WORKER_H

#include <signal.h>

#include "alarm.h"
#include "runq.h"
#include "stack.h"

/* Claimed coroutines, in order, to be queued once the lock that they were claimed under is free. */
struct co_list {
	struct sluice_co *first;
	struct sluice_co *last;
};

/* Others read the first line to decide whether to steal. The rest is the worker's own. */
struct worker {
	struct runq queue;
	struct parking *spinner; /* see park.c; swapped atomically if the queue is shared */
	uint32_t switches;
	bool idle;
	struct uring *uring; /* made on first use */

	struct run *run CACHE_ALIGNED;
	struct sluice_co *current; /* NULL on the main fiber */
	struct sluice_co *pending; /* what to run next, after a return to the main fiber */
	uint32_t poll_at;	   /* in switches */
	uint32_t poll_every;
	uint32_t shortcuts;
	int64_t polled;
	struct stack_cache stacks;
	struct fiber main_fiber;
	unsigned int victim;
	unsigned int searches;
	unsigned int failed_spins;
	pthread_t thread;
	stack_t signal_stack;

	/* Under the run's lock. */
	bool sleeping CACHE_ALIGNED;
	bool kicked;
	bool sleeps_in_uring;
	uint32_t switches_seen; /* the monitor's */
	struct sluice_eventcount eventcount;
	struct sluice_event event;
};

/* @lock guards what follows it. @wanted and the head of @inbox may be read without. */
struct run {
	struct worker *workers;
	unsigned int count;
	bool wanted; /* the monitor asks to be kicked when there is work to share */
	struct alarms alarms CACHE_ALIGNED;
	struct stack_pool stacks CACHE_ALIGNED;

	pthread_mutex_t lock CACHE_ALIGNED;
	struct co_list inbox; /* woken by threads that are not its workers */
	unsigned int sleeping;
	bool must_poll; /* one worker must look again before it sleeps */
	bool over;
	struct worker *monitor; /* see idle.c */
	bool polls_often;
	bool dormant;
	struct worker *timekeeper; /* sleeps until @wake_at, for the earliest alarm */
	int64_t wake_at;
};

/*
 * A compiler may keep the address of this across a call. So read it once, on entry to the library;
 * after a switch, a coroutine finds its worker through its fiber.
 */
extern FAST_THREAD_LOCAL struct worker *sluice_worker;

static inline struct sluice_co *current_co(void)
{
	return sluice_worker ? sluice_worker->current : NULL;
}

static inline struct worker *worker_of(const struct sluice_co *self)
{
	return self->fiber->worker;
}

static inline void co_list_add(struct co_list *list, struct sluice_co *co)
{
	co->next = NULL;
	sluice_store(list->first ? &list->last->next : &list->first, co);
	list->last = co;
}

/* worker.c */
void sluice_worker_loop(struct worker *worker);
void sluice_worker_poll(struct worker *worker, int64_t now);
/* Queues claimed coroutines, from any thread. */
void sluice_worker_wake(struct sluice_co *co);
void sluice_worker_wake_all(const struct co_list *list);
/*
 * For a caller that has stored CO_PARKED, made itself known to its waker, and passed a full
 * barrier. Runs @next, or else the queue, until it is woken; it does not wait if it is @satisfied
 * already. Returns 0, -ETIMEDOUT or -ECANCELED.
 */
int sluice_worker_block(struct sluice_co *self, struct sluice_co *next, bool satisfied,
			int64_t deadline);
/* Leaves the caller as it is, queued or parked, and runs @next or else the queue. */
void sluice_worker_switch(struct sluice_co *self, struct sluice_co *next);

/* idle.c */
bool sluice_idle(struct worker *worker); /* until there may be work; false once the run is over */
void sluice_idle_wake_monitor(struct run *run);
/* Puts @co in the inbox, unless it is NULL, and has a worker poll. */
void sluice_idle_wake_worker(struct run *run, struct sluice_co *co);

/* park.c */
int sluice_park_coroutine(const struct sluice_wait *wait);
bool sluice_parking_ready(struct parking *parking);
/* Queues a spinner that has been taken from its worker, or parks it fully. */
void sluice_parking_settle(struct worker *worker, struct parking *parking);

/* overflow.c */
void sluice_overflow_catch(void);
void sluice_overflow_release(void);
void sluice_overflow_enter(struct worker *worker);
void sluice_overflow_leave(struct worker *worker);

static inline struct parking *swap_spinner(struct worker *worker, struct parking *parking)
{
	struct parking *spinner = sluice_load(&worker->spinner);

	if (worker->queue.shared && spinner)
		return __atomic_exchange_n(&worker->spinner, parking, __ATOMIC_SEQ_CST);
	sluice_store(&worker->spinner, parking);
	return spinner;
}

static inline void settle_spinner(struct worker *worker)
{
	struct parking *spinner;

	if (likely(!sluice_load(&worker->spinner)))
		return;
	spinner = swap_spinner(worker, NULL);
	if (spinner)
		sluice_parking_settle(worker, spinner);
}

/* Needs no barrier: a monitor that is missed wakes up soon by itself. */
static inline void offer_work(struct worker *worker)
{
	if (unlikely(sluice_load(&worker->run->wanted)) && !worker->idle)
		sluice_idle_wake_monitor(worker->run);
}

static inline void enqueue(struct worker *worker, struct sluice_co *co)
{
	if (unlikely(!runq_push(&worker->queue, co)))
		sluice_idle_wake_worker(worker->run, co);
	offer_work(worker);
}

/* On one thread the order is exact: a spinner whose wait is over was woken before @co. */
static inline void enqueue_in_order(struct worker *worker, struct sluice_co *co)
{
	if (!worker->queue.shared)
		settle_spinner(worker);
	enqueue(worker, co);
}

/*
 * On several threads, a coroutine that waits for one that has not started runs it at once, and is
 * resumed at once by its end. A tree of tasks is then walked depth first, on a handful of stacks.
 * Now and then the queue has its turn, so that nothing starves.
 */
static inline bool may_take_shortcut(struct worker *worker)
{
	return worker->queue.shared && ++worker->shortcuts % 1024;
}

/* A coroutine can be woken before the thread that it was on has left its stack. */
static inline void *wait_until_saved(struct fiber *fiber)
{
	unsigned int spins = 0;

	while (!sluice_load(&fiber->sp))
		backoff(&spins);
	return fiber->sp;
}

#endif
