/* SPDX-License-Identifier: MIT */
/* Runs a plan in shared memory. */
#ifndef SLUICE_COLL_PLAN_RUN_H
#define SLUICE_COLL_PLAN_RUN_H

#include "call.h"

int coll_run_plan(struct sluice_group *group, const struct call *call, enum sluice_algo algo);

/* A range that goes to several peers in a round is copied to the box once. */
static inline bool coll_repeats_send(const struct sluice_step *steps,
				     const struct sluice_step *step)
{
	return step > steps && step[-1].offset == step->offset && step[-1].count == step->count;
}

#endif
