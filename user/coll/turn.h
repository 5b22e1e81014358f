/* SPDX-License-Identifier: MIT */
/* Collectives run one at a time, in the order in which they were called or started. */
#ifndef SLUICE_COLL_TURN_H
#define SLUICE_COLL_TURN_H

#include "group.h"

static inline uint32_t coll_take_ticket(struct sluice_group *group)
{
	return sluice_add(&group->tickets, 1) - 1;
}

/* If the caller's timeout runs out first, the group ends, and so the turn soon comes. */
void coll_await_turn(struct sluice_group *group, uint32_t ticket, struct caller *caller);

static inline void coll_take_turn(struct sluice_group *group, int64_t timeout)
{
	uint32_t ticket = coll_take_ticket(group);
	struct caller caller = { .timeout = timeout };

	if (unlikely(sluice_load(&group->serving) != ticket))
		coll_await_turn(group, ticket, &caller);
	group->caller = caller;
}

static inline void coll_pass_turn(struct sluice_group *group)
{
	/* Pairs with coll_take_ticket(): either that sees its turn, or this sees its ticket. */
	uint32_t next = sluice_add(&group->serving, 1);

	if (unlikely(next != sluice_load(&group->tickets))) {
		sluice_notify_one(&group->turn.event);
		sluice_notify_one(&group->collective_thread.work.event);
	}
}

#endif
