/* SPDX-License-Identifier: MIT */
/* The collectives that only move data. */
#ifndef SLUICE_MPI_MOVES_H
#define SLUICE_MPI_MOVES_H

#include <sluice.h>

#include "calls.h"

/* Fills in the rest of @request and runs it. Returns 0 or -errno, or sets another verdict. */
int run_move(struct mpi_call *call, struct sluice_group_call *request);

#endif
