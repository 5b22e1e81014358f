/* SPDX-License-Identifier: MIT */
/* A wait queue holds the coroutines that are parked at one event. */
#ifndef SLUICE_CO_WAITQUEUE_H
#define SLUICE_CO_WAITQUEUE_H

#include <sys/queue.h>

#include "co.h"

/* A call of sluice_wait(), on its coroutine's stack. */
struct parking {
	const struct sluice_wait *wait;
	struct sluice_co *co;
	struct waiter *waiters; /* one for each event */
	struct alarm *alarm;
	unsigned int joined; /* how many of @waiters are in wait queues */
	bool fully_parked;
	int error; /* from check_peers() */
};

/* Under its wait queue's lock. */
struct waiter {
	TAILQ_ENTRY(waiter) link;
	bool linked;
	struct parking *parking;
	struct waitqueue *queue;
};

/* False if out of memory. One that was woken in vain goes back to the @front. */
bool sluice_waitqueue_join(struct sluice_event *event, struct waiter *waiter, bool front);
void sluice_waitqueue_leave(struct waiter *waiter);
void sluice_waitqueue_notify(struct sluice_event *event);

/*
 * Of events that other processes can notify: whether some are neither watched nor known to be
 * empty.
 */
bool sluice_waitqueues_unwatched(void);
void sluice_waitqueues_poll(int64_t now); /* looks at a few of them */
bool sluice_waitqueues_watch_all(void);	  /* false if some remain */

void sluice_waitqueues_forget(void); /* in a child after fork() */

#endif
