/* SPDX-License-Identifier: MIT */
/* The inputs, as they come. A thread reads a bounded way ahead, so nobody waits on the pipe. */
#ifndef SLUICE_TOOLS_MAP_INPUT_H
#define SLUICE_TOOLS_MAP_INPUT_H

#include <sluice.h>

/* With its NUL, the most that Linux passes as one argument. */
#define LONGEST_INPUT (128 * 1024 - 1)
#define INPUT_PIECE 4096

struct input {
	int fd;
	char delimiter;
	sluice_chan *pieces;
	bool wants_total;
	int64_t total; /* atomic; -1 until the end has been seen */

	uint64_t number;	    /* of the latest input */
	size_t start, scanned, end; /* in @buffer */
	bool drained;
	const char *error;
	char buffer[LONGEST_INPUT + 2 * INPUT_PIECE];
};

void input_start(struct input *input, int fd, char delimiter, size_t read_ahead, bool wants_total);

/* 0 and the next, which lasts until the next call; -EAGAIN; -EPIPE; or -EINVAL and an @error. */
int input_next(struct input *input, const char **text);

/* After -EAGAIN: select on this case, and give its result back if it is taken. */
struct sluice_case input_case(struct input *input);
void input_took(struct input *input, ssize_t result);

#endif
