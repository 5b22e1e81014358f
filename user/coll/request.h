/* SPDX-License-Identifier: MIT */
/* A call that goes on after it has been made, and the threads that advance such calls. */
#ifndef SLUICE_COLL_REQUEST_H
#define SLUICE_COLL_REQUEST_H

#include "group.h"

/* A blocking send or receive has one too, on its stack. */
struct sluice_request {
	struct sluice_group *group;
	struct sluice_group_call call;
	bool started;	     /* by sluice_group_start(), and so on the heap */
	uint32_t references; /* the group's until it ends, and the caller's */
	int64_t deadline;
	int result;
	uint32_t ended; /* stored last */
	TAILQ_ENTRY(sluice_request) queued;

	uint32_t ticket; /* of a collective */

	/* Of a send or receive, under the lock of the messages. */
	TAILQ_ENTRY(sluice_request) pending;
	struct request_list *queue; /* that it is in */
	unsigned int peer;
	uint64_t offer; /* the number of a long message on its link */
	size_t size, moved;

	struct iovec blocks[]; /* copies of the call's lists */
};

/* Tells whoever waits, which may then free it. Call it with no lock held. */
void coll_request_end(struct sluice_request *request, int result);

/* Starts @thread unless it runs already. */
int coll_need_thread(struct sluice_group *group, struct progress_thread *thread,
		     void *(*body)(void *group));
/* Started calls that have not ended get -ECANCELED. */
void coll_stop_threads(struct sluice_group *group);

#endif
