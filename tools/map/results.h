/* SPDX-License-Identifier: MIT */
/* What becomes of a job's output and outcome: printing, saving, the job log, and the summary. */
#ifndef SLUICE_TOOLS_MAP_RESULTS_H
#define SLUICE_TOOLS_MAP_RESULTS_H

#include "job.h"
#include "joblog.h"
#include "progress.h"
#include "source.h"

struct results {
	TAILQ_HEAD(, job) unprinted;	      /* in the order of the inputs */
	size_t nr_unprinted, unprinted_bytes; /* the second of their inputs */
	struct source *source;
	struct counts counts;
	struct joblog log;
	struct progress progress;
	struct spool failures;
	bool whole_lines[2]; /* as in struct printer */
};

/* Whether there will be a progress bar. */
bool results_show_progress(void);

void results_start(struct results *results, struct source *source);
void results_add(struct results *results, struct job *job);
void results_output(struct results *results, struct job *job, int stream, const char *bytes,
		    size_t size);
/* For a job that runs no more. Prints all whose turn has come, and frees them. */
void results_settle(struct results *results, struct job *job, enum job_state state);
/* Prints the job's command, and frees it. */
void results_dry_run(struct job *job);
void results_flush(void);
/* Says what was skipped and what failed. */
void results_finish(struct results *results);

#endif
