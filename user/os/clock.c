// SPDX-License-Identifier: MIT
#include <sched.h>

#include "clock.h"

int64_t sluice_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The call fails only where there are more than a cpu_set_t can hold. */
unsigned int sluice_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus);
}
