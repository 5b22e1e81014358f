/* SPDX-License-Identifier: MIT */
/* Where the inputs come from: lists, the blocks of a stream, or a channel. No call here waits. */
#ifndef SLUICE_TOOLS_MAP_SOURCE_H
#define SLUICE_TOOLS_MAP_SOURCE_H

#include <sluice.h>

#include "values.h"

struct input {
	struct values values;	     /* they last until the next input */
	struct buffer block;	     /* for the command's standard input; the taker frees it */
	struct sluice_message *held; /* NULL, or to be given to settle() */
	char *error;		     /* NULL, or why its job fails without running; malloc'd */
};

enum verdict {
	SUCCEEDED,
	FAILED,
	NOT_TRIED
};

struct source {
	/* 0 and the next input; -EAGAIN; -EPIPE at the end; or -EINVAL and an @error. */
	int (*next)(struct source *source, struct input *out);
	/* After -EAGAIN: select on this case, and give @took its result if it is taken. */
	struct sluice_case (*more)(struct source *source);
	void (*took)(struct source *source, ssize_t result);
	/* How many inputs there are in all, or -1 while that is unknown. */
	int64_t (*total)(struct source *source);

	/* Only for a source whose inputs are held. Returns whether the input will be tried again. */
	bool (*settle)(struct source *source, struct sluice_message *held, enum verdict verdict);
	/* NULL, or called last. Returns false if it has told of a failure. */
	bool (*finish)(struct source *source);

	const char *error;
	int status; /* to exit with after an @error; 0 for that of wrong input */
};

/* What the master needs of a file or a pipe. */
struct reading {
	bool wants_total;
	size_t pipe_ahead; /* the bytes of a pipe to read before they are needed */
};

/* These take the rest from the options, and end the program if they fail. */
struct source *lists_open(const struct reading *reading);
struct source *blocks_open(const struct reading *reading);
struct source *messages_open(void);

/* "-" is standard input. */
int open_input(const char *path);

#endif
