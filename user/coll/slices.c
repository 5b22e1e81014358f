// SPDX-License-Identifier: MIT
/*
 * Reductions in which each rank reduces one slice, so that its work does not grow with the ranks.
 *
 * Slices travel through a matrix of cells, one for each sender and receiver. The speed is that of
 * lines moving between caches, so every move must carry data: a rank fills only cells that it was
 * the last to read. In an allreduce a cell goes out with input and comes back with the result. In a
 * reduce-scatter nothing comes back, and the matrix is transposed instead.
 */
#include "group.h"

/* Loads and stores of different buffers overlap only if they alternate at least this often. */
#define BLOCK_BYTES 1024
#define STREAM_BLOCK_BYTES 512
#define PREFETCH_BYTES 2048

struct pass {
	const struct sluice_group *group;
	const struct call *call;
	copy_fn *deliver; /* to the caller's result */
	bool streaming;
};

static char *cell(const struct sluice_group *group, unsigned int from, unsigned int to)
{
	size_t index = group->transposed ? to * group->ranks + from : from * group->ranks + to;

	return group->cells + index * coll_cell_stride(group->ranks);
}

/* As much as a cell holds of @rank's slice, from @at in that. */
static struct range part_of(const struct pass *pass, unsigned int rank, size_t at)
{
	struct range slice = coll_slice(pass->group, rank, pass->call->bytes);
	size_t start = MIN(slice.start + at, slice.end);

	return (struct range){ start, MIN(start + coll_cell_bytes(pass->group->ranks), slice.end) };
}

static size_t length(struct range range)
{
	return range.end - range.start;
}

/* Blocks end on the lines of the result, unless that would split an element. */
static size_t block_at(const struct pass *pass, struct range part, size_t at)
{
	size_t skew = ((uintptr_t)pass->call->recv + part.start + at) % CACHE_LINE;
	size_t whole = pass->streaming ? STREAM_BLOCK_BYTES : BLOCK_BYTES;

	return MIN(whole - (skew % sizeof(double) ? 0 : skew), length(part) - at);
}

/* Asks for the lines of a cell that come within reach when the block at @at is begun. */
static void claim_ahead(const char *lines, struct range part, size_t at, size_t block)
{
	size_t end = MIN(at + block + PREFETCH_BYTES, length(part));

	for (at = at ? at + PREFETCH_BYTES : 0; at < end; at += CACHE_LINE)
		sluice_prefetch_to_write(lines + at);
}

/* A vector that is too large for the caches has its input in memory too. */
static void read_ahead(const struct pass *pass, size_t at, size_t block)
{
	for (size_t end = at + block; pass->streaming && at < end; at += CACHE_LINE)
		__builtin_prefetch(pass->call->send + at + PREFETCH_BYTES);
}

/* Leaves the result in the cell of each peer that wants it. */
static void reduce_part(const struct pass *pass, struct range part)
{
	const struct sluice_group *group = pass->group;
	const struct call *call = pass->call;
	unsigned int ranks = group->ranks, own = group->rank, first_peer = !own;
	char *operands[SLUICE_MAX_RANKS];

	for (unsigned int rank = 0; rank < ranks; rank++)
		operands[rank] = cell(group, rank, own);
	operands[own] = (char *)call->send + part.start;
	for (size_t at = 0, block; at < length(part); at += block) {
		char *total = operands[first_peer] + at;

		block = block_at(pass, part, at);
		for (unsigned int rank = 0; rank < ranks; rank++)
			if (rank != own)
				claim_ahead(operands[rank], part, at, block);
		read_ahead(pass, part.start + at, block);
		for (unsigned int rank = 1; rank < ranks; rank++)
			call->combine(total, rank > 1 ? total : operands[0] + at,
				      operands[rank] + at, block);
		if (call->recv)
			pass->deliver(call->recv + part.start + at, total, block);
		for (unsigned int rank = first_peer + 1; rank < ranks; rank++)
			if (rank != own && (call->root == NO_ROOT || call->root == rank))
				group->loops->copy(operands[rank] + at, total, block);
	}
}

static void swap_by_blocks(const struct pass *pass, char *lines, struct range done,
			   struct range next)
{
	const struct call *call = pass->call;

	for (size_t at = 0, block; at < length(done); at += block) {
		block = block_at(pass, done, at);
		claim_ahead(lines, done, at, block);
		read_ahead(pass, next.start + at, block);
		pass->deliver(call->recv + done.start + at, lines + at, block);
		if (at < length(next))
			pass->group->loops->copy(lines + at, call->send + next.start + at,
						 MIN(block, length(next) - at));
	}
}

/* Takes the result for @done from the cell that goes to @peer, and puts in the input for @next. */
static void swap(const struct pass *pass, unsigned int peer, struct range done, struct range next)
{
	const struct call *call = pass->call;
	char *lines = cell(pass->group, pass->group->rank, peer);
	bool wanted = call->recv && length(done);

	/* Whole copies were measured to be faster for the smaller cells of a larger group. */
	if (wanted && (pass->streaming || pass->group->ranks == 2)) {
		swap_by_blocks(pass, lines, done, next);
		return;
	}
	if (wanted)
		memcpy(call->recv + done.start, lines, length(done));
	memcpy(lines, call->send + next.start, length(next));
}

int coll_slices(struct sluice_group *group, const struct call *call)
{
	struct pass pass = { group, call, .deliver = coll_result_copier(group, call) };
	size_t most = coll_cell_bytes(group->ranks);
	size_t longest = length(coll_slice(group, 0, call->bytes));
	int error = 0;

	pass.streaming = pass.deliver == group->loops->stream;
	for (unsigned int peer = 0; peer < group->ranks; peer++)
		if (peer != group->rank)
			swap(&pass, peer, (struct range){}, part_of(&pass, peer, 0));
	for (size_t at = 0; at < longest && !error; at += most) {
		error = coll_meet_staged(group);
		if (error)
			break;
		reduce_part(&pass, part_of(&pass, group->rank, at));
		error = coll_meet(group, 0);
		for (unsigned int peer = 0; peer < group->ranks && !error; peer++)
			if (peer != group->rank)
				swap(&pass, peer, part_of(&pass, peer, at),
				     part_of(&pass, peer, at + most));
	}
	coll_stream_end();
	return error;
}

int coll_reduce_scatter(struct sluice_group *group, const struct call *call)
{
	size_t most = coll_cell_bytes(group->ranks);
	const char *operands[SLUICE_MAX_RANKS];

	for (size_t at = 0; at < call->bytes; at += most) {
		size_t piece = MIN(call->bytes - at, most);
		const char *blocks = call->send + at, *own = blocks + group->rank * call->bytes;
		int error;

		for (unsigned int rank = 0; rank < group->ranks; rank++) {
			operands[rank] = rank == group->rank ? own : cell(group, rank, group->rank);
			if (rank != group->rank)
				memcpy(cell(group, group->rank, rank), blocks + rank * call->bytes,
				       piece);
		}
		error = coll_meet(group, 0);
		if (error)
			return error;
		coll_fold(call, call->recv + at,
			  &(struct operands){ operands, group->ranks, own, true }, piece);
		group->transposed = !group->transposed;
	}
	return 0;
}
