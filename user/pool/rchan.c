// SPDX-License-Identifier: MIT
/* Remote channels, as their holders see them: each operation is a request to where one lives. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "pool.h"

static bool ends_channel(int error)
{
	return error == -ECONNABORTED || error == -EOWNERDEAD;
}

/* A request that is given up is withdrawn, and counts if it has been met by then. */
static int conclude(sluice_future *answer, int64_t timeout)
{
	int error = future_await(answer, FETCHED, timeout);

	if (!error)
		return answer->error;
	pool_lock(answer->pool);
	future_tell(answer, MSG_WITHDRAW);
	pool_unlock(answer->pool);
	future_wait_uninterrupted(answer);
	return answer->error == -EAGAIN ? error : answer->error;
}

static void note_reason(sluice_rchan *chan, sluice_future *answer)
{
	pool_lock(answer->pool);
	if (chan->hold.progress != FETCHED)
		future_settle(&chan->hold, answer->error, value_get(answer->value));
	pool_unlock(answer->pool);
}

/* Returns the size of what comes back, which goes to @buffer. Takes over the count of @value. */
static ssize_t request(sluice_rchan *chan, enum message_kind kind, struct value *value,
		       void *buffer, size_t size, int64_t timeout)
{
	SLUICE_DEFER_CANCEL();
	struct header header = { .kind = kind, .detail = MIN(size, SLUICE_MAX_VALUE) };
	sluice_pool *pool = chan->hold.pool;
	sluice_future *answer;
	ssize_t result;

	if (pool_check(pool)) {
		value_put(value);
		return -ECHILD;
	}
	pool_lock(pool);
	answer = future_ask(pool, header, &chan->hold.object, value);
	pool_unlock(pool);
	if (!answer)
		return -ENOMEM;
	result = conclude(answer, timeout);
	if (ends_channel(result))
		note_reason(chan, answer);
	if (!result)
		result = kind == MSG_PEEK_SIZE ? answer->detail :
						 (ssize_t)value_size(answer->value);
	if (result > 0 && buffer)
		copy_bytes(buffer, answer->value->data, result);
	sluice_future_free(answer);
	return result;
}

int sluice_rchan_create(sluice_pool *pool, int where, size_t capacity, sluice_rchan **out)
{
	SLUICE_DEFER_CANCEL();
	struct header header = { .kind = MSG_OPEN, .to = where, .detail = capacity };
	sluice_future *hold;
	int error = pool_check(pool);

	if (error || capacity > SLUICE_MAX_CAPACITY)
		return error ?: -EINVAL;
	pool_lock(pool);
	error = pool_knows(pool, where) ? 0 : -ESRCH;
	hold = error ? NULL : future_ask(pool, header, NULL, NULL);
	pool_unlock(pool);
	if (!hold)
		return error ?: -ENOMEM;
	future_wait_uninterrupted(hold);
	error = hold->error;
	if (error) {
		sluice_future_free(hold);
		return error;
	}
	/* The request becomes the handle, whose next answer is the channel's failure. */
	pool_lock(pool);
	hold->holding = true;
	hold->progress = PENDING;
	pool_unlock(pool);
	*out = container_of(hold, sluice_rchan, hold);
	return 0;
}

static int put(sluice_rchan *chan, enum message_kind kind, const void *message, size_t size,
	       int64_t timeout)
{
	sluice_pool *pool = chan->hold.pool;
	int error = size > SLUICE_MAX_VALUE ? -EMSGSIZE : pool_check(pool);
	struct value *value = error ? NULL : value_copy(&pool->mailbox.heap, message, size);

	return value ? request(chan, kind, value, NULL, 0, timeout) : error ?: -ENOMEM;
}

int sluice_rchan_put(sluice_rchan *chan, const void *message, size_t size, int64_t timeout)
{
	return put(chan, MSG_PUT, message, size, timeout);
}

ssize_t sluice_rchan_take(sluice_rchan *chan, void *buffer, size_t size, int64_t timeout)
{
	return request(chan, MSG_TAKE, NULL, buffer, size, timeout);
}

ssize_t sluice_rchan_wait(sluice_rchan *chan, int64_t timeout)
{
	return request(chan, MSG_PEEK_SIZE, NULL, NULL, 0, timeout);
}

int sluice_rchan_close(sluice_rchan *chan, const char *error)
{
	struct value *reason = error ? value_of_text(error) : NULL;

	if (error && !reason)
		return -ENOMEM;
	return request(chan, MSG_CLOSE, reason, NULL, 0, SLUICE_FOREVER);
}

int sluice_rchan_bind(sluice_rchan *chan)
{
	return request(chan, MSG_BIND, NULL, NULL, 0, SLUICE_FOREVER);
}

const char *sluice_rchan_reason(sluice_rchan *chan)
{
	return value_data(sluice_load(&chan->hold.progress) == FETCHED ? chan->hold.value : NULL);
}

int sluice_rchan_where(const sluice_rchan *chan)
{
	return chan->hold.object.where;
}

sluice_rchan *sluice_rchan_keep(sluice_rchan *chan)
{
	sluice_future_keep(&chan->hold);
	return chan;
}

void sluice_rchan_free(sluice_rchan *chan)
{
	sluice_future_free((sluice_future *)chan);
}

/*
 * A select must do exactly one thing, so it cannot leave a put or a take waiting at the channel. It
 * tries with no timeout, then asks to be told when that side is ready, and only then tries again.
 * The question belongs to the handle, and stays open from one select to the next.
 */

static sluice_rchan *chan_of(const struct sluice_case *c)
{
	return (sluice_rchan *)(uintptr_t)c->state[1];
}

static bool may_be_ready(sluice_rchan *chan, enum rchan_side side)
{
	return !sluice_load(&chan->hold.polling[side]) ||
	       sluice_load(&chan->hold.progress) == FETCHED;
}

static void start_polling(sluice_future *hold, enum rchan_side side)
{
	struct header poll = { .kind = MSG_POLL, .detail = side, .ticket = hold->entry.serial };

	pool_lock(hold->pool);
	if (!hold->polling[side]) {
		sluice_store(&hold->polling[side], true);
		future_send(hold, &poll);
	}
	pool_unlock(hold->pool);
}

static ssize_t attempt(struct sluice_case *c, enum rchan_side side)
{
	sluice_rchan *chan = chan_of(c);
	ssize_t result = pool_check(c->object);

	if (result)
		return result;
	pool_lock(c->object);
	while (!may_be_ready(chan, side) && pool_read(c->object))
		;
	pool_unlock(c->object);
	if (!may_be_ready(chan, side))
		return SLUICE_NOT_YET;
	result = side == RCHAN_PUT ? put(chan, MSG_SELECT_PUT, c->data, c->size, 0) :
				     sluice_rchan_take(chan, c->data, c->size, 0);
	if (result != -EAGAIN)
		return result;
	start_polling(&chan->hold, side);
	return SLUICE_NOT_YET;
}

static ssize_t attempt_take(struct sluice_case *c)
{
	return attempt(c, RCHAN_TAKE);
}

static ssize_t attempt_put(struct sluice_case *c)
{
	return attempt(c, RCHAN_PUT);
}

static bool take_ready(struct sluice_case *c)
{
	return may_be_ready(chan_of(c), RCHAN_TAKE) || pool_has_message(c->object);
}

static bool put_ready(struct sluice_case *c)
{
	return may_be_ready(chan_of(c), RCHAN_PUT) || pool_has_message(c->object);
}

static struct sluice_case case_of(const struct sluice_case_ops *ops, sluice_rchan *chan, void *data,
				  size_t size)
{
	return (struct sluice_case){ .ops = ops,
				     .object = chan->hold.pool,
				     .data = data,
				     .size = size,
				     .state[1] = (uintptr_t)chan };
}

struct sluice_case sluice_case_rchan_take(sluice_rchan *chan, void *buffer, size_t size)
{
	static const struct sluice_case_ops ops = { POOL_CASE, .attempt = attempt_take,
						    .ready = take_ready };

	return case_of(&ops, chan, buffer, size);
}

struct sluice_case sluice_case_rchan_put(sluice_rchan *chan, const void *message, size_t size)
{
	static const struct sluice_case_ops ops = { POOL_CASE, .attempt = attempt_put,
						    .ready = put_ready };

	return case_of(&ops, chan, (void *)message, size);
}
