// SPDX-License-Identifier: MIT
/* The collectives on ordinary memory, staged through the boxes a piece at a time. */
#include "group.h"

/* A running total of this size stays in the first-level cache. */
#define FOLD_BYTES 4096

void coll_fold(const struct call *call, char *result, const char *const *operands,
	       unsigned int count, size_t bytes)
{
	char total[FOLD_BYTES] __attribute__((aligned(CACHE_LINE)));

	if (count == 2) {
		call->combine(result, operands[0], operands[1], bytes);
		return;
	}
	for (size_t at = 0; at < bytes; at += FOLD_BYTES)
		for (unsigned int i = 1; i < count; i++)
			call->combine(i + 1 < count ? total : result + at,
				      i > 1 ? total : operands[0] + at, operands[i] + at,
				      MIN(bytes - at, FOLD_BYTES));
}

/* Reduces @bytes at @offset in every peer's parcel of @parcel bytes with this rank's @own. */
static void fold_parcels(const struct sluice_group *group, const struct call *call, char *result,
			 const char *own, size_t parcel, size_t offset, size_t bytes)
{
	const char *operands[SLUICE_MAX_RANKS];

	for (unsigned int rank = 0; rank < group->ranks; rank++)
		operands[rank] = coll_incoming(group, rank, parcel) + offset;
	operands[group->rank] = own;
	coll_fold(call, result, operands, group->ranks, bytes);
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
			fold_parcels(group, call, call->recv + at, call->send + at, piece, 0,
				     piece);
		coll_next_turn(group);
	}
	return 0;
}

static void gather_slices(const struct sluice_group *group, copy_fn *copy, char *recv, size_t piece)
{
	/* Each starts with its own, which is in its cache, and no two read the same box at once. */
	for (unsigned int i = 0; i < group->ranks; i++) {
		unsigned int rank = (group->rank + i) % group->ranks;
		struct range slice = coll_slice(group, rank, piece);

		copy(recv + slice.start, coll_box(group, rank) + slice.start,
		     slice.end - slice.start);
	}
}

static int reduce_in_slices(struct sluice_group *group, const struct call *call, size_t at)
{
	size_t piece = MIN(call->bytes - at, BOX_BYTES);
	struct range mine = coll_slice(group, group->rank, piece);
	char *box = coll_box(group, group->rank);
	const char *send = call->send + at;
	int error;

	memcpy(box, send, mine.start);
	memcpy(box + mine.end, send + mine.end, piece - mine.end);
	error = coll_meet_staged(group);
	if (error)
		return error;
	fold_parcels(group, call, box + mine.start, send + mine.start, BOX_BYTES, mine.start,
		     mine.end - mine.start);
	error = coll_meet(group, 0);
	if (error)
		return error;
	if (call->recv)
		gather_slices(group, coll_result_copier(group, call), call->recv + at, piece);
	coll_next_turn(group);
	return 0;
}

/* For three ranks or more. Each reduces one slice of a piece, so its work does not grow. */
int coll_slices(struct sluice_group *group, const struct call *call)
{
	int error = 0;

	for (size_t at = 0; at < call->bytes && !error; at += BOX_BYTES)
		error = reduce_in_slices(group, call, at);
	coll_stream_end();
	return error;
}

int coll_broadcast(struct sluice_group *group, const struct call *call)
{
	for (size_t at = 0; at < call->bytes; at += PIPE_BYTES) {
		size_t piece = MIN(call->bytes - at, PIPE_BYTES);
		int error;

		if (group->rank == call->root)
			memcpy(coll_outgoing(group, piece), call->send + at, piece);
		error = coll_meet(group, 0);
		if (error)
			return error;
		if (group->rank != call->root)
			coll_result_copier(group, call)(
				call->recv + at, coll_incoming(group, call->root, piece), piece);
		coll_next_turn(group);
	}
	coll_stream_end();
	return 0;
}

int coll_reduce_scatter(struct sluice_group *group, const struct call *call)
{
	size_t most = BOX_BYTES / group->ranks / CACHE_LINE * CACHE_LINE;
	const char *own = call->send + group->rank * call->bytes;

	for (size_t at = 0; at < call->bytes; at += most) {
		size_t piece = MIN(call->bytes - at, most);
		/* Two ranks use only the start of the box, so that each refills the lines it read. */
		size_t stride = group->ranks == 2 ? 0 : piece;
		size_t parcel = stride * (group->ranks - 1) + piece;
		char *outgoing = coll_outgoing(group, parcel);
		int error;

		for (unsigned int rank = 0; rank < group->ranks; rank++)
			if (rank != group->rank)
				memcpy(outgoing + rank * stride,
				       call->send + rank * call->bytes + at, piece);
		error = coll_meet(group, 0);
		if (error)
			return error;
		fold_parcels(group, call, call->recv + at, own + at, parcel, group->rank * stride,
			     piece);
		coll_next_turn(group);
	}
	return 0;
}

int coll_allgather(struct sluice_group *group, const struct call *call)
{
	copy_fn *copy = call->bytes * group->ranks >= group->stream_from ? group->loops->stream :
									   memcpy;
	/* Each rank reads every box, and all of them should fit in its cache. */
	size_t most = MIN(PIPE_BYTES, 4 * BOX_BYTES / group->ranks);

	for (size_t at = 0; at < call->bytes; at += most) {
		size_t piece = MIN(call->bytes - at, most);
		char *own = call->recv + group->rank * call->bytes + at;
		int error;

		memcpy(coll_outgoing(group, piece), call->send + at, piece);
		error = coll_meet(group, 0);
		if (error)
			return error;
		if (own != call->send + at)
			copy(own, call->send + at, piece);
		for (unsigned int rank = 0; rank < group->ranks; rank++)
			if (rank != group->rank)
				copy(call->recv + rank * call->bytes + at,
				     coll_incoming(group, rank, piece), piece);
		coll_next_turn(group);
	}
	coll_stream_end();
	return 0;
}
