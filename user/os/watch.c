// SPDX-License-Identifier: MIT
/*
 * Watchers: threads that sleep on eventcounts for others. Each takes eventcounts of one kind, as
 * many as one system call can sleep on. It has one of that kind of its own, which is notified when
 * its set changes.
 */
#include <errno.h>
#include <stdlib.h>

#include "cancel.h"
#include "clock.h"
#include "epoch.h"
#include "link.h"
#include "sleep.h"
#include "thread.h"
#include "watch.h"

#define RETRY_NS 1000000

/* All of this, and the private part of each watch, is under watch_lock. A watcher never ends. */
struct sluice_watcher {
	struct sluice_watcher *next;
	struct sluice_event *own; /* @futex, or an event of @link */
	struct sluice_eventcount eventcount;
	struct sluice_event futex;
	struct sluice_link link; /* an empty channel of the module's */
	uint32_t epoch;
	struct sluice_watch *watches[SLUICE_MAX_EVENTS - 1];
	unsigned int count;
};

static pthread_mutex_t watch_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sluice_watcher *watchers;

static bool in_module(const struct sluice_event *event)
{
	return event && event->fd >= 0;
}

static void lock_watches(void)
{
	pthread_mutex_lock(&watch_lock);
}

static void unlock_watches(void)
{
	pthread_mutex_unlock(&watch_lock);
}

static void forget_watchers(void)
{
	for (struct sluice_watcher *watcher = watchers; watcher; watcher = watcher->next)
		if (in_module(watcher->own))
			sluice_link_free(&watcher->link);
	watchers = NULL;
	unlock_watches();
}

/* After presence.c's, so that fork() takes this lock first, as a callback that repairs does. */
__attribute__((constructor(102))) static void watch_for_forks(void)
{
	pthread_atfork(lock_watches, unlock_watches, forget_watchers);
}

static void begin_sleep(struct sluice_watch *watch, int64_t now)
{
	if (!watch->event) {
		watch->tick = now + watch->interval;
		return;
	}
	sluice_sleeper_add(&watch->sleeper, watch->event, false);
	watch->tick = sluice_sleeper_next_tick(&watch->sleeper, watch->event, now);
}

/* If it was not @woken by a wake-up of the whole queue, whoever began that has not finished it. */
static void end_sleep(struct sluice_watch *watch, bool woken)
{
	if (watch->event && !sluice_sleeper_remove(&watch->sleeper, watch->event, false) && !woken)
		sluice_wake_queue(watch->event, false);
}

static void remove_watch(struct sluice_watcher *watcher, unsigned int index)
{
	watcher->watches[index]->watcher = NULL;
	watcher->watches[index] = watcher->watches[--watcher->count];
}

static bool was_notified(const struct sluice_watch *watch)
{
	return watch->event &&
	       sluice_load(&watch->event->eventcount->queues[false].word) != watch->seen;
}

static void call_back(struct sluice_watcher *watcher, bool woken)
{
	int64_t now = sluice_now();

	for (unsigned int i = watcher->count; i--;) {
		struct sluice_watch *watch = watcher->watches[i];
		bool notified = was_notified(watch), due = now >= watch->tick;

		if (!notified && !due)
			continue;
		end_sleep(watch, woken);
		if ((!notified || watch->callback(watch, true)) &&
		    (!due || watch->callback(watch, false)))
			begin_sleep(watch, now);
		else
			remove_watch(watcher, i);
	}
}

/* The events are copies: a watch may stop, and its event be freed, while we sleep. */
static int sleep_on_watches(struct sluice_watcher *watcher)
{
	struct sluice_event copies[SLUICE_MAX_EVENTS], *events[SLUICE_MAX_EVENTS];
	uint32_t seen[SLUICE_MAX_EVENTS];
	struct sluice_sleep sleep = { events, seen, .count = 1, .deadline = SLUICE_NEVER };
	int error;

	events[0] = watcher->own;
	seen[0] = sluice_eventcount_arm(events[0]->eventcount);
	for (unsigned int i = 0; i < watcher->count; i++) {
		const struct sluice_watch *watch = watcher->watches[i];

		sleep.deadline = sluice_earlier(sleep.deadline, watch->tick);
		if (!watch->event)
			continue;
		copies[i] = (struct sluice_event){ .eventcount = watch->event->eventcount,
						   .fd = watch->event->fd,
						   .side = watch->event->side };
		events[sleep.count] = &copies[i];
		seen[sleep.count++] = watch->seen;
	}
	unlock_watches();
	error = sluice_sleep_on(&sleep);
	/* The program may have closed a descriptor for good. */
	if (error == -EBADF)
		sluice_sleep_on(&(struct sluice_sleep){ .deadline = sluice_deadline(RETRY_NS) });
	lock_watches();
	return error;
}

static void *watch_for_ever(void *watcher)
{
	lock_watches();
	for (;;)
		call_back(watcher, sleep_on_watches(watcher) != -ETIMEDOUT);
	return NULL;
}

static int make_own_event(struct sluice_watcher *watcher, bool module)
{
	watcher->futex = SLUICE_FUTEX_EVENT(&watcher->eventcount);
	watcher->own = module ? &watcher->link.events[0] : &watcher->futex;
	if (!module)
		return 0;
	return sluice_link_create(&watcher->link, SLUICE_LINK_MODULE,
				  &(struct sluice_shape){ .max_held = 1, .max_returns = 1 });
}

static int add_watcher(bool module)
{
	struct sluice_watcher *watcher = calloc(1, sizeof(*watcher));
	int error;

	if (!watcher)
		return -ENOMEM;
	error = make_own_event(watcher, module);
	if (!error) {
		error = sluice_thread_start("sluice-watch", watch_for_ever, watcher, NULL);
		if (error && module)
			sluice_link_free(&watcher->link);
	}
	if (error) {
		free(watcher);
		return error;
	}
	watcher->epoch = sluice_epoch();
	watcher->next = watchers;
	watchers = watcher;
	return 0;
}

static struct sluice_watcher *watcher_with_room(bool module)
{
	for (struct sluice_watcher *watcher = watchers; watcher; watcher = watcher->next)
		if (in_module(watcher->own) == module &&
		    watcher->count < ARRAY_SIZE(watcher->watches))
			return watcher;
	return NULL;
}

int sluice_watch_start(struct sluice_watch *watch)
{
	SLUICE_DEFER_CANCEL();
	bool module = in_module(watch->event);
	struct sluice_watcher *watcher;
	int error;

	lock_watches();
	error = watcher_with_room(module) ? 0 : add_watcher(module);
	watcher = watcher_with_room(module);
	watch->watcher = watcher;
	if (watcher) {
		watcher->watches[watcher->count++] = watch;
		begin_sleep(watch, sluice_now());
	}
	unlock_watches();
	if (watcher)
		sluice_notify_one(watcher->own);
	return error;
}

void sluice_watch_stop(struct sluice_watch *watch)
{
	struct sluice_watcher *watcher;

	lock_watches();
	watcher = watch->watcher && watch->watcher->epoch == sluice_epoch() ? watch->watcher : NULL;
	for (unsigned int i = watcher ? watcher->count : 0; i--;)
		if (watcher->watches[i] == watch)
			remove_watch(watcher, i);
	if (watcher)
		end_sleep(watch, true);
	watch->watcher = NULL;
	unlock_watches();
	/* Asleep in the module, it holds the channel open. */
	if (watcher && in_module(watcher->own))
		sluice_notify_one(watcher->own);
}
