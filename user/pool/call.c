// SPDX-License-Identifier: MIT
/* Making calls. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "pool.h"

/* A call that is ready to go, to one process or to many. */
struct prepared_call {
	struct header header;
	struct value *value;
	const struct sluice_args *args;
};

static int find_function(const sluice_pool *pool, const char *name)
{
	for (int i = 0; pool->functions[i].name; i++)
		if (!strcmp(pool->functions[i].name, name))
			return i;
	return name == replace_function.name ? REPLACE_FUNCTION : -ENOENT;
}

static int pack(sluice_pool *pool, struct prepared_call *prepared)
{
	const struct sluice_args *args = prepared->args;
	size_t count = prepared->header.nr_passed,
	       size = args->size + count * sizeof(struct reference);
	char *end;

	for (size_t i = 0; i < count; i++)
		if (!pool_passed(args, i) || pool_passed(args, i)->pool != pool)
			return -EINVAL;
	if (!size)
		return 0;
	prepared->value = value_new(&pool->mailbox.heap, size);
	if (!prepared->value)
		return -ENOMEM;
	copy_bytes(prepared->value->data, args->data, args->size);
	end = prepared->value->data + args->size;
	for (size_t i = 0; i < count; i++)
		end = mempcpy(end, &pool_passed(args, i)->object, sizeof(struct reference));
	return 0;
}

/* Copies the arguments before the lock is taken, as they may be large. */
static int prepare(sluice_pool *pool, const char *name, const struct sluice_args *args,
		   unsigned int flags, struct prepared_call *out)
{
	static const struct sluice_args none;
	int function = pool_check(pool) ?: find_function(pool, name);

	args = args ?: &none;
	if (function < 0)
		return function;
	if (args->size > SLUICE_MAX_VALUE)
		return -EMSGSIZE;
	if (args->nr_futures > SLUICE_MAX_PASSED ||
	    args->nr_chans > SLUICE_MAX_PASSED - args->nr_futures)
		return -E2BIG;
	*out = (struct prepared_call){ .args = args,
				       .header = { .kind = MSG_CALL,
						   .flags = flags,
						   .detail = function,
						   .nr_futures = args->nr_futures,
						   .nr_passed = args->nr_futures +
								args->nr_chans } };
	return pack(pool, out);
}

/* Takes turns among equals. A worker calls on itself only if it is the only one. */
static int least_loaded(sluice_pool *pool)
{
	int first = pool_next_worker(pool, pool->next_worker) ?: pool_next_worker(pool, 0);
	unsigned int least = UINT32_MAX;
	int id = first, best = first;

	if (!first)
		return -ESRCH;
	do {
		unsigned int load = mailbox_peer(&pool->mailbox, id)->load;

		if (id != pool->mailbox.self && load < least) {
			least = load;
			best = id;
		}
		id = pool_next_worker(pool, id) ?: pool_next_worker(pool, 0);
	} while (least && id != first);
	return pool->next_worker = best;
}

static int choose(sluice_pool *pool, int where)
{
	if (where != SLUICE_ANY)
		return pool_knows(pool, where) ? where : -ESRCH;
	/* Answers that wait in the inbox would count as load. */
	while (pool_read(pool))
		;
	return least_loaded(pool);
}

/* Needs the lock. NULL if memory is short. The tickets after the call's are for what it passes. */
static sluice_future *dispatch(sluice_pool *pool, int where, struct prepared_call *prepared)
{
	bool transient = prepared->header.flags & MSG_TRANSIENT;
	struct message *message = message_new(&prepared->header, value_get(prepared->value));
	sluice_future *future = message ? future_new(pool, where, transient ? FETCHED : ENDED) :
					  NULL;

	if (!future) {
		message_free(message);
		return NULL;
	}
	future->holding = !transient;
	future->loading = future->progress == PENDING;
	mailbox_peer(&pool->mailbox, where)->load += future->loading;
	for (unsigned int i = 0; i < message->header.nr_passed; i++)
		future_pin(pool_passed(prepared->args, i), where, ++pool->last_serial);
	message->header.to = where;
	message->header.ticket = future->entry.serial;
	if (message->header.nr_passed || where == SLUICE_MASTER)
		message->header.flags |= MSG_URGENT;
	pool_send_message(pool, message);
	return future;
}

int pool_call(sluice_pool *pool, int where, const char *function, const struct sluice_args *args,
	      unsigned int flags, sluice_future **out)
{
	struct prepared_call prepared;
	int error = prepare(pool, function, args, flags, &prepared);

	if (error)
		return error;
	pool_lock(pool);
	where = choose(pool, where);
	if (where > 0) {
		*out = dispatch(pool, where, &prepared);
		where = *out ? where : -ENOMEM;
	}
	/* Only under the lock does a death mean that the call was never made. */
	if (where > 0 && flags & MSG_UNANSWERED)
		error = (*out)->error;
	pool_unlock(pool);
	value_put(prepared.value);
	if (where == pool->mailbox.self)
		run_nested(pool, (*out)->entry.serial);
	return where < 0 ? where : error;
}

int sluice_remotecall(sluice_pool *pool, int where, const char *function,
		      const struct sluice_args *args, sluice_future **out)
{
	return pool_call(pool, where, function, args, 0, out);
}

ssize_t sluice_remotecall_fetch(sluice_pool *pool, int where, const char *function,
				const struct sluice_args *args, void *buffer, size_t size,
				int64_t timeout)
{
	sluice_future *future;
	const void *value;
	ssize_t result = pool_call(pool, where, function, args, MSG_TRANSIENT, &future);

	if (result)
		return result;
	result = sluice_future_fetch(future, &value, timeout);
	if (result > 0 && (size_t)result > size)
		result = -EMSGSIZE;
	if (result > 0)
		copy_bytes(buffer, value, result);
	sluice_future_free(future);
	return result;
}

int sluice_remote_do(sluice_pool *pool, int where, const char *function,
		     const struct sluice_args *args)
{
	sluice_future *future = NULL;
	int error = pool_call(pool, where, function, args, MSG_TRANSIENT | MSG_UNANSWERED, &future);

	sluice_future_free(future);
	return error;
}

/* All share one deadline, even after a failure. Frees the futures. */
static int await_all(sluice_future **futures, size_t count, int64_t timeout)
{
	int64_t deadline = sluice_deadline(timeout);
	int first_error = 0, interruption = 0;

	for (size_t i = 0; i < count; i++) {
		int64_t left = timeout <= 0 ? timeout : MAX(deadline - sluice_now(), 1);

		if (!interruption)
			interruption = future_await(futures[i], ENDED, left);
		first_error = first_error ?: interruption ?: sluice_future_wait(futures[i], 0);
		sluice_future_free(futures[i]);
	}
	return first_error;
}

/* Returns how many calls were made. That is fewer than the workers if *@error is set. */
static size_t dispatch_to_all(sluice_pool *pool, struct prepared_call *prepared,
			      sluice_future **futures, int *error)
{
	size_t count = 0;

	for (int id = 0; (id = pool_next_worker(pool, id)); count++) {
		futures[count] = dispatch(pool, id, prepared);
		if (!futures[count]) {
			*error = -ENOMEM;
			break;
		}
	}
	return count;
}

int sluice_pool_everywhere(sluice_pool *pool, const char *function, const struct sluice_args *args,
			   int64_t timeout)
{
	SLUICE_DEFER_CANCEL();
	int64_t start = sluice_now();
	struct prepared_call prepared;
	sluice_future **futures;
	int error = prepare(pool, function, args, 0, &prepared), last_id;
	size_t count;

	if (error)
		return error;
	pool_lock(pool);
	last_id = pool->mailbox.last_id;
	futures = calloc(last_id, sizeof(*futures));
	count = futures ? dispatch_to_all(pool, &prepared, futures, &error) : 0;
	pool_unlock(pool);
	value_put(prepared.value);
	if (!futures)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		if (futures[i]->object.where == pool->mailbox.self)
			run_nested(pool, futures[i]->entry.serial);
	error = await_all(futures, count, timeout) ?: error;
	free(futures);
	if (pool->mailbox.self == SLUICE_MASTER && count)
		setup_record(pool,
			     &(struct setup_call){ prepared.header.detail, last_id,
						   sluice_now() - start },
			     error ? NULL : prepared.args);
	return error;
}
