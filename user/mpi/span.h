/* SPDX-License-Identifier: MIT */
/* Allreduce in two levels: shared memory inside each machine, and MPI between them. */
#ifndef SLUICE_MPI_SPAN_H
#define SLUICE_MPI_SPAN_H

#include "transit.h"

struct span;

/*
 * Collective over @comm. @machine is this rank's part of it, and @group has the same ranks. Returns
 * NULL on every rank, or on none: two levels gain nothing where each machine has one rank.
 */
struct span *span_create(mpi_handle comm, mpi_handle machine, sluice_group *group);
/* Leaves the group to the caller. NULL is allowed. */
void span_free(struct span *span);

/* The count is not 0. Returns 0 or -errno. */
int span_allreduce(struct span *span, const struct reduction *reduction);

#endif
