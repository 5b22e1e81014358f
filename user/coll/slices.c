// SPDX-License-Identifier: MIT
/* A cell goes out with a rank's input for a slice, and comes back with its result for that. */
#include "slices.h"

#include "fold.h"
#include "staging.h"

struct pass {
	const struct sluice_group *group;
	const struct call *call;
	copy_fn *deliver; /* to the caller's result */
	bool streaming;
};

/* As much as a cell holds of @rank's slice, from @at in that. */
static struct range part_of(const struct pass *pass, unsigned int rank, size_t at)
{
	struct range slice = coll_slice(pass->group, rank, pass->call->bytes);
	size_t start = MIN(slice.start + at, slice.end);

	return (struct range){ start, MIN(start + pass->group->cell_bytes, slice.end) };
}

static size_t length(struct range range)
{
	return range.end - range.start;
}

/* One block of this rank's slice: its place in each rank's operand, and in this rank's result. */
struct block {
	char *const *operands;
	size_t at, bytes;
	char *result; /* or NULL */
};

/* Leaves the result in the cell of each peer that wants it. */
static void reduce_block(const struct pass *pass, const struct block *block)
{
	const struct sluice_group *group = pass->group;
	const struct call *call = pass->call;
	struct operands operands = { (const char *const *)block->operands, .count = group->ranks };
	unsigned int first_peer = !group->rank;
	char *total = block->operands[first_peer] + block->at;

	coll_fold_block(call, total, &operands, block->at, block->bytes);
	if (block->result)
		pass->deliver(block->result, total, block->bytes);
	for (unsigned int rank = first_peer + 1; rank < group->ranks; rank++)
		if (rank != group->rank && (call->root == NO_ROOT || call->root == rank))
			group->loops->copy(block->operands[rank] + block->at, total, block->bytes);
}

/* Replaces each peer's operand with its result. */
static void scan_block(const struct pass *pass, const struct block *block)
{
	char totals[2][FOLD_BLOCK_BYTES] __attribute__((aligned(CACHE_LINE)));
	const struct sluice_group *group = pass->group;
	unsigned int lag = pass->call->given->kind == SLUICE_CALL_EXSCAN;

	for (unsigned int rank = 0; rank < group->ranks; rank++) {
		char *operand = block->operands[rank] + block->at;
		const char *result = totals[(rank + lag) % 2];

		if (rank)
			pass->call->combine(totals[rank % 2], totals[(rank - 1) % 2], operand,
					    block->bytes);
		else
			group->loops->copy(totals[0], operand, block->bytes);
		if (rank == group->rank && block->result)
			pass->deliver(block->result, result, block->bytes);
		else if (rank && rank != group->rank)
			group->loops->copy(operand, result, block->bytes);
	}
}

static void reduce_part(const struct pass *pass, struct range part)
{
	const struct sluice_group *group = pass->group;
	const struct call *call = pass->call;
	char *operands[SLUICE_MAX_RANKS];
	struct block block = { .operands = operands };

	for (unsigned int rank = 0; rank < group->ranks; rank++)
		operands[rank] = coll_cell(group, rank, group->rank);
	operands[group->rank] = (char *)call->send + part.start;
	for (; block.at < length(part); block.at += block.bytes) {
		block.result = call->recv ? call->recv + part.start + block.at : NULL;
		block.bytes = coll_block_size(block.result, length(part) - block.at,
					      pass->streaming);
		for (unsigned int rank = 0; rank < group->ranks; rank++)
			if (rank != group->rank)
				coll_claim_ahead(operands[rank], length(part), block.at,
						 block.bytes);
		if (pass->streaming)
			coll_read_ahead(call->send + part.start + block.at, block.bytes);
		if (call->traits & SCANS)
			scan_block(pass, &block);
		else
			reduce_block(pass, &block);
	}
}

/* Takes the result for @done from the cell that goes to @peer, and puts in the input for @next. */
static void swap(const struct pass *pass, unsigned int peer, struct range done, struct range next)
{
	const struct call *call = pass->call;
	struct refill refill = { .from = call->send + next.start,
				 .given = length(next),
				 .deliver = pass->deliver };

	if (call->recv) {
		refill.to = call->recv + done.start;
		refill.taken = length(done);
	}
	coll_refill(pass->group, coll_cell(pass->group, pass->group->rank, peer), &refill);
}

int coll_slices(struct sluice_group *group, const struct call *call)
{
	struct pass pass = { group, call, .deliver = coll_result_copier(group, call, call->bytes) };
	size_t longest = length(coll_slice(group, 0, call->bytes));

	pass.streaming = pass.deliver != group->loops->copy;
	for (unsigned int peer = 0; peer < group->ranks; peer++)
		if (peer != group->rank)
			swap(&pass, peer, (struct range){}, part_of(&pass, peer, 0));
	for (size_t at = 0; at < longest; at += group->cell_bytes) {
		int flags = coll_barrier(group, FLAG_STAGED);

		if (flags < 0 || flags & FLAG_MAPPABLE)
			return flags < 0 ? flags : MIXED_MEMORY;
		reduce_part(&pass, part_of(&pass, group->rank, at));
		flags = coll_barrier(group, 0);
		if (flags < 0)
			return flags;
		for (unsigned int peer = 0; peer < group->ranks; peer++)
			if (peer != group->rank)
				swap(&pass, peer, part_of(&pass, peer, at),
				     part_of(&pass, peer, at + group->cell_bytes));
	}
	return 0;
}
