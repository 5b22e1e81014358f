// SPDX-License-Identifier: MIT
#include "turn.h"

#include "failure.h"
#include "wait.h"

static bool has_turn(void *context)
{
	const struct waiter *waiter = context;

	return sluice_load(&waiter->group->serving) == waiter->target;
}

void coll_await_turn(struct sluice_group *group, uint32_t ticket, struct caller *caller)
{
	struct waiter waiter = { group, caller, OWN_THREAD, .target = ticket };
	int error = coll_wait(&waiter, &group->turn.event, has_turn, NULL);

	if (!error)
		return;
	coll_fail_wait(group, error, OWN_THREAD);
	coll_wait_out(&waiter, &group->turn.event, has_turn);
}
