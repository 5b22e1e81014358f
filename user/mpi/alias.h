/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_MPI_ALIAS_H
#define SLUICE_MPI_ALIAS_H

#include "calls.h"

/* Whether MPI gives an error for @call if it sends @count items from where it receives them. */
bool alias_is_refused(const struct mpi_call *call, int64_t count);

#endif
