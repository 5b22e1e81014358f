/* SPDX-License-Identifier: MIT */
/* The threads of the library itself. */
#ifndef SLUICE_OS_THREAD_H
#define SLUICE_OS_THREAD_H

#include <pthread.h>

/*
 * Signals are the program's, so the thread takes none. With a NULL @joinable it is detached, and
 * has a small stack.
 */
int sluice_thread_start(const char *name, void *(*body)(void *context), void *context,
			pthread_t *joinable);

#endif
