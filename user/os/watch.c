// SPDX-License-Identifier: MIT
/*
 * Watchers: threads that sleep on eventcounts for others. Each takes eventcounts of one kind, as many as one
 * system call can sleep on, and has one of that kind of its own, rung when its set changes.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "link.h"

#define WATCHER_STACK (256 << 10)

/* All of this, and each watch's @watcher, is under watch_lock. A watcher never ends. */
struct sluice_watcher {
	struct sluice_watcher *next;
	struct sluice_link own;
	uint32_t epoch;
	struct sluice_watch *watches[SLUICE_MAX_EVENTS - 1];
	unsigned int count;
	int64_t next_peer_check;
};

static pthread_mutex_t watch_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sluice_watcher *watchers;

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
		sluice_link_free(&watcher->own);
	watchers = NULL;
	unlock_watches();
}

/* After presence.c's, so that fork() takes this lock first, as a callback that patrols does. */
__attribute__((constructor(102))) static void watch_for_forks(void)
{
	pthread_atfork(lock_watches, unlock_watches, forget_watchers);
}

static void remove_watch(struct sluice_watcher *watcher, unsigned int index)
{
	watcher->watches[index]->watcher = NULL;
	watcher->watches[index] = watcher->watches[--watcher->count];
}

static void call_back(struct sluice_watcher *watcher)
{
	bool check_peers = sluice_now() >= watcher->next_peer_check;

	if (check_peers)
		watcher->next_peer_check = sluice_deadline(SLUICE_PEER_CHECK_NS);
	for (unsigned int i = watcher->count; i--;) {
		struct sluice_watch *watch = watcher->watches[i];

		if ((sluice_load(&watch->event->eventcount->word) != watch->seen ||
		     (check_peers && watch->check_peers)) &&
		    !watch->rung(watch))
			remove_watch(watcher, i);
	}
}

/* The events are copies: a watch may stop, and its event be freed, while we sleep. */
static void sleep_on_watches(struct sluice_watcher *watcher)
{
	struct sluice_event copies[SLUICE_MAX_EVENTS], *events[SLUICE_MAX_EVENTS];
	unsigned int count = watcher->count;
	uint32_t seen[SLUICE_MAX_EVENTS];
	int64_t deadline = SLUICE_NEVER;

	events[0] = &watcher->own.events[0];
	seen[0] = sluice_eventcount_arm(events[0]->eventcount);
	for (unsigned int i = 1; i <= count; i++) {
		const struct sluice_watch *watch = watcher->watches[i - 1];

		copies[i] = (struct sluice_event){ .eventcount = watch->event->eventcount,
						   .fd = watch->event->fd,
						   .side = watch->event->side };
		events[i] = &copies[i];
		seen[i] = watch->seen;
		if (watch->check_peers)
			deadline = watcher->next_peer_check;
	}
	unlock_watches();
	sluice_sleep(events, seen, count + 1, deadline);
	lock_watches();
}

static void *watch_for_ever(void *watcher)
{
	pthread_setname_np(pthread_self(), "sluice-watch");
	lock_watches();
	for (;;) {
		call_back(watcher);
		sleep_on_watches(watcher);
	}
	return NULL;
}

/* Signals are the program's, so the thread takes none. */
static int start_thread(struct sluice_watcher *watcher)
{
	pthread_attr_t attributes;
	sigset_t all, before;
	pthread_t thread;
	int error;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, WATCHER_STACK);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, &attributes, watch_for_ever, watcher);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -error;
}

static int add_watcher(enum sluice_link_kind kind)
{
	struct sluice_watcher *watcher = calloc(1, sizeof(*watcher));
	int error;

	if (!watcher)
		return -ENOMEM;
	error = sluice_link_create(&watcher->own, kind, &(struct sluice_shape){}, NULL, 0);
	if (!error) {
		error = start_thread(watcher);
		if (error)
			sluice_link_free(&watcher->own);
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

static struct sluice_watcher *watcher_with_room(enum sluice_link_kind kind)
{
	for (struct sluice_watcher *watcher = watchers; watcher; watcher = watcher->next)
		if (watcher->own.kind == kind && watcher->count < ARRAY_SIZE(watcher->watches))
			return watcher;
	return NULL;
}

int sluice_watch_start(struct sluice_watch *watch)
{
	enum sluice_link_kind kind = watch->event->fd < 0 ? SLUICE_LINK_LOCAL : SLUICE_LINK_MODULE;
	struct sluice_watcher *watcher;
	int error;

	lock_watches();
	error = watcher_with_room(kind) ? 0 : add_watcher(kind);
	watcher = watcher_with_room(kind);
	watch->watcher = watcher;
	if (watcher)
		watcher->watches[watcher->count++] = watch;
	unlock_watches();
	if (watcher)
		sluice_wake(&watcher->own.events[0]);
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
	watch->watcher = NULL;
	unlock_watches();
	/* Asleep in the module, it holds the channel open. */
	if (watcher && watcher->own.kind == SLUICE_LINK_MODULE)
		sluice_wake(&watcher->own.events[0]);
}
