/* SPDX-License-Identifier: MIT */
/* Moving a thread from one stack to another, and telling memory checkers about it. */
#ifndef SLUICE_CO_CONTEXT_H
#define SLUICE_CO_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A stack. This lies at the top of it, except for a worker's main fiber: the thread's own. */
struct fiber {
	void *sp; /* where to resume; NULL while some thread still needs the fiber as it is */
	struct worker *worker;
	struct sluice_co *co;
	char *bottom;
	size_t size;
	void *fake_stack;     /* AddressSanitizer's */
	void *race_context;   /* ThreadSanitizer's */
	uintptr_t checker_id; /* Valgrind's */
} __attribute__((aligned(16)));

/*
 * Both save the registers, leave the stack, and only then store its pointer in *@save, with release
 * order: that pairs with the sluice_load() of whoever resumes the fiber. Swap resumes at @load.
 * Start calls sluice_fiber_main() on the stack below @fiber, and resumes at what that returns.
 */
void sluice_context_swap(void **save, void *load);
void sluice_context_start(void **save, struct fiber *fiber);
void *sluice_fiber_main(struct fiber *fiber);

/* Makes a client request of Valgrind, from its code and five arguments. 0 without Valgrind. */
uintptr_t sluice_valgrind(const uintptr_t request[6]);

/* checker.c. The rest are to be called only if sluice_checked: under Valgrind or a sanitizer. */
extern bool sluice_checked;
void sluice_checker_adopt(struct fiber *main_fiber);
void sluice_checker_add_roots(void *memory, size_t size);
void sluice_checker_drop_roots(void *memory, size_t size);
void sluice_checker_begin(struct fiber *fiber);
void sluice_checker_end(struct fiber *fiber, struct fiber *to);
void sluice_checker_leave(struct fiber *from, struct fiber *to);
void sluice_checker_arrive(struct fiber *fiber);

#endif
