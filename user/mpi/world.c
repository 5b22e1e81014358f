// SPDX-License-Identifier: MIT
#include <errno.h>
#include <limits.h>
#include <sys/param.h>

#include "loader.h"
#include "pool/transport.h"
#include "transit.h"
#include "types.h"
#include "world.h"

static struct route route;
static struct contenders contenders;
static struct transit transit;

static int start(unsigned int *rank, unsigned int *ranks)
{
	if (!loader_load(sluice_launcher()))
		return -ELIBACC;
	if (mpi.Init_thread(NULL, NULL, mpi.thread_funneled, &(int){ 0 }))
		return -EIO;
	route = route_over(mpi.comm_world);
	*rank = route.rank;
	*ranks = route.size;
	return contenders_init(&contenders, route.size);
}

static int run_plan(enum sluice_algo algo, const void *send, void *recv, size_t count,
		    enum sluice_type type, enum sluice_op op)
{
	if (algo == SLUICE_ALGO_AUTO)
		algo = contenders_best(&contenders, count * sluice_type_size(type));
	return transit_start(&transit, &route, 0, algo, &(struct reduction){ send, recv, count, type, op }) ?:
		       transit_finish(&transit);
}

static int allreduce(const void *send, void *recv, size_t count, enum sluice_type type,
		     enum sluice_op op)
{
	mpi_handle datatype = types_mpi_type(type);
	size_t size = sluice_type_size(type);

	if (!datatype)
		return -ENOTSUP;
	for (size_t done = 0; done < count; done += INT_MAX)
		if (mpi.Allreduce((const char *)send + done * size, (char *)recv + done * size,
				  MIN(count - done, INT_MAX), datatype, types_mpi_op(op),
				  route.comm))
			return -EIO;
	return 0;
}

static void stop(void)
{
	transit_free(&transit);
	sluice_pool_transport.stop();
}

const struct mpi_world sluice_mpi_world = {
	.version = SLUICE_VERSION,
	.start = start,
	.run_plan = run_plan,
	.allreduce = allreduce,
	.stop = stop,
};
