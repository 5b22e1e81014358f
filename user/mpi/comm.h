/* SPDX-License-Identifier: MIT */
/* The group that stands behind a communicator. */
#ifndef SLUICE_MPI_COMM_H
#define SLUICE_MPI_COMM_H

#include <mpi.h>

#include "os/os.h"
#include "span.h"
#include "stats.h"

/*
 * An attribute of the communicator. MPI lets one thread at a time make collective calls on a
 * communicator, so nothing here needs a lock. All ranks hold the same verdict and patience.
 */
struct comm {
	MPI_Comm handle;
	int rank, size;
	enum verdict verdict;  /* TAKEN once @group has all of the ranks */
	unsigned int patience; /* calls until the ranks next consider making the group; 0: never */
	sluice_group *group;   /* of the ranks on this machine */
	struct span *span;     /* if there are others, and two levels are worth it */
};

/* Each thread's latest communicator. MPI reuses handles, so any free makes it stale. */
struct recent {
	struct comm *comm;
	MPI_Comm handle;
	unsigned long generation;
};

extern __thread struct recent comm_recent __attribute__((tls_model("initial-exec")));
extern unsigned long comm_generation;

struct comm *comm_look_up(MPI_Comm handle);
void comm_consider(struct comm *comm);

/* Involves no other rank. NULL if @handle is no communicator. */
static inline struct comm *comm_of(MPI_Comm handle)
{
	if (likely(comm_recent.handle == handle &&
		   comm_recent.generation == sluice_load(&comm_generation)))
		return comm_recent.comm;
	return comm_look_up(handle);
}

/* Across machines, allreduce alone is taken. */
static inline enum verdict comm_standing(const struct comm *comm, enum collective collective)
{
	return unlikely(comm->span) && collective == ALLREDUCE ? TAKEN : comm->verdict;
}

/* Whether to take a call that sluice could do. Collective, since it may make the group. */
static inline enum verdict comm_verdict(struct comm *comm, enum collective collective)
{
	if (unlikely(comm->patience) && !--comm->patience)
		comm_consider(comm);
	return comm_standing(comm, collective);
}

#endif
