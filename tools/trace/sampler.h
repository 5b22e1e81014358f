/* SPDX-License-Identifier: MIT */
/* Reads perf events' buffers: keeps track of what processes map, and counts samples by place. */
#ifndef TRACE_SAMPLER_H
#define TRACE_SAMPLER_H

#include "common/counter.h"
#include "symbols.h"

struct hit {
	struct place place; /* in the kernel, the offset is the address */
	uint64_t samples;
};

struct sampler {
	struct symbols *symbols;
	struct object *kernel; /* of every place in the kernel */
	GHashTable *hits;      /* a set of struct hit */
	uint64_t samples, lost;
	bool interrupted; /* the kernel held sampling back for a time */
	GArray *rings;
	GArray *records; /* received, and handled up to @handled */
	guint handled;
};

struct sampler *sampler_new(void);
void sampler_free(struct sampler *sampler);
/* How to open each CPU's event. It is disabled. */
struct perf_event_attr sampler_attr(const struct counter *counter);
/* Takes @fd, maps its buffer and enables it. Returns 0 or -errno. */
int sampler_add(struct sampler *sampler, int fd, size_t pages);
/* Empties the kernel's buffers. */
void sampler_drain(struct sampler *sampler);
/* Handles those of the drained records that are from before the time @end. */
void sampler_advance(struct sampler *sampler, uint64_t end);

#endif
