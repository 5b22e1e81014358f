// SPDX-License-Identifier: MIT
/* A timer that fires every 100 ms, until it is closed. */
#include <stdio.h>

#include <sluice.h>

#define MS 1000000

static void *ticker(void *unused)
{
	sluice_timer *timer;
	int error = sluice_timer_create(100 * MS, 100 * MS, SLUICE_CHAN_LOCAL, &timer);

	if (error)
		return sluice_co_fail(error, "cannot make a timer");
	/* Other coroutines would run during each wait. */
	for (int tick = 1; sluice_timer_wait(timer, SLUICE_FOREVER) > 0; tick++) {
		printf("tick %d\n", tick);
		if (tick == 3)
			sluice_timer_close(timer);
	}
	puts("the timer is closed");
	sluice_timer_free(timer);
	return NULL;
}

int main(void)
{
	return sluice_co_run(1, ticker, NULL) != 0;
}
