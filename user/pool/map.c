// SPDX-License-Identifier: MIT
/*
 * Parallel map and map-reduce. A worker has one call at a time, so nothing ever waits behind a
 * long one while another worker is idle, and a crash fails only the input that caused it.
 */
#include <stdlib.h>
#include <string.h>

#include "pool.h"

/*
 * The inputs are the leaves of a binary tree that depends only on their number, so a reduction
 * gives the same result in every run. Each subtree is known by its first leaf.
 */
struct job {
	sluice_pool *pool;
	const char *map, *reduce;
	const struct iovec *inputs;
	size_t count, next;
	sluice_future **results; /* by subtree */
	size_t *spans;		 /* the leaves under each that has ended; 0 while it runs */
	size_t *pairs, nr_pairs; /* left subtrees that have ended, as has their sibling */
	sluice_future *failure;	 /* that stopped a reduction */

	/* By worker */
	int nr_workers, *workers;
	sluice_future **running;
	struct task {
		size_t first, span;
	} * tasks;
};

static int start_map(struct job *job, int worker, struct task *task)
{
	const struct iovec *input = &job->inputs[job->next];

	*task = (struct task){ job->next++, 1 };
	/* A map's results come back at once: on the worker, a later crash would lose them. */
	return pool_call(job->pool, worker, job->map, SLUICE_BYTES(input->iov_base, input->iov_len),
			 job->reduce ? 0 : MSG_TRANSIENT, &job->results[task->first]);
}

static int start_reduce(struct job *job, int worker, struct task *task)
{
	size_t left = job->pairs[--job->nr_pairs], span = job->spans[left];
	sluice_future *halves[] = { job->results[left], job->results[left + span] };
	struct sluice_args args = { .futures = halves, .nr_futures = 2 };
	int error;

	*task = (struct task){ left, 2 * span };
	job->spans[left] = 0;
	job->results[left] = job->results[left + span] = NULL;
	error = sluice_remotecall(job->pool, worker, job->reduce, &args, &job->results[left]);
	sluice_future_free(halves[0]);
	sluice_future_free(halves[1]);
	return error;
}

static bool is_alive(sluice_pool *pool, int id)
{
	bool gone;

	pool_lock(pool);
	gone = pool_is_gone(pool, id);
	pool_unlock(pool);
	return !gone;
}

/* Replaces the worker if it has died. Returns its id, or 0 if there is none to be had. */
static int living_worker(struct job *job, int i)
{
	while (job->workers[i] && !is_alive(job->pool, job->workers[i])) {
		int id = pool_replace_worker(job->pool, job->workers[i]);

		job->workers[i] = id > 0 ? id : 0;
	}
	return job->workers[i];
}

/* Reductions go first, so that few values are kept at a time. */
static int start_calls(struct job *job)
{
	for (int i = 0; i < job->nr_workers && (job->nr_pairs || job->next < job->count); i++) {
		struct task *task = &job->tasks[i];
		int error;

		if (job->running[i] || !living_worker(job, i))
			continue;
		error = (job->nr_pairs ? start_reduce : start_map)(job, job->workers[i], task);
		if (error)
			return error;
		job->running[i] = job->results[task->first];
	}
	return 0;
}

static void pair_with_sibling(struct job *job, struct task task)
{
	while (task.span < job->count && (task.first ^ task.span) >= job->count)
		task.span *= 2;
	job->spans[task.first] = task.span;
	if (task.span < job->count && job->spans[task.first ^ task.span] == task.span)
		job->pairs[job->nr_pairs++] = task.first & ~task.span;
}

static int finish(struct job *job, int i)
{
	sluice_future *future = job->running[i];
	int error = sluice_future_wait(future, 0);

	job->running[i] = NULL;
	if (error)
		living_worker(job, i);
	if (!job->reduce) {
		pool_lock(job->pool);
		future_move_here(future);
		pool_unlock(job->pool);
		return 0;
	}
	if (error)
		job->failure = sluice_future_keep(future);
	else
		pair_with_sibling(job, job->tasks[i]);
	return error;
}

static int drive(struct job *job)
{
	int refusal = 0;

	for (;;) {
		struct sluice_case any;
		ssize_t ended;
		int error;

		/* If a call cannot be made, those that were still run to their end. */
		refusal = refusal ?: start_calls(job);
		any = sluice_case_futures(job->running, job->nr_workers);
		if (!any.ops)
			return refusal ?: job->nr_pairs || job->next < job->count ? -ESRCH : 0;
		ended = sluice_await(&any, SLUICE_FOREVER);
		error = ended < 0 ? ended : finish(job, ended);
		if (error && error != -EINTR)
			return error;
	}
}

/* A worker that maps is busy with that, and takes a share only if it is alone. */
static int list_workers_and_drive(struct job *job, int room)
{
	int listed = sluice_pool_workers(job->pool, job->workers, room);

	job->nr_workers = listed < room ? listed : room;
	for (int i = 0; i < job->nr_workers && job->nr_workers > 1; i++)
		if (job->workers[i] == job->pool->mailbox.self)
			job->workers[i] = 0;
	return drive(job);
}

static int run(struct job *job)
{
	int room = sluice_pool_workers(job->pool, NULL, 0), error = -ENOMEM;

	if (room <= 0)
		return room ?: -ESRCH;
	job->workers = calloc(room, sizeof(*job->workers));
	job->running = calloc(room, sizeof(*job->running));
	job->tasks = calloc(room, sizeof(*job->tasks));
	if (job->workers && job->running && job->tasks)
		error = list_workers_and_drive(job, room);
	free(job->workers);
	free(job->running);
	free(job->tasks);
	return error;
}

int sluice_pool_map(sluice_pool *pool, const char *function, const struct iovec *inputs,
		    size_t count, sluice_future **results)
{
	SLUICE_DEFER_CANCEL();
	struct job job = {
		.pool = pool, .map = function, .inputs = inputs, .count = count, .results = results
	};
	int error, failure = 0;

	if (!count)
		return 0;
	memset(results, 0, count * sizeof(*results));
	error = run(&job);
	for (size_t i = 0; i < count && results[i] && !failure; i++)
		failure = sluice_future_wait(results[i], 0);
	return failure == -EAGAIN ? error : failure ?: error;
}

int sluice_pool_mapreduce(sluice_pool *pool, const char *map, const char *reduce,
			  const struct iovec *inputs, size_t count, sluice_future **out)
{
	SLUICE_DEFER_CANCEL();
	struct job job = {
		.pool = pool, .map = map, .reduce = reduce, .inputs = inputs, .count = count
	};
	int error = -ENOMEM;

	*out = NULL;
	if (!count || !reduce)
		return -EINVAL;
	job.results = calloc(count, sizeof(*job.results));
	job.spans = calloc(count, sizeof(*job.spans));
	job.pairs = calloc(count, sizeof(*job.pairs));
	if (job.results && job.spans && job.pairs)
		error = run(&job);
	*out = error ? job.failure : sluice_future_keep(job.results[0]);
	for (size_t i = 0; i < job.next; i++)
		sluice_future_free(job.results[i]);
	free(job.results);
	free(job.spans);
	free(job.pairs);
	return error;
}
