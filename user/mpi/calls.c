// SPDX-License-Identifier: MIT
/*
 * Either every rank takes a call or none does, and they do not confer. So a verdict rests only on
 * what MPI requires to be alike on every rank, and never on a count or a layout. The exception is
 * an argument that MPI refuses before it involves another rank.
 */
#include "calls.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "comm.h"
#include "moves.h"
#include "reductions.h"
#include "report.h"

static int run_barrier(struct mpi_call *call, struct sluice_group_call *request)
{
	return sluice_barrier(call->state->group->local, SLUICE_FOREVER);
}

#define REQUEST(kind_)                                                                \
	{                                                                             \
		.size = sizeof(struct sluice_group_call), .kind = SLUICE_CALL_##kind_ \
	}

#define UNEVEN(kind_)                                                                  \
	{                                                                              \
		.size = sizeof(struct sluice_group_call), .kind = SLUICE_CALL_##kind_, \
		.flags = SLUICE_CALL_UNEVEN                                            \
	}

static const struct collective {
	/* Returns 0 or -errno, or sets another verdict. */
	int (*run)(struct mpi_call *call, struct sluice_group_call *request);
	struct sluice_group_call request; /* to start from */
	bool synchronizing;		  /* no rank leaves before all have come */
} collectives[] = {
	[ENTRY_Barrier] = { run_barrier, REQUEST(BARRIER), true },
	[ENTRY_Allreduce] = { run_reduction, REQUEST(ALLREDUCE), true },
	[ENTRY_Reduce] = { run_reduction, REQUEST(REDUCE), false },
	[ENTRY_Reduce_scatter] = { run_reduction, REQUEST(REDUCE_SCATTER), true },
	[ENTRY_Reduce_scatter_block] = { run_reduction, REQUEST(REDUCE_SCATTER), true },
	[ENTRY_Scan] = { run_reduction, REQUEST(SCAN), false },
	[ENTRY_Exscan] = { run_reduction, REQUEST(EXSCAN), false },
	[ENTRY_Bcast] = { run_move, REQUEST(BROADCAST), false },
	[ENTRY_Allgather] = { run_move, REQUEST(ALLGATHER), true },
	[ENTRY_Allgatherv] = { run_move, UNEVEN(ALLGATHER), true },
	[ENTRY_Gather] = { run_move, REQUEST(GATHER), false },
	[ENTRY_Gatherv] = { run_move, UNEVEN(GATHER), false },
	[ENTRY_Scatter] = { run_move, REQUEST(SCATTER), false },
	[ENTRY_Scatterv] = { run_move, UNEVEN(SCATTER), false },
	[ENTRY_Alltoall] = { run_move, REQUEST(ALLTOALL), true },
	[ENTRY_Alltoallv] = { run_move, UNEVEN(ALLTOALL), true },
	[ENTRY_Alltoallw] = { run_move, UNEVEN(ALLTOALL), true },
};

static const char *explain(const struct group *group, int error)
{
	if (error == -EMSGSIZE)
		return "this rank sends itself more than it receives";
	if (error == -EOVERFLOW)
		return "one item of this type has over 2 GiB: run with SLUICE_MPI_TAKE=0";
	return (group ? sluice_group_error(group->local) : NULL) ?: strerror(-error);
}

static int fail(const struct mpi_call *call, int error)
{
	struct group *group = call->state ? call->state->group : NULL;
	int code = error == -EINVAL || error == -EMSGSIZE ? mpi.err_arg : mpi.err_other;

	report("%s: %s", signatures[call->entry].names[FORM_C], explain(group, error));
	if (group) {
		/* The other ranks must not wait for this one. */
		sluice_group_abort(group->local);
		group->failed = true;
	}
	mpi.Comm_call_errhandler(call->comm, code);
	return code;
}

/*
 * Across machines, allreduce is taken. So is a single rank's Alltoallw, which parallel FFTs make
 * on an axis that is not divided, and which MPI copies twice.
 */
static bool is_exception(const struct mpi_call *call)
{
	if (call->verdict == PASS_REMOTE)
		return call->entry == ENTRY_Allreduce && call->state->group->cluster;
	return call->verdict == PASS_ALONE && call->entry == ENTRY_Alltoallw;
}

static int64_t waited_so_far(const struct comm *comm)
{
	return comm->group ? sluice_group_waited(comm->group->local) : 0;
}

int call_run(struct mpi_call *call)
{
	const struct collective *collective = &collectives[call->entry];
	struct comm *comm = comm_of(call->comm);
	struct sluice_group_call request = collective->request;
	int64_t waited = 0;
	int error;

	call->state = comm;
	if (unlikely(!comm) && errno == ENOMEM)
		return fail(call, -ENOMEM);
	call->verdict = comm && (unsigned int)call->root < (unsigned int)comm->size ?
				comm->verdict :
				PASS_ARGUMENTS;
	if (unlikely(call->verdict != TAKEN) && !is_exception(call))
		return PASS_ON;
	call->verdict = TAKEN;
	if (unlikely(stats_wanted))
		waited = waited_so_far(comm);
	request.root = call->root;
	error = collective->run(call, &request);
	if (unlikely(call->verdict != TAKEN))
		return PASS_ON;
	if (unlikely(stats_wanted))
		call->waited = waited_so_far(comm) - waited + comm->waited;
	return unlikely(error) ? fail(call, error) : MPI_SUCCESS;
}

/* MPI ran the call. The ranks share a clock, so afterwards they can see when the last one came. */
static int64_t wait_for_last_arrival(const struct mpi_call *call)
{
	const struct comm *comm = call->state;
	int64_t last;

	if (!comm || !comm->measured || !comm->group || !comm->group->whole ||
	    !collectives[call->entry].synchronizing || call->verdict == PASS_ARGUMENTS ||
	    sluice_allreduce(comm->group->local, &call->start, &last, 1, SLUICE_I64, SLUICE_MAX,
			     SLUICE_FOREVER))
		return NOT_MEASURED;
	return last - call->start;
}

void call_account(const struct mpi_call *call)
{
	int64_t took = sluice_now() - call->start;
	int64_t waited = call->verdict == TAKEN ? call->waited : wait_for_last_arrival(call);

	if (call->state)
		call->state->waited = 0;
	stats_count(call->entry, call->verdict, call->bytes, took, MIN(waited, took));
}
