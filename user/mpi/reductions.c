// SPDX-License-Identifier: MIT
#include "reductions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "alias.h"
#include "comm.h"
#include "types.h"

static int run(const struct comm *comm, const struct sluice_group_call *request)
{
	if (unlikely(comm->group->cluster))
		return sluice_cluster_allreduce(comm->group->cluster, request->send, request->recv,
						request->count, request->type, request->op,
						SLUICE_ALGO_AUTO, SLUICE_FOREVER);
	return sluice_group_run(comm->group->local, request, SLUICE_FOREVER);
}

static bool has_result(const struct comm *comm, const struct sluice_group_call *request)
{
	if (request->kind == SLUICE_CALL_REDUCE)
		return request->root == (unsigned int)comm->rank;
	return request->kind != SLUICE_CALL_EXSCAN || comm->rank > 0;
}

static void copy_pairs(char *to, const char *from, size_t count, const struct arithmetic *how)
{
	size_t value = sluice_type_size(how->type), index = how->size / 2;

	for (; count; count--, to += how->size, from += how->size) {
		if (value == sizeof(int64_t))
			memcpy(to, from, sizeof(int64_t));
		else
			memcpy(to, from, sizeof(int16_t));
		memcpy(to + index, from + index, sizeof(int));
	}
}

/* MPI leaves a pair's padding alone, and a program may keep a field of its own there. */
static int run_on_copy(const struct comm *comm, struct sluice_group_call *request,
		       const struct arithmetic *how)
{
	size_t bytes = request->count * how->size;
	char small[256] = {}, *copy = bytes > sizeof(small) ? calloc(1, bytes) : small;
	char *recv = request->recv;
	int error;

	if (!copy)
		return -ENOMEM;
	copy_pairs(copy, request->send, request->count, how);
	request->send = request->recv = copy;
	error = run(comm, request);
	if (!error && has_result(comm, request))
		copy_pairs(recv, copy, request->count, how);
	if (copy != small)
		free(copy);
	return error;
}

static int run_uneven(const struct mpi_call *call, struct sluice_group_call *request,
		      const struct arithmetic *how)
{
	const struct comm *comm = call->state;
	struct iovec blocks[comm->size];
	char *next = (char *)request->send;

	for (int rank = 0; rank < comm->size; rank++) {
		blocks[rank] = (struct iovec){ next, call_integer(call, call->recv.counts, rank) *
							     how->size };
		next += blocks[rank].iov_len;
	}
	request->flags = SLUICE_CALL_UNEVEN;
	request->send_blocks = blocks;
	return run(comm, request);
}

/* The most that any rank receives, or -1 if a count is negative. */
static int64_t highest_count(const struct mpi_call *call, bool *even)
{
	int64_t highest = call_integer(call, call->recv.counts, 0);

	for (int rank = 0; rank < call->state->size; rank++) {
		int64_t count = call_integer(call, call->recv.counts, rank);

		if (count < 0)
			return -1;
		*even &= count == highest;
		highest = count > highest ? count : highest;
	}
	return highest;
}

int run_reduction(struct mpi_call *call, struct sluice_group_call *request)
{
	char *send = call->send.base, *recv = call->recv.base;
	const struct comm *comm = call->state;
	int64_t count = call->recv.count, most = count;
	struct arithmetic how;
	bool even = true;

	call->verdict = types_arithmetic(call->recv.type, call->op, &how);
	if (unlikely(how.padded) && request->kind == SLUICE_CALL_REDUCE_SCATTER)
		call->verdict = PASS_TYPE;
	if (unlikely(call->verdict != TAKEN))
		return 0;
	if (call->recv.counts) {
		count = call_integer(call, call->recv.counts, comm->rank);
		most = highest_count(call, &even);
	}
	if (unlikely(most <= 0) || (unlikely(send == recv) && count &&
				    (call->entry != ENTRY_Reduce || call->root == comm->rank) &&
				    alias_is_refused(call, count))) {
		call->verdict = PASS_ARGUMENTS;
		return 0;
	}
	call->bytes = count * how.size;
	request->send = send == mpi.in_place ? recv : send;
	request->recv = recv;
	request->count = count * how.parts;
	request->type = how.type;
	request->op = how.op;
	if (unlikely(how.padded))
		return run_on_copy(comm, request, &how);
	return likely(even) ? run(comm, request) : run_uneven(call, request, &how);
}
