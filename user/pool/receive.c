// SPDX-License-Identifier: MIT
/*
 * Whoever waits for something reads the inbox, so a call and its answer wake no third thread. The
 * service thread does so only when urgent messages are due and nobody else is listening.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "chan/chan.h"
#include "pool.h"
#include "thread.h"

/* The service thread lets others have the lock after this many messages. */
#define BATCH 64
#define MIN_RETRY_NS 20000
#define MAX_RETRY_NS 10000000

static void on_death(sluice_pool *pool)
{
	futures_on_death(pool);
	store_on_death(pool);
}

static void handle_death(sluice_pool *pool, struct message *message)
{
	mailbox_mark_dead(&pool->mailbox, message->header.subject, message->header.detail);
	on_death(pool);
	message_free(message);
}

static void handle(sluice_pool *pool, struct message *message)
{
	static void (*const handlers[NR_MSG_KINDS])(sluice_pool *, struct message *) = {
		[MSG_CALL] = run_enqueue,  [MSG_EXIT] = run_enqueue, [MSG_ANSWER] = futures_answer,
		[MSG_DIED] = handle_death, [MSG_OPEN] = store_open,  [MSG_READY] = futures_on_ready,
	};

	/* From another rank, the notice of a death can overtake the last messages. */
	if (pool_is_gone(pool, message->header.from))
		message_free(message);
	else
		(handlers[message->header.kind] ?: store_handle)(pool, message);
}

void pool_send_message(sluice_pool *pool, struct message *message)
{
	if (pool->broken) {
		message_free(message);
	} else if (message && message->header.to == pool->mailbox.self) {
		message->header.from = message->header.to;
		TAILQ_INSERT_TAIL(&pool->to_self, message, link);
	} else {
		mailbox_send(&pool->mailbox, message);
	}
}

void pool_send(sluice_pool *pool, const struct header *header, struct value *value)
{
	pool_send_message(pool, message_new(header, value));
}

/* The others may wait for what was lost. They all know how to go on after a death. */
static void leave_if_out_of_memory(sluice_pool *pool)
{
	if (likely(!pool->mailbox.out_of_memory) || pool->broken)
		return;
	if (pool->mailbox.self != SLUICE_MASTER) {
		fprintf(stderr, "sluice: worker %d has run out of memory\n", pool->mailbox.self);
		_exit(EXIT_FAILURE);
	}
	pool_shut_down(pool);
}

void pool_answer(sluice_pool *pool, const struct header *request, int error, struct value *value)
{
	struct header answer = {
		.kind = MSG_ANSWER, .to = request->from, .ticket = request->ticket, .error = error
	};

	pool_send(pool, &answer, value);
}

bool pool_has_message(sluice_pool *pool)
{
	return pool->inbox_case.ops->ready(&pool->inbox_case);
}

bool pool_read(sluice_pool *pool)
{
	struct message *message;

	leave_if_out_of_memory(pool);
	message = messages_pop(&pool->to_self);
	if (!message && pool_has_message(pool))
		message = mailbox_receive(&pool->mailbox, 0);
	if (message)
		handle(pool, message);
	return message;
}

void pool_lock(sluice_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
}

void pool_unlock(sluice_pool *pool)
{
	bool changed, delayed;

	while (!TAILQ_EMPTY(&pool->to_self))
		pool_read(pool);
	leave_if_out_of_memory(pool);
	changed = pool->changed;
	pool->changed = false;
	delayed = !LIST_EMPTY(&pool->mailbox.delayed) && !pool->service_retries;
	pool->service_retries |= delayed;
	pthread_mutex_unlock(&pool->lock);

	if (delayed)
		inbox_signal_wake(pool->mailbox.signal);
	if (!changed)
		return;
	sluice_fence(); /* pairs with the addition in pool_case_enter() */
	/* None of them is exclusive, so this wakes all, and makes no system call if none sleeps. */
	if (sluice_load(&pool->waiters))
		sluice_ring_notify_one(&pool->mailbox.inbox->link.ring, SLUICE_MESSAGE);
}

/* state[0] says if the case listens. A coroutine does not: its thread may be busy for long. */
int pool_case_enter(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	sluice_pool *pool = c->object;
	int error = sluice_chan_enter(pool->mailbox.inbox, SLUICE_MESSAGE, wait, event);

	if (error < 0)
		return error;
	__atomic_add_fetch(&pool->waiters, 1, __ATOMIC_SEQ_CST);
	c->state[0] = !sluice_park;
	if (c->state[0])
		__atomic_add_fetch(&pool->mailbox.signal->listening, 1, __ATOMIC_SEQ_CST);
	return 0;
}

/* Returns whether there may be more. */
static bool read_batch(sluice_pool *pool)
{
	int count = 0;

	while (count < BATCH && pool_read(pool))
		count++;
	return count == BATCH;
}

static void stop_listening(sluice_pool *pool)
{
	struct inbox_signal *signal = pool->mailbox.signal;

	/* This barrier pairs with the put in deliver(). */
	if (__atomic_sub_fetch(&signal->listening, 1, __ATOMIC_SEQ_CST) ||
	    !sluice_load(&signal->due))
		return;
	pool_lock(pool);
	read_batch(pool);
	pool_unlock(pool);
	if (sluice_load(&signal->due))
		inbox_signal_wake(signal);
}

ssize_t pool_case_leave(struct sluice_case *c, bool wanted)
{
	sluice_pool *pool = c->object;

	__atomic_sub_fetch(&pool->waiters, 1, __ATOMIC_RELAXED);
	if (c->state[0])
		stop_listening(pool);
	return SLUICE_NOT_YET;
}

int pool_case_check_peers(struct sluice_case *c)
{
	return sluice_chan_check_peers(((sluice_pool *)c->object)->mailbox.inbox);
}

void pool_shut_down(sluice_pool *pool)
{
	pool->broken = true;
	messages_free(&pool->to_self);
	on_death(pool);
}

/* What the service thread had seen when it began to wait. */
struct service {
	sluice_pool *pool;
	unsigned int wakes;
	bool has_sent;
};

static bool service_ready(void *context)
{
	struct service *service = context;

	return service->has_sent ||
	       sluice_load(&service->pool->mailbox.signal->wakes) != service->wakes;
}

static void retry_backlog(void *context)
{
	struct service *service = context;
	struct mailbox *mailbox = &service->pool->mailbox;
	uint64_t before;

	pool_lock(service->pool);
	before = mailbox->pieces_sent;
	service->has_sent = !mailbox_flush(mailbox) || mailbox->pieces_sent != before;
	pool_unlock(service->pool);
}

static int service_check_peers(void *context)
{
	sluice_pool *pool = ((struct service *)context)->pool;
	struct mailbox *mailbox = &pool->mailbox;

	if (mailbox->self == SLUICE_MASTER && forkserver_is_lost(mailbox->local)) {
		pool_lock(pool);
		if (!pool->broken)
			pool_shut_down(pool);
		pool_unlock(pool);
	}
	/* An urgent message may be stuck behind the slot of a sender that has died. */
	if (!sluice_load(&mailbox->signal->due))
		return 0;
	sluice_chan_check_peers(mailbox->inbox);
	return -ETIMEDOUT;
}

static void *serve(void *context)
{
	/* A taker does not notify those whose messages did not fit, so they try again. */
	static const struct sluice_wait_policy sleep, retry = { .min_nap = MIN_RETRY_NS,
								.max_nap = MAX_RETRY_NS,
								.progress = retry_backlog };
	sluice_pool *pool = context;
	struct sluice_event *event = &SLUICE_FUTEX_EVENT(&pool->mailbox.signal->eventcount);

	for (;;) {
		struct service service = { pool, sluice_load(&pool->mailbox.signal->wakes), false };
		bool more, backlog;

		if (sluice_load(&pool->stopping))
			return NULL;
		pool_lock(pool);
		more = read_batch(pool);
		backlog = pool->service_retries = mailbox_flush(&pool->mailbox);
		pool_unlock(pool);
		if (!more)
			sluice_wait(&(struct sluice_wait){ .events = &event,
							   .count = 1,
							   .ready = service_ready,
							   .check_peers = service_check_peers,
							   .context = &service,
							   .policy = backlog ? &retry : &sleep,
							   .deadline = SLUICE_NEVER });
	}
}

int service_start(sluice_pool *pool)
{
	int error = sluice_chan_join(pool->mailbox.inbox);

	pthread_mutex_init(&pool->lock, NULL);
	pool->epoch = sluice_epoch();
	pool->inbox_case = sluice_case_take(pool->mailbox.inbox, NULL, 0);
	TAILQ_INIT(&pool->to_self);
	TAILQ_INIT(&pool->calls);
	return error ?: pool_thread(&pool->service, "pool-service", serve, pool);
}

void service_stop(sluice_pool *pool)
{
	sluice_store(&pool->stopping, true);
	inbox_signal_wake(pool->mailbox.signal);
	pthread_join(pool->service, NULL);
}
