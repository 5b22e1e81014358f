/* SPDX-License-Identifier: MIT */
/*
 * The post carries letters between the processes of a pool. Each has a channel as its inbox, and
 * what is for another rank goes to the gateway's. A send never waits: what does not fit stays in a
 * backlog. The caller serialises all use of one post.
 */
#ifndef SLUICE_POOL_POST_H
#define SLUICE_POOL_POST_H

#include "message.h"

/*
 * How to get a busy process to read its inbox, in shared memory. A sender rings @eventcount if urgent
 * letters are @due and no thread is @listening. The last listener to leave looks at @due again.
 */
struct porch {
	_Alignas(64) struct sluice_eventcount eventcount;
	unsigned int due;
	_Alignas(64) unsigned int listening;
};

enum {
	MASTER_PORCH,
	GATEWAY_PORCH,
	FIRST_WORKER_PORCH
};
#define NR_PORCHES (FIRST_WORKER_PORCH + SLUICE_MAX_WORKERS)

/* What the processes of one rank inherit. */
struct site {
	int rank, ranks;
	int orders;    /* a socket that takes messages to the keeper */
	int directory; /* one on which the keeper hands out inboxes */
	struct porch *porches;
	struct heap heap;	    /* unused, to be copied */
	sluice_chan *master_inbox;  /* NULL but in rank 0 */
	sluice_chan *gateway_inbox; /* NULL if there is only one rank */
};

/* What one process knows of another. */
struct peer {
	int id;
	sluice_chan *inbox; /* NULL until needed */
	struct porch *porch;
	struct letters backlog;
	LIST_ENTRY(peer) delayed; /* while there is a backlog */
	struct letter *arriving;  /* in pieces */
	bool dead;
	int status;	      /* as from waitpid() */
	unsigned int load;    /* calls of ours that it has not answered */
	uint64_t last_serial; /* of the objects that it has made here */
};

struct post {
	const struct site *site;
	int self;
	int last_id;
	sluice_chan *inbox;
	struct porch *porch;
	struct heap heap;
	struct peer **peers; /* by id, from GATEWAY up */
	size_t nr_peers;
	LIST_HEAD(, peer) delayed;
	int64_t nap; /* before the backlog is tried again */
	uint64_t sent_bytes, received_bytes;
};

int inbox_create(sluice_chan **out);

static inline int rank_of(const struct site *site, int id)
{
	return (id - 1) % site->ranks;
}

/* The post borrows @inbox, and the two in @site. */
void post_init(struct post *post, const struct site *site, int self, sluice_chan *inbox, int porch);
void post_destroy(struct post *post);

struct peer *post_peer(struct post *post, int id);
bool post_is_dead(const struct post *post, int id);
/* Gets the peer's inbox from the keeper, as the first send would. -ESRCH: it has died. */
int post_connect(struct post *post, struct peer *peer);
/* Call once all that @id sent has been received, as it has when MSG_DIED comes. */
void post_bury(struct post *post, int id, int status);

/* Sends a letter that has a @to and, if that is KEEPER or GATEWAY, a @rank. Frees it in time. */
void post_send(struct post *post, struct letter *letter);
/* Passes on a letter as it is. */
void post_forward(struct post *post, struct letter *letter);
/* Sends what it can of the backlog. Returns how soon to call again, or SLUICE_FOREVER. */
int64_t post_flush(struct post *post);
/* NULL if no whole letter comes in time. One whose bytes found no memory has -ENOMEM. */
struct letter *post_receive(struct post *post, int64_t timeout);

void porch_ring(struct porch *porch);

#endif
