/* SPDX-License-Identifier: MIT */
#ifndef TESTS_CACHE_SOAK_H
#define TESTS_CACHE_SOAK_H

#include <stdlib.h>

/* How many seeds a property test tries. */
static inline unsigned int seeds(unsigned int usual)
{
	return usual * strtoul(getenv("SLUICE_SOAK") ?: "1", NULL, 10);
}

#endif
