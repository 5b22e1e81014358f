// SPDX-License-Identifier: MIT
/*
 * Reductions in which each rank reduces one slice, so that its work does not grow with the ranks.
 *
 * Slices travel through a matrix of cells, one for each sender and receiver. The matrix is
 * transposed after each use: a rank fills the very cells that it has just read. Nobody else can
 * still need those, and their lines are already in its cache.
 */
#include "group.h"

static char *cell(const struct sluice_group *group, unsigned int from, unsigned int to)
{
	size_t index = group->transposed ? to * group->ranks + from : from * group->ranks + to;

	return group->cells + index * coll_cell_stride(group->ranks);
}

static void fold_cells(struct sluice_group *group, const struct call *call, char *result,
		       const char *own, size_t bytes)
{
	const char *operands[SLUICE_MAX_RANKS];

	for (unsigned int rank = 0; rank < group->ranks; rank++)
		operands[rank] = cell(group, rank, group->rank);
	operands[group->rank] = own;
	coll_fold(call, result, &(struct operands){ operands, group->ranks, own, true }, bytes);
	group->transposed = !group->transposed;
}

static void gather(const struct sluice_group *group, copy_fn *copy, char *recv, size_t piece)
{
	/* Each starts with its own, which is in its cache, and no two read one cell at once. */
	for (unsigned int i = 0; i < group->ranks; i++) {
		unsigned int rank = (group->rank + i) % group->ranks;
		struct range slice = coll_slice(group, rank, piece);

		copy(recv + slice.start, cell(group, rank, rank), slice.end - slice.start);
	}
}

/* The results lie on the diagonal, from the second meeting until the next piece's first. */
static int reduce_piece(struct sluice_group *group, const struct call *call, size_t at,
			size_t piece)
{
	struct range mine = coll_slice(group, group->rank, piece);
	int error;

	for (unsigned int rank = 0; rank < group->ranks; rank++) {
		struct range slice = coll_slice(group, rank, piece);

		if (rank != group->rank)
			memcpy(cell(group, group->rank, rank), call->send + at + slice.start,
			       slice.end - slice.start);
	}
	error = coll_meet_staged(group);
	if (error)
		return error;
	fold_cells(group, call, cell(group, group->rank, group->rank), call->send + at + mine.start,
		   mine.end - mine.start);
	error = coll_meet(group, 0);
	if (!error && call->recv)
		gather(group, coll_result_copier(group, call), call->recv + at, piece);
	return error;
}

int coll_slices(struct sluice_group *group, const struct call *call)
{
	size_t most = coll_cell_bytes(group->ranks) * group->ranks;
	int error = 0;

	for (size_t at = 0; at < call->bytes && !error; at += most)
		error = reduce_piece(group, call, at, MIN(call->bytes - at, most));
	coll_stream_end();
	return error;
}

int coll_reduce_scatter(struct sluice_group *group, const struct call *call)
{
	size_t most = coll_cell_bytes(group->ranks);

	for (size_t at = 0; at < call->bytes; at += most) {
		size_t piece = MIN(call->bytes - at, most);
		const char *blocks = call->send + at;
		int error;

		for (unsigned int rank = 0; rank < group->ranks; rank++)
			if (rank != group->rank)
				memcpy(cell(group, group->rank, rank), blocks + rank * call->bytes,
				       piece);
		error = coll_meet(group, 0);
		if (error)
			return error;
		fold_cells(group, call, call->recv + at, blocks + group->rank * call->bytes, piece);
	}
	return 0;
}
