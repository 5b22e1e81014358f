// SPDX-License-Identifier: MIT
/*
 * A large allreduce between two ranks.
 *
 * Its speed is that of lines moving between the two caches, so every move must carry data. A box
 * goes to the peer with input, comes back with the result in the same lines, and is refilled while
 * those lines are still here.
 */
#include "group.h"

#define PIECE_BYTES (128UL << 10)
/* Loads and stores of different buffers overlap only if they alternate at least this often. */
#define BLOCK_BYTES 1024
#define STREAM_BLOCK_BYTES 512
#define PREFETCH_BYTES 2048
#define ALIAS_BYTES 4096

/* One rank's half of the vector, or a piece of that. */
struct half {
	const char *send;
	char *recv;
	size_t bytes;
};

struct pair {
	sluice_reduce_fn *combine;
	copy_fn *copy, *refill;
	bool streaming;
	size_t block;
};

static struct half half_of(const struct sluice_group *group, const struct call *call,
			   unsigned int rank)
{
	struct range range = coll_slice(group, rank, call->bytes);

	return (struct half){ call->send + range.start, call->recv + range.start,
			      range.end - range.start };
}

static struct half piece_of(struct half half, size_t at)
{
	at = MIN(at, half.bytes);
	return (struct half){ half.send + at, half.recv + at, MIN(half.bytes - at, PIECE_BYTES) };
}

/* Blocks end on the lines of the result, unless that would split an element. */
static size_t block_at(const struct pair *pair, struct half piece, size_t at)
{
	size_t skew = (uintptr_t)(piece.recv + at) % CACHE_LINE;

	return MIN(pair->block - (skew % 8 ? 0 : skew), piece.bytes - at);
}

static void prefetch(const char *box, const char *send, size_t bytes)
{
	for (size_t at = 0; at < bytes; at += CACHE_LINE) {
		coll_prefetch_to_write(box + at);
		if (send)
			__builtin_prefetch(send + at);
	}
}

static void reduce_piece(const struct pair *pair, char *box, struct half piece)
{
	prefetch(box, NULL, PREFETCH_BYTES);
	for (size_t at = 0, block; at < piece.bytes; at += block) {
		block = block_at(pair, piece, at);
		prefetch(box + at + PREFETCH_BYTES,
			 pair->streaming ? piece.send + at + PREFETCH_BYTES : NULL, block);
		pair->combine(box + at, box + at, piece.send + at, block);
		pair->copy(piece.recv + at, box + at, block);
	}
}

static void drain_and_refill(const struct pair *pair, char *box, struct half done, struct half next)
{
	prefetch(box, NULL, PREFETCH_BYTES);
	for (size_t at = 0, block; at < done.bytes; at += block) {
		block = block_at(pair, done, at);
		prefetch(box + at + PREFETCH_BYTES,
			 pair->streaming ? next.send + at + PREFETCH_BYTES : NULL, block);
		pair->copy(done.recv + at, box + at, block);
		if (at < next.bytes)
			pair->refill(box + at, next.send + at, MIN(block, next.bytes - at));
	}
}

/*
 * Where in its box a rank puts data. It is aligned as the user's buffers are, so that no access need
 * straddle two lines, and half a page off, since a CPU makes a load wait for any store to the same
 * offset in another page.
 */
static uint16_t shift_for(const char *recv)
{
	return ((uintptr_t)recv + ALIAS_BYTES / 2) % ALIAS_BYTES & -sizeof(double);
}

static char *inbound_box(const struct sluice_group *group)
{
	uint16_t shift;

	memcpy(&shift, coll_incoming(group, !group->rank, sizeof(shift)), sizeof(shift));
	return coll_box(group, !group->rank) + shift;
}

int coll_pair_halves(struct sluice_group *group, const struct call *call)
{
	struct half mine = half_of(group, call, group->rank);
	struct half theirs = half_of(group, call, !group->rank);
	uint16_t shift = shift_for(theirs.recv);
	char *outbound = coll_box(group, group->rank) + shift;
	struct pair pair = { .combine = call->combine,
			     .copy = coll_result_copier(group, call),
			     .refill = group->loops->copy };
	int error = 0;

	pair.streaming = pair.copy != pair.refill;
	pair.block = pair.streaming ? STREAM_BLOCK_BYTES : BLOCK_BYTES;
	memcpy(outbound, theirs.send, piece_of(theirs, 0).bytes);
	for (size_t at = 0; at < MAX(mine.bytes, theirs.bytes); at += PIECE_BYTES) {
		memcpy(coll_outgoing(group, sizeof(shift)), &shift, sizeof(shift));
		error = coll_meet_staged(group);
		if (error)
			break;
		reduce_piece(&pair, inbound_box(group), piece_of(mine, at));
		error = coll_meet(group, 0);
		if (error)
			break;
		drain_and_refill(&pair, outbound, piece_of(theirs, at),
				 piece_of(theirs, at + PIECE_BYTES));
	}
	/* The turn stays: the box that each rank read last is already its own. */
	coll_stream_end();
	return error;
}
