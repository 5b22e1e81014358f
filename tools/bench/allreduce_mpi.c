// SPDX-License-Identifier: MIT
/* Ranks that mpirun or srun started, on any machines. Plans run over MPI's point-to-point calls. */
#include <stdlib.h>

#include "allreduce.h"
#include "common/command.h"

static const struct sluice_mpi *mpi;
static sluice_cluster *cluster;

/* The launcher takes the end of one rank for the end of the job. */
static void check(int error)
{
	if (error)
		die_errno(EXIT_FAILURE, error, "MPI has failed");
}

static void stop(struct world *world)
{
	sluice_cluster_free(cluster);
	mpi->stop();
	if (world->rank)
		exit(EXIT_SUCCESS);
}

static void start(struct world *world)
{
	unsigned int wanted = world->ranks;
	int rank, ranks;

	if (sluice_pool_ranks(NULL) < 2)
		die(EXIT_USAGE, "--via mpi needs two or more ranks: run it under mpirun or srun");
	mpi = sluice_mpi_load();
	if (!mpi)
		exit(EXIT_FAILURE);
	mpi->start(&rank, &ranks);
	world->rank = rank;
	world->ranks = ranks;
	if (world->ranks < 2)
		die(EXIT_FAILURE,
		    "the launcher is from another MPI than the library: see SLUICE_MPI");
	check(sluice_cluster_create(NULL, mpi->network(), &cluster));
	if (wanted && wanted != world->ranks) {
		stop(world);
		die(EXIT_USAGE, "-n is %u, but the launcher started %u ranks", wanted,
		    world->ranks);
	}
}

static void allreduce(struct world *world, const struct job *job)
{
	if (job->algo == ALGO_NATIVE)
		check(mpi->allreduce(job->send, job->recv, job->count, job->type, job->op));
	else
		check(sluice_cluster_allreduce(cluster, job->send, job->recv, job->count, job->type,
					       job->op, job->algo, SLUICE_FOREVER));
}

static double combine(struct world *world, double figure, enum sluice_op op)
{
	double result;

	check(mpi->allreduce(&figure, &result, 1, SLUICE_F64, op));
	return result;
}

const struct via via_mpi = {
	.name = "mpi",
	.native = "MPI_Allreduce",
	.start = start,
	.allreduce = allreduce,
	.combine = combine,
	.stop = stop,
};
