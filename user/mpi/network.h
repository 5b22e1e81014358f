/* SPDX-License-Identifier: MIT */
/* Carries a cluster's traffic between machines, by MPI's point-to-point calls. */
#ifndef SLUICE_MPI_NETWORK_H
#define SLUICE_MPI_NETWORK_H

#include <sluice.h>

#include "abi.h"

struct network {
	mpi_handle comm; /* has one rank of each machine; 0 if it need not be freed */
	struct stream {
		mpi_handle *requests;
		size_t count, room;
	} streams[SLUICE_MAX_STREAMS];
};

/* Takes over @comm, which is not the program's, and fills in @out. NULL if memory is short. */
struct network *network_create(mpi_handle comm, unsigned int lanes, struct sluice_network *out);
/* NULL is allowed. */
void network_free(struct network *network);

#endif
