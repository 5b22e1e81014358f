// SPDX-License-Identifier: MIT
/* Running the calls that come in: on a worker's main thread, or on a thread of the master. */
#include <stdarg.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pool.h"
#include "thread.h"

struct running {
	struct sluice_call call;
	struct value *value, *reason;
};

/* Whose function this thread is in. */
static __thread sluice_pool *inside;

void *sluice_return_space(struct sluice_call *call, size_t size)
{
	struct running *running = container_of(call, struct running, call);

	value_put(running->value);
	running->value = size <= SLUICE_MAX_VALUE ? value_new(&call->pool->mailbox.heap, size) :
						    NULL;
	if (running->value)
		return running->value->data;
	errno = size <= SLUICE_MAX_VALUE ? ENOMEM : EMSGSIZE;
	return NULL;
}

int sluice_return(struct sluice_call *call, const void *value, size_t size)
{
	struct running *running = container_of(call, struct running, call);
	struct value *earlier = running->value;

	if (size > SLUICE_MAX_VALUE)
		return -EMSGSIZE;
	running->value = value_copy(&call->pool->mailbox.heap, value, size);
	value_put(earlier);
	return running->value ? 0 : -ENOMEM;
}

int sluice_fail(struct sluice_call *call, int error, const char *format, ...)
{
	struct running *running = container_of(call, struct running, call);
	char text[SLUICE_MAX_REASON + 1];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	value_put(running->reason);
	running->reason = value_of_text(text);
	return error;
}

/* The references to what is passed follow the caller's own bytes. */
static size_t data_size(const struct message *call)
{
	return value_size(call->value) - call->header.nr_passed * sizeof(struct reference);
}

/* At once, and not when the call's turn comes: by then the caller may be dead. */
static void adopt_passed(sluice_pool *pool, struct message *call)
{
	const char *next = value_data(call->value) + data_size(call);
	sluice_future **passed = pool_need(pool, calloc(call->header.nr_passed, sizeof(*passed)));
	struct reference object;

	for (unsigned int i = 0; passed && i < call->header.nr_passed;
	     i++, next += sizeof(object)) {
		memcpy(&object, next, sizeof(object));
		passed[i] = future_adopt(pool, &object, call->header.from,
					 call->header.ticket + 1 + i);
	}
	call->extra = passed;
	if (pool->mailbox.out_of_memory)
		call->header.error = -ENOMEM;
}

static void free_call(struct message *call)
{
	sluice_future **passed = call->extra;

	for (unsigned int i = 0; passed && i < call->header.nr_passed; i++)
		if (passed[i])
			future_put(passed[i]);
	free(passed);
	message_free(call);
}

static struct message *dequeue(sluice_pool *pool, struct message *call)
{
	if (call) {
		TAILQ_REMOVE(&pool->calls, call, link);
		sluice_store(&pool->nr_calls, pool->nr_calls - 1);
	}
	return call;
}

/* The caller would take these for errors of its wait, and wait again. */
static int as_failure(int result)
{
	if (result > 0 || result <= SLUICE_NOT_YET || result == -EAGAIN || result == -ETIMEDOUT ||
	    result == -EINTR)
		return -EREMOTEIO;
	return result;
}

static const struct sluice_function *function_of(sluice_pool *pool, const struct header *call)
{
	return call->detail == REPLACE_FUNCTION ? &replace_function :
						  &pool->functions[call->detail];
}

static int invoke(sluice_pool *pool, const struct message *call, struct running *running)
{
	const struct header *header = &call->header;
	sluice_future **passed = call->extra;
	sluice_pool *outer = inside;
	int error;

	running->call = (struct sluice_call){
		pool,
		{ value_data(call->value), data_size(call), passed, header->nr_futures,
		  passed ? (sluice_rchan **)passed + header->nr_futures : NULL,
		  header->nr_passed - header->nr_futures },
		header->from
	};
	inside = pool;
	error = as_failure(function_of(pool, header)->run(&running->call));
	inside = outer;
	/* A worker may be killed at any time after its answer. */
	if (__fpending(stdout))
		fflush(stdout);
	return error;
}

/* Called without the lock, and returns with it. */
static void run(sluice_pool *pool, struct message *call)
{
	const struct header *header = &call->header;
	struct running running = {};
	int error = header->error ?: invoke(pool, call, &running);
	struct value *value = error ? running.reason : running.value;

	value_put(error ? running.value : running.reason);
	if (error && header->flags & MSG_UNANSWERED)
		fprintf(stderr, "sluice: %s failed in process %d: %s\n",
			function_of(pool, header)->name, pool->mailbox.self,
			value ? value_data(value) : sluice_strerror(error));
	pool_lock(pool);
	if (header->flags & MSG_UNANSWERED)
		value_put(value);
	else if (header->flags & MSG_TRANSIENT)
		pool_answer(pool, header, error, value);
	else
		store_end_call(pool, header, error, value);
	free_call(call);
}

static void *run_for_master(void *context)
{
	sluice_pool *pool = context;
	struct message *call;

	pool_lock(pool);
	while ((call = dequeue(pool, TAILQ_FIRST(&pool->calls)))) {
		pool_unlock(pool);
		run(pool, call);
	}
	pool->runner_busy = false;
	pool_unlock(pool);
	return NULL;
}

static void start_runner(sluice_pool *pool)
{
	if (pool->runner_busy)
		return;
	if (pool->has_runner)
		pthread_join(pool->runner, NULL);
	pool->has_runner = !pool_thread(&pool->runner, "pool-runner", run_for_master, pool);
	pool->runner_busy = pool->has_runner;
	pool->mailbox.out_of_memory |= !pool->has_runner;
}

void run_enqueue(sluice_pool *pool, struct message *message)
{
	if (message->header.kind == MSG_CALL && !(message->header.flags & MSG_TRANSIENT))
		store_begin_call(pool, &message->header);
	if (message->header.nr_passed && !message->header.error)
		adopt_passed(pool, message);
	TAILQ_INSERT_TAIL(&pool->calls, message, link);
	sluice_store(&pool->nr_calls, pool->nr_calls + 1);
	pool->changed = true;
	if (pool->mailbox.self == SLUICE_MASTER)
		start_runner(pool);
}

void run_nested(sluice_pool *pool, uint64_t ticket)
{
	struct message *call;

	if (inside != pool)
		return;
	pool_lock(pool);
	TAILQ_FOREACH_REVERSE(call, &pool->calls, message_queue, link)
	if (call->header.from == pool->mailbox.self && call->header.ticket == ticket)
		break;
	if (dequeue(pool, call)) {
		pool_unlock(pool);
		run(pool, call);
	}
	pool_unlock(pool);
}

void run_discard(sluice_pool *pool)
{
	while (!TAILQ_EMPTY(&pool->calls))
		free_call(dequeue(pool, TAILQ_FIRST(&pool->calls)));
}

static ssize_t attempt_call(struct sluice_case *c)
{
	sluice_pool *pool = c->object;

	pool_lock(pool);
	while (!pool->nr_calls && pool_read(pool))
		;
	c->data = dequeue(pool, TAILQ_FIRST(&pool->calls));
	pool_unlock(pool);
	return c->data ? 0 : SLUICE_NOT_YET;
}

static bool call_ready(struct sluice_case *c)
{
	sluice_pool *pool = c->object;

	return sluice_load(&pool->nr_calls) || pool_has_message(pool);
}

static bool has_sent_all(void *context)
{
	sluice_pool *pool = context;
	bool left;

	pool_lock(pool);
	left = mailbox_flush(&pool->mailbox);
	pool_unlock(pool);
	return !left;
}

static _Noreturn void exit_worker(sluice_pool *pool)
{
	fflush(NULL);
	while (sluice_poll_until(has_sent_all, pool, SLUICE_NEVER))
		;
	/* The service thread must not leave a message half sent. */
	pool_lock(pool);
	/* The program's exit handlers are the master's to run. */
	_exit(EXIT_SUCCESS);
}

_Noreturn void run_worker(struct mailbox *mailbox, const void *functions)
{
	static const struct sluice_case_ops ops = { POOL_CASE, .attempt = attempt_call,
						    .ready = call_ready };
	sluice_pool pool = { .mailbox = *mailbox, .functions = functions };
	struct sluice_case next = { .ops = &ops, .object = &pool };
	int error = service_start(&pool);

	if (error) {
		fprintf(stderr, "sluice: worker %d cannot start: %s\n", mailbox->self,
			sluice_strerror(error));
		_exit(EXIT_FAILURE);
	}
	for (;;) {
		if (sluice_await(&next, SLUICE_FOREVER))
			continue;
		if (((struct message *)next.data)->header.kind == MSG_EXIT)
			exit_worker(&pool);
		run(&pool, next.data);
		pool_unlock(&pool);
	}
}
