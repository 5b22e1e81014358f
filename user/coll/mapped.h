/* SPDX-License-Identifier: MIT */
/* An allreduce of buffers from sluice_alloc(), where they lie. */
#ifndef SLUICE_COLL_MAPPED_H
#define SLUICE_COLL_MAPPED_H

#include "call.h"

/* Reduces the buffers where they lie if every rank's allow it, and otherwise by slices. */
int coll_mapped_or_slices(struct sluice_group *group, const struct call *call);
void coll_unmap_peers(struct sluice_group *group);

#endif
