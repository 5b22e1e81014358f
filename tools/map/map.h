/* SPDX-License-Identifier: MIT */
/* `sluice map`: the master reads the inputs and prints; a pool's workers run the commands. */
#ifndef SLUICE_TOOLS_MAP_H
#define SLUICE_TOOLS_MAP_H

#include <signal.h>

#include <sluice.h>

#include "common/command.h"
#include "template.h"

enum halt {
	HALT_NEVER,
	HALT_SOON,
	HALT_NOW
};

struct map_options {
	struct template command;
	const char *input_path, *joblog;
	unsigned int jobs, retries;
	int64_t timeout;
	enum halt halt;
	char delimiter;
	bool keep_order, resume, tag, dry_run, no_progress;
};

/* Every rank parses the same arguments, and workers inherit the result. */
extern struct map_options map_options;

/* The signals that end the commands. They are blocked until the master has a handler. */
void map_stop_signals(sigset_t *set);

/*
 * A trip to the master would add a tenth to a very short command. So while commands are that short,
 * a worker is sent its next order early, as a call of "follow". That is "start" if the report before
 * it said @follows, and otherwise does nothing: the master then takes the order back. A command that
 * turns out slow is reported on, unfinished, so that nothing waits behind it.
 */
#define SHORT_NS 10000000

/* The argument of "start" and "follow". */
struct order {
	uint64_t number;
	char input[];
};

struct outcome {
	int status; /* as from waitpid() */
	bool timed_out;
	double started, seconds; /* the first since 1970 */
	char host[65];
};

static inline bool outcome_is_success(const struct outcome *outcome)
{
	return !outcome->status && !outcome->timed_out;
}

/* Their value, and that of "continue", which is called until the command has @ended. */
struct report {
	bool ended, follows;
	struct outcome outcome;
	uint32_t sizes[2]; /* of the standard output and error that follow */
	char bytes[];
};

extern const struct sluice_function map_functions[];

/* Runs the whole job, and returns the exit status. */
int map_schedule(sluice_pool *pool);

#endif
