/* SPDX-License-Identifier: MIT */
/* Reducing several ranks' operands, in an order that depends only on how many they are. */
#ifndef SLUICE_COLL_FOLD_H
#define SLUICE_COLL_FOLD_H

#include "call.h"

#define FOLD_BLOCK_BYTES 1024

struct operands {
	const char *const *at;
	unsigned int count;
	const char *own; /* the one, if any, that is in this CPU's cache already */
	bool refilled;	 /* this rank will be the next to write the others */
};

/* Reduces one operand or more. @result may be any one of them. */
void coll_fold(const struct call *call, char *result, const struct operands *operands,
	       size_t bytes);
/* The same for up to FOLD_BLOCK_BYTES at @offset in each operand, and with no prefetching. */
void coll_fold_block(const struct call *call, char *result, const struct operands *operands,
		     size_t offset, size_t bytes);

#endif
