/* SPDX-License-Identifier: MIT */
/* Matching sends with receives, and moving their bytes. Nothing here waits, or takes a lock. */
#ifndef SLUICE_COLL_MATCHING_H
#define SLUICE_COLL_MATCHING_H

#include "request.h"

/* The transfers with one peer, by how far they have come. Each list is in order. */
struct transfers {
	struct request_list unsent, offered, sending;
	struct request_list accepting, receiving;
	uint64_t offers;     /* made so far */
	uint64_t short_sent; /* bytes of frames, as the link's @matched */
};

struct matching {
	struct sluice_group *group;
	struct request_list posted;	   /* receives that no message has matched */
	TAILQ_HEAD(, early_message) early; /* messages that no receive has matched */
	struct request_list complete;	   /* for the caller to end */
	struct transfers *peers;
};

int coll_matching_init(struct matching *matching, struct sluice_group *group);
void coll_matching_free(struct matching *matching);

/* An error of these two ends the group. */
void coll_matching_post(struct matching *matching, struct sluice_request *request);
/* Does all that can be done now on the links to and from @peer. */
void coll_matching_serve(struct matching *matching, unsigned int peer);

/* Moves @request to the end of @queue, from the one that it is in. */
static inline void coll_requeue(struct sluice_request *request, struct request_list *queue)
{
	if (request->queue)
		TAILQ_REMOVE(request->queue, request, queued);
	TAILQ_INSERT_TAIL(queue, request, queued);
	request->queue = queue;
}

#endif
