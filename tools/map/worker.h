/* SPDX-License-Identifier: MIT */
/*
 * What the master and a worker say to each other. The master calls "start" with a request, and then
 * "continue" until a report says that the job is over.
 *
 * A trip to the master would add a tenth to a very short command. So while commands are that short,
 * a worker is sent its next request early, as a call of "start-next". That is "start" if the report
 * before it said @takes_next, and otherwise does nothing: the master then takes the job back. A
 * command that turns out slow is reported on, unfinished, so that nothing waits behind it.
 *
 * A kill must repeat no more than one job a worker, so the next job may start only once the last is
 * in the job log. A worker therefore logs a success that printed nothing itself, if it @may_log.
 */
#ifndef SLUICE_TOOLS_MAP_WORKER_H
#define SLUICE_TOOLS_MAP_WORKER_H

#include "map.h"

#define SHORT_NS 10000000

/* A block is too large for that, and a message should go to whichever taker is free first. */
static inline bool sends_early(void)
{
	return !map_options.pipe && !map_options.chan;
}

/*
 * The last bytes of a request. Before them are the block for standard input, the inputs, and the
 * folder of --results. The block comes first, so that it need not be moved.
 */
struct request {
	uint64_t number;
	uint32_t slot, may_log;
	uint32_t block_size, inputs_size, folder_size;
};

struct outcome {
	int status; /* as from waitpid() */
	bool timed_out, wanted_terminal;
	double started, seconds; /* the first since 1970 */
	char host[65];
};

static inline bool outcome_is_success(const struct outcome *outcome)
{
	return !outcome->status && !outcome->timed_out;
}

enum job_phase {
	COMMAND_RUNS,
	CHILDREN_WRITE, /* the command has ended, and its children have its output open */
	JOB_OVER
};

struct report {
	enum job_phase phase;
	bool takes_next, logged;
	bool has_relay;	      /* see late.h */
	bool has_descendants; /* so the worker must run no other command */
	struct outcome outcome;
	uint32_t sizes[2]; /* of the standard output and error that follow */
	char bytes[];
};

extern const struct sluice_function worker_functions[];

#endif
