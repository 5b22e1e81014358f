// SPDX-License-Identifier: MIT
/* The calls of <sluice/mpi.h>, for a program that links no MPI. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "loader.h"
#include "network.h"
#include "types.h"

struct sluice_mpi_request {
	mpi_handle request;
};

static struct network *network;

static void start(int *rank, int *ranks)
{
	int provided;

	mpi.Init_thread(NULL, NULL, mpi.thread_funneled, &provided);
	mpi.Comm_rank(mpi.comm_world, rank);
	mpi.Comm_size(mpi.comm_world, ranks);
}

/*
 * MPICH 4.0, over UCX's TCP, hangs here if one rank answers a peer's request to disconnect
 * before it has made its own: that peer then stops listening. So first let every rank leave MPI.
 */
static void stop(void)
{
	network_free(network);
	if (mpi.abi == ABI_MPICH) {
		mpi.Barrier(mpi.comm_world);
		nanosleep(&(struct timespec){ .tv_nsec = 200000000 }, NULL);
	}
	mpi.Finalize();
}

static void end_job(void)
{
	mpi.Abort(mpi.comm_world, EXIT_FAILURE);
}

static sluice_mpi_request *new_transfer(void)
{
	sluice_mpi_request *transfer = malloc(sizeof(*transfer));

	if (!transfer)
		end_job();
	return transfer;
}

static sluice_mpi_request *start_send(int rank, int tag, const void *data, int size)
{
	sluice_mpi_request *transfer = new_transfer();

	mpi.Isend(data, size, mpi.type_byte, rank, tag, mpi.comm_world, &transfer->request);
	return transfer;
}

static sluice_mpi_request *start_receive(int rank, int tag, void *data, int room)
{
	sluice_mpi_request *transfer = new_transfer();

	mpi.Irecv(data, room, mpi.type_byte, rank < 0 ? mpi.any_source : rank, tag, mpi.comm_world,
		  &transfer->request);
	return transfer;
}

static bool test(sluice_mpi_request *transfer)
{
	int ended;

	mpi.Test(&transfer->request, &ended, mpi.status_ignore);
	if (ended)
		free(transfer);
	return ended;
}

static int allreduce(const void *send, void *recv, size_t count, enum sluice_type type,
		     enum sluice_op op)
{
	mpi_handle mpi_type = types_mpi_type(type), mpi_op = types_mpi_op(op);
	size_t size = sluice_type_size(type);

	if (!mpi_type || !mpi_op || sluice_element_size(type, op) != size)
		return -ENOTSUP;
	for (size_t done = 0; done < count; done += INT_MAX)
		mpi.Allreduce(send == recv ? mpi.in_place : (const char *)send + done * size,
			      (char *)recv + done * size, MIN(count - done, INT_MAX), mpi_type,
			      mpi_op, mpi.comm_world);
	return 0;
}

static const struct sluice_network *describe_network(void)
{
	static struct sluice_network description;
	mpi_handle copy = 0;

	if (!network) {
		mpi.Comm_split(mpi.comm_world, 0, 0, &copy);
		network = network_create(copy, 1, &description);
	}
	if (!network)
		end_job();
	return &description;
}

/* sluice_mpi_load() finds this by name. NULL if no MPI of @family is installed. */
__attribute__((visibility("default"))) const struct sluice_mpi *sluice_mpi_open(const char *family);

const struct sluice_mpi *sluice_mpi_open(const char *family)
{
	static const struct sluice_mpi table = {
		.size = sizeof(table),
		.start = start,
		.stop = stop,
		.abort = end_job,
		.send = start_send,
		.receive = start_receive,
		.test = test,
		.allreduce = allreduce,
		.network = describe_network,
	};

	return loader_load(family) ? &table : NULL;
}
