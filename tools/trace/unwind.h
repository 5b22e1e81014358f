/* SPDX-License-Identifier: MIT */
/* From a copy of a stack to its return addresses, by libdw and the files' unwind tables. */
#ifndef TRACE_UNWIND_H
#define TRACE_UNWIND_H

#include "round.h"
#include "symbols.h"

/* A slot is where an address was found: at that many words above the stack pointer, or here. */
enum {
	SLOT_PC = -1,
	SLOT_LINK_REGISTER = -2,
	SLOT_UNKNOWN = -3
};

struct unwound {
	unsigned int depth;
	struct {
		struct place place;
		int slot;
	} frames[MAX_STACK_DEPTH]; /* the innermost first */
};

void unwind(struct symbols *symbols, const struct stack_copy *copy, struct unwound *out);
/* Returns 0 if the copy does not have it. */
uint64_t stack_copy_slot(const struct stack_copy *copy, int slot);

#endif
