/* SPDX-License-Identifier: MIT */
/* A thread of the library waits on behalf of whoever cannot sleep on an eventcount. */
#ifndef SLUICE_OS_WATCH_H
#define SLUICE_OS_WATCH_H

#include "tick.h"

struct sluice_watch {
	struct sluice_event *event; /* or NULL, to be called only every @interval ns */
	int64_t interval;
	uint32_t seen; /* from sluice_eventcount_arm() */
	/*
	 * Called when the word is no longer @seen, and if not @notified, at a tick. Returns false
	 * to end the watch; to go on after a notification, it sets @seen anew. It runs under a
	 * lock, and must not start or stop a watch.
	 */
	bool (*callback)(struct sluice_watch *watch, bool notified);

	/* Private, and zero to begin with. */
	struct sluice_watcher *watcher;
	struct sluice_sleeper sleeper;
	int64_t tick;
};

/* A child after fork() has no watches. */
int sluice_watch_start(struct sluice_watch *watch);
void sluice_watch_stop(struct sluice_watch *watch); /* after this, @callback is not running */

#endif
