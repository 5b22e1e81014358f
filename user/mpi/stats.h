/* SPDX-License-Identifier: MIT */
/* What became of each call, for $SLUICE_MPI_STATS. */
#ifndef SLUICE_MPI_STATS_H
#define SLUICE_MPI_STATS_H

#include <stdbool.h>
#include <stddef.h>

enum collective {
	ALLREDUCE,
	REDUCE,
	BCAST,
	REDUCE_SCATTER,
	ALLGATHER,
	BARRIER,
	NR_COLLECTIVES
};

/* A call is taken, or else passed on for one of these reasons. */
enum verdict {
	TAKEN,
	PASS_TYPE,
	PASS_OPERATION,
	PASS_UNEVEN,
	PASS_ARGUMENTS,
	PASS_SIZE,
	PASS_INTERCOMM,
	PASS_ALONE,
	PASS_REMOTE,
	PASS_TOO_LARGE,
	PASS_NEW,
	PASS_TOO_MANY,
	PASS_GPU,
	PASS_NO_GROUP,
	NR_VERDICTS
};

extern const char *const collective_names[NR_COLLECTIVES];
extern bool stats_wanted;

/* Reads the environment. The counts are printed when the process exits. */
void stats_start(int world_rank);
void stats_count(enum collective collective, enum verdict verdict, size_t bytes);

#endif
