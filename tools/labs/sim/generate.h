/* SPDX-License-Identifier: MIT */
/* The traces of two of the lab's experiments, made without running them. */
#ifndef SIM_GENERATE_H
#define SIM_GENERATE_H

#include "access.h"

struct workload {
	unsigned int size; /* the matrices' order, or how often each core counts */
	unsigned int cores;
	uint64_t line;
};

struct emitter;

struct generator {
	const char *name;
	const char *variants[8];	    /* ends with NULL */
	unsigned int size, max_size, cores; /* the default, the limit, the default */
	void (*run)(struct emitter *emitter, const char *variant, const struct workload *workload);
};

#define GENERATORS 2
extern const struct generator generators[GENERATORS];

void generate(const struct generator *generator, const char *variant,
	      const struct workload *workload, struct sink sink);

#endif
