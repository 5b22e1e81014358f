// SPDX-License-Identifier: MIT
/*
 * Gather and scatter. Each has a single barrier, as only the root knows the size of every block.
 * Small blocks are its payloads. A large one then flows between its rank and the root through a
 * pipe, which is that rank's first box.
 */
#include "move.h"
#include "staging.h"

#define PIPE_PIECE (32UL << 10)
#define PIPE_PIECES (BOX_BYTES / PIPE_PIECE)

/* Moves the piece at @at, of the block of @size between the root and @owner, in or out. */
static int pipe_piece(struct sluice_group *group, const struct call *call, unsigned int owner,
		      size_t at, size_t size, copy_fn *copy)
{
	struct member *member = coll_member(group, owner);
	bool is_root = group->rank == call->root, sending = is_root == !!(call->traits & FROM_ROOT);
	unsigned int peer = is_root ? owner : call->root;
	uint32_t number = at / PIPE_PIECE + 1;
	char *piece = coll_box(group, owner, 0) + at % BOX_BYTES;
	size_t bytes = MIN(size - at, PIPE_PIECE);
	int error = sending ? coll_await(group, &member->emptied, number - PIPE_PIECES, peer) :
			      coll_await(group, &member->filled, number, peer);

	if (error)
		return error;
	if (sending && sluice_load(&group->shared->cpus[peer]) == group->shared->cpus[group->rank])
		coll_pack(group, call, peer, at, piece, bytes);
	else if (sending)
		coll_pack_one_way(group, call, peer, at, piece, bytes);
	else
		coll_unpack(group, call, peer, at, piece, bytes, copy);
	sluice_store(sending ? &member->filled : &member->emptied, number);
	coll_wake(group);
	return 0;
}

/* The owner leaves its pipe empty, and its counters at 0. */
static int pipe_own_block(struct sluice_group *group, const struct call *call, size_t size,
			  copy_fn *copy)
{
	struct member *self = group->self;
	int error = 0;

	for (size_t at = 0; at < size && !error; at += PIPE_PIECE)
		error = pipe_piece(group, call, group->rank, at, size, copy);
	error = error ?: coll_await(group, &self->emptied, howmany(size, PIPE_PIECE), call->root);
	if (error)
		return error;
	sluice_store(&self->filled, 0);
	sluice_store(&self->emptied, 0);
	return 0;
}

/* The root serves the pipes in turn. @sizes has 0 for the ranks that use none. */
static int pipe_all_blocks(struct sluice_group *group, const struct call *call, const size_t *sizes,
			   size_t longest, copy_fn *copy)
{
	int error = 0;

	for (size_t at = 0; at < longest && !error; at += PIPE_PIECE)
		for (unsigned int rank = 0; rank < group->ranks && !error; rank++)
			if (at < sizes[rank])
				error = pipe_piece(group, call, rank, at, sizes[rank], copy);
	return error;
}

static int send_to_root(struct sluice_group *group, const struct call *call)
{
	bool piped = call->bytes > PIECE_BYTES;
	int error = piped ? 0 : coll_stage(group, call, 0, call->bytes);

	if (error)
		return error;
	coll_arrive(group, 0);
	error = coll_await_senders(group, call, 0, 0, 0);
	return error || !piped ? error : pipe_own_block(group, call, call->bytes, NULL);
}

int coll_gather(struct sluice_group *group, const struct call *call)
{
	size_t piped[SLUICE_MAX_RANKS], longest = 0;
	copy_fn *copy;
	int error;

	if (group->rank != call->root)
		return send_to_root(group, call);
	copy = coll_block_copier(group, call);
	coll_arrive(group, 0);
	coll_copy_own(group, call, 0, SIZE_MAX, copy);
	error = coll_await_all(group);
	for (unsigned int rank = 0; rank < group->ranks && !error; rank++) {
		size_t size;

		piped[rank] = 0;
		if (rank == group->rank)
			continue;
		size = coll_size_sent(group, call, rank);
		error = coll_check_size(group, call, rank, size);
		if (size > PIECE_BYTES)
			piped[rank] = size;
		else if (!error)
			coll_unpack(group, call, rank, 0, coll_payload(group, rank), size, copy);
		longest = MAX(longest, piped[rank]);
	}
	return error ?: pipe_all_blocks(group, call, piped, longest, copy);
}

/* Where a block is in the root's payload. That of an uneven scatter starts with one for each. */
struct extent {
	uint64_t size : 46;
	uint64_t offset : 18;
};

static bool scatter_pipes(const struct sluice_group *group, size_t size)
{
	return size * (group->ranks - 1) > PIECE_BYTES;
}

static size_t room_for(const struct sluice_group *group, size_t size)
{
	return scatter_pipes(group, size) ? 0 : roundup(size, sizeof(uint64_t));
}

static int stage_small_blocks(struct sluice_group *group, const struct call *call)
{
	size_t at = call->uneven ? (group->ranks - 1) * sizeof(struct extent) : 0, bytes = at;
	struct extent *extent;
	char *payload;
	int error;

	for (unsigned int rank = 0; rank < group->ranks; rank++)
		bytes += rank == group->rank ? 0 : room_for(group, coll_send_size(call, rank));
	error = coll_reserve(group, call, bytes, &payload);
	if (error)
		return error;
	extent = (struct extent *)payload;
	for (unsigned int rank = 0; rank < group->ranks; rank++) {
		size_t size = coll_send_size(call, rank);

		if (rank == group->rank)
			continue;
		if (call->uneven)
			*extent++ = (struct extent){ size, at };
		if (!scatter_pipes(group, size))
			coll_pack_one_way(group, call, rank, 0, payload + at, size);
		at += room_for(group, size);
	}
	return 0;
}

static int send_from_root(struct sluice_group *group, const struct call *call, copy_fn *copy)
{
	size_t piped[SLUICE_MAX_RANKS], longest = 0;
	int error = stage_small_blocks(group, call);

	if (error)
		return error;
	coll_arrive(group, 0);
	error = coll_await_senders(group, call, 0, call->root, call->root + 1);
	for (unsigned int rank = 0; rank < group->ranks && !error; rank++) {
		size_t size = coll_send_size(call, rank);

		piped[rank] = rank != group->rank && scatter_pipes(group, size) ? size : 0;
		longest = MAX(longest, piped[rank]);
		/* Until then it may be using its box for an earlier call. */
		if (piped[rank])
			error = coll_await_some(group, rank, rank + 1);
	}
	error = error ?: pipe_all_blocks(group, call, piped, longest, NULL);
	if (!error)
		coll_copy_own(group, call, 0, SIZE_MAX, copy);
	return error;
}

int coll_scatter(struct sluice_group *group, const struct call *call)
{
	unsigned int root = call->root, index = group->rank - (group->rank > root);
	copy_fn *copy = coll_block_copier(group, call);
	struct extent extent;
	const char *payload;
	int error;

	if (group->rank == root)
		return send_from_root(group, call, copy);
	coll_arrive(group, 0);
	/* The root may be waiting for this rank in particular. */
	if (group->ranks > FAN_IN && scatter_pipes(group, call->bytes))
		coll_wake(group);
	error = coll_await_senders(group, call, 0, root, root + 1);
	if (error)
		return error;
	payload = coll_payload(group, root);
	if (call->uneven) {
		extent = ((const struct extent *)payload)[index];
	} else {
		size_t size = coll_size_sent(group, call, root);

		extent = (struct extent){ size, index * room_for(group, size) };
	}
	error = coll_check_size(group, call, root, extent.size);
	if (error || scatter_pipes(group, extent.size))
		return error ?: pipe_own_block(group, call, extent.size, copy);
	coll_unpack(group, call, root, 0, payload + extent.offset, extent.size, copy);
	return 0;
}
