// SPDX-License-Identifier: MIT
/*
 * Coroutines parked at events.
 *
 * A ring wakes only the first of the exclusive at an event, and the last of those woken wakes the next
 * as it leaves, so a message costs the same however many wait for one. Any other waiter is woken
 * if its wait is over.
 *
 * A ring from another process comes only through the eventcount, and arming that would cost every ringer
 * a system call. So such a lot is at first just listed, for workers to look at when they poll. It
 * gets a watch once nothing has happened there for a while, or when every worker rests.
 */
#include <stdlib.h>
#include <string.h>

#include "lot.h"
#include "worker.h"

#define STRIPE_BITS 7
#define LOTS_PER_PATROL 8
#define QUIET_NS 1000000

TAILQ_HEAD(waiters, waiter);

/*
 * Under its stripe's lock, as is its event's @parked. A lot is reused but never freed, so a stale
 * pointer is safe to lock. @watched changes under sweep_lock as well.
 */
struct lot {
	struct stripe *stripe;
	struct sluice_event *event;
	unsigned int generation;
	unsigned int waiting; /* in the two lists; may be read without the lock */
	unsigned int users;   /* and those that have been woken, but have not left */
	bool listed;
	bool watching;
	bool watched; /* the watcher may still know of the event */
	struct waiters exclusive;
	struct waiters others;
	int64_t quiet_since;
	struct lot *next_free;
	bool deferred; /* changed atomically; whoever sets it owns @next_deferred */
	struct lot *next_deferred;
	STAILQ_ENTRY(lot) next_listed;
	struct sluice_watch watch;
};

/* Locks are taken in the order sweep_lock, the watchers', a stripe's, list_lock. */
static struct stripe {
	bool lock;
	struct lot *free;
} CACHE_ALIGNED stripes[1 << STRIPE_BITS];

static pthread_mutex_t sweep_lock = PTHREAD_MUTEX_INITIALIZER;
static bool list_lock;
static STAILQ_HEAD(, lot) unwatched = STAILQ_HEAD_INITIALIZER(unwatched);
static unsigned int unwatched_count;
/* A child's events still point to its parent's lots. */
static unsigned int generation;

/*
 * A ready() may ring an event itself, when it tidies a channel, and we call it with a stripe locked.
 * Such a ring is put off until this thread has unlocked.
 */
static __thread struct {
	bool locked;
	struct lot *deferred;
} this_thread __attribute__((tls_model("initial-exec")));

void sluice_lots_forget(void)
{
	memset(stripes, 0, sizeof(stripes));
	pthread_mutex_init(&sweep_lock, NULL);
	list_lock = false;
	STAILQ_INIT(&unwatched);
	unwatched_count = 0;
	generation++;
}

static struct lot *lot_at(struct sluice_event *event)
{
	struct lot *lot = sluice_load(&event->parked);

	return lot && lot->generation == generation ? lot : NULL;
}

static struct waiters *line_of(struct lot *lot, const struct waiter *waiter)
{
	return waiter->parking->wait->exclusive ? &lot->exclusive : &lot->others;
}

static void unlink_waiter(struct lot *lot, struct waiter *waiter)
{
	TAILQ_REMOVE(line_of(lot, waiter), waiter, link);
	waiter->linked = false;
	sluice_store(&lot->waiting, lot->waiting - 1);
}

/* False if something else had woken it. */
static bool wake_waiter(struct lot *lot, struct waiter *waiter, struct co_list *woken)
{
	unlink_waiter(lot, waiter);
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

static void wake_one_rival(struct lot *lot, struct co_list *woken)
{
	struct waiter *first;

	while ((first = TAILQ_FIRST(&lot->exclusive)) && is_ready(first))
		if (wake_waiter(lot, first, woken))
			return;
}

/*
 * A ring stands for news, and wakes a rival. A mere look wakes none while one is on its way: that
 * one will wake the next, and so when we look makes no difference to the order.
 */
static void wake_ready(struct lot *lot, struct co_list *woken, bool ring)
{
	for (struct waiter *waiter = TAILQ_FIRST(&lot->others), *next; waiter; waiter = next) {
		next = TAILQ_NEXT(waiter, link);
		if (is_ready(waiter))
			wake_waiter(lot, waiter, woken);
	}
	if (ring || lot->users == lot->waiting)
		wake_one_rival(lot, woken);
	if (woken->first)
		lot->quiet_since = 0;
}

/* Ends each spell under a stripe's lock in which waiters may have been woken. */
static void unlock_and_wake(struct lot *lot, struct co_list *woken)
{
	spin_unlock(&lot->stripe->lock);
	while (unlikely(this_thread.deferred)) {
		lot = this_thread.deferred;
		this_thread.deferred = lot->next_deferred;
		sluice_store(&lot->deferred, false);
		spin_lock(&lot->stripe->lock);
		wake_ready(lot, woken, true);
		spin_unlock(&lot->stripe->lock);
	}
	sluice_worker_wake_all(woken);
}

/*
 * One of a list is enough to find the dead, and to see that a wake-up has been lost. Returns whether
 * one has.
 */
static bool check_list(struct lot *lot, struct waiters *list, struct co_list *woken)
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
		wake_waiter(lot, waiter, woken);
	}
	return false;
}

static void list_lot(struct lot *lot)
{
	if (lot->listed)
		return;
	lot->listed = true;
	spin_lock(&list_lock);
	STAILQ_INSERT_TAIL(&unwatched, lot, next_listed);
	sluice_store(&unwatched_count, unwatched_count + 1);
	spin_unlock(&list_lock);
}

static struct lot *open_lot(struct stripe *stripe, struct sluice_event *event)
{
	struct lot *lot = stripe->free;

	if (lot) {
		stripe->free = lot->next_free;
	} else {
		lot = calloc(1, sizeof(*lot));
		if (!lot)
			return NULL;
		lot->stripe = stripe;
		lot->generation = generation;
		TAILQ_INIT(&lot->exclusive);
		TAILQ_INIT(&lot->others);
	}
	lot->event = event;
	lot->quiet_since = 0;
	sluice_store(&event->parked, lot);
	return lot;
}

/* Drops the stripe's lock for a while, if the watcher must be told before the event can be freed. */
static void close_lot(struct lot *lot)
{
	struct stripe *stripe = lot->stripe;

	sluice_store(&lot->event->parked, NULL);
	lot->event = NULL;
	if (lot->watched) {
		spin_unlock(&stripe->lock);
		pthread_mutex_lock(&sweep_lock);
		sluice_watch_stop(&lot->watch);
		spin_lock(&stripe->lock);
		lot->watched = false;
		lot->watching = false;
		pthread_mutex_unlock(&sweep_lock);
	}
	lot->next_free = stripe->free;
	stripe->free = lot;
}

static void add_waiter(struct lot *lot, struct waiter *waiter, bool front)
{
	if (front)
		TAILQ_INSERT_HEAD(line_of(lot, waiter), waiter, link);
	else
		TAILQ_INSERT_TAIL(line_of(lot, waiter), waiter, link);
	waiter->linked = true;
	waiter->lot = lot;
	lot->users++;
	sluice_store(&lot->waiting, lot->waiting + 1);
	if (!lot->event->local && !lot->watching)
		list_lot(lot);
}

bool sluice_lot_join(struct sluice_event *event, struct waiter *waiter, bool front)
{
	struct stripe *stripe =
		&stripes[(uintptr_t)event * 0x9e3779b97f4a7c15 >> (64 - STRIPE_BITS)];
	struct lot *lot;

	spin_lock(&stripe->lock);
	lot = lot_at(event) ?: open_lot(stripe, event);
	if (lot)
		add_waiter(lot, waiter, front);
	spin_unlock(&stripe->lock);
	return lot;
}

void sluice_lot_leave(struct waiter *waiter)
{
	struct lot *lot = waiter->lot;
	struct co_list woken = {};

	spin_lock(&lot->stripe->lock);
	if (waiter->linked)
		unlink_waiter(lot, waiter);
	else if (lot->users == lot->waiting + 1)
		wake_one_rival(lot, &woken);
	if (!--lot->users)
		close_lot(lot);
	unlock_and_wake(lot, &woken);
}

/* The ringer's barrier pairs with the fence in enlist(). */
void sluice_lot_ring(struct sluice_event *event)
{
	struct lot *lot = lot_at(event);
	struct co_list woken = {};

	if (!lot || !sluice_load(&lot->waiting))
		return;
	if (unlikely(this_thread.locked)) {
		if (sluice_cas(&lot->deferred, false, true)) {
			lot->next_deferred = this_thread.deferred;
			this_thread.deferred = lot;
		}
		return;
	}
	spin_lock(&lot->stripe->lock);
	wake_ready(lot, &woken, true);
	unlock_and_wake(lot, &woken);
}

static void poke_runs(struct lot *lot)
{
	struct waiter *waiter = TAILQ_FIRST(&lot->exclusive);
	struct run *poked = waiter ? waiter->parking->co->run : NULL;

	if (poked)
		sluice_idle_poke(poked, NULL);
	for (waiter = TAILQ_FIRST(&lot->others); waiter; waiter = TAILQ_NEXT(waiter, link)) {
		if (waiter->parking->co->run != poked)
			sluice_idle_poke(waiter->parking->co->run, NULL);
		poked = waiter->parking->co->run;
	}
}

/*
 * A watch ends at the first ring, and a worker looks for itself. The ring may be this process's own,
 * and then must neither disturb the order of waking nor be followed by more system calls.
 */
static bool on_watch(struct sluice_watch *watch, bool notified)
{
	struct lot *lot = container_of(watch, struct lot, watch);
	struct co_list woken = {};
	bool lost = false;

	spin_lock(&lot->stripe->lock);
	if (notified) {
		lot->watching = false;
		lot->quiet_since = 0;
		list_lot(lot);
		poke_runs(lot);
	} else {
		lost = check_list(lot, &lot->exclusive, &woken);
		lost |= check_list(lot, &lot->others, &woken);
	}
	unlock_and_wake(lot, &woken);
	if (lost)
		sluice_wake_one(watch->event);
	return !notified;
}

/* Under sweep_lock, which keeps close_lot() from returning, and so the event from being freed. */
static void start_watch(struct lot *lot, const struct sluice_watch *watch)
{
	sluice_watch_stop(&lot->watch);
	lot->watch = *watch;
	if (!sluice_watch_start(&lot->watch))
		return;
	spin_lock(&lot->stripe->lock);
	lot->watching = false;
	list_lot(lot);
	spin_unlock(&lot->stripe->lock);
}

/* Looks at the first listed lot, and has it watched if it has been quiet since @quiet_before. */
static void sweep_one(int64_t now, int64_t quiet_before)
{
	struct sluice_watch watch = { .callback = on_watch };
	struct co_list woken = {};
	struct lot *lot;

	spin_lock(&list_lock);
	lot = STAILQ_FIRST(&unwatched);
	STAILQ_REMOVE_HEAD(&unwatched, next_listed);
	sluice_store(&unwatched_count, unwatched_count - 1);
	spin_unlock(&list_lock);

	spin_lock(&lot->stripe->lock);
	lot->listed = false;
	if (lot->waiting && !lot->event->local && !lot->watching) {
		lot->quiet_since = lot->quiet_since ?: now;
		if (lot->quiet_since <= quiet_before) {
			watch.event = lot->event;
			watch.seen = sluice_eventcount_arm(lot->event->eventcount);
			lot->watching = true;
			lot->watched = true;
		}
		wake_ready(lot, &woken, false);
		if (lot->waiting && !lot->watching)
			list_lot(lot);
	}
	unlock_and_wake(lot, &woken);
	if (watch.event)
		start_watch(lot, &watch);
}

bool sluice_lots_unwatched(void)
{
	return sluice_load(&unwatched_count);
}

void sluice_lots_patrol(int64_t now)
{
	if (!sluice_lots_unwatched() || pthread_mutex_trylock(&sweep_lock))
		return;
	for (int left = least(sluice_load(&unwatched_count), LOTS_PER_PATROL); left; left--)
		sweep_one(now, now - QUIET_NS);
	pthread_mutex_unlock(&sweep_lock);
}

bool sluice_lots_watch_all(void)
{
	pthread_mutex_lock(&sweep_lock);
	for (unsigned int left = sluice_load(&unwatched_count); left; left--)
		sweep_one(1, SLUICE_NEVER);
	pthread_mutex_unlock(&sweep_lock);
	return !sluice_lots_unwatched();
}
