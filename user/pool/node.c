// SPDX-License-Identifier: MIT
/*
 * Whoever waits for something reads the inbox, so a call and its answer wake no third thread. The
 * service thread does so only when urgent letters are due and nobody else is listening.
 */
#include <sys/param.h>

#include "chan/chan.h"
#include "pool.h"
#include "thread.h"

/* The service thread lets others have the lock after this many letters. */
#define BATCH 64

static void mourn(sluice_pool *pool)
{
	futures_mourn(pool);
	store_mourn(pool);
}

static void handle_death(sluice_pool *pool, struct letter *letter)
{
	post_bury(&pool->post, letter->head.subject, letter->head.detail);
	mourn(pool);
	letter_free(letter);
}

static void handle(sluice_pool *pool, struct letter *letter)
{
	static void (*const handlers[NR_MSG_KINDS])(sluice_pool *, struct letter *) = {
		[MSG_CALL] = run_enqueue,      [MSG_RETIRE] = run_enqueue,
		[MSG_ANSWER] = futures_answer, [MSG_DIED] = handle_death,
		[MSG_OPEN] = store_open,
	};

	/* From another rank, news of a death can overtake the last letters. */
	if (pool_is_gone(pool, letter->head.from))
		letter_free(letter);
	else
		(handlers[letter->head.kind] ?: store_handle)(pool, letter);
}

void pool_send(sluice_pool *pool, const struct message *head, struct value *value)
{
	struct letter *letter = letter_new(head, value);

	if (pool->broken) {
		letter_free(letter);
	} else if (head->to == pool->post.self) {
		letter->head.from = head->to;
		TAILQ_INSERT_TAIL(&pool->to_self, letter, link);
	} else {
		post_send(&pool->post, letter);
	}
}

void pool_answer(sluice_pool *pool, const struct message *request, int error, struct value *value)
{
	struct message answer = {
		.kind = MSG_ANSWER, .to = request->from, .ticket = request->ticket, .error = error
	};

	pool_send(pool, &answer, value);
}

bool pool_has_mail(sluice_pool *pool)
{
	return pool->mail.ops->ready(&pool->mail);
}

bool pool_read(sluice_pool *pool)
{
	struct letter *letter = letters_pop(&pool->to_self);

	if (!letter && pool_has_mail(pool))
		letter = post_receive(&pool->post, 0);
	if (letter)
		handle(pool, letter);
	return letter;
}

void pool_lock(sluice_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
}

void pool_unlock(sluice_pool *pool)
{
	bool news, delayed;

	while (!TAILQ_EMPTY(&pool->to_self))
		pool_read(pool);
	news = pool->news;
	pool->news = false;
	delayed = !LIST_EMPTY(&pool->post.delayed) && !pool->service_naps;
	pool->service_naps |= delayed;
	pthread_mutex_unlock(&pool->lock);

	if (delayed)
		porch_ring(pool->post.porch);
	if (!news)
		return;
	sluice_fence(); /* pairs with the addition in pool_case_enter() */
	if (sluice_load(&pool->waiters))
		sluice_ring_notify(&pool->post.inbox->link.ring, SLUICE_MESSAGE);
}

/* state[0] says if the case listens. A coroutine does not: its thread may be busy for long. */
int pool_case_enter(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	sluice_pool *pool = c->object;
	int seat = sluice_chan_enter(pool->post.inbox, SLUICE_MESSAGE, wait, event);

	if (seat < 0)
		return seat;
	__atomic_add_fetch(&pool->waiters, 1, __ATOMIC_SEQ_CST);
	c->state[0] = !sluice_park;
	if (c->state[0])
		__atomic_add_fetch(&pool->post.porch->listening, 1, __ATOMIC_SEQ_CST);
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
	struct porch *porch = pool->post.porch;

	/* This barrier pairs with the commit in deliver(). */
	if (__atomic_sub_fetch(&porch->listening, 1, __ATOMIC_SEQ_CST) || !sluice_load(&porch->due))
		return;
	pool_lock(pool);
	read_batch(pool);
	pool_unlock(pool);
	if (sluice_load(&porch->due))
		porch_ring(porch);
}

ssize_t pool_case_leave(struct sluice_case *c, bool wanted)
{
	sluice_pool *pool = c->object;

	__atomic_sub_fetch(&pool->waiters, 1, __ATOMIC_RELAXED);
	if (c->state[0])
		stop_listening(pool);
	return SLUICE_NOT_YET;
}

void pool_case_patrol(struct sluice_case *c)
{
	sluice_chan_check_peers(((sluice_pool *)c->object)->post.inbox);
}

void node_break(sluice_pool *pool)
{
	pool->broken = true;
	letters_free(&pool->to_self);
	mourn(pool);
}

/* Returns how long the thread may sleep. */
static int64_t serve_once(sluice_pool *pool)
{
	bool master = pool->post.self == SLUICE_MASTER;
	int64_t nap;

	sluice_chan_check_peers(pool->post.inbox);
	if (read_batch(pool))
		return 0;
	nap = post_flush(&pool->post);
	pool->service_naps = nap != SLUICE_FOREVER;
	if (pool->service_naps)
		return nap;
	if (master && !pool->broken && keeper_is_lost(pool->post.site))
		node_break(pool);
	/* A letter that is due may be stuck behind the slot of a sender who has died. */
	return master || sluice_load(&pool->post.porch->due) ? SLUICE_PEER_CHECK_NS :
							       SLUICE_FOREVER;
}

static void *serve(void *context)
{
	sluice_pool *pool = context;
	struct sluice_event *event = &SLUICE_FUTEX_EVENT(&pool->post.porch->eventcount);

	for (;;) {
		uint32_t seen = sluice_eventcount_arm(event->eventcount);
		int64_t nap;

		if (sluice_load(&pool->stopping))
			return NULL;
		pool_lock(pool);
		nap = serve_once(pool);
		pool_unlock(pool);
		if (nap)
			sluice_sleep(&event, &seen, 1, sluice_deadline(nap));
	}
}

int node_start(sluice_pool *pool)
{
	int seat = sluice_chan_seat(pool->post.inbox);

	pthread_mutex_init(&pool->lock, NULL);
	pool->epoch = sluice_epoch();
	pool->mail = sluice_case_take(pool->post.inbox, NULL, 0);
	TAILQ_INIT(&pool->to_self);
	TAILQ_INIT(&pool->calls);
	return seat < 0 ? seat : pool_thread(&pool->service, "pool-service", serve, pool);
}

void node_stop(sluice_pool *pool)
{
	sluice_store(&pool->stopping, true);
	porch_ring(pool->post.porch);
	pthread_join(pool->service, NULL);
}
