/* SPDX-License-Identifier: MIT */
/* The stalls of a finished model, grouped by where they happened. */
#ifndef TRACE_CALL_SITES_H
#define TRACE_CALL_SITES_H

#include "summary.h"

struct call_site {
	GPtrArray *stalls; /* those that stand out most come first, and of those the longest */
	unsigned int standing_out;
	uint64_t total, median, longest;
};

/* The sites that have the stalls that stand out most come first. */
GPtrArray *call_sites_new(const struct model *model, const struct summary_options *options);

/* Prints the stalls and their sites, or adds them to @document. */
void stalls_show(const struct model *model, const struct summary_options *options,
		 json_object *document);
/* Draws the time off the CPU. Returns 0 or -errno. */
int flame_save(const struct model *model, const struct summary_options *options, const char *path);

static inline const struct stall *worst_stall(const struct call_site *site)
{
	return site->stalls->pdata[0];
}

#endif
