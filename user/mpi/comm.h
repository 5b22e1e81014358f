/* SPDX-License-Identifier: MIT */
/* What the drop-in knows about each communicator. */
#ifndef SLUICE_MPI_COMM_H
#define SLUICE_MPI_COMM_H

#include <sluice.h>

#include "groups.h"
#include "os/util.h"
#include "shared/eventcount.h"

/*
 * An attribute of the communicator, made at its first collective. The verdict never changes after
 * that, so one call always gets the same treatment and the same bits.
 */
struct comm {
	mpi_handle handle;
	int rank, size;
	enum verdict verdict; /* alike on every rank */
	bool measured;	      /* every rank keeps statistics */
	int64_t waited;	      /* ns for the others to come and vote, until a call reports it */
	struct group *group;  /* or NULL */
};

/* Each thread's latest communicator. MPI reuses handles, so any free makes it stale. */
struct recent {
	struct comm *comm;
	mpi_handle handle;
	unsigned long generation;
};

extern __thread struct recent comm_recent __attribute__((tls_model("initial-exec")));
extern unsigned long comm_generation;

struct comm *comm_look_up(mpi_handle communicator);

/* Collective on its first use. NULL and errno if @communicator is none, or memory is short. */
static inline struct comm *comm_of(mpi_handle communicator)
{
	if (likely(comm_recent.handle == communicator &&
		   comm_recent.generation == sluice_load(&comm_generation)))
		return comm_recent.comm;
	return comm_look_up(communicator);
}

/* A session has begun (1) or ended (-1). */
void comm_count_sessions(int change);

#endif
