/* SPDX-License-Identifier: MIT */
/* The collectives that only move data, among two ranks or more. An error ends the group. */
#ifndef SLUICE_COLL_MOVE_H
#define SLUICE_COLL_MOVE_H

#include "call.h"

int coll_broadcast(struct sluice_group *group, const struct call *call);
int coll_allgather(struct sluice_group *group, const struct call *call);
int coll_alltoall(struct sluice_group *group, const struct call *call);

/* gather.c */

int coll_gather(struct sluice_group *group, const struct call *call);
int coll_scatter(struct sluice_group *group, const struct call *call);

#endif
