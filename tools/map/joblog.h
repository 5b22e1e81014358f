/* SPDX-License-Identifier: MIT */
/* The job log: a line for each job that has ended, and what --resume learns from it. */
#ifndef SLUICE_TOOLS_MAP_JOBLOG_H
#define SLUICE_TOOLS_MAP_JOBLOG_H

#include "multiset.h"
#include "record.h"

struct joblog {
	const char *path;
	int fd; /* -1: nothing is logged */
	bool is_file;

	/* What succeeded in earlier runs */
	struct multiset successes;
	uint64_t last_number; /* of those jobs */
	size_t most_inputs;   /* that one of them had */

	/* Of the inputs that were claimed: how many succeeded under a command that is not today's */
	uint64_t nr_changed;
	char *old_command; /* one such command, or NULL */
};

/* As the options say. These end the program if they fail. */
void joblog_open(struct joblog *log);
void joblog_add(struct joblog *log, const struct record *record);
/* The same, but it returns 0 or a negative errno. */
int joblog_try_add(struct joblog *log, const struct record *record);

/* Whether @input has succeeded before. An input that comes twice has to have done so twice. */
bool joblog_claim(struct joblog *log, struct values input);
/* The same for a job with exactly these @inputs. Only with -n. */
bool joblog_claim_job(struct joblog *log, struct values inputs);
/* Whether a job with this @number has succeeded. Only with -n. */
bool joblog_has_number(struct joblog *log, uint64_t number);

#endif
