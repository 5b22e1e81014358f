/* SPDX-License-Identifier: MIT */
/* One MPI call, whichever language and form it came in. */
#ifndef SLUICE_MPI_CALLS_H
#define SLUICE_MPI_CALLS_H

#include "stats.h"

/* In place of an MPI error code, which is never negative. */
#define PASS_ON (-1)

/* What a call sends or receives. The arrays have an item for each rank, as wide as the form's. */
struct buffer {
	char *base;
	int64_t count;
	const void *counts, *displacements;
	mpi_handle type;
	const void *types;
};

struct mpi_call {
	enum entry entry;
	enum form form;
	struct buffer send, recv;
	mpi_handle op, comm;
	int root;

	/* For the statistics. */
	enum verdict verdict;
	size_t bytes;
	int64_t start, waited;
	struct comm *state; /* of @comm, once a collective has looked it up */
};

static inline int64_t call_integer(const struct mpi_call *call, const void *array, int rank)
{
	return call->form == FORM_LARGE ? ((const int64_t *)array)[rank] :
					  ((const int *)array)[rank];
}

/* Runs a collective and returns its MPI error code, or returns PASS_ON. */
int call_run(struct mpi_call *call);
/* Adds a call that has ended, in sluice or in MPI, to the statistics. */
void call_account(const struct mpi_call *call);

#endif
