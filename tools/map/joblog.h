/* SPDX-License-Identifier: MIT */
/* The job log: a line for each command that has ended. docs/map.md gives the format. */
#ifndef SLUICE_TOOLS_MAP_JOBLOG_H
#define SLUICE_TOOLS_MAP_JOBLOG_H

#include "map.h"

struct joblog {
	const char *path;
	int fd;	   /* -1: nothing is logged */
	int table; /* a file that counts each input's successes, or -1 */
	uint64_t nr_slots;
};

/* @path may be NULL. These end the program if they fail. */
void joblog_open(struct joblog *log, const char *path, bool resume, bool read_only);
/* Whether @input has succeeded before. An input that comes twice has to have done so twice. */
bool joblog_claim(struct joblog *log, const char *input);
void joblog_add(struct joblog *log, uint64_t number, const char *input, const char *command,
		const struct outcome *outcome, size_t output_size);

/* The input of a record of success, decoded in place; otherwise NULL. */
char *joblog_parse(char *line);

#endif
