/* SPDX-License-Identifier: MIT */
/* The lines of a file, as they come. A thread reads a bounded way ahead. */
#ifndef SLUICE_TOOLS_MAP_LINES_H
#define SLUICE_TOOLS_MAP_LINES_H

#include "source.h"

#define LINES_PIECE 4096

struct lines {
	const char *path;
	int fd;
	char delimiter;
	sluice_chan *pieces;
	bool wants_total;
	int64_t total; /* atomic; -1 until the end has been seen */

	uint64_t number;	    /* of the latest line */
	size_t start, scanned, end; /* in @buffer */
	bool drained;
	const char *error;
	char buffer[LONGEST_VALUE + 2 * LINES_PIECE];
};

struct lines *lines_open(const char *path, char delimiter, const struct reading *reading);

/* 0 and the next, which lasts until the next call; -EAGAIN; -EPIPE; or -EINVAL and an @error. */
int lines_next(struct lines *lines, const char **text);

/* After -EAGAIN: select on this case, and give its result back if it is taken. */
struct sluice_case lines_case(struct lines *lines);
void lines_took(struct lines *lines, ssize_t result);

#endif
