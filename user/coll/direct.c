// SPDX-License-Identifier: MIT
/* The collectives in which each rank fills its box, and reads others' whole. */
#include "group.h"

static void fold_parcels(const struct sluice_group *group, const struct call *call, size_t at,
			 size_t piece)
{
	const char *parcels[FAN_IN], *own = call->send + at;

	for (unsigned int rank = 0; rank < group->ranks; rank++)
		parcels[rank] = rank == group->rank ? own : coll_incoming(group, rank, piece);
	coll_fold(call, call->recv + at,
		  &(struct operands){ parcels, group->ranks, own, group->ranks == 2 }, piece);
}

static int exchange_in_tree(struct sluice_group *group, const struct call *call)
{
	int error;

	memcpy(coll_outgoing(group, call->bytes), call->send, call->bytes);
	error = coll_meet_reducing(group, 0, call);
	if (error < 0)
		return error;
	if (call->recv)
		memcpy(call->recv, coll_incoming(group, 0, call->bytes), call->bytes);
	coll_next_turn(group);
	return 0;
}

/* Whoever wants the result reduces all of it: the fewest meetings, and the most work. */
int coll_exchange(struct sluice_group *group, const struct call *call)
{
	bool needed = call->root != group->rank;

	if (group->ranks > FAN_IN)
		return exchange_in_tree(group, call);
	for (size_t at = 0; at < call->bytes; at += PIPE_BYTES) {
		size_t piece = MIN(call->bytes - at, PIPE_BYTES);
		int error;

		if (needed)
			memcpy(coll_outgoing(group, piece), call->send + at, piece);
		error = coll_meet(group, 0);
		if (error < 0)
			return error;
		if (call->recv)
			fold_parcels(group, call, at, piece);
		coll_next_turn(group);
	}
	return 0;
}

int coll_broadcast(struct sluice_group *group, const struct call *call)
{
	copy_fn *copy = coll_result_copier(group, call);

	for (size_t at = 0; at < call->bytes; at += PIPE_BYTES) {
		size_t piece = MIN(call->bytes - at, PIPE_BYTES);
		int error;

		if (group->rank == call->root)
			memcpy(coll_outgoing(group, piece), call->send + at, piece);
		error = coll_meet(group, 0);
		if (error)
			return error;
		if (group->rank != call->root)
			copy(call->recv + at, coll_incoming(group, call->root, piece), piece);
		coll_next_turn(group);
	}
	coll_stream_end();
	return 0;
}

int coll_allgather(struct sluice_group *group, const struct call *call)
{
	bool large = call->bytes * group->ranks >= group->stream_from;
	copy_fn *copy = large ? group->loops->stream : memcpy;
	/* Each rank reads every box, and all of them should fit in its cache. */
	size_t most = MIN(PIPE_BYTES, 4 * BOX_BYTES / group->ranks);

	for (size_t at = 0; at < call->bytes; at += most) {
		size_t piece = MIN(call->bytes - at, most);
		char *own = call->recv + group->rank * call->bytes + at;
		int error;

		memcpy(coll_outgoing(group, piece), call->send + at, piece);
		if (own != call->send + at)
			copy(own, call->send + at, piece);
		error = coll_meet(group, 0);
		if (error)
			return error;
		for (unsigned int rank = 0; rank < group->ranks; rank++)
			if (rank != group->rank)
				copy(call->recv + rank * call->bytes + at,
				     coll_incoming(group, rank, piece), piece);
		coll_next_turn(group);
	}
	coll_stream_end();
	return 0;
}
