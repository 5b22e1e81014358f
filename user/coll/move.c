// SPDX-License-Identifier: MIT
/* Broadcast, allgather and all-to-all: a barrier for each piece. */
#include "move.h"

#include "staging.h"

/* Only the first piece waits for the receivers, so the root fills some while they empty others. */
int coll_broadcast(struct sluice_group *group, const struct call *call)
{
	copy_fn *copy = coll_block_copier(group, call);
	unsigned int root = call->root;
	size_t size = call->bytes, at = 0;
	int error = 0;

	do {
		if (group->rank == root)
			error = coll_stage(group, call, at, coll_piece(size, at, PIECE_BYTES));
		if (error)
			break;
		coll_arrive(group, 0);
		error = coll_await_senders(group, call, at, root, root + 1);
		if (!error && group->rank != root && !at) {
			size = coll_size_sent(group, call, root);
			error = coll_check_size(group, call, root, size);
		}
		if (!error && group->rank != root)
			coll_unpack(group, call, root, at, coll_payload(group, root),
				    coll_piece(size, at, PIECE_BYTES), copy);
		at += PIECE_BYTES;
	} while (!error && at < size);
	return error;
}

int coll_allgather(struct sluice_group *group, const struct call *call)
{
	/* Each rank reads every piece, and all of them should fit in its cache. */
	size_t most = MIN(PIECE_BYTES, 4 * group->cell_bytes), at = 0, longest = 0;
	copy_fn *copy;

	if (group->ranks == 2)
		return coll_alltoall(group, call);
	copy = coll_block_copier(group, call);
	for (unsigned int rank = 0; rank < group->ranks; rank++)
		longest = MAX(longest, coll_recv_size(call, rank));
	do {
		int error = coll_stage(group, call, at, coll_piece(call->bytes, at, most));

		if (error)
			return error;
		coll_arrive(group, 0);
		coll_copy_own(group, call, at, most, copy);
		error = coll_await_all(group);
		if (error)
			return error;
		for (unsigned int rank = 0; rank < group->ranks; rank++)
			if (rank != group->rank)
				coll_unpack(group, call, rank, at, coll_payload(group, rank),
					    coll_piece(coll_recv_size(call, rank), at, most), copy);
		at += most;
	} while (at < longest);
	return 0;
}

/* An all-to-all in progress. Uneven blocks have their size at the start of their small area. */
struct transposition {
	struct sluice_group *group;
	const struct call *call;
	size_t header, most;
	copy_fn *copy;
	size_t *sizes; /* of the blocks that come in */
};

/* Returns the size of the longest block. */
static size_t send_first_pieces(const struct transposition *job)
{
	const struct sluice_group *group = job->group;
	size_t longest = 0;

	for (unsigned int peer = 0; peer < group->ranks; peer++) {
		size_t size = coll_send_size(job->call, peer);

		if (peer == group->rank)
			continue;
		if (job->header)
			*(uint64_t *)coll_small_area(group, group->rank, peer, true) = size;
		coll_pack(group, job->call, peer, 0,
			  coll_route(group, group->rank, peer, true, job->header, size),
			  MIN(size, job->most));
		longest = MAX(longest, size);
	}
	return longest;
}

static int learn_size(const struct transposition *job, unsigned int peer)
{
	struct sluice_group *group = job->group;

	if (!job->header) {
		job->sizes[peer] = job->call->bytes;
		return 0;
	}
	job->sizes[peer] = *(uint64_t *)coll_small_area(group, peer, group->rank, false);
	return coll_check_size(group, job->call, peer, job->sizes[peer]);
}

/* Takes the piece at @at from @peer, and leaves the next piece for it in the same cell. */
static void trade(const struct transposition *job, unsigned int peer, size_t at)
{
	const struct sluice_group *group = job->group;
	const struct call *call = job->call;
	size_t size = job->sizes[peer], next = at + job->most;
	size_t taken = coll_piece(size, at, job->most);
	size_t given = coll_piece(coll_send_size(call, peer), next, job->most);
	char *from = coll_route(group, peer, group->rank, false, job->header, size);
	char *cell = coll_cell(group, peer, group->rank);

	if (from != cell || !taken || call->given->pack || call->given->unpack) {
		coll_unpack(group, call, peer, at, from, taken, job->copy);
		coll_pack(group, call, peer, next, cell, given);
		return;
	}
	coll_refill(group, cell,
		    &(struct refill){ coll_recv_block(call, peer) + at, taken,
				      given ? coll_send_block(call, peer) + next : NULL, given,
				      job->copy });
}

int coll_alltoall(struct sluice_group *group, const struct call *call)
{
	size_t sizes[SLUICE_MAX_RANKS], longest, at = 0;
	struct transposition job = { .group = group,
				     .call = call,
				     .header = call->uneven ? sizeof(uint64_t) : 0,
				     .most = MIN(PIECE_BYTES, group->cell_bytes),
				     .copy = coll_block_copier(group, call),
				     .sizes = sizes };
	int flags;

	longest = send_first_pieces(&job);
	do {
		coll_arrive(group, longest > at + job.most ? FLAG_MORE : 0);
		coll_copy_own(group, call, at, job.most, job.copy);
		flags = coll_await_all(group);
		if (flags < 0)
			return flags;
		for (unsigned int peer = 0; peer < group->ranks; peer++) {
			int error = at || peer == group->rank ? 0 : learn_size(&job, peer);

			if (error)
				return error;
			if (peer != group->rank)
				trade(&job, peer, at);
		}
		group->transposed = !group->transposed;
		at += job.most;
	} while (flags & FLAG_MORE);
	coll_copy_own(group, call, at, SIZE_MAX, job.copy);
	return 0;
}
