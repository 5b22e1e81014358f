/* SPDX-License-Identifier: MIT */
/* A rank's handle on a group. */
#ifndef SLUICE_COLL_GROUP_H
#define SLUICE_COLL_GROUP_H

#include <errno.h>
#include <pthread.h>
#include <sys/queue.h>

#include "layout.h"
#include "lines.h"
#include "os/epoch.h"
#include "os/event.h"
#include "os/presence.h"
#include "os/sized.h"
#include "os/util.h"
#include "os/wait.h"
#include "publish.h"

/* Whoever is making a call. The deadline is 0 until the call has had to wait. */
struct caller {
	int64_t timeout, deadline;
	bool background; /* a thread of the library */
};

/* An event that only this process's threads use. */
struct local_event {
	struct sluice_eventcount eventcount;
	struct sluice_event event;
};

/* A thread that advances started calls. It begins at the first of them. */
struct progress_thread {
	pthread_t thread;
	bool running;
	struct local_event work;
};

TAILQ_HEAD(request_list, sluice_request);

struct sluice_group {
	/* Fixed once the rank has joined, or has been configured. */
	struct shared *shared;
	struct member *self;
	struct arrival *arrivals;
	unsigned int rank, ranks;
	uint32_t epoch; /* of the process that joined */
	bool crowded;	/* more ranks than CPUs; every rank agrees */
	char *outboxes, *cells, *boxes, *links;
	size_t cell_bytes, cell_stride;
	size_t small_area;  /* see coll_small_area() */
	size_t stream_from; /* results of this size would only push everything else out of cache */
	struct thresholds thresholds;
	const struct loops *loops;
	enum sluice_algo algo;
	struct sluice_group_options options;
	const struct sluice_wait_policy *policy;
	struct sluice_event event; /* for collectives */
	struct sluice_event inbox; /* for messages */
	struct sluice_file region;
	void *presence;
	pid_t pid;

	/* Collectives run in the order of their tickets: see turn.h. */
	uint32_t tickets, serving;
	struct local_event turn; /* @serving has moved, or a started collective has ended */

	/* These belong to the thread whose turn it is. */
	struct caller caller;
	uint64_t signature; /* of the call in progress */
	uint16_t history;   /* as in struct arrival */
	unsigned int
		repeats;  /* calls just before it that were the same, and let senders run ahead */
	uint32_t calls;	  /* with the one in progress */
	uint32_t barrier; /* the last that this rank arrived at */
	uint32_t all_arrived;  /* the last that every rank is known to have arrived at */
	uint32_t pair_barrier; /* the last that it arrived at in a paired call */
	uint32_t round;	       /* of plans, counted over all calls */
	uint8_t flags;	       /* of its last arrival, whose line a peer may have taken */
	bool paired;	       /* the call is between two ranks, and both ways */
	bool in_outbox;	       /* the next arrival's payload is */
	bool transposed;       /* see coll_cell() */
	bool unmappable;       /* the ranks cannot map each other's buffers; every rank agrees */
	bool offloaded;	       /* kernel tasks have started, and have not been waited for */
	int64_t waited;	       /* for other ranks, in all */
	struct publisher publisher;
	struct peer_maps *maps;
	struct offload *offload;
	/* Positions in the outbox, which never wrap: the next free one, and each payload's. */
	uint64_t outbox_end, outbox_starts[NR_ARRIVALS];

	pthread_mutex_t lock;	     /* guards the rest, and the starting of threads */
	struct request_list started; /* collectives that have not begun, in the order of tickets */
	uint32_t first_ticket, nr_started;
	struct progress_thread collective_thread, message_thread;
	bool stopping;
	struct messages *messages;
	struct publisher link_publisher; /* under the lock of the messages */

	pthread_mutex_t failure_lock; /* guards the text here and in this rank's member */
	char reason[sizeof(((struct member *)0)->reason)];
};

/* Makes the caller @rank in @region, and owns the descriptor whatever the outcome. */
int coll_attach(int region, unsigned int ranks, unsigned int rank, struct sluice_group **out);

static inline struct member *coll_member(const struct sluice_group *group, unsigned int rank)
{
	return &group->shared->members[rank];
}

/* A handle is of no use in a child after fork(). */
static inline bool coll_inherited(const struct sluice_group *group)
{
	return unlikely(group->epoch != sluice_epoch());
}

int coll_copy_options(struct sluice_group_options *to, const struct sluice_group_options *from);

#endif
