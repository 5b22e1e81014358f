// SPDX-License-Identifier: MIT
/* Two tasks that take turns. On one thread, their order is always the same. */
#include <stdio.h>

#include <sluice.h>

static void *take_turns(void *name)
{
	printf("task %s, step 1\n", (char *)name);
	sluice_co_yield();
	printf("task %s, step 2\n", (char *)name);
	return NULL;
}

static void *first(void *unused)
{
	/* Neither runs until this one waits, yields or ends. */
	int error = sluice_co_spawn(take_turns, "1", NULL);

	if (!error)
		error = sluice_co_spawn(take_turns, "2", NULL);
	return error ? sluice_co_fail(error, "cannot spawn") : NULL;
}

int main(void)
{
	return sluice_co_run(1, first, NULL) != 0;
}
