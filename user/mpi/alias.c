// SPDX-License-Identifier: MIT
/*
 * The standard forbids one buffer for both sending and receiving. Whether an MPI enforces that
 * depends on the call, the count and how it was built, and programs rely on what theirs allows. So
 * the drop-in tries the call once on a communicator of this rank alone. If MPI refuses it, the real
 * call is passed on, and fails before it involves another rank.
 */
#include <sluice.h>

#include "alias.h"

#include <dlfcn.h>
#include <stdio.h>

#include "os/util.h"
#include "shared/eventcount.h"

enum answer {
	UNKNOWN,
	ACCEPTED,
	REFUSED
};

static mpi_handle lone_communicator(mpi_handle comm)
{
	mpi_handle group = 0, self = 0, lone = 0;
	int rank;

	mpi.Comm_rank(comm, &rank);
	mpi.Comm_group(comm, &group);
	mpi.Group_incl(group, 1, &rank, &self);
	mpi.Comm_create_group(comm, self, 0, &lone);
	mpi.Comm_set_errhandler(lone, mpi.errors_return);
	mpi.Group_free(&self);
	mpi.Group_free(&group);
	return lone;
}

static int try_alone(enum entry entry, int count, mpi_handle lone)
{
	const struct signature *signature = &signatures[entry];
	int data[2] = {}, zero = 0;
	const mpi_word values[NR_PARAMETERS] = {
		[SEND] = (mpi_word)data,
		[RECV] = (mpi_word)data,
		[SEND_COUNT] = count,
		[RECV_COUNT] = count,
		[SEND_COUNTS] = (mpi_word)&count,
		[RECV_COUNTS] = (mpi_word)&count,
		[SEND_DISPLS] = (mpi_word)&zero,
		[RECV_DISPLS] = (mpi_word)&zero,
		[SEND_TYPE] = mpi.type_int,
		[RECV_TYPE] = mpi.type_int,
		[SEND_TYPES] = (mpi_word)&mpi.type_int,
		[RECV_TYPES] = (mpi_word)&mpi.type_int,
		[OP] = mpi.op_max,
		[COMM] = lone,
	};
	mpi_word arguments[MAX_PARAMETERS] = {};
	char name[64];

	for (unsigned int i = 0; i < signature->count; i++)
		arguments[i] = values[signature->parameters[i]];
	snprintf(name, sizeof(name), "P%s", signature->names[FORM_C]);
	return entry_call(dlsym(mpi.library, name), arguments, signature->count);
}

bool alias_is_refused(const struct mpi_call *call, int64_t count)
{
	static enum answer answers[NR_ENTRIES][2];
	enum answer *answer = &answers[call->entry][count > 1];

	if (sluice_load(answer) == UNKNOWN) {
		mpi_handle lone = lone_communicator(call->comm);

		sluice_store(answer,
			     try_alone(call->entry, count > 1 ? 2 : 1, lone) ? REFUSED : ACCEPTED);
		mpi.Comm_free(&lone);
	}
	return sluice_load(answer) == REFUSED;
}
