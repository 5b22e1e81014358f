/* SPDX-License-Identifier: MIT */
/* A part of <sluice.h>. */
#ifndef SLUICE_API_MPI_H
#define SLUICE_API_MPI_H

#include "coll.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* The launcher's MPI, for a program that links none. Pools span machines through it. */

typedef struct sluice_mpi_request sluice_mpi_request;

/* Calls on MPI_COMM_WORLD. One thread makes all of them, and a failure ends the job. */
struct sluice_mpi {
	size_t size;
	/* MPI starts only once in a job. */
	void (*start)(int *rank, int *ranks);
	void (*stop)(void);
	void (*abort)(void);
	/*
	 * Neither waits. Transfers with one @tag between two ranks keep their order. A receive's
	 * @rank may be -1, for any.
	 */
	sluice_mpi_request *(*send)(int rank, int tag, const void *data, int size);
	sluice_mpi_request *(*receive)(int rank, int tag, void *data, int room);
	/* Makes progress, and frees the transfer if it has ended. */
	bool (*test)(sluice_mpi_request *transfer);
	/* MPI's own. -ENOTSUP if it lacks the type or the operation. */
	int (*allreduce)(const void *send, void *recv, size_t count, enum sluice_type type,
			 enum sluice_op op);
	/* Collective. For sluice_cluster_create(), with each rank as a machine. It lasts until stop(). */
	const struct sluice_network *(*network)(void);
};

/*
 * Loads the MPI that sluice_launcher() names.
 *
 * Returns NULL, and says why on standard error, if no launcher started this process, or if that MPI
 * or libsluice-mpi.so is not installed.
 */
const struct sluice_mpi *sluice_mpi_load(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
