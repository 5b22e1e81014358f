/* SPDX-License-Identifier: MIT */
/* The protocol of a pool. Messages from one process to another keep their order. */
#ifndef SLUICE_POOL_MESSAGE_H
#define SLUICE_POOL_MESSAGE_H

#include <sys/queue.h>

#include "value.h"

/* Each rank has these two beside the processes that users know, whose ids start at 1. */
#define FORKSERVER 0
#define GATEWAY (-1)

/* The bytes that travel with one header. */
#define PIECE_SIZE 4000

enum message_kind {
	/* To a worker or the master */
	MSG_CALL, /* run function @detail, as the future @ticket */
	MSG_EXIT,
	MSG_ANSWER, /* to the request @ticket. With an @error, the bytes are the reason */
	MSG_READY,  /* the channel with the handle @ticket is, for the side @detail */
	MSG_DIED,   /* @subject did, with the wait status @detail */

	/* To where the object (@subject, @serial) lives */
	MSG_HOLD, /* the answer goes to @detail, who passed the object on */
	MSG_RELEASE,
	MSG_WATCH,
	MSG_FETCH,
	MSG_OPEN, /* a channel of capacity @detail */
	MSG_PUT,
	MSG_SELECT_PUT, /* the same, but refused on a rendezvous */
	MSG_POLL,	/* asks for one MSG_READY */
	MSG_TAKE,	/* at most @detail bytes */
	MSG_PEEK_SIZE,	/* answered with the size, in @detail */
	MSG_WITHDRAW,	/* the request @ticket */
	MSG_CLOSE,
	MSG_BIND,

	/* To a fork server */
	MSG_SPAWN,  /* the worker @subject */
	MSG_SIGNAL, /* @subject with @detail */

	/* Between gateways */
	MSG_STOP,
	NR_MSG_KINDS
};

/* Wake the receiver's service thread for this, if nobody else there is listening. */
#define MSG_URGENT 0x1
/* A call that leaves no future behind, and one that is not even answered. */
#define MSG_TRANSIENT 0x2
#define MSG_UNANSWERED 0x4
/* An answer that leaves out a large value, until that is fetched. */
#define MSG_WITHHELD 0x8
/* The bytes are not in the message, but under the heap's @hold. */
#define MSG_SHARED 0x10

struct header {
	uint8_t kind;
	uint8_t flags;
	uint16_t nr_passed; /* a call's bytes end with this many of struct reference */
	int32_t rank, to;   /* of the receiver */
	int32_t from;
	int32_t hop; /* who put it in this inbox: @from, or the gateway */
	int32_t subject;
	int32_t detail;
	int32_t error;
	uint32_t size;
	int32_t hold;
	int32_t last_id;     /* the highest that the sender knows of */
	uint32_t nr_futures; /* how many of @nr_passed; the rest are channels */
	uint64_t serial;
	uint64_t ticket;
};

/* What one slot of an inbox, or one message of MPI, carries. */
struct piece {
	struct header header;
	char bytes[PIECE_SIZE];
};

/* Names a future or a remote channel. */
struct reference {
	int32_t where, whence;
	uint64_t serial;
};

/* A message with all its bytes. It owns one count of @value, which is NULL if there are none. */
struct message {
	TAILQ_ENTRY(message) link;
	struct header header;
	struct value *value;
	size_t moved; /* of a value that travels in pieces */
	void *extra;  /* for whoever has queued the message */
};

TAILQ_HEAD(message_queue, message);

/* Takes over the count of @value, even if it returns NULL for want of memory. */
struct message *message_new(const struct header *header, struct value *value);
void message_free(struct message *message);
struct message *messages_pop(struct message_queue *messages); /* NULL if there is none */
void messages_free(struct message_queue *messages);

#endif
