// SPDX-License-Identifier: MIT
#include <errno.h>
#include <limits.h>
#include <sys/param.h>

#include "finalize.h"
#include "library.h"
#include "transit.h"
#include "types.h"
#include "world.h"

static struct route route;
static struct contenders contenders;
static struct transit transit;

static int start(unsigned int *rank, unsigned int *ranks)
{
	if (!library_bind())
		return -ELIBACC;
	if (PMPI_Init(NULL, NULL))
		return -EIO;
	route = route_over(MPI_COMM_WORLD);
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
	static const MPI_Datatype datatypes[SLUICE_NR_TYPES] = {
		[SLUICE_I8] = MPI_INT8_T,   [SLUICE_U8] = MPI_UINT8_T,
		[SLUICE_I16] = MPI_INT16_T, [SLUICE_U16] = MPI_UINT16_T,
		[SLUICE_I32] = MPI_INT32_T, [SLUICE_U32] = MPI_UINT32_T,
		[SLUICE_I64] = MPI_INT64_T, [SLUICE_U64] = MPI_UINT64_T,
		[SLUICE_F32] = MPI_FLOAT,   [SLUICE_F64] = MPI_DOUBLE,
	};
	size_t size = sluice_type_size(type);

	if (!datatypes[type])
		return -ENOTSUP;
	for (size_t done = 0; done < count; done += INT_MAX)
		if (PMPI_Allreduce((const char *)send + done * size, (char *)recv + done * size,
				   MIN(count - done, INT_MAX), datatypes[type], types_ops[op],
				   route.comm))
			return -EIO;
	return 0;
}

static void stop(void)
{
	transit_free(&transit);
	finalize_safely();
}

const struct mpi_world sluice_mpi_world = {
	.version = SLUICE_VERSION,
	.start = start,
	.run_plan = run_plan,
	.allreduce = allreduce,
	.stop = stop,
};
