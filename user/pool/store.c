// SPDX-License-Identifier: MIT
/* The futures' values and the remote channels that live in this process. */
#include <stdlib.h>

#include "pool.h"

struct holder {
	SLIST_ENTRY(holder) link;
	int id;
	bool bound;
};

/* It lives as long as it has a holder. Messages are requests that await their answer. */
struct object {
	struct entry entry;
	SLIST_HEAD(, holder) holders; /* one for each handle */
	struct message_queue takers;  /* or those who wait for the call to end */
	bool ended;
	int error;
	struct value *value; /* or the reason for @error */

	/* A channel's */
	struct message_queue pollers;
	struct message_queue buffered, putters;
	size_t length, capacity;
};

static struct object *find(sluice_pool *pool, int whence, uint64_t serial)
{
	return (struct object *)table_find(&pool->objects, whence, serial);
}

static struct object *create(sluice_pool *pool, int whence, uint64_t serial)
{
	struct object *object = pool_need(pool, malloc(sizeof(*object)));

	if (!object)
		return NULL;
	*object = (struct object){};
	TAILQ_INIT(&object->pollers);
	TAILQ_INIT(&object->takers);
	TAILQ_INIT(&object->buffered);
	TAILQ_INIT(&object->putters);
	if (table_add(&pool->objects, &object->entry, whence, serial))
		return object;
	free(object);
	return pool_need(pool, NULL);
}

static void free_unless_held(sluice_pool *pool, struct object *object)
{
	if (!SLIST_EMPTY(&object->holders))
		return;
	table_remove(&pool->objects, &object->entry);
	messages_free(&object->takers);
	messages_free(&object->pollers);
	messages_free(&object->buffered);
	messages_free(&object->putters);
	value_put(object->value);
	free(object);
}

static void add_holder(sluice_pool *pool, struct object *object, int id)
{
	struct holder *holder = pool_need(pool, malloc(sizeof(*holder)));

	if (!holder)
		return;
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
static bool is_not_yet_created(sluice_pool *pool, int whence, uint64_t serial)
{
	return serial > mailbox_peer(&pool->mailbox, whence)->last_serial;
}

static struct object *create_for_request(sluice_pool *pool, const struct header *header)
{
	struct object *object = find(pool, header->from, header->ticket);

	if (!object)
		object = create(pool, header->from, header->ticket);
	mailbox_peer(&pool->mailbox, header->from)->last_serial = header->ticket;
	if (object)
		add_holder(pool, object, header->from);
	return object;
}

static void reply(sluice_pool *pool, struct message *request, int error, struct value *value)
{
	pool_answer(pool, &request->header, error, value_get(value));
	message_free(request);
}

static void report_end(sluice_pool *pool, struct object *object, const struct header *request)
{
	struct header answer = { .kind = MSG_ANSWER,
				 .to = request->from,
				 .ticket = request->ticket,
				 .error = object->error };

	if (request->kind != MSG_FETCH && value_size(object->value) > PIECE_SIZE)
		answer.flags = MSG_WITHHELD;
	pool_send(pool, &answer, answer.flags ? NULL : value_get(object->value));
}

static void report_size(sluice_pool *pool, struct message *request, size_t size)
{
	struct header answer = { .kind = MSG_ANSWER,
				 .to = request->header.from,
				 .ticket = request->header.ticket,
				 .detail = size };

	pool_send(pool, &answer, NULL);
	message_free(request);
}

/* Answers the first taker with @message, which is the first of its queue. */
static void offer(sluice_pool *pool, struct object *object, struct message *message)
{
	struct message *taker = messages_pop(&object->takers);
	size_t size = value_size(message->value);

	if (taker->header.kind == MSG_PEEK_SIZE) {
		report_size(pool, taker, size);
	} else if (size > (size_t)taker->header.detail) {
		reply(pool, taker, -EMSGSIZE, NULL);
	} else if (object->length) {
		reply(pool, taker, 0, message->value);
		message_free(messages_pop(&object->buffered));
		object->length--;
	} else {
		reply(pool, taker, 0, message->value);
		reply(pool, messages_pop(&object->putters), 0, NULL);
	}
}

static bool is_ready(const struct object *object, enum rchan_side side)
{
	if (side == RCHAN_PUT)
		return object->ended || object->length < object->capacity;
	return object->ended || object->length || !TAILQ_EMPTY(&object->putters);
}

static void answer_pollers(sluice_pool *pool, struct object *object)
{
	for (struct message *poll = TAILQ_FIRST(&object->pollers), *next; poll; poll = next) {
		struct header ready = { .kind = MSG_READY,
					.to = poll->header.from,
					.ticket = poll->header.ticket,
					.detail = poll->header.detail };

		next = TAILQ_NEXT(poll, link);
		if (!is_ready(object, ready.detail))
			continue;
		pool_send(pool, &ready, NULL);
		TAILQ_REMOVE(&object->pollers, poll, link);
		message_free(poll);
	}
}

/* Answers every request that can be answered. A future is a channel that only ever ends. */
static void answer_waiters(sluice_pool *pool, struct object *object)
{
	struct message *message;

	/* First, so that a select which follows a put that has returned sees its message. */
	answer_pollers(pool, object);
	while (object->ended && (message = messages_pop(&object->putters)))
		reply(pool, message, object->error, object->value);
	while (!TAILQ_EMPTY(&object->takers) &&
	       (message = TAILQ_FIRST(&object->buffered) ?: TAILQ_FIRST(&object->putters)))
		offer(pool, object, message);
	while (object->length < object->capacity && (message = messages_pop(&object->putters))) {
		pool_answer(pool, &message->header, 0, NULL);
		TAILQ_INSERT_TAIL(&object->buffered, message, link);
		object->length++;
	}
	while (object->ended && (message = messages_pop(&object->takers))) {
		report_end(pool, object, &message->header);
		message_free(message);
	}
	answer_pollers(pool, object);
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

void store_begin_call(sluice_pool *pool, const struct header *call)
{
	create_for_request(pool, call);
}

void store_end_call(sluice_pool *pool, const struct header *call, int error, struct value *value)
{
	struct object *object = find(pool, call->from, call->ticket);

	if (!object) {
		value_put(value);
		return;
	}
	end(object, error, value);
	report_end(pool, object, call);
	answer_waiters(pool, object);
}

void store_add_value(sluice_pool *pool, const sluice_future *future)
{
	struct object *object = create(pool, future->object.whence, future->object.serial);

	if (!object)
		return;
	add_holder(pool, object, pool->mailbox.self);
	end(object, future->error, value_get(future->value));
}

/* Takes out of @requests the first that came from the same future or handle as @header. */
static struct message *remove_request(struct message_queue *requests, const struct header *header)
{
	struct message *request;

	TAILQ_FOREACH(request, requests, link) {
		if (request->header.from == header->from &&
		    request->header.ticket == header->ticket) {
			TAILQ_REMOVE(requests, request, link);
			break;
		}
	}
	return request;
}

void store_open(sluice_pool *pool, struct message *message)
{
	struct object *object = create_for_request(pool, &message->header);

	if (object)
		object->capacity = message->header.detail;
	reply(pool, message, 0, NULL);
}

static void on_release(sluice_pool *pool, struct object *object, struct message *message)
{
	struct holder *holder = find_holder(object, message->header.from);
	struct message *poll;

	while ((poll = remove_request(&object->pollers, &message->header)))
		message_free(poll);
	if (holder)
		drop_holder(object, holder);
	message_free(message);
}

static void on_take(sluice_pool *pool, struct object *object, struct message *message)
{
	TAILQ_INSERT_TAIL(&object->takers, message, link);
}

static void on_put(sluice_pool *pool, struct object *object, struct message *message)
{
	if (message->header.kind == MSG_SELECT_PUT && !object->capacity)
		reply(pool, message, -EINVAL, NULL);
	else if (message->header.error)
		reply(pool, message, message->header.error, NULL);
	else
		TAILQ_INSERT_TAIL(&object->putters, message, link);
}

static void on_poll(sluice_pool *pool, struct object *object, struct message *message)
{
	TAILQ_INSERT_TAIL(&object->pollers, message, link);
}

/* If the request is no longer here, its answer is already on the way. */
static void on_withdraw(sluice_pool *pool, struct object *object, struct message *message)
{
	struct message *request = remove_request(&object->takers, &message->header) ?:
					  remove_request(&object->putters, &message->header);

	if (request)
		reply(pool, request, -EAGAIN, NULL);
	message_free(message);
}

static void on_close(sluice_pool *pool, struct object *object, struct message *message)
{
	end(object, message->value ? -ECONNABORTED : -EPIPE, value_get(message->value));
	reply(pool, message, 0, NULL);
}

/* The newest holder is the first to be dropped, so a binding lasts while the process has any handle. */
static void on_bind(sluice_pool *pool, struct object *object, struct message *message)
{
	struct holder *holder;

	SLIST_FOREACH(holder, &object->holders, link)
		holder->bound |= holder->id == message->header.from;
	reply(pool, message, 0, NULL);
}

static void on_hold(sluice_pool *pool, struct object *object, struct message *message)
{
	struct header *header = &message->header;
	struct header unpin = { .kind = MSG_ANSWER,
				.flags = MSG_URGENT,
				.to = header->detail,
				.ticket = header->ticket };

	if (!object && is_not_yet_created(pool, header->subject, header->serial) &&
	    !pool_is_gone(pool, header->subject))
		object = create(pool, header->subject, header->serial);
	if (object)
		add_holder(pool, object, header->from);
	pool_send(pool, &unpin, NULL);
	message_free(message);
}

void store_handle(sluice_pool *pool, struct message *message)
{
	static void (*const handlers[])(sluice_pool *, struct object *, struct message *) = {
		[MSG_RELEASE] = on_release,   [MSG_WATCH] = on_take,	 [MSG_FETCH] = on_take,
		[MSG_TAKE] = on_take,	      [MSG_PEEK_SIZE] = on_take, [MSG_PUT] = on_put,
		[MSG_WITHDRAW] = on_withdraw, [MSG_CLOSE] = on_close,	 [MSG_BIND] = on_bind,
		[MSG_SELECT_PUT] = on_put,    [MSG_POLL] = on_poll,
	};
	struct object *object = find(pool, message->header.subject, message->header.serial);

	if (message->header.kind == MSG_HOLD) {
		on_hold(pool, object, message);
	} else if (object) {
		handlers[message->header.kind](pool, object, message);
		answer_waiters(pool, object);
		free_unless_held(pool, object);
	} else {
		pool_answer(pool, &message->header, -EOWNERDEAD,
			    value_of_text("its last holder died while passing it on"));
		message_free(message);
	}
}

static void drop_requests_of_dead(sluice_pool *pool, struct message_queue *requests)
{
	for (struct message *request = TAILQ_FIRST(requests), *next; request; request = next) {
		next = TAILQ_NEXT(request, link);
		if (pool_is_gone(pool, request->header.from)) {
			TAILQ_REMOVE(requests, request, link);
			message_free(request);
		}
	}
}

static void on_death(struct entry *entry, void *pool)
{
	struct object *object = container_of(entry, struct object, entry);

	for (struct holder *holder = SLIST_FIRST(&object->holders), *next; holder; holder = next) {
		next = SLIST_NEXT(holder, link);
		if (!pool_is_gone(pool, holder->id))
			continue;
		if (holder->bound)
			end(object, -EOWNERDEAD, death_reason(pool, holder->id));
		drop_holder(object, holder);
	}
	if (pool_is_gone(pool, entry->maker) &&
	    is_not_yet_created(pool, entry->maker, entry->serial))
		end(object, -EOWNERDEAD, death_reason(pool, entry->maker));
	drop_requests_of_dead(pool, &object->takers);
	drop_requests_of_dead(pool, &object->putters);
	drop_requests_of_dead(pool, &object->pollers);
	answer_waiters(pool, object);
	free_unless_held(pool, object);
}

void store_on_death(sluice_pool *pool)
{
	table_walk(&pool->objects, on_death, pool);
}
