/* SPDX-License-Identifier: MIT */
/*
 * What a gateway needs of MPI. libsluice-mpi.so exports it, so that libsluice links no MPI.
 * One thread makes all the calls, and a failure ends the job.
 */
#ifndef SLUICE_POOL_TRANSPORT_H
#define SLUICE_POOL_TRANSPORT_H

#include <stdbool.h>

#define TRANSPORT_VERSION 2
#define TRANSPORT_ANY_RANK (-1)

struct transfer;

struct transport {
	int version;
	bool (*load)(const char *mpi); /* false if that MPI is not installed */
	void (*start)(int *rank, int *ranks);
	void (*stop)(void);
	void (*abort)(void);
	/* Neither waits. Transfers with one @tag between two ranks keep their order. */
	struct transfer *(*send)(int rank, int tag, const void *data, int size);
	struct transfer *(*receive)(int rank, int tag, void *data, int room);
	/* Makes progress, and frees the transfer if it has ended. */
	bool (*test)(struct transfer *transfer);
};

extern const struct transport sluice_pool_transport __attribute__((visibility("default")));

#endif
