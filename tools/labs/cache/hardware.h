/* SPDX-License-Identifier: MIT */
/* What the machine says of itself. */
#ifndef CACHE_HARDWARE_H
#define CACHE_HARDWARE_H

#include <stdbool.h>
#include <stdint.h>

#define HARDWARE_LEVELS 5

/* Zero stands for unknown. */
struct hardware_cache {
	uint64_t size;
	unsigned int ways, line;
};

struct hardware {
	char model[64];
	struct hardware_cache levels[HARDWARE_LEVELS]; /* the data caches */
	unsigned int level_count;
	bool emulated;
};

void hardware_probe(struct hardware *hardware, int cpu);

#endif
