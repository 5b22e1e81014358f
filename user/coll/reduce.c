// SPDX-License-Identifier: MIT
/* Reductions in which whoever wants a result works out all of it: few barriers, and more work. */
#include "reduce.h"

#include <string.h>

#include "fold.h"
#include "mapped.h"
#include "slices.h"
#include "staging.h"

/* Reduces the piece at @at of the first @count ranks. */
static void fold_payloads(const struct sluice_group *group, const struct call *call,
			  unsigned int count, size_t at, size_t piece)
{
	const char *operands[SLUICE_MAX_RANKS], *own = call->send + at;

	for (unsigned int rank = 0; rank < count; rank++)
		operands[rank] = rank == group->rank ? own : coll_payload(group, rank);
	coll_fold(call, call->recv + at, &(struct operands){ operands, count, own, false }, piece);
}

static int reduce_in_tree(struct sluice_group *group, const struct call *call)
{
	int error = coll_stage(group, call, 0, call->bytes);

	if (error)
		return error;
	coll_arrive_reducing(group, call);
	if (!call->recv)
		return coll_await_senders(group, call, 0, 0, 0);
	error = coll_await_all(group);
	if (!error)
		memcpy(call->recv, coll_payload(group, 0), call->bytes);
	return error;
}

/* An allreduce or a reduce. */
static int reduce_whole(struct sluice_group *group, const struct call *call)
{
	int error = 0;

	if (group->ranks > FAN_IN)
		return reduce_in_tree(group, call);
	for (size_t at = 0; at < call->bytes && !error; at += PIECE_BYTES) {
		size_t piece = MIN(call->bytes - at, PIECE_BYTES);

		if (call->root != group->rank)
			error = coll_stage(group, call, at, piece);
		if (error)
			break;
		coll_arrive(group, 0);
		error = call->recv ? coll_await_all(group) :
				     coll_await_senders(group, call, at, 0, 0);
		if (!error && call->recv)
			fold_payloads(group, call, group->ranks, at, piece);
	}
	return error;
}

/* The commonest allreduce of all has a short path of its own. */
static int reduce_small_pair(struct sluice_group *group, const struct call *call)
{
	unsigned int rank = group->rank, peer = !rank;
	char *payload = coll_arrival_of(group, rank, true)->payload;
	const char *operands[2];
	int error;

	if (call->bytes == sizeof(uint64_t))
		memcpy(payload, coll_send_block(call, peer), sizeof(uint64_t));
	else
		memcpy(payload, coll_send_block(call, peer), call->bytes);
	operands[rank] = coll_send_block(call, rank);
	operands[peer] = coll_arrival_of(group, peer, true)->payload;
	error = coll_barrier(group, 0);
	if (!error)
		call->combine(call->recv, operands[0], operands[1], call->bytes);
	return error;
}

/* With a single block to send, this is an allreduce. */
int coll_reduce_scatter(struct sluice_group *group, const struct call *call)
{
	size_t most = group->cell_bytes, longest = call->bytes, at = 0;
	const char *operands[SLUICE_MAX_RANKS];
	unsigned int rank = group->rank;

	if (group->paired && call->bytes <= INLINE_BYTES && !call->uneven)
		return reduce_small_pair(group, call);
	for (unsigned int peer = 0; call->uneven && peer < group->ranks; peer++)
		longest = MAX(longest, coll_send_size(call, peer));
	do {
		size_t piece = coll_piece(call->bytes, at, most);
		int error;

		for (unsigned int peer = 0; peer < group->ranks; peer++) {
			size_t size = coll_send_size(call, peer);

			if (peer == rank)
				continue;
			coll_pack(group, call, peer, at,
				  coll_route(group, rank, peer, true, 0, size),
				  coll_piece(size, at, most));
			operands[peer] = coll_route(group, peer, rank, true, 0, call->bytes);
		}
		error = coll_barrier(group, 0);
		if (error)
			return error;
		if (piece) {
			operands[rank] = coll_send_block(call, rank) + at;
			coll_fold(
				call, call->recv + at,
				&(struct operands){ operands, group->ranks, operands[rank], true },
				piece);
		}
		group->transposed = !group->transposed;
		at += most;
	} while (at < longest);
	return 0;
}

int coll_allreduce(struct sluice_group *group, const struct call *call)
{
	if (call->bytes > group->thresholds.allreduce)
		return coll_mapped_or_slices(group, call);
	return group->ranks == 2 ? coll_reduce_scatter(group, call) : reduce_whole(group, call);
}

int coll_reduce(struct sluice_group *group, const struct call *call)
{
	if (call->bytes > group->thresholds.reduce)
		return coll_slices(group, call);
	return reduce_whole(group, call);
}

int coll_scan(struct sluice_group *group, const struct call *call)
{
	unsigned int rank = group->rank, count = rank + (call->given->kind == SLUICE_CALL_SCAN);
	int error = 0;

	if (call->bytes > group->thresholds.scan)
		return coll_slices(group, call);
	for (size_t at = 0; at < call->bytes && !error; at += PIECE_BYTES) {
		size_t piece = MIN(call->bytes - at, PIECE_BYTES);

		if (rank + 1 < group->ranks)
			error = coll_stage(group, call, at, piece);
		if (error)
			break;
		coll_arrive(group, 0);
		error = coll_await_senders(group, call, at, 0, rank + 1);
		if (!error && count && (rank || call->recv != call->send))
			fold_payloads(group, call, count, at, piece);
	}
	return error;
}
