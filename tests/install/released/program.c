// SPDX-License-Identifier: MIT
/* A program for 0.1.0, which passes each kind of struct between itself and the library. */
#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "sluice.h"

static void channels(void)
{
	struct sluice_message message;
	struct sluice_case cases[2] = {};
	struct sluice_chan_stat stat;
	sluice_chan *chan;
	char text[8];

	assert(!sluice_chan_create(NULL, 4, sizeof(text), 0, &chan));
	assert(!sluice_chan_reserve(chan, 3, &message, 0));
	memcpy(message.data, "hi", 3);
	assert(!sluice_chan_commit(chan, &message));
	assert(!sluice_chan_close(chan, "done"));
	assert(!sluice_chan_stat(chan, &stat));
	assert(stat.capacity == 4 && stat.length == 1 && !strcmp(stat.reason, "done"));
	cases[1] = sluice_case_take(chan, text, sizeof(text));
	assert(sluice_select(cases, 2, SLUICE_FOREVER) == 1);
	assert(cases[1].result == 3 && !strcmp(text, "hi"));
	sluice_chan_free(chan);
}

static void *fails(void *arg)
{
	return sluice_co_fail(-EIO, "on purpose");
}

static void *coroutines(void *arg)
{
	struct sluice_co_failure failure;
	sluice_co *co;

	assert(!sluice_co_spawn(fails, NULL, &co));
	assert(sluice_co_fetch(co, NULL, SLUICE_FOREVER) == -EIO);
	assert(sluice_co_why(co, &failure) && !strcmp(failure.message, "on purpose"));
	sluice_co_free(co);
	return NULL;
}

static int echo(struct sluice_call *call)
{
	assert(call->caller == SLUICE_MASTER);
	return sluice_return(call, call->args.data, call->args.size);
}

static void pools(void)
{
	static const struct sluice_function functions[] = { { "echo", echo }, {} };
	struct sluice_future_stat stat;
	sluice_future *future;
	const void *value;
	sluice_pool *pool;

	assert(!sluice_pool_create(functions, SLUICE_POOL_LOCAL, &pool));
	assert(sluice_pool_add(pool, 1) == 2);
	assert(!sluice_remotecall(pool, SLUICE_ANY, "echo", SLUICE_BYTES("hi", 3), &future));
	assert(sluice_future_fetch(future, &value, SLUICE_FOREVER) == 3 && !strcmp(value, "hi"));
	sluice_future_stat(future, &stat);
	assert(stat.where == 2 && stat.ended && !stat.error);
	sluice_future_free(future);
	sluice_pool_destroy(pool, SLUICE_FOREVER);
}

static void collectives(void)
{
	struct sluice_plan plan = { SLUICE_ALGO_RING, 2, 2 };
	struct sluice_step steps[4];
	int a = 6, b = 3, result;

	assert(!sluice_reduce_local(&result, &a, &b, 1, SLUICE_I32, SLUICE_XOR) && result == 5);
	assert(sluice_plan_steps(&plan, 0, 0, steps) == 2);
	assert(steps[1].kind == SLUICE_STEP_REDUCE && steps[1].peer == 1 && steps[1].count == 1);
}

int main(void)
{
	channels();
	assert(!sluice_co_run(1, coroutines, NULL));
	pools();
	collectives();
	puts("works");
	return 0;
}
