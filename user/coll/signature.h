/* SPDX-License-Identifier: MIT */
/* What the ranks must agree on in a collective, packed into one word. */
#ifndef SLUICE_COLL_SIGNATURE_H
#define SLUICE_COLL_SIGNATURE_H

#include <sluice.h>

enum signature_shift {
	SHIFT_KIND = 0,
	SHIFT_OP = 4,
	SHIFT_TYPE = 8,
	SHIFT_ROOT = 12, /* or the algorithm of an allreduce */
	SHIFT_UNEVEN = 20,
	SHIFT_EAGER = 21,
	SHIFT_COUNT = 22,
};

#define MAX_COUNT (UINT64_MAX >> SHIFT_COUNT)

/* The kind of an allreduce that runs as kernel tasks. */
#define CALL_OFFLOADED SLUICE_NR_CALLS

/* The field that starts at bit @from, and ends where the one at @to starts. */
static inline unsigned int signature_field(uint64_t signature, enum signature_shift from,
					   enum signature_shift to)
{
	return signature >> from & ((1U << (to - from)) - 1);
}

static inline uint64_t signature_count(uint64_t signature)
{
	return signature >> SHIFT_COUNT;
}

static inline uint32_t signature_without_count(uint64_t signature)
{
	return signature_field(signature, SHIFT_KIND, SHIFT_COUNT);
}

/* In some calls the count tells the receiver how much is sent, and may differ among the ranks. */
static inline bool signature_has_own_count(uint64_t signature)
{
	unsigned int kind = signature_field(signature, SHIFT_KIND, SHIFT_OP);

	if (kind == SLUICE_CALL_GATHER && signature >> SHIFT_UNEVEN & 1)
		return true;
	return signature >> SHIFT_EAGER & 1 &&
	       (kind == SLUICE_CALL_BROADCAST || kind == SLUICE_CALL_GATHER ||
		kind == SLUICE_CALL_SCATTER);
}

static inline bool signatures_agree(uint64_t a, uint64_t b)
{
	return a == b || (!signature_without_count(a ^ b) && signature_has_own_count(a));
}

#endif
