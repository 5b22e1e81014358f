// SPDX-License-Identifier: MIT
#include "stats.h"

#include <sluice.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report.h"

static const char *const reasons[NR_VERDICTS] = {
	[PASS_NEVER] = "not a call that sluice takes",
	[PASS_TYPE] = "a derived or unsupported type",
	[PASS_OPERATION] = "a user-defined or unsupported operation",
	[PASS_ARGUMENTS] = "nothing to do, or arguments for MPI to judge",
	[PASS_INTERCOMM] = "an intercommunicator",
	[PASS_ALONE] = "a single rank",
	[PASS_OTHER_LAUNCH] = "ranks from another launch",
	[PASS_REMOTE] = "ranks on other machines",
	[PASS_TOO_LARGE] = "over 256 ranks on a machine",
	[PASS_ASKED] = "SLUICE_MPI_TAKE is 0",
	[PASS_TOO_MANY] = "too many communicators in use",
	[PASS_GPU] = "a GPU driver is loaded",
	[PASS_NO_GROUP] = "the ranks could not share memory",
};

bool stats_wanted;

static struct tally {
	atomic_llong calls, bytes, ns;
	atomic_llong measured_calls, waiting_ns;
} tallies[NR_ENTRIES][NR_VERDICTS];
static int64_t started;
static bool printing;
static atomic_int owner; /* the process that made the calls: a forked child has none to report */

/* Every rank keeps statistics, since the time that one waits depends on when the others arrive. */
__attribute__((constructor)) static void start(void)
{
	const char *wish = getenv("SLUICE_MPI_STATS") ?: "";

	stats_wanted = *wish && strcmp(wish, "0") != 0;
	printing = stats_wanted && (!strcmp(wish, "all") || launcher_rank() == 0);
	started = sluice_now();
}

void stats_count(enum entry entry, enum verdict verdict, size_t bytes, int64_t ns,
		 int64_t waiting_ns)
{
	struct tally *tally = &tallies[entry][verdict];

	if (!owner)
		owner = getpid();
	tally->calls++;
	tally->bytes += bytes;
	tally->ns += ns;
	if (waiting_ns != NOT_MEASURED) {
		tally->measured_calls++;
		tally->waiting_ns += waiting_ns;
	}
}

static double ms(long long ns)
{
	return (double)ns / 1e6;
}

static void print_tally(const char *name, enum verdict verdict, const struct tally *tally)
{
	long long calls = tally->calls, bytes = tally->bytes;
	char outcome[128], waiting[48] = "";

	if (verdict == TAKEN)
		snprintf(outcome, sizeof(outcome), "took %lld call%s, %lld bytes", calls,
			 calls > 1 ? "s" : "", bytes);
	else
		snprintf(outcome, sizeof(outcome), "passed on %lld call%s: %s", calls,
			 calls > 1 ? "s" : "", reasons[verdict]);
	if (tally->measured_calls)
		snprintf(waiting, sizeof(waiting), ", %.1f ms of it waiting",
			 ms(tally->waiting_ns));
	report("rank %d: %s: %s; %.1f ms%s", launcher_rank(), name, outcome, ms(tally->ns),
	       waiting);
}

__attribute__((destructor)) static void print(void)
{
	long long run = sluice_now() - started, ns = 0, waiting_ns = 0;

	if (!printing || owner != getpid())
		return;
	for (int entry = 0; entry < NR_ENTRIES; entry++)
		for (int verdict = 0; verdict < NR_VERDICTS; verdict++) {
			const struct tally *tally = &tallies[entry][verdict];

			if (tally->calls)
				print_tally(signatures[entry].names[FORM_C], verdict, tally);
			ns += tally->ns;
			waiting_ns += tally->waiting_ns;
		}
	report("rank %d: in all: %.1f ms in MPI, %.1f%% of the run; at least %.1f ms of it waiting",
	       launcher_rank(), ms(ns), 100 * ms(ns) / ms(run), ms(waiting_ns));
}
