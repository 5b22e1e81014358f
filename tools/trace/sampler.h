/* SPDX-License-Identifier: MIT */
/* Samples an event on every CPU, and counts the followed threads' samples by place. */
#ifndef TRACE_SAMPLER_H
#define TRACE_SAMPLER_H

#include "session.h"
#include "symbols.h"

struct hit {
	struct place place; /* in the kernel, the offset is the address */
	uint64_t samples;
};

struct sampler {
	struct symbols *symbols;
	GHashTable *hits; /* a set of struct hit */
	uint64_t samples, lost;
	bool interrupted; /* the kernel held sampling back for a time */
	GArray *rings;
	GArray *records; /* received, and not yet handled */
};

/* The path of every place in the kernel. */
extern const char *const kernel_path;

/* Dies if the event cannot be sampled. */
struct sampler *sampler_new(const struct session *session, const struct counter *counter);
void sampler_free(struct sampler *sampler);
/* Handles what happened before the time @end. */
void sampler_collect(struct sampler *sampler, uint64_t end);

#endif
