// SPDX-License-Identifier: MIT
/* Carries a pool's messages between ranks. */
#include <stdlib.h>
#include <time.h>

#include "loader.h"
#include "pool/transport.h"

struct transfer {
	mpi_handle request;
};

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

static struct transfer *new_transfer(void)
{
	struct transfer *transfer = malloc(sizeof(*transfer));

	if (!transfer)
		end_job();
	return transfer;
}

static struct transfer *start_send(int rank, int tag, const void *data, int size)
{
	struct transfer *transfer = new_transfer();

	mpi.Isend(data, size, mpi.type_byte, rank, tag, mpi.comm_world, &transfer->request);
	return transfer;
}

static struct transfer *start_receive(int rank, int tag, void *data, int room)
{
	struct transfer *transfer = new_transfer();

	mpi.Irecv(data, room, mpi.type_byte, rank == TRANSPORT_ANY_RANK ? mpi.any_source : rank,
		  tag, mpi.comm_world, &transfer->request);
	return transfer;
}

static bool test(struct transfer *transfer)
{
	int ended;

	mpi.Test(&transfer->request, &ended, mpi.status_ignore);
	if (ended)
		free(transfer);
	return ended;
}

const struct transport sluice_pool_transport = {
	.version = TRANSPORT_VERSION,
	.load = loader_load,
	.start = start,
	.stop = stop,
	.abort = end_job,
	.send = start_send,
	.receive = start_receive,
	.test = test,
};
