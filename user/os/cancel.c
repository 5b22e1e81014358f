// SPDX-License-Identifier: MIT
#include "cancel.h"

/* pthread_cleanup_push() is a setjmp(), which spoils the optimisation of any function it is in. */
int sluice_with_cleanup(int (*body)(void *context), void (*cleanup)(void *context), void *context)
{
	int result;

	pthread_cleanup_push(cleanup, context);
	result = body(context);
	pthread_cleanup_pop(0);
	return result;
}
