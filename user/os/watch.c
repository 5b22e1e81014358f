// SPDX-License-Identifier: MIT
/*
 * Watchers: threads that sleep on bells for others. Each takes bells of one kind, as many as one
 * system call can sleep on, and has a bell of that kind of its own, rung when its set changes.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "os.h"

#define MAX_WATCHES (SLUICE_MAX_DOORS - 1)

/* All fields, and each watch's @watcher, are under watch_lock. */
struct sluice_watcher {
	struct sluice_watcher *next;
	struct sluice_door *own;
	struct sluice_watch *watches[MAX_WATCHES];
	unsigned int count;
};

int sluice_watch_start(struct sluice_watch *watch)
{
	return -ENOSYS;
}

void sluice_watch_stop(struct sluice_watch *watch)
{
}
