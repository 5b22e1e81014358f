/* SPDX-License-Identifier: MIT */
/*
 * Every collective is a series of numbered barriers, which also check that the ranks are in the
 * same call. A rank stages its data, arrives, and then waits for all ranks or only for some. Its
 * next arrival tells the others that it has finished reading their data.
 */
#ifndef SLUICE_COLL_BARRIER_H
#define SLUICE_COLL_BARRIER_H

#include "call.h"
#include "signature.h"
#include "wait.h"

/* What a rank says as it arrives. Those that wait for all learn the union. */
enum barrier_flag {
	FLAG_MORE = 1 << 0,	/* it has more to send */
	FLAG_STAGED = 1 << 1,	/* its data goes through the cells */
	FLAG_MAPPABLE = 1 << 2, /* its data can be reduced where it lies */
	FLAG_UNMAPPED = 1 << 3, /* it could not map a peer's data after all */
};

void coll_arrive(struct sluice_group *group, unsigned int flags);
/* For more than FAN_IN ranks: on the way, reduces the payloads of @call into that of rank 0. */
void coll_arrive_reducing(struct sluice_group *group, const struct call *call);

/* One of these three follows each arrival. An error ends the group. */

/* Returns the union of the flags. */
int coll_await_all(struct sluice_group *group);
/* Waits for the ranks from @first up to, but without, @end. */
int coll_await_some(struct sluice_group *group, unsigned int first, unsigned int end);

/* The first barrier of a call, @at 0, is for all ranks unless they may run ahead. */
static inline int coll_await_senders(struct sluice_group *group, const struct call *call, size_t at,
				     unsigned int first, unsigned int end)
{
	int flags;

	if (call->run_ahead || at)
		return coll_await_some(group, first, end);
	flags = coll_await_all(group);
	return MIN(flags, 0);
}

static inline int coll_barrier(struct sluice_group *group, unsigned int flags)
{
	coll_arrive(group, flags);
	return coll_await_all(group);
}

/* Waits until every rank has arrived at an earlier @barrier. */
int coll_catch_up(struct sluice_group *group, uint32_t barrier);

/* Where @rank arrives at the present barrier, or at the @next. */
static inline struct arrival *coll_arrival_of(const struct sluice_group *group, unsigned int rank,
					      bool next)
{
	if (group->paired)
		return coll_pair_arrival(group, rank, group->pair_barrier + next);
	return coll_arrival(group, rank, group->barrier + next);
}

/* The bytes that @rank says it sends, in a call where signature_has_own_count() may hold. */
static inline size_t coll_size_sent(const struct sluice_group *group, const struct call *call,
				    unsigned int rank)
{
	return signature_count(coll_arrival(group, rank, group->barrier)->signature) *
	       call->element;
}

/* What @rank brought to the present barrier. */
static inline char *coll_payload(const struct sluice_group *group, unsigned int rank)
{
	struct arrival *arrival = coll_arrival(group, rank, group->barrier);

	if (!arrival->in_outbox)
		return arrival->payload;
	return group->outboxes + rank * (OUTBOX_BYTES + AREA_GAP) + arrival->offset;
}

#endif
