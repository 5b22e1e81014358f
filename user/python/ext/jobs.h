/* SPDX-License-Identifier: MIT */
/*
 * What a pool's parent and its workers share. Jobs go to all workers through one channel, and
 * outcomes come back through another. A job is known by its ticket, and has a word of shared memory.
 * One compare-and-swap on that word either starts the job or cancels it, so it runs at most once,
 * and the parent can tell which job a dead worker had.
 */
#ifndef SLUICE_PYTHON_JOBS_H
#define SLUICE_PYTHON_JOBS_H

#include "channel.h"
#include "shared/eventcount.h"

#define JOB_SLOTS 32768
#define MAX_JOB_WORKERS 32768

/* A ticket is never 0, has 48 bits, and modulo JOB_SLOTS is the index of its word. */
#define TICKET_MASK ((1ULL << 48) - 1)
#define NOT_STARTED (-1)
/* In a worker's @ticket: its time is up, and it must not start another job. */
#define TIMED_OUT (1ULL << 63)

enum outcome {
	RETURNED,      /* the value */
	RAISED_IN_JOB, /* the exception, and its traceback as text */
	DIED,	       /* the worker's pid, its exit code, and whether it had timed out */
	UNREADABLE,    /* never sent: the exception from decoding one of the others */
};

/* The first bytes of a message in either channel. With no ticket, it only wakes the reader. */
struct job_header {
	uint64_t ticket : 56;
	uint64_t outcome : 8;
};

struct worker_status {
	_Alignas(64) uint64_t ticket; /* of the job that it runs, or is about to try to; or 0 */
	int64_t started_at;
	bool initialized;
};

/* The parent holds a POSIX lock on the file of this, which the kernel drops when it ends. */
struct job_memory {
	uint64_t words[JOB_SLOTS];
	struct worker_status workers[];
};

static inline uint64_t job_word(uint64_t ticket, int worker)
{
	return ticket << 16 | (worker + 1);
}

/* Puts a header and an object. Returns the size, a negative errno or RAISED. */
ssize_t send_job_message(struct channel *channel, struct job_header header, PyObject *value);

#endif
