/* SPDX-License-Identifier: MIT */
/* Waiting for other ranks, through sluice_wait(). */
#ifndef SLUICE_COLL_WAIT_H
#define SLUICE_COLL_WAIT_H

#include "group.h"

/* In place of the rank that is waited for. */
#define AT_BARRIER (SLUICE_ANY_RANK - 1) /* all that have yet to arrive at it */
#define OWN_THREAD (SLUICE_ANY_RANK - 2)

/* The start of the context of every wait. */
struct waiter {
	struct sluice_group *group;
	struct caller *caller;
	unsigned int peer;
	uint32_t target;
	unsigned int looks; /* so far, and more for each yield */
};

/* Sets the group's policy from its options. */
void coll_choose_policy(struct sluice_group *group);

/*
 * Waits on @event until @ready holds, within the caller's timeout. Returns as sluice_wait(), but
 * -EINTR only if the group's options say so. An error does not end the group.
 */
int coll_wait(struct waiter *waiter, struct sluice_event *event, bool (*ready)(void *waiter),
	      int (*check_peers)(void *waiter));

/* Whatever happens meanwhile, for what another thread of this process is sure to bring about. */
void coll_wait_out(struct waiter *waiter, struct sluice_event *event, bool (*ready)(void *waiter));
/* sluice_wait(), which a signal ends only if @options say so. After its first part it has @later. */
int coll_wait_asking(const struct sluice_wait *whole, const struct sluice_group_options *options,
		     const struct sluice_wait_policy *later);

/* In a collective: waits for a counter that @peer advances. An error ends the group. */
int coll_await(struct sluice_group *group, const uint32_t *counter, uint32_t target,
	       unsigned int peer);
/* The same for the peer's arrival in a paired call. */
int coll_await_pair(struct sluice_group *group, const struct arrival *arrival);

/* 0, or the error that has ended the group, or that a rank is gone with this call unfinished. */
int coll_check_ranks(struct sluice_group *group);

/* Counters wrap. The load pairs with the sluice_store() of whoever advances the counter. */
static inline bool coll_reached(const uint32_t *counter, uint32_t target)
{
	return (int32_t)(sluice_load(counter) - target) >= 0;
}

static inline struct arrival *coll_arrival(const struct sluice_group *group, unsigned int rank,
					   uint32_t barrier)
{
	unsigned int slot = barrier % NR_ARRIVALS;

	/* With no stride to follow, a reader's CPU leaves the next line to its writer. */
	return &group->arrivals[slot * (slot + 1) / 2 % NR_ARRIVALS * group->ranks + rank];
}

/*
 * An arrival's line makes two trips between the caches: to its writer, and then to its reader. In a
 * paired call each rank writes the line that it has just read, which saves one. These barriers have
 * numbers of their own.
 */
static inline struct arrival *coll_pair_arrival(const struct sluice_group *group, unsigned int rank,
						uint32_t pair_barrier)
{
	return &group->shared->pair[(rank ^ pair_barrier) % 2];
}

static inline bool coll_has_arrived(const struct sluice_group *group, unsigned int rank,
				    uint32_t barrier)
{
	return coll_reached(&coll_arrival(group, rank, barrier)->barrier, barrier);
}

static inline void coll_wake(struct sluice_group *group)
{
	sluice_fence(); /* pairs with the one in sluice_wait() */
	sluice_notify_one(&group->event);
}

/* Tells the others where this rank runs. */
static inline void coll_note_cpu(struct sluice_group *group)
{
	uint16_t *noted = &group->shared->cpus[group->rank], here = MAX(sched_getcpu(), 0) + 1;

	if (unlikely(sluice_load(noted) != here))
		sluice_store(noted, here);
}

#endif
