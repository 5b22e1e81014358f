/* SPDX-License-Identifier: MIT */
/* Running one collective, for a thread whose turn it is. */
#ifndef SLUICE_COLL_COLLECTIVE_H
#define SLUICE_COLL_COLLECTIVE_H

#include "call.h"

/* What is checked before a call is told from a message, or takes a turn. */
int coll_check_call(struct sluice_group *group, const struct sluice_group_call *call);

/* Checks the arguments, and counts the call. An error other than -EBUSY ends the group. */
int coll_begin(struct sluice_group *group, const struct sluice_group_call *given,
	       struct call *call);
/* All of a collective, from coll_begin() on. */
int coll_perform(struct sluice_group *group, const struct sluice_group_call *given);

/* From here on, the other ranks can end the present call without this one. */
static inline void coll_finish(struct sluice_group *group)
{
	sluice_store(&group->self->finished, group->calls);
}

#endif
