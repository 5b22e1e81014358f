// SPDX-License-Identifier: MIT
/*
 * Preloaded, makes MPICH over UCX yield when it has nothing to do, as the other MPIs can be told
 * to. Without it, ranks that share a CPU spend whole time slices polling.
 */
#include <dlfcn.h>
#include <sched.h>

unsigned int ucp_worker_progress(void *worker)
{
	static unsigned int (*real)(void *worker);
	unsigned int events;

	if (!real)
		real = dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_worker_progress");
	events = real(worker);
	if (!events)
		sched_yield();
	return events;
}
