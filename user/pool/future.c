// SPDX-License-Identifier: MIT
/*
 * Futures, as their holders see them. Each process adds and drops only its own references, so a
 * death at any moment leaks none. Whoever passes a future on therefore keeps it pinned until its
 * home, the process that stores the value, reports that the receiver holds it too.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "pool.h"

static void reach(sluice_future *future, enum progress progress)
{
	sluice_pool *pool = future->pool;

	if (future->loading)
		mailbox_peer(&pool->mailbox, future->object.where)->load--;
	future->loading = false;
	sluice_store(&future->progress, progress);
	pool->changed = true;
}

void future_settle(sluice_future *future, int error, struct value *value)
{
	future->error = error;
	future->value = value;
	reach(future, FETCHED);
}

static int signal_of(sluice_pool *pool, int id)
{
	int status = mailbox_peer(&pool->mailbox, id)->status;

	return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

struct value *death_reason(sluice_pool *pool, int id)
{
	int status = mailbox_peer(&pool->mailbox, id)->status, signal = signal_of(pool, id);
	char text[128];

	if (!mailbox_is_dead(&pool->mailbox, id))
		return value_of_text(pool->mailbox.out_of_memory ?
					     "the master has run out of memory" :
					     "the pool has ended");
	if (signal)
		snprintf(text, sizeof(text), "worker %d was killed by signal %d (%s)", id, signal,
			 strsignal(signal));
	else
		snprintf(text, sizeof(text), "worker %d exited with status %d", id,
			 WEXITSTATUS(status));
	return value_of_text(text);
}

static void fail_if_owner_died(sluice_future *future)
{
	int where = future->object.where;

	if (future->progress == FETCHED || !pool_is_gone(future->pool, where))
		return;
	future->detail = signal_of(future->pool, where);
	future_settle(future, future->pool->mailbox.out_of_memory ? -ENOMEM : -EOWNERDEAD,
		      death_reason(future->pool, where));
}

static sluice_future *create(sluice_pool *pool, const struct reference *object, uint64_t ticket)
{
	sluice_future *future = malloc(sizeof(*future));

	if (!future)
		return NULL;
	*future = (sluice_future){ .pool = pool, .count = 1, .object = *object };
	if (table_add(&pool->futures, &future->entry, 0, ticket))
		return future;
	free(future);
	return NULL;
}

sluice_future *future_new(sluice_pool *pool, int where, enum progress asked)
{
	struct reference object = { where, pool->mailbox.self, ++pool->last_serial };
	sluice_future *future = create(pool, &object, object.serial);

	if (!future)
		return NULL;
	future->asked = asked;
	fail_if_owner_died(future);
	return future;
}

static void send_about(sluice_pool *pool, const struct reference *object, struct header *header,
		       struct value *value, bool urgent)
{
	header->flags = urgent ? MSG_URGENT : 0;
	header->to = object->where;
	header->subject = object->whence;
	header->serial = object->serial;
	pool_send(pool, header, value);
}

sluice_future *future_ask(sluice_pool *pool, struct header header, const struct reference *object,
			  struct value *value)
{
	sluice_future *future = future_new(pool, object ? object->where : header.to, FETCHED);

	if (!future) {
		value_put(value);
		return NULL;
	}
	if (object)
		future->object = *object;
	header.ticket = future->entry.serial;
	send_about(pool, &future->object, &header, value, true);
	return future;
}

void future_send(sluice_future *future, struct header *header)
{
	send_about(future->pool, &future->object, header, NULL, true);
}

void future_tell(sluice_future *future, enum message_kind kind)
{
	/* To free a small value is not worth interrupting a busy worker. */
	bool can_wait = kind == MSG_RELEASE && future->progress == FETCHED && !future->error &&
			value_size(future->value) <= PIECE_SIZE;

	send_about(future->pool, &future->object,
		   &(struct header){ .kind = kind, .ticket = future->entry.serial }, NULL,
		   !can_wait);
}

void future_put(sluice_future *future)
{
	sluice_pool *pool = future->pool;

	if (--future->count)
		return;
	if (future->loading)
		mailbox_peer(&pool->mailbox, future->object.where)->load--;
	if (future->holding)
		future_tell(future, MSG_RELEASE);
	table_remove(&pool->futures, &future->entry);
	value_put(future->value);
	free(future);
}

void future_move_here(sluice_future *future)
{
	sluice_pool *pool = future->pool;

	future->ran_on = future->object.where;
	future->object.where = pool->mailbox.self;
	future->holding = true;
	store_add_value(pool, future);
}

void future_pin(sluice_future *future, int receiver, uint64_t ticket)
{
	sluice_pool *pool = future->pool;
	sluice_future *pin;

	if (pool_is_gone(pool, receiver) || pool_is_gone(pool, future->object.where))
		return;
	pin = pool_need(pool, create(pool, &(struct reference){ .where = receiver }, ticket));
	if (!pin)
		return;
	pin->pinned = future;
	future->count++;
}

static void unpin(sluice_future *pin)
{
	future_put(pin->pinned);
	future_put(pin);
}

sluice_future *future_adopt(sluice_pool *pool, const struct reference *object, int sender,
			    uint64_t ticket)
{
	struct header hold = { .kind = MSG_HOLD, .detail = sender, .ticket = ticket };
	sluice_future *future = pool_need(pool, create(pool, object, ++pool->last_serial));

	if (!future)
		return NULL;
	future->holding = true;
	fail_if_owner_died(future);
	send_about(pool, object, &hold, NULL, true);
	return future;
}

static void take_answer(sluice_future *future, struct message *answer)
{
	if (future->pinned) {
		unpin(future);
	} else if (answer->header.flags & MSG_WITHHELD) {
		reach(future, ENDED);
	} else {
		future->detail = answer->header.detail;
		future_settle(future, answer->header.error, value_get(answer->value));
	}
}

void futures_answer(sluice_pool *pool, struct message *message)
{
	sluice_future *future = (sluice_future *)table_find(&pool->futures, 0,
							    message->header.ticket);

	if (future && future->progress != FETCHED)
		take_answer(future, message);
	message_free(message);
}

void futures_on_ready(sluice_pool *pool, struct message *message)
{
	sluice_future *hold = (sluice_future *)table_find(&pool->futures, 0,
							  message->header.ticket);

	if (hold) {
		sluice_store(&hold->polling[message->header.detail], false);
		pool->changed = true;
	}
	message_free(message);
}

/* To unpin may free another future, so it waits until the walk is over. */
static void on_death(struct entry *entry, void *context)
{
	sluice_future *future = container_of(entry, sluice_future, entry),
		      **needless_pins = context;

	if (!future->pinned) {
		fail_if_owner_died(future);
	} else if (pool_is_gone(future->pool, future->object.where) ||
		   pool_is_gone(future->pool, future->pinned->object.where)) {
		future->next_pin = *needless_pins;
		*needless_pins = future;
	}
}

void futures_on_death(sluice_pool *pool)
{
	sluice_future *pin = NULL, *next;

	table_walk(&pool->futures, on_death, &pin);
	for (; pin; pin = next) {
		next = pin->next_pin;
		unpin(pin);
	}
}

/* A case waits until one of its @size futures, at @data, has come as far as state[1]. */
static ssize_t first_arrived(const struct sluice_case *c, sluice_future *const *futures)
{
	for (size_t i = 0; i < c->size; i++)
		if (futures[i] && sluice_load(&futures[i]->progress) >= c->state[1])
			return i;
	return SLUICE_NOT_YET;
}

static void ask_for(sluice_future *future, enum progress goal)
{
	if (!future || future->asked >= goal || future->progress >= goal)
		return;
	future->asked = goal;
	future_tell(future, goal == ENDED ? MSG_WATCH : MSG_FETCH);
}

/* The maker of a future is told when it ends, and most values are small enough to come along. */
static enum progress next_step(const sluice_future *future, enum progress goal)
{
	return future && future->asked == ENDED && future->progress == PENDING ? ENDED : goal;
}

static ssize_t advance(struct sluice_case *c, sluice_future *const *futures)
{
	sluice_pool *pool = c->object;
	ssize_t index = pool_check(pool) ?: first_arrived(c, futures);

	if (index != SLUICE_NOT_YET)
		return index;
	pool_lock(pool);
	do {
		for (size_t i = 0; i < c->size; i++)
			ask_for(futures[i], next_step(futures[i], c->state[1]));
		index = first_arrived(c, futures);
	} while (index == SLUICE_NOT_YET && pool_read(pool));
	pool_unlock(pool);
	return index;
}

static ssize_t attempt_any(struct sluice_case *c)
{
	return advance(c, c->data);
}

static bool any_ready(struct sluice_case *c)
{
	return pool_has_message(c->object) || first_arrived(c, c->data) >= 0;
}

static ssize_t attempt_one(struct sluice_case *c)
{
	return advance(c, (sluice_future *[]){ c->data });
}

/* Another thread may have learnt that the value is withheld: then it has to be asked for. */
static bool one_ready(struct sluice_case *c)
{
	sluice_future *future = c->data;
	enum progress progress = sluice_load(&future->progress);

	return progress >= c->state[1] ||
	       (progress == ENDED && sluice_load(&future->asked) < FETCHED) ||
	       pool_has_message(c->object);
}

static int error_of(const sluice_future *future)
{
	return sluice_load(&future->progress) == FETCHED ? future->error : 0;
}

static ssize_t attempt_outcome(struct sluice_case *c)
{
	return attempt_one(c) ?: error_of(c->data);
}

static int enter_future(struct sluice_case *c, struct sluice_wait *wait,
			struct sluice_event **event)
{
	wait->awaits = SLUICE_LABEL_FUTURE;
	return pool_case_enter(c, wait, event);
}

#define FUTURE_CASE \
	.enter = enter_future, .leave = pool_case_leave, .check_peers = pool_case_check_peers

static const struct sluice_case_ops any_ops = { FUTURE_CASE, .attempt = attempt_any,
						.ready = any_ready };
static const struct sluice_case_ops one_ops = { FUTURE_CASE, .attempt = attempt_one,
						.ready = one_ready };
static const struct sluice_case_ops outcome_ops = { FUTURE_CASE, .attempt = attempt_outcome,
						    .ready = one_ready };

static struct sluice_case case_of(const struct sluice_case_ops *ops, sluice_future *future,
				  enum progress goal)
{
	return (struct sluice_case){
		.ops = ops, .object = future->pool, .data = future, .size = 1, .state[1] = goal
	};
}

struct sluice_case sluice_case_future(sluice_future *future)
{
	return case_of(&outcome_ops, future, ENDED);
}

struct sluice_case sluice_case_futures(sluice_future *const *futures, size_t count)
{
	struct sluice_case c = { .data = (void *)futures, .size = count, .state[1] = ENDED };

	for (size_t i = 0; i < count && !c.ops; i++) {
		if (futures[i]) {
			c.ops = &any_ops;
			c.object = futures[i]->pool;
		}
	}
	return c;
}

int future_await(sluice_future *future, enum progress goal, int64_t timeout)
{
	struct sluice_case c = case_of(&one_ops, future, goal);

	return sluice_await(&c, timeout);
}

void future_wait_uninterrupted(sluice_future *future)
{
	while (future_await(future, FETCHED, SLUICE_FOREVER))
		;
}

int sluice_future_wait(sluice_future *future, int64_t timeout)
{
	return future_await(future, ENDED, timeout) ?: error_of(future);
}

ssize_t sluice_future_fetch(sluice_future *future, const void **value, int64_t timeout)
{
	int error = future_await(future, FETCHED, timeout) ?: future->error;

	if (error)
		return error;
	if (value)
		*value = value_data(future->value);
	return value_size(future->value);
}

sluice_future *sluice_future_keep(sluice_future *future)
{
	if (pool_check(future->pool))
		return future;
	pool_lock(future->pool);
	future->count++;
	pool_unlock(future->pool);
	return future;
}

void sluice_future_free(sluice_future *future)
{
	sluice_pool *pool = future ? future->pool : NULL;
	bool last;

	if (!pool || pool_check(pool))
		return;
	pool_lock(pool);
	future_put(future);
	last = pool->destroyed && !pool->futures.count;
	pool_unlock(pool);
	if (last)
		pool_free(pool);
}

void sluice_future_stat(sluice_future *future, struct sluice_future_stat *out)
{
	*out = (struct sluice_future_stat){ .where = future->ran_on ?: future->object.where,
					    .whence = future->object.whence,
					    .id = future->object.serial,
					    .ended = !future_await(future, ENDED, 0) };
	out->error = out->ended ? error_of(future) : 0;
	if (!out->error)
		return;
	out->signal = future->detail;
	snprintf(out->reason, sizeof(out->reason), "%s",
		 future->value ? value_data(future->value) : strerror(-out->error));
}
