/* SPDX-License-Identifier: MIT */
/* The master's view of the workers of one run. A failure here ends the program. */
#ifndef TRAIN_MASTER_H
#define TRAIN_MASTER_H

#include "job.h"

struct worker_handle {
	int id;
	unsigned int deaths;
	sluice_future *future; /* of the current call */
	sluice_rchan *inbox;
	GPtrArray *links; /* for each linked peer in turn: the channel to it, and the one from it */
};

struct master {
	sluice_pool *pool;
	struct job job;
	struct worker_handle *workers;
	sluice_rchan *inbox;
	uint64_t requests; /* that a server has sent, in all fits */
	/* Kept to bring a dead worker's replacement up to the current call. */
	struct input *input;
	const struct preparation *preparation;
	const char *function;
	struct sluice_args args;
};

/* Adds the job's workers to the pool. */
void master_start(struct master *master, sluice_pool *pool, const struct job *job);
/* Removes them. */
void master_finish(struct master *master);

/* Each makes a call to every worker, and does not wait. Its argument must last as long. */
void master_call(struct master *master, const char *function, const void *data, size_t size);
void master_load(struct master *master, const struct input *input, const struct schema *schema);
void master_prepare(struct master *master, const struct preparation *preparation);
void master_fit(struct master *master);

enum master_event {
	ALL_CALLS_RETURNED,
	A_CALL_ENDED, /* it may have failed: see master_check() */
	INBOX_READY,
};

/* Sleeps until one of these happens. */
enum master_event master_select(struct master *master);
/* Waits until every worker's call has returned, replacing those that die if the mode allows. */
void master_wait(struct master *master);
/* The value that worker @index returned, until the next call. @size may be NULL. */
const void *master_value(struct master *master, unsigned int index, size_t *size);
/* Looks for a failed call. If the mode lets a replacement take it over, returns its place; else -1. */
int master_check(struct master *master);

/* Each ends the workers, and then the program, with a message. */
_Noreturn void fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void fail_errno(const char *what, int error);

#endif
