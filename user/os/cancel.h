/* SPDX-License-Identifier: MIT */
/* pthread_cancel(): only a wait acts on it, and everything else puts it off. */
#ifndef SLUICE_OS_CANCEL_H
#define SLUICE_OS_CANCEL_H

#include <pthread.h>

static inline int sluice_disable_cancel(void)
{
	int before;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
	return before;
}

/*
 * A coroutine may be on another thread by now, but all of a scheduler's threads have it disabled.
 */
static inline void sluice_restore_cancel(const int *before)
{
	pthread_setcancelstate(*before, NULL);
}

/* Puts off cancellation until the end of the block. */
#define SLUICE_DEFER_CANCEL()  \
	const int cancel_state \
		__attribute__((cleanup(sluice_restore_cancel), unused)) = sluice_disable_cancel()

/* Returns what @body does. Calls @cleanup only if the thread is cancelled meanwhile. */
int sluice_with_cleanup(int (*body)(void *context), void (*cleanup)(void *context), void *context);

#endif
