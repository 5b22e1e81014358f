/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_POOL_THREAD_H
#define SLUICE_POOL_THREAD_H

#include <pthread.h>
#include <signal.h>

/* Starts a thread that leaves all signals to the user's own. */
static inline int pool_thread(pthread_t *thread, const char *name, void *(*run)(void *),
			      void *context)
{
	sigset_t all, old;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!error)
		pthread_setname_np(*thread, name);
	return -error;
}

#endif
