/* SPDX-License-Identifier: MIT */
/* Writing data that goes one way, into lines that another core was the last to read. */
#ifndef SLUICE_COLL_PUBLISH_H
#define SLUICE_COLL_PUBLISH_H

#include <stdint.h>

#include "loops.h"

/* Below this, the fence after a write past the caches costs more than that can gain. */
#define PUBLISH_LARGE_BYTES 1536

/* One writer's recent times for a sample, through the caches and past them. Zero to begin with. */
struct publisher {
	unsigned int writes;
	uint32_t ns[2];
};

void coll_publish_large(struct publisher *publisher, const struct loops *loops, char *to,
			const char *from, size_t bytes);

/* As memcpy(). A release store after it makes the bytes visible. */
static inline void coll_publish(struct publisher *publisher, const struct loops *loops, char *to,
				const char *from, size_t bytes)
{
	if (bytes < PUBLISH_LARGE_BYTES)
		loops->copy(to, from, bytes);
	else
		coll_publish_large(publisher, loops, to, from, bytes);
}

#endif
