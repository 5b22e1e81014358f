/* SPDX-License-Identifier: MIT */
/* The results of one trace, or of several side by side. */
#ifndef SIM_SUMMARY_H
#define SIM_SUMMARY_H

#include "machine.h"

struct summary;

/* With @several traces, each row says which it is of. */
struct summary *summary_new(const struct machine_config *config, bool several);
/*
 * The caches' counts are those of @machines[@chosen]. With several cores there is a machine for
 * each protocol, to compare them.
 */
void summary_add(struct summary *summary, const char *trace, struct machine *const *machines,
		 enum protocol chosen);
/* Prints it, draws it if asked, and frees it. */
void summary_finish(struct summary *summary, uint64_t fetches_left_out);

#endif
