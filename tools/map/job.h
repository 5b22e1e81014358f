/* SPDX-License-Identifier: MIT */
/* One run of the command, as the master keeps it from its inputs to its printing. */
#ifndef SLUICE_TOOLS_MAP_JOB_H
#define SLUICE_TOOLS_MAP_JOB_H

#include <sys/queue.h>

#include "spool.h"
#include "worker.h"

enum job_state {
	JOB_OPEN,
	JOB_ENDED,
	JOB_CUT_OFF
};

struct job {
	TAILQ_ENTRY(job) unprinted;
	TAILQ_ENTRY(job) waiting; /* while it has to be given to a worker again */
	enum job_state state;
	unsigned int failures;

	uint64_t number;
	unsigned int slot;
	struct buffer inputs;
	size_t nr_inputs;
	struct buffer block; /* with --pipe, until the job has ended */
	size_t block_size;
	struct sluice_message *held; /* with --chan */
	char *folder;		     /* with --results */

	struct outcome outcome;
	char *error; /* why there is no outcome */
	bool has_relay;
	bool logged;		 /* by its worker */
	struct spool streams[2]; /* not yet printed */
	struct spool copies[2];	 /* all of them, for --results with --line-buffer */
	size_t received;	 /* bytes of standard output */
};

static inline struct job_values job_values_of(const struct job *job)
{
	return (struct job_values){ values_of(&job->inputs), job->number, job->slot };
}

/* Forgets what its last try gave. */
static inline void job_reset(struct job *job)
{
	for (int stream = 0; stream < 2; stream++) {
		spool_clear(&job->streams[stream]);
		spool_clear(&job->copies[stream]);
	}
	job->received = 0;
	free(job->error);
	job->error = NULL;
}

static inline void job_free(struct job *job)
{
	job_reset(job);
	buffer_free(&job->inputs);
	buffer_free(&job->block);
	free(job->folder);
	free(job);
}

#endif
