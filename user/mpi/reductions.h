/* SPDX-License-Identifier: MIT */
/* The collectives that compute. */
#ifndef SLUICE_MPI_REDUCTIONS_H
#define SLUICE_MPI_REDUCTIONS_H

#include <sluice.h>

#include "calls.h"

/* Fills in the rest of @request and runs it. Returns 0 or -errno, or sets another verdict. */
int run_reduction(struct mpi_call *call, struct sluice_group_call *request);

#endif
