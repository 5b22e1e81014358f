// SPDX-License-Identifier: MIT
/* The futures' values and the remote channels that live in this process. */
#include <stdlib.h>

#include "pool.h"

struct holder {
	SLIST_ENTRY(holder) link;
	int id;
	bool bound;
};

/* It lives as long as it has a holder. Letters are requests that await their answer. */
struct object {
	struct entry entry;
	SLIST_HEAD(, holder) holders; /* one for each handle */
	struct letters takers;	      /* or those who wait for the call to end */
	bool ended;
	int error;
	struct value *value; /* or the reason for @error */

	/* A channel's */
	struct letters buffered, putters;
	size_t length, capacity;
};

static struct object *find(sluice_pool *pool, int whence, uint64_t serial)
{
	return (struct object *)table_find(&pool->objects, whence, serial);
}

static struct object *create(sluice_pool *pool, int whence, uint64_t serial)
{
	struct object *object = pool_must(malloc(sizeof(*object)));

	*object = (struct object){};
	TAILQ_INIT(&object->takers);
	TAILQ_INIT(&object->buffered);
	TAILQ_INIT(&object->putters);
	table_add(&pool->objects, &object->entry, whence, serial);
	return object;
}

static void free_unless_held(sluice_pool *pool, struct object *object)
{
	if (!SLIST_EMPTY(&object->holders))
		return;
	table_remove(&pool->objects, &object->entry);
	letters_free(&object->takers);
	letters_free(&object->buffered);
	letters_free(&object->putters);
	value_put(object->value);
	free(object);
}

static void add_holder(struct object *object, int id)
{
	struct holder *holder = pool_must(malloc(sizeof(*holder)));

	*holder = (struct holder){ .id = id };
	SLIST_INSERT_HEAD(&object->holders, holder, link);
}

static struct holder *find_holder(struct object *object, int id)
{
	struct holder *holder = SLIST_FIRST(&object->holders);

	while (holder && holder->id != id)
		holder = SLIST_NEXT(holder, link);
	return holder;
}

static void drop_holder(struct object *object, struct holder *holder)
{
	SLIST_REMOVE(&object->holders, holder, holder, link);
	free(holder);
}

/* Whether the message that makes the object is still on its way, overtaken by another holder's. */
static bool is_unborn(sluice_pool *pool, int whence, uint64_t serial)
{
	return serial > post_peer(&pool->post, whence)->last_serial;
}

static struct object *bear(sluice_pool *pool, const struct message *head)
{
	struct object *object = find(pool, head->from, head->ticket);

	if (!object)
		object = create(pool, head->from, head->ticket);
	post_peer(&pool->post, head->from)->last_serial = head->ticket;
	add_holder(object, head->from);
	return object;
}

static void reply(sluice_pool *pool, struct letter *request, int error, struct value *value)
{
	pool_answer(pool, &request->head, error, value_get(value));
	letter_free(request);
}

static void report_end(sluice_pool *pool, struct object *object, const struct message *request)
{
	struct message answer = { .kind = MSG_ANSWER,
				  .to = request->from,
				  .ticket = request->ticket,
				  .error = object->error };

	if (request->kind != MSG_FETCH && value_size(object->value) > PIECE_SIZE)
		answer.flags = MSG_WITHHELD;
	pool_send(pool, &answer, answer.flags ? NULL : value_get(object->value));
}

static void report_size(sluice_pool *pool, struct letter *request, size_t size)
{
	struct message answer = { .kind = MSG_ANSWER,
				  .to = request->head.from,
				  .ticket = request->head.ticket,
				  .detail = size };

	pool_send(pool, &answer, NULL);
	letter_free(request);
}

/* Answers the first taker with @message, which is the first of its queue. */
static void offer(sluice_pool *pool, struct object *object, struct letter *message)
{
	struct letter *taker = letters_pop(&object->takers);
	size_t size = value_size(message->value);

	if (taker->head.kind == MSG_LOOK) {
		report_size(pool, taker, size);
	} else if (size > (size_t)taker->head.detail) {
		reply(pool, taker, -EMSGSIZE, NULL);
	} else if (object->length) {
		reply(pool, taker, 0, message->value);
		letter_free(letters_pop(&object->buffered));
		object->length--;
	} else {
		reply(pool, taker, 0, message->value);
		reply(pool, letters_pop(&object->putters), 0, NULL);
	}
}

/* Answers every request that can be answered. A future is a channel that only ever ends. */
static void flow(sluice_pool *pool, struct object *object)
{
	struct letter *letter;

	while (object->ended && (letter = letters_pop(&object->putters)))
		reply(pool, letter, object->error, object->value);
	while (!TAILQ_EMPTY(&object->takers) &&
	       (letter = TAILQ_FIRST(&object->buffered) ?: TAILQ_FIRST(&object->putters)))
		offer(pool, object, letter);
	while (object->length < object->capacity && (letter = letters_pop(&object->putters))) {
		pool_answer(pool, &letter->head, 0, NULL);
		TAILQ_INSERT_TAIL(&object->buffered, letter, link);
		object->length++;
	}
	while (object->ended && (letter = letters_pop(&object->takers))) {
		report_end(pool, object, &letter->head);
		letter_free(letter);
	}
}

/* The first end wins. Takes over the count of @value. */
static void end(struct object *object, int error, struct value *value)
{
	if (object->ended) {
		value_put(value);
		return;
	}
	object->ended = true;
	object->error = error;
	object->value = value;
}

void store_begin_call(sluice_pool *pool, const struct message *call)
{
	bear(pool, call);
}

void store_end_call(sluice_pool *pool, const struct message *call, int error, struct value *value)
{
	struct object *object = find(pool, call->from, call->ticket);

	if (!object) {
		value_put(value);
		return;
	}
	end(object, error, value);
	report_end(pool, object, call);
	flow(pool, object);
}

void store_open(sluice_pool *pool, struct letter *letter)
{
	bear(pool, &letter->head)->capacity = letter->head.detail;
	reply(pool, letter, 0, NULL);
}

static void on_release(sluice_pool *pool, struct object *object, struct letter *letter)
{
	struct holder *holder = find_holder(object, letter->head.from);

	if (holder)
		drop_holder(object, holder);
	letter_free(letter);
}

static void on_take(sluice_pool *pool, struct object *object, struct letter *letter)
{
	TAILQ_INSERT_TAIL(&object->takers, letter, link);
}

static void on_put(sluice_pool *pool, struct object *object, struct letter *letter)
{
	if (letter->head.error)
		reply(pool, letter, letter->head.error, NULL);
	else
		TAILQ_INSERT_TAIL(&object->putters, letter, link);
}

/* If the request is no longer here, its answer is already on the way. */
static void withdraw(sluice_pool *pool, struct letters *requests, const struct message *head)
{
	struct letter *request;

	TAILQ_FOREACH(request, requests, link) {
		if (request->head.from == head->from && request->head.ticket == head->ticket) {
			TAILQ_REMOVE(requests, request, link);
			reply(pool, request, -EAGAIN, NULL);
			return;
		}
	}
}

static void on_withdraw(sluice_pool *pool, struct object *object, struct letter *letter)
{
	withdraw(pool, &object->takers, &letter->head);
	withdraw(pool, &object->putters, &letter->head);
	letter_free(letter);
}

static void on_close(sluice_pool *pool, struct object *object, struct letter *letter)
{
	end(object, letter->value ? -ECONNABORTED : -EPIPE, value_get(letter->value));
	reply(pool, letter, 0, NULL);
}

/* New holders come first, and go first, so a binding lasts while the process has any handle. */
static void on_bind(sluice_pool *pool, struct object *object, struct letter *letter)
{
	struct holder *holder;

	SLIST_FOREACH(holder, &object->holders, link)
		holder->bound |= holder->id == letter->head.from;
	reply(pool, letter, 0, NULL);
}

static void on_hold(sluice_pool *pool, struct object *object, struct letter *letter)
{
	struct message *head = &letter->head;
	struct message unpin = {
		.kind = MSG_ANSWER, .flags = MSG_URGENT, .to = head->detail, .ticket = head->ticket
	};

	if (!object && is_unborn(pool, head->subject, head->serial) &&
	    !pool_is_gone(pool, head->subject))
		object = create(pool, head->subject, head->serial);
	if (object)
		add_holder(object, head->from);
	pool_send(pool, &unpin, NULL);
	letter_free(letter);
}

void store_handle(sluice_pool *pool, struct letter *letter)
{
	static void (*const handlers[])(sluice_pool *, struct object *, struct letter *) = {
		[MSG_RELEASE] = on_release,   [MSG_WATCH] = on_take,  [MSG_FETCH] = on_take,
		[MSG_TAKE] = on_take,	      [MSG_LOOK] = on_take,   [MSG_PUT] = on_put,
		[MSG_WITHDRAW] = on_withdraw, [MSG_CLOSE] = on_close, [MSG_BIND] = on_bind,
	};
	struct object *object = find(pool, letter->head.subject, letter->head.serial);

	if (letter->head.kind == MSG_HOLD) {
		on_hold(pool, object, letter);
	} else if (object) {
		handlers[letter->head.kind](pool, object, letter);
		flow(pool, object);
		free_unless_held(pool, object);
	} else {
		pool_answer(pool, &letter->head, -EOWNERDEAD,
			    value_of_text("its last holder died while passing it on"));
		letter_free(letter);
	}
}

static void drop_requests_of_dead(sluice_pool *pool, struct letters *requests)
{
	for (struct letter *request = TAILQ_FIRST(requests), *next; request; request = next) {
		next = TAILQ_NEXT(request, link);
		if (pool_is_gone(pool, request->head.from)) {
			TAILQ_REMOVE(requests, request, link);
			letter_free(request);
		}
	}
}

static void mourn(struct entry *entry, void *pool)
{
	struct object *object = container_of(entry, struct object, entry);

	for (struct holder *holder = SLIST_FIRST(&object->holders), *next; holder; holder = next) {
		next = SLIST_NEXT(holder, link);
		if (!pool_is_gone(pool, holder->id))
			continue;
		if (holder->bound)
			end(object, -EOWNERDEAD, obituary(pool, holder->id));
		drop_holder(object, holder);
	}
	if (pool_is_gone(pool, entry->maker) && is_unborn(pool, entry->maker, entry->serial))
		end(object, -EOWNERDEAD, obituary(pool, entry->maker));
	drop_requests_of_dead(pool, &object->takers);
	drop_requests_of_dead(pool, &object->putters);
	flow(pool, object);
	free_unless_held(pool, object);
}

void store_mourn(sluice_pool *pool)
{
	table_walk(&pool->objects, mourn, pool);
}
