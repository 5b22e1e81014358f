// SPDX-License-Identifier: MIT
/* Reduces operands that are in other CPUs' caches, with as many lines under way as can be. */
#include "fold.h"

#include <string.h>

/* One operand from afar is asked for all at once, up to what the first-level cache holds. */
#define BURST_BYTES (32UL << 10)

static void prefetch(const struct operands *operands, size_t start, size_t end)
{
	for (unsigned int i = 0; i < operands->count; i++) {
		const char *operand = operands->at[i];

		if (operand == operands->own)
			continue;
		if (operands->refilled)
			for (size_t at = start; at < end; at += CACHE_LINE)
				sluice_prefetch_to_write(operand + at);
		else
			for (size_t at = start; at < end; at += CACHE_LINE)
				__builtin_prefetch(operand + at);
	}
}

static void fold_in_order(const struct call *call, char *result, const char *const *at,
			  unsigned int count, size_t offset, size_t bytes)
{
	char total[FOLD_BLOCK_BYTES] __attribute__((aligned(CACHE_LINE)));

	if (count == 1)
		memmove(result, at[0] + offset, bytes);
	for (unsigned int i = 1; i < count; i++)
		call->combine(i + 1 < count ? total : result, i > 1 ? total : at[0] + offset,
			      at[i] + offset, bytes);
}

/* In the order of the barrier's tree, so that a result has the same bits whatever its size. */
static void fold_as_tree(const struct call *call, char *result, const char *const *at,
			 unsigned int count, size_t offset, size_t bytes)
{
	char sums[2][FAN_IN][FOLD_BLOCK_BYTES] __attribute__((aligned(CACHE_LINE)));
	const char *sum_at[2][FAN_IN];

	_Static_assert(howmany(SLUICE_MAX_RANKS, FAN_IN * FAN_IN) <= FAN_IN,
		       "the tree has three levels");
	for (unsigned int first = 0; first < count; first += FAN_IN) {
		unsigned int low = first / FAN_IN % FAN_IN, high = first / FAN_IN / FAN_IN;

		fold_in_order(call, sums[0][low], at + first, MIN(count - first, FAN_IN), offset,
			      bytes);
		sum_at[0][low] = sums[0][low];
		if (low < FAN_IN - 1 && first + FAN_IN < count)
			continue;
		fold_in_order(call, sums[1][high], sum_at[0], low + 1, 0, bytes);
		sum_at[1][high] = sums[1][high];
	}
	fold_in_order(call, result, sum_at[1], howmany(count, FAN_IN * FAN_IN), 0, bytes);
}

void coll_fold_block(const struct call *call, char *result, const struct operands *operands,
		     size_t offset, size_t bytes)
{
	if (operands->count > FAN_IN && !(call->traits & SCANS))
		fold_as_tree(call, result, operands->at, operands->count, offset, bytes);
	else
		fold_in_order(call, result, operands->at, operands->count, offset, bytes);
}

void coll_fold(const struct call *call, char *result, const struct operands *operands, size_t bytes)
{
	if (operands->count == 2 && bytes <= BURST_BYTES) {
		if (bytes > CACHE_LINE)
			prefetch(operands, 0, bytes);
		call->combine(result, operands->at[0], operands->at[1], bytes);
		return;
	}
	/* While one block of each operand is reduced, the next is on its way. */
	prefetch(operands, 0, MIN(bytes, FOLD_BLOCK_BYTES));
	for (size_t done = 0; done < bytes; done += FOLD_BLOCK_BYTES) {
		prefetch(operands, done + FOLD_BLOCK_BYTES,
			 MIN(bytes, done + 2UL * FOLD_BLOCK_BYTES));
		coll_fold_block(call, result + done, operands, done,
				MIN(bytes - done, FOLD_BLOCK_BYTES));
	}
}
