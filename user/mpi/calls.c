// SPDX-License-Identifier: MIT
/*
 * The collectives that the drop-in stands in for. Each decides by what MPI requires to be alike on
 * every rank. The one thing that need not be, the layout of data that is only moved, is settled in
 * the group.
 */
#include <errno.h>
#include <string.h>

#include "calls.h"

#include "alias.h"
#include "os/util.h"
#include "comm.h"
#include "report.h"
#include "types.h"

/* With a root, MPI lets a sender of little data go on without waiting: on two ranks, and on more. */
static const size_t least_bytes[NR_ENTRIES][2] = {
	[ENTRY_Reduce] = { 512, 4096 },
	[ENTRY_Bcast] = { 512, 32768 },
};

static bool reject_if(struct mpi_call *call, bool condition, enum verdict reason)
{
	if (unlikely(condition) && call->verdict == TAKEN)
		call->verdict = reason;
	return call->verdict != TAKEN;
}

static int reduce(struct mpi_call *call, const struct comm *comm)
{
	char *recv = call->recv.base, *send = call->send.base;
	sluice_group *group = comm->group->local;
	int64_t count = call->recv.count;
	struct arithmetic how;

	call->verdict = types_arithmetic(call->recv.type, call->op, &how);
	for (int i = 0; call->recv.counts && i < comm->size; i++) {
		count = call_integer(call, call->recv.counts, 0);
		reject_if(call, call_integer(call, call->recv.counts, i) != count, PASS_UNEVEN);
	}
	call->bytes = count * how.size;
	if (reject_if(call, count <= 0, PASS_ARGUMENTS) ||
	    reject_if(call, call->bytes < least_bytes[call->entry][comm->size > 2], PASS_SIZE) ||
	    reject_if(call,
		      send == recv && (call->entry != ENTRY_Reduce || call->root == comm->rank) &&
			      alias_is_refused(call, count),
		      PASS_ARGUMENTS))
		return 0;
	send = send == mpi.in_place ? recv : send;
	count *= how.parts;
	if (comm->group->span)
		return span_allreduce(comm->group->span,
				      &(struct reduction){ send, recv, count, how.type, how.op });
	if (call->entry == ENTRY_Allreduce)
		return sluice_allreduce(group, send, recv, count, how.type, how.op, SLUICE_FOREVER);
	if (call->entry == ENTRY_Reduce)
		return sluice_reduce(group, send, recv, count, how.type, how.op, call->root,
				     SLUICE_FOREVER);
	return sluice_reduce_scatter(group, send, recv, count, how.type, how.op, SLUICE_FOREVER);
}

/* Gives -ENOTSUP on every rank unless the data of all is plain. */
static int all_plain(sluice_group *group, bool plain)
{
	int error = sluice_allreduce(group, &plain, &plain, 1, SLUICE_U8, SLUICE_AND,
				     SLUICE_FOREVER);

	return error ?: plain ? 0 : -ENOTSUP;
}

static int move(struct mpi_call *call, const struct comm *comm)
{
	char *recv = call->recv.base, *send = call->send.base, *own;
	int64_t size = types_plain_size(call->recv.type);
	sluice_group *group = comm->group->local;
	bool plain = size;

	if (!plain && call->recv.type != mpi.type_null)
		mpi.Type_size_x(call->recv.type, &size);
	call->bytes = call->recv.count * size;
	if (reject_if(call, call->recv.count <= 0 || !size, PASS_ARGUMENTS) ||
	    reject_if(call, call->bytes < least_bytes[call->entry][comm->size > 2], PASS_SIZE))
		return 0;
	if (call->entry == ENTRY_Bcast)
		return all_plain(group, plain) ?:
			       sluice_broadcast(group, recv, call->bytes, call->root,
						SLUICE_FOREVER);
	own = recv + comm->rank * call->bytes;
	if (reject_if(call,
		      send == own && call->send.type == call->recv.type &&
			      alias_is_refused(call, call->recv.count),
		      PASS_ARGUMENTS))
		return 0;
	if (send == mpi.in_place)
		send = own;
	else if (call->send.count * (size_t)types_plain_size(call->send.type) != call->bytes)
		plain = false;
	return all_plain(group, plain) ?:
		       sluice_allgather(group, send, recv, call->bytes, SLUICE_FOREVER);
}

static int fail(const struct mpi_call *call, struct comm *comm, int error)
{
	int code = error == -EINVAL ? mpi.err_arg : mpi.err_other;

	report("%s: %s", signatures[call->entry].names[FORM_C],
	       error == -EINVAL ? "the ranks disagree on the call, count, type, operation or root, "
				  "or a buffer is null" :
	       error == -EOWNERDEAD ? "a rank has died, or has freed the communicator" :
				      strerror(-error));
	comm->group->failed = true;
	mpi.Comm_call_errhandler(comm->handle, code);
	return code;
}

int call_run(struct mpi_call *call)
{
	struct comm *comm = comm_of(call->comm);
	int error;

	call->verdict = comm ? comm->verdict : PASS_ARGUMENTS;
	/* Across machines, allreduce alone is taken. */
	if (unlikely(call->verdict == PASS_REMOTE) && comm->group->span &&
	    call->entry == ENTRY_Allreduce)
		call->verdict = TAKEN;
	if (call->verdict != TAKEN ||
	    reject_if(call, call->root < 0 || call->root >= comm->size, PASS_ARGUMENTS))
		return PASS_ON;
	if (call->entry == ENTRY_Barrier)
		error = sluice_barrier(comm->group->local, SLUICE_FOREVER);
	else if (call->entry == ENTRY_Bcast || call->entry == ENTRY_Allgather)
		error = move(call, comm);
	else
		error = reduce(call, comm);
	if (reject_if(call, error == -ENOTSUP, PASS_TYPE))
		return PASS_ON;
	return unlikely(error) ? fail(call, comm, error) : MPI_SUCCESS;
}

void call_account(const struct mpi_call *call)
{
	stats_count(call->entry, call->verdict, call->bytes);
}
