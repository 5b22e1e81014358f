/* SPDX-License-Identifier: MIT */
/* sluice_allreduce_start(), which runs a plan as kernel tasks where there is the module. */
#ifndef SLUICE_COLL_OFFLOAD_H
#define SLUICE_COLL_OFFLOAD_H

#include "call.h"

/* A task costs microseconds, so these boxes are larger than the group's own. */
#define TASK_BOX_BYTES (1UL << 20)

/* The part of the vector that is pinned, and whose tasks are submitted. */
struct window {
	size_t start, bytes;
	int send, recv; /* the queue's buffers; @send is 0 if the input is already in @recv */
	uint64_t *ids;	/* of this rank's tasks, each of which waits for the one before */
	size_t nr_ids;
};

struct offload {
	sluice_queue *queue;	     /* private, and shared by all ranks; NULL without the module */
	void *memory;		     /* this rank's two boxes */
	int boxes[SLUICE_MAX_RANKS]; /* each rank's, as a buffer of the queue */

	/* The call in progress. */
	struct sluice_group_call given;
	sluice_request *request; /* if the group's thread runs it */
	struct call call;
	enum sluice_algo algo;
	struct window window;
};

void coll_offload_free(struct sluice_group *group);

/* offload_setup.c */

/* Collective: sets group->offload, with a queue if every rank may use the module. */
int coll_offload_prepare(struct sluice_group *group);

/* offload_tasks.c */

/* Pins the window that begins at @start, and submits this rank's tasks for it. */
int coll_open_window(struct sluice_group *group, size_t start);
/* Forgets them, after cancelling any that have not finished. */
void coll_close_window(struct offload *offload, bool finished);

#endif
