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
	struct header header = { .kind = MSG_OPEN, .to = where, .detail = capacity };
	sluice_future *hold;
	int error = pool_check(pool);

	if (error || capacity > SLUICE_MAX_CAPACITY)
		return error ?: -EINVAL;
	pool_lock(pool);
	hold = pool_knows(pool, where) ? future_ask(pool, header, NULL, NULL) : NULL;
	pool_unlock(pool);
	if (!hold)
		return -ESRCH;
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

int sluice_rchan_put(sluice_rchan *chan, const void *message, size_t size, int64_t timeout)
{
	sluice_pool *pool = chan->hold.pool;
	int error = size > SLUICE_MAX_VALUE ? -EMSGSIZE : pool_check(pool);
	struct value *value = error ? NULL : value_copy(&pool->mailbox.heap, message, size);

	return value ? request(chan, MSG_PUT, value, NULL, 0, timeout) : error ?: -ENOMEM;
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
	return request(chan, MSG_CLOSE, error ? value_of_text(error) : NULL, NULL, 0,
		       SLUICE_FOREVER);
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
