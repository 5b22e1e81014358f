/* SPDX-License-Identifier: MIT */
/* What became of each call, for $SLUICE_MPI_STATS. */
#ifndef SLUICE_MPI_STATS_H
#define SLUICE_MPI_STATS_H

#include <stddef.h>

#include "entries.h"

/* A call is taken, or else passed on for one of these reasons. */
enum verdict {
	TAKEN,
	PASS_NEVER,
	PASS_TYPE,
	PASS_OPERATION,
	PASS_ARGUMENTS,
	PASS_INTERCOMM,
	PASS_ALONE,
	PASS_OTHER_LAUNCH,
	PASS_REMOTE,
	PASS_TOO_LARGE,
	PASS_ASKED,
	PASS_TOO_MANY,
	PASS_GPU,
	PASS_NO_GROUP,
	NR_VERDICTS
};

/* The time that a call spent waiting for other ranks is not known. */
#define NOT_MEASURED (-1)

extern bool stats_wanted;

/* The sums are printed when the process exits. */
void stats_count(enum entry entry, enum verdict verdict, size_t bytes, int64_t ns,
		 int64_t waiting_ns);

#endif
