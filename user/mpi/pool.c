// SPDX-License-Identifier: MIT
/* Carries a pool's messages between ranks. The PMPI_ names keep the drop-in out of it. */
#include <mpi.h>
#include <stdlib.h>

#include "finalize.h"
#include "library.h"
#include "pool/transport.h"

struct transfer {
	MPI_Request request;
};

static void start(int *rank, int *ranks)
{
	int provided;

	PMPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
	PMPI_Comm_rank(MPI_COMM_WORLD, rank);
	PMPI_Comm_size(MPI_COMM_WORLD, ranks);
}

static void stop(void)
{
	finalize_safely();
}

static void end_job(void)
{
	PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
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

	PMPI_Isend(data, size, MPI_BYTE, rank, tag, MPI_COMM_WORLD, &transfer->request);
	return transfer;
}

static struct transfer *start_receive(int rank, int tag, void *data, int room)
{
	struct transfer *transfer = new_transfer();

	PMPI_Irecv(data, room, MPI_BYTE, rank == TRANSPORT_ANY_RANK ? MPI_ANY_SOURCE : rank, tag,
		   MPI_COMM_WORLD, &transfer->request);
	return transfer;
}

static bool test(struct transfer *transfer)
{
	int ended;

	PMPI_Test(&transfer->request, &ended, MPI_STATUS_IGNORE);
	if (ended)
		free(transfer);
	return ended;
}

const struct transport sluice_pool_transport = {
	.version = TRANSPORT_VERSION,
	.load = library_bind,
	.start = start,
	.stop = stop,
	.abort = end_job,
	.send = start_send,
	.receive = start_receive,
	.test = test,
};
