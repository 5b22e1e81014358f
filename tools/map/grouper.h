/* SPDX-License-Identifier: MIT */
/* Makes jobs of the inputs: one for each, or groups for -n and -X. It skips what --resume does. */
#ifndef SLUICE_TOOLS_MAP_GROUPER_H
#define SLUICE_TOOLS_MAP_GROUPER_H

#include "job.h"
#include "joblog.h"
#include "source.h"

struct grouper {
	struct source *source;
	struct joblog *log;
	unsigned int nr_slots;
	uint64_t nr_skipped; /* inputs */

	/* private */
	uint64_t number; /* of the latest job */
	size_t room;	 /* for the inputs' share of one command's arguments */
	bool as_logged;	 /* the groups so far are those of the job log */
	int end;	 /* what the source ended with, or 0 */
	size_t share;	 /* of the last inputs, for each slot */
	struct buffer inputs;
	size_t nr_inputs, size; /* the second as arguments */
	struct input next;	/* it did not fit in the last job */
};

void grouper_start(struct grouper *grouper, struct source *source, struct joblog *log,
		   unsigned int nr_slots);

/* 0, and a job or NULL if there is none yet but more to do. Otherwise as the source's next(). */
int grouper_next(struct grouper *grouper, struct job **out);

#endif
