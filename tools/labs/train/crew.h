/* SPDX-License-Identifier: MIT */
/* The master's view of the workers of one run. A failure here ends the program. */
#ifndef TRAIN_CREW_H
#define TRAIN_CREW_H

#include "job.h"

/* How long the master waits for a message before it looks for the dead. */
#define CREW_PATIENCE 50000000

struct member {
	int id;
	unsigned int deaths;
	sluice_future *future; /* of the current call */
	sluice_rchan *inbox;
	GPtrArray *links; /* for each linked peer in turn: the channel to it, and the one from it */
};

struct crew {
	sluice_pool *pool;
	struct job job;
	struct member *members;
	sluice_rchan *inbox;
	/* Kept to bring a dead worker's successor up to the current call. */
	struct input input;
	const struct preparation *preparation;
	const char *function;
	struct sluice_args args;
};

/* Adds the job's workers to the pool, and has them load their shares. */
void crew_start(struct crew *crew, sluice_pool *pool, const struct job *job,
		const struct input *input);
/* Removes them. */
void crew_finish(struct crew *crew);

/* Each makes a call to every worker, and does not wait. Its argument must last as long. */
void crew_call(struct crew *crew, const char *function, const void *data, size_t size);
void crew_prepare(struct crew *crew, const struct preparation *preparation);
void crew_fit(struct crew *crew);

/* Returns whether every worker's call has ended. */
bool crew_wait(struct crew *crew, int64_t timeout);
/* The value that @worker returned, until the next call. @size may be NULL. */
const void *crew_value(struct crew *crew, unsigned int worker, size_t *size);
/* Looks for a failed call. If the mode lets a successor take it over, returns its place; else -1. */
int crew_check(struct crew *crew);

/* Each ends the workers, and then the program, with a message. */
_Noreturn void abandon(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void abandon_errno(const char *what, int error);

#endif
