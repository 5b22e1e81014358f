// SPDX-License-Identifier: MIT
/* Reduces operands that are in other CPUs' caches, with as many lines under way as can be. */
#include "group.h"

/* While one block of each operand is reduced, the next is on its way. */
#define BLOCK_BYTES 1024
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

void coll_fold(const struct call *call, char *result, const struct operands *operands, size_t bytes)
{
	char total[BLOCK_BYTES] __attribute__((aligned(CACHE_LINE)));
	const char *const *at = operands->at;
	unsigned int count = operands->count;

	if (count == 2 && bytes <= BURST_BYTES) {
		if (bytes > CACHE_LINE)
			prefetch(operands, 0, bytes);
		call->combine(result, at[0], at[1], bytes);
		return;
	}
	prefetch(operands, 0, MIN(bytes, BLOCK_BYTES));
	for (size_t done = 0; done < bytes; done += BLOCK_BYTES) {
		prefetch(operands, done + BLOCK_BYTES, MIN(bytes, done + 2UL * BLOCK_BYTES));
		for (unsigned int i = 1; i < count; i++)
			call->combine(i + 1 < count ? total : result + done,
				      i > 1 ? total : at[0] + done, at[i] + done,
				      MIN(bytes - done, BLOCK_BYTES));
	}
}
