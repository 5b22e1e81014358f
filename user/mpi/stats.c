// SPDX-License-Identifier: MIT
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report.h"
#include "stats.h"

static const char *const reasons[NR_VERDICTS] = {
	[PASS_NEVER] = "not a call that sluice takes",
	[PASS_TYPE] = "a derived or unsupported type",
	[PASS_OPERATION] = "a user-defined or unsupported operation",
	[PASS_UNEVEN] = "blocks of different sizes",
	[PASS_ARGUMENTS] = "nothing to do, or arguments for MPI to judge",
	[PASS_SIZE] = "MPI is as fast at this size",
	[PASS_INTERCOMM] = "an intercommunicator",
	[PASS_ALONE] = "a single rank",
	[PASS_OTHER_LAUNCH] = "ranks from another launch",
	[PASS_REMOTE] = "ranks on other machines",
	[PASS_TOO_LARGE] = "over 256 ranks on a machine",
	[PASS_TOO_MANY] = "too many communicators in use",
	[PASS_GPU] = "a GPU driver is loaded",
	[PASS_NO_GROUP] = "the ranks could not share memory",
};

bool stats_wanted;

static struct tally {
	atomic_ullong calls, bytes;
} tallies[NR_ENTRIES][NR_VERDICTS];
static int rank;
static pid_t owner; /* a forked child has nothing to report */

__attribute__((constructor)) static void start(void)
{
	const char *wish = getenv("SLUICE_MPI_STATS") ?: "";

	rank = launcher_rank();
	owner = getpid();
	stats_wanted = !strcmp(wish, "all") || (*wish && strcmp(wish, "0") != 0 && rank == 0);
}

void stats_count(enum entry entry, enum verdict verdict, size_t bytes)
{
	tallies[entry][verdict].calls++;
	tallies[entry][verdict].bytes += bytes;
}

__attribute__((destructor)) static void print(void)
{
	if (!stats_wanted || owner != getpid())
		return;
	for (int entry = 0; entry < NR_ENTRIES; entry++) {
		for (int verdict = 0; verdict < NR_VERDICTS; verdict++) {
			const struct tally *tally = &tallies[entry][verdict];
			unsigned long long calls = tally->calls, bytes = tally->bytes;
			const char *name = signatures[entry].names[FORM_C],
				   *s = calls > 1 ? "s" : "";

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
