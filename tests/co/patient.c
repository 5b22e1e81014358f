// SPDX-License-Identifier: MIT
/* For the debugger and the memory checkers. Usage: patient healthy|exit|heap|stack|abort */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <sluice.h>

static const char *ailment;

static __attribute__((noinline)) void inner(volatile char *heap, volatile char *stack)
{
	if (!strcmp(ailment, "heap"))
		heap[16] = 1;
	if (!strcmp(ailment, "stack"))
		stack[16] = 1;
	if (!strcmp(ailment, "abort"))
		abort();
	if (!strcmp(ailment, "exit"))
		exit(0);
}

static __attribute__((noinline)) void jump_back(jmp_buf place)
{
	longjmp(place, 1);
}

static void *outer(void *depth)
{
	char *volatile heap = malloc(16);
	sluice_co *children[3];
	char stack[16];
	jmp_buf place;

	for (int i = 0; depth && i < 3; i++)
		if (sluice_co_spawn(outer, (char *)depth - 1, &children[i]))
			exit(1);
	sluice_co_sleep(100000);
	sluice_co_yield();
	inner(heap, stack);
	for (int i = 0; depth && i < 3; i++) {
		sluice_co_wait(children[i], SLUICE_FOREVER);
		sluice_co_free(children[i]);
	}
	free(heap);
	if (!setjmp(place))
		jump_back(place);
	return NULL;
}

int main(int argc, char **argv)
{
	ailment = argv[argc - 1];
	for (int threads = 1; threads <= 2; threads++)
		if (sluice_co_run(threads, outer, (void *)4))
			return 1;
	return 0;
}
