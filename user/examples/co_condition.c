// SPDX-License-Identifier: MIT
/* Two tasks wait on a condition, and a third wakes them with a value. */
#include <inttypes.h>
#include <stdio.h>

#include <sluice.h>

static sluice_cond *answered;

static void *waiter(void *name)
{
	int64_t answer;
	int error;

	printf("%s waits\n", (char *)name);
	error = sluice_cond_wait(answered, &answer, SLUICE_FOREVER);
	if (error)
		return sluice_co_fail(error, "%s got no answer", (char *)name);
	printf("%s got %" PRId64 "\n", (char *)name, answer);
	return NULL;
}

static void *notifier(void *unused)
{
	int error = sluice_co_spawn(waiter, "left", NULL) ?: sluice_co_spawn(waiter, "right", NULL);

	/* A notify is not remembered, so let them begin to wait. */
	sluice_co_yield();
	printf("woke %d\n", sluice_cond_notify(answered, 42, 0, SLUICE_COND_ALL));
	return error ? sluice_co_fail(error, "cannot spawn") : NULL;
}

int main(void)
{
	int error = sluice_cond_create(SLUICE_CHAN_LOCAL, &answered);

	if (error)
		return 1;
	error = sluice_co_run(1, notifier, NULL);
	sluice_cond_free(answered);
	return error != 0;
}
