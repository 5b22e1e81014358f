// SPDX-License-Identifier: MIT
/* Ranks that mpirun or srun started, on any machines. Plans run over MPI's point-to-point calls. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "allreduce.h"
#include "common/command.h"
#include "mpi/world.h"

static const struct mpi_world *mpi;

/* The launcher takes the end of one rank for the end of the job. */
static void check(int error)
{
	if (error)
		die_errno(EXIT_FAILURE, error, "MPI has failed");
}

static void load(void)
{
	const char *name = "libsluice-mpi.so";
	void *library = dlopen(name, RTLD_LAZY);

	mpi = library ? dlsym(library, "sluice_mpi_world") : NULL;
	if (!mpi || strcmp(mpi->version, SLUICE_VERSION) != 0)
		die(EXIT_FAILURE, "--via mpi needs %s: %s", name,
		    mpi ? "it is from another release" : dlerror());
}

static void stop(struct world *world)
{
	mpi->stop();
	if (world->rank)
		exit(EXIT_SUCCESS);
}

static void start(struct world *world)
{
	unsigned int wanted = world->ranks;

	if (sluice_pool_ranks(NULL) < 2)
		die(EXIT_USAGE, "--via mpi needs two or more ranks: run it under mpirun or srun");
	load();
	check(mpi->start(&world->rank, &world->ranks));
	if (world->ranks < 2)
		die(EXIT_FAILURE,
		    "the launcher is from another MPI than the library: see SLUICE_MPI");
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
		check(mpi->run_plan(job->algo, job->send, job->recv, job->count, job->type,
				    job->op));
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
