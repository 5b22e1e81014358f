// SPDX-License-Identifier: MIT
/*
 * Coroutines parked at events.
 *
 * A notification wakes only the first exclusive waiter, and the last of those woken wakes the next
 * as it leaves, so a message costs the same however many wait for one. Any other waiter is woken if
 * its wait is over.
 *
 * A notification from another process comes only through the eventcount, and to arm that would cost
 * every notifier a system call. So such a queue is at first just listed, for workers to poll. It
 * gets a watch once nothing has happened there for a while, or when every worker sleeps.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "waitqueue.h"
#include "os/watch.h"
#include "worker.h"

#define STRIPE_BITS 7
#define QUEUES_PER_POLL 8
#define QUIET_NS 1000000

TAILQ_HEAD(waiters, waiter);

/*
 * Under its stripe's lock, as is its event's @parked. A wait queue is reused but never freed, so a
 * stale pointer is safe to lock. @watched changes under poll_lock as well.
 */
struct waitqueue {
	struct stripe *stripe;
	struct sluice_event *event;
	unsigned int generation;
	unsigned int waiting; /* in the lists; may be read without the lock */
	unsigned int users;   /* and those that have been woken, but have not left */
	bool listed;
	bool watching;
	bool watched;		     /* the watcher may still know of the event */
	struct waiters exclusive[2]; /* by the wait's @second_kind */
	struct waiters others;
	int64_t quiet_since;
	struct waitqueue *next_free;
	bool deferred; /* changed atomically; whoever sets it owns @next_deferred */
	struct waitqueue *next_deferred;
	STAILQ_ENTRY(waitqueue) next_listed;
	struct sluice_watch watch;
};

/* Locks are taken in the order poll_lock, the watchers', a stripe's, list_lock. */
static struct stripe {
	bool lock;
	struct waitqueue *free;
} CACHE_ALIGNED stripes[1 << STRIPE_BITS];

static pthread_mutex_t poll_lock = PTHREAD_MUTEX_INITIALIZER;
static bool list_lock;
static STAILQ_HEAD(, waitqueue) unwatched = STAILQ_HEAD_INITIALIZER(unwatched);
static unsigned int unwatched_count;
/* A child's events still point to its parent's wait queues. */
static unsigned int generation;

/*
 * We call ready() with a stripe locked, and it may notify an event itself when it tidies a channel.
 * Such a notification is put off until this thread has unlocked.
 */
static FAST_THREAD_LOCAL struct {
	bool locked;
	struct waitqueue *deferred;
} this_thread;

void sluice_waitqueues_forget(void)
{
	memset(stripes, 0, sizeof(stripes));
	pthread_mutex_init(&poll_lock, NULL);
	list_lock = false;
	STAILQ_INIT(&unwatched);
	unwatched_count = 0;
	generation++;
}

static struct waitqueue *waitqueue_at(struct sluice_event *event)
{
	struct waitqueue *queue = sluice_load(&event->parked);

	return queue && queue->generation == generation ? queue : NULL;
}

static struct waiters *list_of(struct waitqueue *queue, const struct waiter *waiter)
{
	const struct sluice_wait *wait = waiter->parking->wait;

	return wait->exclusive ? &queue->exclusive[wait->second_kind] : &queue->others;
}

static void unlink_waiter(struct waitqueue *queue, struct waiter *waiter)
{
	TAILQ_REMOVE(list_of(queue, waiter), waiter, link);
	waiter->linked = false;
	sluice_store(&queue->waiting, queue->waiting - 1);
}

/* False if something else had woken it. */
static bool wake_waiter(struct waitqueue *queue, struct waiter *waiter, struct co_list *woken)
{
	unlink_waiter(queue, waiter);
	if (!co_claim(waiter->parking->co))
		return false;
	co_list_add(woken, waiter->parking->co);
	return true;
}

static bool is_ready(const struct waiter *waiter)
{
	bool ready;

	this_thread.locked = true;
	ready = waiter->parking->wait->ready(waiter->parking->wait->context);
	this_thread.locked = false;
	return ready;
}

static void wake_one_exclusive(struct waitqueue *queue, struct co_list *woken)
{
	struct waiter *first;

	for (int kind = 0; kind < 2; kind++)
		while ((first = TAILQ_FIRST(&queue->exclusive[kind])) && is_ready(first))
			if (wake_waiter(queue, first, woken))
				return;
}

/*
 * A notification wakes one exclusive waiter. A poll wakes none while an earlier one has yet to run:
 * that one will wake the next, and so the time of the poll makes no difference to the order.
 */
static void wake_ready(struct waitqueue *queue, struct co_list *woken, bool notified)
{
	for (struct waiter *waiter = TAILQ_FIRST(&queue->others), *next; waiter; waiter = next) {
		next = TAILQ_NEXT(waiter, link);
		if (is_ready(waiter))
			wake_waiter(queue, waiter, woken);
	}
	if (notified || queue->users == queue->waiting)
		wake_one_exclusive(queue, woken);
	if (woken->first)
		queue->quiet_since = 0;
}

/* Unlocks the stripe, and then queues the waiters that were woken under its lock. */
static void unlock_and_wake(struct waitqueue *queue, struct co_list *woken)
{
	spin_unlock(&queue->stripe->lock);
	while (unlikely(this_thread.deferred)) {
		queue = this_thread.deferred;
		this_thread.deferred = queue->next_deferred;
		sluice_store(&queue->deferred, false);
		spin_lock(&queue->stripe->lock);
		wake_ready(queue, woken, true);
		spin_unlock(&queue->stripe->lock);
	}
	sluice_worker_wake_all(woken);
}

/*
 * One of a list is enough to find the dead, and to see that a wake-up has been lost. Returns
 * whether one has.
 */
static bool check_list(struct waitqueue *queue, struct waiters *list, struct co_list *woken)
{
	struct waiter *waiter;

	while ((waiter = TAILQ_FIRST(list))) {
		const struct sluice_wait *wait = waiter->parking->wait;
		int error;

		this_thread.locked = true;
		error = wait->check_peers ? wait->check_peers(wait->context) : 0;
		this_thread.locked = false;
		if (!error)
			return is_ready(waiter);
		sluice_store(&waiter->parking->error, error);
		wake_waiter(queue, waiter, woken);
	}
	return false;
}

static void list_for_polling(struct waitqueue *queue)
{
	if (queue->listed)
		return;
	queue->listed = true;
	spin_lock(&list_lock);
	STAILQ_INSERT_TAIL(&unwatched, queue, next_listed);
	sluice_store(&unwatched_count, unwatched_count + 1);
	spin_unlock(&list_lock);
}

static struct waitqueue *open_waitqueue(struct stripe *stripe, struct sluice_event *event)
{
	struct waitqueue *queue = stripe->free;

	if (queue) {
		stripe->free = queue->next_free;
	} else {
		queue = calloc(1, sizeof(*queue));
		if (!queue)
			return NULL;
		queue->stripe = stripe;
		queue->generation = generation;
		TAILQ_INIT(&queue->exclusive[0]);
		TAILQ_INIT(&queue->exclusive[1]);
		TAILQ_INIT(&queue->others);
	}
	queue->event = event;
	queue->quiet_since = 0;
	sluice_store(&event->parked, queue);
	return queue;
}

/*
 * Drops the stripe's lock for a while, if the watcher must be told before the event can be freed.
 */
static void close_waitqueue(struct waitqueue *queue)
{
	struct stripe *stripe = queue->stripe;

	sluice_store(&queue->event->parked, NULL);
	queue->event = NULL;
	if (queue->watched) {
		spin_unlock(&stripe->lock);
		pthread_mutex_lock(&poll_lock);
		sluice_watch_stop(&queue->watch);
		spin_lock(&stripe->lock);
		queue->watched = false;
		queue->watching = false;
		pthread_mutex_unlock(&poll_lock);
	}
	queue->next_free = stripe->free;
	stripe->free = queue;
}

static void add_waiter(struct waitqueue *queue, struct waiter *waiter, bool front)
{
	if (front)
		TAILQ_INSERT_HEAD(list_of(queue, waiter), waiter, link);
	else
		TAILQ_INSERT_TAIL(list_of(queue, waiter), waiter, link);
	waiter->linked = true;
	waiter->queue = queue;
	queue->users++;
	sluice_store(&queue->waiting, queue->waiting + 1);
	if (!queue->event->local && !queue->watching)
		list_for_polling(queue);
}

bool sluice_waitqueue_join(struct sluice_event *event, struct waiter *waiter, bool front)
{
	struct stripe *stripe =
		&stripes[(uintptr_t)event * 0x9e3779b97f4a7c15 >> (64 - STRIPE_BITS)];
	struct waitqueue *queue;

	spin_lock(&stripe->lock);
	queue = waitqueue_at(event) ?: open_waitqueue(stripe, event);
	if (queue)
		add_waiter(queue, waiter, front);
	spin_unlock(&stripe->lock);
	return queue;
}

void sluice_waitqueue_leave(struct waiter *waiter)
{
	struct waitqueue *queue = waiter->queue;
	struct co_list woken = {};

	spin_lock(&queue->stripe->lock);
	if (waiter->linked)
		unlink_waiter(queue, waiter);
	else if (queue->users == queue->waiting + 1)
		wake_one_exclusive(queue, &woken);
	if (!--queue->users)
		close_waitqueue(queue);
	unlock_and_wake(queue, &woken);
}

/* The notifier's barrier pairs with the fence in park_fully(). */
void sluice_waitqueue_notify(struct sluice_event *event)
{
	struct waitqueue *queue = waitqueue_at(event);
	struct co_list woken = {};

	if (!queue || !sluice_load(&queue->waiting))
		return;
	if (unlikely(this_thread.locked)) {
		if (sluice_cas(&queue->deferred, false, true)) {
			queue->next_deferred = this_thread.deferred;
			this_thread.deferred = queue;
		}
		return;
	}
	spin_lock(&queue->stripe->lock);
	wake_ready(queue, &woken, true);
	unlock_and_wake(queue, &woken);
}

static void wake_workers(struct waitqueue *queue)
{
	struct run *last = NULL;
	struct waiter *waiter;

	for (int kind = 0; kind < 2; kind++) {
		waiter = TAILQ_FIRST(&queue->exclusive[kind]);
		if (!waiter)
			continue;
		last = waiter->parking->co->run;
		sluice_idle_wake_worker(last, NULL);
	}
	for (waiter = TAILQ_FIRST(&queue->others); waiter; waiter = TAILQ_NEXT(waiter, link)) {
		if (waiter->parking->co->run != last)
			sluice_idle_wake_worker(waiter->parking->co->run, NULL);
		last = waiter->parking->co->run;
	}
}

/*
 * A watch ends at the first notification, and a worker then polls. The notification may be this
 * process's own, and must then neither disturb the order of waking nor cause more system calls.
 */
static bool on_watch(struct sluice_watch *watch, bool notified)
{
	struct waitqueue *queue = container_of(watch, struct waitqueue, watch);
	struct co_list woken = {};
	bool lost = false;

	spin_lock(&queue->stripe->lock);
	if (notified) {
		queue->watching = false;
		queue->quiet_since = 0;
		list_for_polling(queue);
		wake_workers(queue);
	} else {
		lost = check_list(queue, &queue->exclusive[0], &woken);
		lost |= check_list(queue, &queue->exclusive[1], &woken);
		lost |= check_list(queue, &queue->others, &woken);
	}
	unlock_and_wake(queue, &woken);
	if (lost)
		sluice_wake_one(watch->event);
	return !notified;
}

/*
 * Under poll_lock, which keeps close_waitqueue() from returning, and so the event from being freed.
 */
static void start_watch(struct waitqueue *queue, const struct sluice_watch *watch)
{
	sluice_watch_stop(&queue->watch);
	queue->watch = *watch;
	if (!sluice_watch_start(&queue->watch))
		return;
	spin_lock(&queue->stripe->lock);
	queue->watching = false;
	list_for_polling(queue);
	spin_unlock(&queue->stripe->lock);
}

/*
 * Looks at the first listed wait queue, and has it watched if it has been quiet since
 * @quiet_before.
 */
static void poll_one(int64_t now, int64_t quiet_before)
{
	struct sluice_watch watch = { .callback = on_watch };
	struct co_list woken = {};
	struct waitqueue *queue;

	spin_lock(&list_lock);
	queue = STAILQ_FIRST(&unwatched);
	STAILQ_REMOVE_HEAD(&unwatched, next_listed);
	sluice_store(&unwatched_count, unwatched_count - 1);
	spin_unlock(&list_lock);

	spin_lock(&queue->stripe->lock);
	queue->listed = false;
	if (queue->waiting && !queue->event->local && !queue->watching) {
		queue->quiet_since = queue->quiet_since ?: now;
		if (queue->quiet_since <= quiet_before) {
			watch.event = queue->event;
			watch.seen = sluice_eventcount_arm(queue->event->eventcount);
			queue->watching = true;
			queue->watched = true;
		}
		wake_ready(queue, &woken, false);
		if (queue->waiting && !queue->watching)
			list_for_polling(queue);
	}
	unlock_and_wake(queue, &woken);
	if (watch.event)
		start_watch(queue, &watch);
}

bool sluice_waitqueues_unwatched(void)
{
	return sluice_load(&unwatched_count);
}

void sluice_waitqueues_poll(int64_t now)
{
	if (!sluice_waitqueues_unwatched() || pthread_mutex_trylock(&poll_lock))
		return;
	for (int left = MIN(sluice_load(&unwatched_count), QUEUES_PER_POLL); left; left--)
		poll_one(now, now - QUIET_NS);
	pthread_mutex_unlock(&poll_lock);
}

bool sluice_waitqueues_watch_all(void)
{
	pthread_mutex_lock(&poll_lock);
	for (unsigned int left = sluice_load(&unwatched_count); left; left--)
		poll_one(1, SLUICE_NEVER);
	pthread_mutex_unlock(&poll_lock);
	return !sluice_waitqueues_unwatched();
}
