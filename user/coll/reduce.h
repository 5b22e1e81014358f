/* SPDX-License-Identifier: MIT */
/* The collectives that reduce, among two ranks or more. An error ends the group. */
#ifndef SLUICE_COLL_REDUCE_H
#define SLUICE_COLL_REDUCE_H

#include "call.h"

int coll_allreduce(struct sluice_group *group, const struct call *call);
int coll_reduce(struct sluice_group *group, const struct call *call);
int coll_reduce_scatter(struct sluice_group *group, const struct call *call);
int coll_scan(struct sluice_group *group, const struct call *call);

#endif
