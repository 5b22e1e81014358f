// SPDX-License-Identifier: MIT
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stats.h"

const char *const collective_names[NR_COLLECTIVES] = {
	[ALLREDUCE] = "MPI_Allreduce", [REDUCE] = "MPI_Reduce",
	[BCAST] = "MPI_Bcast",	       [REDUCE_SCATTER] = "MPI_Reduce_scatter",
	[ALLGATHER] = "MPI_Allgather", [BARRIER] = "MPI_Barrier",
};

static const char *const reasons[NR_VERDICTS] = {
	[PASS_TYPE] = "a derived or unsupported type",
	[PASS_OPERATION] = "a user-defined or unsupported operation",
	[PASS_UNEVEN] = "blocks of different sizes",
	[PASS_ARGUMENTS] = "nothing to do, or arguments for MPI to judge",
	[PASS_SIZE] = "MPI is as fast at this size",
	[PASS_INTERCOMM] = "an intercommunicator",
	[PASS_ALONE] = "a single rank",
	[PASS_REMOTE] = "ranks on other machines",
	[PASS_TOO_LARGE] = "over 256 ranks on a machine",
	[PASS_NEW] = "a communicator that may not last",
	[PASS_TOO_MANY] = "too many communicators in use",
	[PASS_GPU] = "a GPU driver is loaded",
	[PASS_NO_GROUP] = "the ranks could not share memory",
};

bool stats_wanted;

static struct tally {
	atomic_ullong calls, bytes;
} tallies[NR_COLLECTIVES][NR_VERDICTS];
static int rank;
static pid_t owner; /* a forked child has nothing to report */

void stats_start(int world_rank)
{
	const char *wish = getenv("SLUICE_MPI_STATS") ?: "";

	rank = world_rank;
	owner = getpid();
	stats_wanted = !strcmp(wish, "all") || (*wish && strcmp(wish, "0") != 0 && rank == 0);
}

void stats_count(enum collective collective, enum verdict verdict, size_t bytes)
{
	tallies[collective][verdict].calls++;
	tallies[collective][verdict].bytes += bytes;
}

__attribute__((destructor)) static void report(void)
{
	if (!stats_wanted || owner != getpid())
		return;
	for (int collective = 0; collective < NR_COLLECTIVES; collective++) {
		for (int verdict = 0; verdict < NR_VERDICTS; verdict++) {
			const struct tally *tally = &tallies[collective][verdict];
			unsigned long long calls = tally->calls, bytes = tally->bytes;
			const char *name = collective_names[collective], *s = calls > 1 ? "s" : "";

			if (calls && verdict == TAKEN)
				dprintf(STDERR_FILENO,
					"sluice: rank %d: %s: took %llu call%s, %llu bytes\n", rank,
					name, calls, s, bytes);
			else if (calls)
				dprintf(STDERR_FILENO,
					"sluice: rank %d: %s: passed on %llu call%s: %s\n", rank,
					name, calls, s, reasons[verdict]);
		}
	}
}
