/* SPDX-License-Identifier: MIT */
/* The threads of the library itself. */
#ifndef SLUICE_OS_THREAD_H
#define SLUICE_OS_THREAD_H

/* Starts a detached thread with a small stack. Signals are the program's, so it takes none. */
int sluice_thread_start(void *(*body)(void *context), void *context);

#endif
