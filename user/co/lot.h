/* SPDX-License-Identifier: MIT */
/* A lot holds the coroutines that are parked at one event. */
#ifndef SLUICE_CO_LOT_H
#define SLUICE_CO_LOT_H

#include <sys/queue.h>

#include "co.h"

/* A call of sluice_wait(), on its coroutine's stack. */
struct parking {
	const struct sluice_wait *wait;
	struct sluice_co *co;
	struct waiter *waiters; /* one for each event */
	struct alarm *alarm;
	unsigned int joined; /* how many of @waiters are in lots */
	bool enlisted;
	int error; /* from check_peers() */
};

/* Under its lot's lock. */
struct waiter {
	TAILQ_ENTRY(waiter) link;
	bool linked;
	struct parking *parking;
	struct lot *lot;
};

/* False if out of memory. One that was woken in vain goes back to the @front. */
bool sluice_lot_join(struct sluice_event *event, struct waiter *waiter, bool front);
void sluice_lot_leave(struct waiter *waiter);
void sluice_lot_ring(struct sluice_event *event);

/* Events that other processes can ring: whether some are neither watched nor known to be empty. */
bool sluice_lots_unwatched(void);
void sluice_lots_patrol(int64_t now); /* looks at a few of them */
bool sluice_lots_watch_all(void);     /* false if some remain */

void sluice_lots_forget(void); /* in a child after fork() */

#endif
