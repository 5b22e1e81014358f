/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_MPI_FINALIZE_H
#define SLUICE_MPI_FINALIZE_H

#include <mpi.h>
#include <time.h>

/*
 * MPICH 4.0, over UCX's TCP, hangs here if one rank answers a peer's request to disconnect
 * before it has made its own: that peer then stops listening. So first let every rank leave MPI.
 */
static inline void finalize_safely(void)
{
#ifdef MPICH
	PMPI_Barrier(MPI_COMM_WORLD);
	nanosleep(&(struct timespec){ .tv_nsec = 200000000 }, NULL);
#endif
	PMPI_Finalize();
}

#endif
