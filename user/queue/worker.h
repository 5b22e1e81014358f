/* SPDX-License-Identifier: MIT */
/* A batch's worker. */
#ifndef SLUICE_QUEUE_WORKER_H
#define SLUICE_QUEUE_WORKER_H

#include "submit.h"

/* A descriptor that the worker does not have is -1. */
struct sluice_worker {
	int fd;	    /* the module's */
	int folder; /* the spool */
	int file;   /* the record's */
	unsigned int flags;
	/* Commands come from here, never from the file, which another sandbox could change. */
	struct record *record;
	sluice_worker *next; /* among its queue's unstarted ones */
};

sluice_worker *task_worker_alloc(void);
int task_worker_submit(sluice_queue *queue, const struct batch *batch, unsigned int flags,
		       sluice_worker **out);
/* Frees a worker that has run nothing, and takes its batch out of the queue again. */
void task_worker_discard(sluice_queue *queue, const struct batch *batch, sluice_worker *worker);

#endif
