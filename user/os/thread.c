// SPDX-License-Identifier: MIT
#include <link.h>
#include <pthread.h>
#include <signal.h>

#include "thread.h"

#define STACK_BYTES (256 << 10)

/* The C library takes the program's thread-local data out of each thread's stack. */
static int add_thread_local_data(struct dl_phdr_info *object, size_t size, void *total)
{
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_TLS)
			*(size_t *)total += object->dlpi_phdr[i].p_memsz +
					    object->dlpi_phdr[i].p_align;
	return 0;
}

int sluice_thread_start(void *(*body)(void *context), void *context)
{
	size_t stack = STACK_BYTES;
	pthread_attr_t attributes;
	sigset_t all, before;
	pthread_t thread;
	int error;

	dl_iterate_phdr(add_thread_local_data, &stack);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, stack);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, &attributes, body, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -error;
}
