/* SPDX-License-Identifier: MIT */
/*
 * MPI_COMM_WORLD for `sluice bench allreduce --via mpi`, which links no MPI and loads whichever
 * drop-in fits its launcher. The calls that can fail return 0 or -errno.
 */
#ifndef SLUICE_MPI_WORLD_H
#define SLUICE_MPI_WORLD_H

#include <sluice.h>

struct mpi_world {
	const char *version; /* SLUICE_VERSION: this is no stable interface */
	int (*start)(unsigned int *rank, unsigned int *ranks);
	/* SLUICE_ALGO_AUTO is the plan that the drop-in would run between as many machines. */
	int (*run_plan)(enum sluice_algo algo, const void *send, void *recv, size_t count,
			enum sluice_type type, enum sluice_op op);
	/* MPI's own. -ENOTSUP for the 16-bit reals, which MPI lacks. */
	int (*allreduce)(const void *send, void *recv, size_t count, enum sluice_type type,
			 enum sluice_op op);
	void (*stop)(void);
};

extern const struct mpi_world sluice_mpi_world __attribute__((visibility("default")));

#endif
