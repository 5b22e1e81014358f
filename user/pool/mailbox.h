/* SPDX-License-Identifier: MIT */
/*
 * A mailbox sends and receives the messages of one process of a pool. Each process has a channel as
 * its inbox, and messages for another rank go to the gateway's. A send never waits: what does not
 * fit stays in a backlog. The caller serialises all use of one mailbox.
 */
#ifndef SLUICE_POOL_MAILBOX_H
#define SLUICE_POOL_MAILBOX_H

#include "message.h"
#include "os/event.h"

/*
 * Makes a busy process read its inbox. It is in shared memory. A sender notifies @eventcount, which
 * wakes the service thread, if urgent messages are @due and no thread is @listening at the inbox.
 * The last thread to stop listening checks @due again.
 */
struct inbox_signal {
	_Alignas(64) struct sluice_eventcount eventcount;
	unsigned int wakes; /* counts the notifications */
	unsigned int due;
	_Alignas(64) unsigned int listening;
};

enum {
	MASTER_INDEX,
	GATEWAY_INDEX,
	FIRST_WORKER_INDEX
};
#define NR_INBOXES (FIRST_WORKER_INDEX + SLUICE_MAX_WORKERS)

/* What the processes of one rank inherit. */
struct local_rank {
	int rank, ranks;
	int commands;  /* a socket that takes messages to the fork server */
	int directory; /* one on which the fork server hands out inboxes */
	struct inbox_signal *signals;
	struct heap heap;	    /* unused, to be copied */
	sluice_chan *master_inbox;  /* NULL but in rank 0 */
	sluice_chan *gateway_inbox; /* NULL if there is only one rank */
};

/* What one process knows of another. */
struct peer {
	int id;
	sluice_chan *inbox; /* NULL until needed */
	struct inbox_signal *signal;
	struct message_queue backlog;
	LIST_ENTRY(peer) delayed; /* while there is a backlog */
	struct message *arriving; /* in pieces */
	bool dead;
	int status;	      /* as from waitpid() */
	unsigned int load;    /* calls of ours that it has not answered */
	uint64_t last_serial; /* of the objects that it has made here */
	int skip_to;	      /* if not 0: all from @id up to this one, exclusive, are dead */

	/* Only the master knows these */
	bool removed; /* on purpose, so it is not replaced */
	int replaces; /* the first worker of the chain of replacements that leads here, or 0 */
	int replaced_by;
};

struct mailbox {
	const struct local_rank *local;
	int self;
	int last_id;
	sluice_chan *inbox;
	struct inbox_signal *signal;
	struct heap heap;
	struct peer **peers; /* by id, from GATEWAY up */
	size_t nr_peers;
	LIST_HEAD(, peer) delayed;
	uint64_t pieces_sent;
	uint64_t sent_bytes, received_bytes;
	/* A message or record was lost, so nothing more is sent: the owner has to leave the pool. */
	bool out_of_memory;
	struct piece received;
	struct peer no_peer; /* stands in for one that could not be allocated */
};

int inbox_create(sluice_chan **out);

static inline int rank_of(const struct local_rank *local, int id)
{
	return (id - 1) % local->ranks;
}

/* The mailbox borrows @inbox, and the two in @local. */
void mailbox_init(struct mailbox *mailbox, const struct local_rank *local, int self,
		  sluice_chan *inbox, int index);
void mailbox_destroy(struct mailbox *mailbox);

/* Never NULL. */
struct peer *mailbox_peer(struct mailbox *mailbox, int id);
bool mailbox_is_dead(const struct mailbox *mailbox, int id);
/* The lowest id from @id up that is not known to be dead. */
int mailbox_skip_dead(struct mailbox *mailbox, int id);
/* Gets the peer's inbox from the fork server, as the first send would. -ESRCH: it has died. */
int mailbox_connect(struct mailbox *mailbox, struct peer *peer);
/* Call once all that @id sent has been received, as it has when MSG_DIED comes. */
void mailbox_mark_dead(struct mailbox *mailbox, int id, int status);

/*
 * Sends and frees a message that has a @to and, if that is FORKSERVER or GATEWAY, a @rank. NULL, as
 * from a failed message_new(), sets @out_of_memory.
 */
void mailbox_send(struct mailbox *mailbox, struct message *message);
/* Passes on a message as it is. */
void mailbox_forward(struct mailbox *mailbox, struct message *message);
/* Sends what it can of the backlog. Returns whether some is left. */
bool mailbox_flush(struct mailbox *mailbox);
/* NULL if no whole message comes in time. One whose bytes found no memory has -ENOMEM. */
struct message *mailbox_receive(struct mailbox *mailbox, int64_t timeout);

void inbox_signal_wake(struct inbox_signal *signal);

#endif
