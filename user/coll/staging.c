// SPDX-License-Identifier: MIT
#include "staging.h"

#include "failure.h"
#include "fold.h"
#include "ops.h"

/* Loads and stores of different buffers overlap only if they alternate at least this often. */
#define BLOCK_BYTES FOLD_BLOCK_BYTES
#define STREAM_BLOCK_BYTES 512
#define PREFETCH_BYTES 2048
#define WRITE_AHEAD_BYTES 768
#define BOUNCE_BYTES 8192

void coll_copy_own(const struct sluice_group *group, const struct call *call, size_t at,
		   size_t most, copy_fn *copy)
{
	const struct sluice_group_call *given = call->given;
	unsigned int rank = group->rank;
	size_t bytes = coll_piece(coll_send_size(call, rank), at, most);
	char bounce[BOUNCE_BYTES];

	if (!bytes || given->flags & SLUICE_CALL_KEEP_OWN)
		return;
	if (!given->pack) {
		const char *from = coll_send_block(call, rank);

		if (given->unpack || from != coll_recv_block(call, rank))
			coll_unpack(group, call, rank, at, from + at, bytes, copy);
	} else if (!given->unpack) {
		coll_pack(group, call, rank, at, coll_recv_block(call, rank) + at, bytes);
	} else {
		for (size_t end = at + bytes; at < end; at += BOUNCE_BYTES) {
			coll_pack(group, call, rank, at, bounce, MIN(end - at, BOUNCE_BYTES));
			coll_unpack(group, call, rank, at, bounce, MIN(end - at, BOUNCE_BYTES),
				    copy);
		}
	}
}

copy_fn *coll_block_copier(const struct sluice_group *group, const struct call *call)
{
	size_t bytes = 0;

	if (!call->recv_blocks)
		bytes = call->traits & RECEIVES_EACH ? call->bytes * group->ranks : call->bytes;
	for (unsigned int rank = 0; call->recv_blocks && rank < group->ranks; rank++)
		bytes += call->recv_blocks[rank].iov_len;
	return coll_result_copier(group, call, bytes);
}

int coll_check_size(struct sluice_group *group, const struct call *call, unsigned int sender,
		    size_t size)
{
	size_t room = coll_recv_size(call, sender);

	if (likely(size == room) || (size < room && group->options.flags & SLUICE_GROUP_EAGER))
		return 0;
	return coll_fail(
		group, -EINVAL,
		"ranks disagree on a size in %s: rank %u sends %zu bytes, and rank %u expects %zu",
		sluice_call_name(call->given->kind), sender, size, group->rank, room);
}

/* Once every rank has arrived at @barrier, the outbox is free up to the payload of that. */
static uint64_t outbox_limit(const struct sluice_group *group, uint32_t barrier)
{
	return group->outbox_starts[barrier % NR_ARRIVALS] + OUTBOX_BYTES;
}

int coll_reserve_outbox(struct sluice_group *group, const struct call *call, size_t bytes,
			char **payload)
{
	uint64_t start = group->outbox_end, next_lap = roundup(start, OUTBOX_BYTES);
	uint32_t needed = group->all_arrived, next = group->barrier + 1;
	size_t ahead = 0;

	bytes = roundup(bytes, CACHE_LINE);
	/* Ranks in step go back early, and so keep to a few lines of the cache. */
	if (start + bytes > next_lap ||
	    (!call->run_ahead && next_lap + bytes <= outbox_limit(group, needed)))
		start = next_lap;
	while (start + bytes > outbox_limit(group, needed))
		needed++;
	if (needed != group->all_arrived) {
		/* A little further, or the next call would have to ask the others again. */
		int error = coll_catch_up(group, needed + (group->barrier - needed) / 4);

		if (error)
			return error;
	}
	group->outbox_starts[next % NR_ARRIVALS] = start;
	group->outbox_end = start + bytes;
	group->in_outbox = true;
	/* The next call's lines, so that its arrival need not wait for them. */
	if (group->repeats && bytes <= WRITE_AHEAD_BYTES &&
	    start % OUTBOX_BYTES + 2 * bytes <= OUTBOX_BYTES)
		ahead = MIN(bytes, outbox_limit(group, group->all_arrived) - group->outbox_end);
	coll_arrival(group, group->rank, next)->offset = start % OUTBOX_BYTES;
	*payload = group->outboxes + group->rank * (OUTBOX_BYTES + AREA_GAP) + start % OUTBOX_BYTES;
	for (size_t at = 0; at < ahead; at += CACHE_LINE)
		sluice_prefetch_to_write(*payload + bytes + at);
	return 0;
}

/* Blocks end on the lines of the result, unless that would split an element. */
size_t coll_block_size(const char *to, size_t left, bool streaming)
{
	size_t skew = (uintptr_t)to % CACHE_LINE;

	return MIN((streaming ? STREAM_BLOCK_BYTES : BLOCK_BYTES) - (skew % MAX_ELEMENT ? 0 : skew),
		   left);
}

void coll_claim_ahead(const char *cell, size_t size, size_t at, size_t block)
{
	size_t end = MIN(at + block + PREFETCH_BYTES, size);

	for (at = at ? at + PREFETCH_BYTES : 0; at < end; at += CACHE_LINE)
		sluice_prefetch_to_write(cell + at);
}

void coll_read_ahead(const char *input, size_t block)
{
	for (size_t at = 0; at < block; at += CACHE_LINE)
		__builtin_prefetch(input + at + PREFETCH_BYTES);
}

void coll_refill(const struct sluice_group *group, char *cell, const struct refill *refill)
{
	bool streaming = refill->deliver != group->loops->copy;
	copy_fn *copy = group->loops->copy;
	size_t at = 0;

	/* Whole copies were measured to be faster for the smaller cells of a larger group. */
	if (!streaming && group->ranks > 2 && refill->taken)
		copy(refill->to, cell, refill->taken);
	for (size_t block; (streaming || group->ranks == 2) && at < refill->taken; at += block) {
		block = coll_block_size(refill->to + at, refill->taken - at, streaming);
		coll_claim_ahead(cell, refill->taken, at, block);
		if (streaming && at < refill->given)
			coll_read_ahead(refill->from + at, block);
		refill->deliver(refill->to + at, cell + at, block);
		if (at < refill->given)
			copy(cell + at, refill->from + at, MIN(block, refill->given - at));
	}
	if (at < refill->given)
		copy(cell + at, refill->from + at, refill->given - at);
}
