/* SPDX-License-Identifier: MIT */
/* `sluice map`: the master reads the inputs and prints; a pool's workers run the commands. */
#ifndef SLUICE_TOOLS_MAP_H
#define SLUICE_TOOLS_MAP_H

#include <regex.h>

#include <sluice.h>

#include "template.h"

enum halt {
	HALT_NEVER,
	HALT_SOON,
	HALT_NOW
};

/* A list of inputs: the lines of a file, or the words after a ":::". */
struct list_option {
	const char *path; /* "-" for standard input; NULL for words */
	char **words;
	size_t nr_words;
};

struct map_options {
	struct command_template command;

	struct list_option *lists;
	size_t nr_lists;
	const char *chan; /* in place of lists, or NULL */
	bool follow;
	char delimiter;
	bool skips_empty;
	const regex_t *column_separator; /* or NULL */
	size_t max_inputs;		 /* of one job */
	bool pipe;
	size_t block_size;

	const char *jobs; /* as it was typed, or NULL */
	unsigned int retries;
	int64_t timeout;
	enum halt halt;

	const char *joblog, *results;
	bool keep_order, resume, tag, line_buffer, dry_run, no_progress;
};

/* Every rank parses the same arguments, and workers inherit the result. */
extern struct map_options map_options;

/* These end the program if the usage is wrong. */
void map_parse_options(int argc, char **argv);
/* How many commands run at a time, given the number of CPUs or ranks, and the @most that can. */
unsigned int map_jobs(unsigned int cpus, unsigned int most);

/* Runs all jobs, and returns the exit status. */
int map_schedule(sluice_pool *pool);

#endif
