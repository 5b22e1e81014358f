/* SPDX-License-Identifier: MIT */
/* A simulated machine: each core has its first-level caches and a TLB; they share the rest. */
#ifndef SIM_MACHINE_H
#define SIM_MACHINE_H

#include "coherence.h"

#define MAX_LEVELS 8

/* An instruction cache, a TLB or frames with no ways are absent. */
struct machine_config {
	struct geometry levels[MAX_LEVELS], icache, tlb, frames;
	unsigned int level_count, cores;
	uint32_t seed;
	bool classify;
	bool straddle; /* an access touches every line that it covers, not only the first */
};

struct machine {
	const struct machine_config *config;
	struct level first[MAX_CORES], icaches[MAX_CORES], tlbs[MAX_CORES];
	struct level shared[MAX_LEVELS - 1], frames;
	struct coherence coherence;
};

/* Returns NULL, or what is impossible about it. */
const char *machine_config_check(const struct machine_config *config);

struct machine *machine_new(const struct machine_config *config, enum protocol protocol);
void machine_free(struct machine *machine);
void machine_run(struct machine *machine, const struct access *accesses, size_t count);

#endif
