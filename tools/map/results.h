/* SPDX-License-Identifier: MIT */
/* What becomes of a job that has ended: its output, its line in the log, and the summary. */
#ifndef SLUICE_TOOLS_MAP_RESULTS_H
#define SLUICE_TOOLS_MAP_RESULTS_H

#include <sys/queue.h>

#include "joblog.h"
#include "progress.h"
#include "spool.h"

struct job {
	TAILQ_ENTRY(job) link;
	TAILQ_ENTRY(job) waiting; /* while it has to be given to a worker again */
	enum {
		JOB_OPEN,
		JOB_ENDED,
		JOB_CUT_OFF
	} state;
	unsigned int failures;
	struct outcome outcome;
	char *mishap; /* why the worker gave no outcome */
	struct spool streams[2];
	struct order *order;
	size_t order_size;
};

struct results {
	TAILQ_HEAD(, job) jobs; /* not yet printed, in the order of the inputs */
	size_t nr_jobs;
	struct counts counts;
	struct joblog log;
	struct progress progress;
	struct spool failures;
};

void results_start(struct results *results);
struct job *results_add(struct results *results, const char *input, uint64_t number);
/* For a job that runs no more. Prints all whose turn has come, and frees them. */
void results_settle(struct results *results, struct job *job);
void results_dry_run(const char *input, uint64_t number);
void results_list_failures(struct results *results);

#endif
