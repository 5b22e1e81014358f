/* SPDX-License-Identifier: MIT */
/*
 * One process's part in a pool. The master and the workers run the same code: each has an inbox,
 * keeps the objects that live in it, and holds futures for what it has asked of others.
 */
#ifndef SLUICE_POOL_POOL_H
#define SLUICE_POOL_POOL_H

#include <errno.h>

#include "chan/select.h"
#include "os/cancel.h"
#include "os/epoch.h"
#include "setup.h"
#include "forkserver.h"
#include "table.h"

/* All that changes is under @lock, but for what says otherwise. */
struct sluice_pool {
	pthread_mutex_t lock;
	struct mailbox mailbox;
	const struct sluice_function *functions;
	uint32_t epoch; /* of the process that this belongs to */
	uint64_t last_serial;
	struct table futures;
	struct table objects;
	struct message_queue to_self; /* handled before the lock is dropped */
	struct message_queue calls;   /* yet to run */
	unsigned int nr_calls;	      /* read without the lock */
	int next_worker;	      /* where the search for an idle one starts */
	bool broken;		      /* there is nobody left to talk to */

	struct sluice_case inbox_case; /* tells if the inbox has something */
	unsigned int waiters;	       /* atomic: those at the inbox's event */
	bool changed;		       /* for them */
	pthread_t service;
	bool service_retries; /* it wakes by itself, to retry the backlog */
	bool stopping;

	/* The master's alone */
	struct local_rank local;
	struct forkserver_link server;
	struct gateway *gateway;
	pthread_t runner; /* runs the master's calls, while it has any */
	bool has_runner, runner_busy;
	int last_spawned;
	struct setup_log setup;
	bool destroyed; /* and freed with its last future */
};

/* How far a future has come. */
enum progress {
	PENDING,
	ENDED,
	FETCHED
};

/* An answer that is to come: to a call, or to any other request. Under its pool's lock. */
struct sluice_future {
	struct entry entry; /* its serial is the ticket in the answer */
	sluice_pool *pool;
	unsigned int count;
	struct reference object;	/* the death of its @where is an answer too */
	bool holding;			/* the object, until this is freed */
	bool loading;			/* it counts in the load of @object.where */
	struct sluice_future *pinned;	/* kept for a receiver who does not hold it yet */
	struct sluice_future *next_pin; /* in a list of pins to drop */
	int ran_on;	 /* if not 0, the worker that made a value which now lives here */
	bool polling[2]; /* a channel's, by side: a MSG_READY is due. Read without the lock */
	enum progress asked;
	enum progress progress; /* read without the lock; what follows is fixed once FETCHED */
	int error, detail;
	struct value *value; /* or the reason for @error */
};

enum rchan_side {
	RCHAN_TAKE,
	RCHAN_PUT
};

struct sluice_rchan {
	sluice_future hold; /* whose error and value say why the channel has ended */
};

/* receive.c: reading the inbox, and waiting */

int service_start(sluice_pool *pool);
void service_stop(sluice_pool *pool);
/* Fails all that is outstanding, and sends no more. */
void pool_shut_down(sluice_pool *pool);
void pool_lock(sluice_pool *pool);
void pool_unlock(sluice_pool *pool);
/* Takes over @message. NULL, as from a failed message_new(), shuts the pool down. */
void pool_send_message(sluice_pool *pool, struct message *message);
/* Takes over the count of @value. */
void pool_send(sluice_pool *pool, const struct header *header, struct value *value);
void pool_answer(sluice_pool *pool, const struct header *request, int error, struct value *value);
/* Handles one message, if there is one. */
bool pool_read(sluice_pool *pool);

/* The common parts of all select cases of a pool, which is their @object. */
int pool_case_enter(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event);
ssize_t pool_case_leave(struct sluice_case *c, bool wanted);
int pool_case_check_peers(struct sluice_case *c);
bool pool_has_message(sluice_pool *pool);

#define POOL_CASE \
	.enter = pool_case_enter, .leave = pool_case_leave, .check_peers = pool_case_check_peers

/* A child of fork() would send messages under its parent's id. */
static inline int pool_check(const sluice_pool *pool)
{
	return pool->epoch == sluice_epoch() ? 0 : -ECHILD;
}

static inline int pool_check_master(const sluice_pool *pool)
{
	return pool_check(pool) ?: pool->mailbox.self == SLUICE_MASTER ? 0 : -EPERM;
}

/* For what the protocol cannot do without. After a NULL, pool_unlock() shuts the pool down. */
static inline void *pool_need(sluice_pool *pool, void *allocation)
{
	pool->mailbox.out_of_memory |= !allocation;
	return allocation;
}

static inline bool pool_knows(const sluice_pool *pool, int id)
{
	return id >= SLUICE_MASTER && id <= pool->mailbox.last_id;
}

static inline bool pool_is_gone(const sluice_pool *pool, int id)
{
	return pool->broken || mailbox_is_dead(&pool->mailbox, id);
}

/* The futures of @args, and then its channels. */
static inline sluice_future *pool_passed(const struct sluice_args *args, size_t i)
{
	return i < args->nr_futures ? args->futures[i] :
				      (sluice_future *)args->chans[i - args->nr_futures];
}

/* pool.c */

void pool_free(sluice_pool *pool);

/* workers.c */

/* The next living worker after @id, or 0. Needs the lock. */
int pool_next_worker(sluice_pool *pool, int id);
/* Removes the workers from @first to @last, all at once. Returns how many there were. */
int pool_remove_range(sluice_pool *pool, int first, int last, int64_t timeout);
/* Returns the id of a worker that takes the place of the dead worker @id, or an error. */
int pool_replace_worker(sluice_pool *pool, int id);
/* How a worker asks the master for that. */
extern const struct sluice_function replace_function;
#define REPLACE_FUNCTION INT32_MAX /* its index */

/* call.c */

/* sluice_remotecall() with the @flags of its message. An unanswered call may fail and set *@out. */
int pool_call(sluice_pool *pool, int where, const char *function, const struct sluice_args *args,
	      unsigned int flags, sluice_future **out);

/* future.c. All but the last two need the lock. Those that make a future may return NULL. */

sluice_future *future_new(sluice_pool *pool, int where, enum progress asked);
/* Sends @header about @object, or about a new one if that is NULL, and gives the future answer. */
sluice_future *future_ask(sluice_pool *pool, struct header header, const struct reference *object,
			  struct value *value);
/* These send @header, or just @kind, about the future's object. */
void future_send(sluice_future *future, struct header *header);
void future_tell(sluice_future *future, enum message_kind kind);
void future_settle(sluice_future *future, int error, struct value *value);
void future_put(sluice_future *future);
/* Makes this process the home of the value of a transient call that has been answered. */
void future_move_here(sluice_future *future);
/* The two sides of passing one on. They use the same @ticket, which is the sender's. */
void future_pin(sluice_future *future, int receiver, uint64_t ticket);
sluice_future *future_adopt(sluice_pool *pool, const struct reference *object, int sender,
			    uint64_t ticket);
void futures_answer(sluice_pool *pool, struct message *message);
void futures_on_ready(sluice_pool *pool, struct message *message);
void futures_on_death(sluice_pool *pool);
struct value *death_reason(sluice_pool *pool, int id);
/* Returns 0 once the future has come that far, or the error of the wait. */
int future_await(sluice_future *future, enum progress goal, int64_t timeout);
/* Waits through signals, for an answer that is sure to come soon. */
void future_wait_uninterrupted(sluice_future *future);

/* store.c: the objects that live here. All need the lock, and handlers take over the message. */

void store_open(sluice_pool *pool, struct message *message);
void store_handle(sluice_pool *pool, struct message *message);
void store_begin_call(sluice_pool *pool, const struct header *call);
void store_end_call(sluice_pool *pool, const struct header *call, int error, struct value *value);
/* Adds the object of a future of this process that has been fetched. */
void store_add_value(sluice_pool *pool, const sluice_future *future);
void store_on_death(sluice_pool *pool);

/* run.c: running calls */

void run_enqueue(sluice_pool *pool, struct message *message);
/* Runs at once a call that the running function has just made to its own process. */
void run_nested(sluice_pool *pool, uint64_t ticket);
void run_discard(sluice_pool *pool);
_Noreturn void run_worker(struct mailbox *mailbox, const void *functions);

#endif
