// SPDX-License-Identifier: MIT
#include <link.h>
#include <signal.h>

#include "cancel.h"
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

int sluice_thread_start(const char *name, void *(*body)(void *context), void *context,
			pthread_t *joinable)
{
	SLUICE_DEFER_CANCEL();
	size_t stack = STACK_BYTES;
	pthread_attr_t attributes;
	sigset_t all, before;
	pthread_t thread;
	int error;

	pthread_attr_init(&attributes);
	if (joinable)
		pthread_attr_getstacksize(&attributes, &stack);
	dl_iterate_phdr(add_thread_local_data, &stack);
	pthread_attr_setstacksize(&attributes, stack);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, &attributes, body, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (error)
		return -error;
	pthread_setname_np(thread, name);
	if (joinable)
		*joinable = thread;
	else
		pthread_detach(thread);
	return 0;
}
