/* SPDX-License-Identifier: MIT */
/* The progress bar, on the last line of standard error's terminal. */
#ifndef SLUICE_TOOLS_MAP_PROGRESS_H
#define SLUICE_TOOLS_MAP_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

#define PROGRESS_EVERY_NS 200000000

struct counts {
	uint64_t done, failed; /* jobs; the failed are done too */
	uint64_t inputs_done, inputs_failed, inputs_skipped;
	unsigned int running;
};

struct progress {
	bool wanted, shown;
	bool mid_line; /* output has stopped there, and the bar would erase it */
	int64_t began, drawn;
};

void progress_start(struct progress *progress, bool wanted);
/* Draws it, if it is time to. @total is -1 while unknown. */
void progress_update(struct progress *progress, const struct counts *counts, int64_t total);
void progress_hide(struct progress *progress);

#endif
