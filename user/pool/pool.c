// SPDX-License-Identifier: MIT
/* A pool's life, and its members'. */
#include "pool.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gateway.h"
#include "launch.h"

/* The one pool that spans ranks. MPI takes an exit without a farewell for a crash. */
static sluice_pool *spanning;

/* Returns only in rank 0, or with an error. */
static int span(sluice_pool *pool, const struct transport *transport)
{
	int error;

	launch_claim();
	error = gateway_start(&pool->local, transport, &pool->gateway);
	if (error || pool->local.rank == 0)
		return error;
	gateway_join(pool->gateway);
	pool_supervisor_stop(&pool->supervisor);
	_exit(EXIT_SUCCESS);
}

static void stop_gateway(sluice_pool *pool)
{
	struct message_queue *backlog = &mailbox_peer(&pool->mailbox, GATEWAY)->backlog;
	struct header stop = { .kind = MSG_STOP, .to = GATEWAY };

	if (!pool->gateway)
		return;
	mailbox_send(&pool->mailbox, message_new(&stop, NULL));
	for (; !TAILQ_EMPTY(backlog); mailbox_flush(&pool->mailbox))
		usleep(BACKLOG_NAP_US);
	gateway_join(pool->gateway);
	pool->gateway = NULL;
	spanning = NULL;
}

static void end_spanning(void)
{
	sluice_pool *pool = spanning;

	if (!pool || pool_check(pool))
		return;
	pool_lock(pool);
	pool_shut_down(pool);
	stop_gateway(pool);
	pool_unlock(pool);
}

/* The supervisor is forked before MPI is even loaded, so that no worker has any of its state. */
static int join_ranks(sluice_pool *pool, const struct launch *launch)
{
	const struct transport *transport = launch_transport(launch);
	int error = transport ? span(pool, transport) : -ELIBACC;

	if (!error) {
		spanning = pool;
		atexit(end_spanning);
	}
	return error;
}

void pool_free(sluice_pool *pool)
{
	table_destroy(&pool->futures);
	table_destroy(&pool->objects);
	mailbox_destroy(&pool->mailbox);
	local_rank_destroy(&pool->local);
	free(pool);
}

int sluice_pool_create(const struct sluice_function *functions, unsigned int flags,
		       sluice_pool **out)
{
	struct launch launch = flags ? (struct launch){ .ranks = 1 } : launch_detect();
	sluice_pool *pool;
	int error;

	if (!functions || flags & ~SLUICE_POOL_LOCAL)
		return -EINVAL;
	pool = calloc(1, sizeof(*pool));
	if (!pool)
		return -ENOMEM;
	pool->functions = functions;
	pool->last_spawned = SLUICE_MASTER;
	pool->local = (struct local_rank){ .rank = launch.rank, .ranks = launch.ranks };
	error = pool_supervisor_start(&pool->supervisor, &pool->local, run_worker, functions);
	if (error) {
		free(pool);
		return error;
	}
	mailbox_init(&pool->mailbox, &pool->local, SLUICE_MASTER, pool->local.master_inbox,
		     MASTER_INDEX);
	error = (launch.ranks > 1 ? join_ranks(pool, &launch) : 0) ?: service_start(pool);
	if (error) {
		stop_gateway(pool);
		pool_supervisor_stop(&pool->supervisor);
		pool_free(pool);
		return error;
	}
	*out = pool;
	return 0;
}

static int check_master(const sluice_pool *pool)
{
	return pool_check(pool) ?: pool->mailbox.self == SLUICE_MASTER ? 0 : -EPERM;
}

static void command_supervisor(sluice_pool *pool, struct header header, int worker)
{
	header.to = SUPERVISOR;
	header.rank = rank_of(&pool->local, worker);
	header.subject = worker;
	pool_send(pool, &header, NULL);
}

/* Needs the lock. The future is never answered, so it ends with the worker. */
static sluice_future *ask_to_exit(sluice_pool *pool, int id)
{
	return future_ask(pool, (struct header){ .kind = MSG_EXIT, .to = id }, NULL, NULL);
}

static void wait_for_exit(sluice_future *exit_future, int64_t deadline)
{
	int error = -EINTR;

	for (int64_t left; error == -EINTR && (left = deadline - sluice_now()) > 0;)
		error = future_await(exit_future, FETCHED, left);
	if (error)
		sluice_pool_signal(exit_future->pool, exit_future->object.where, SIGKILL);
	future_wait_uninterrupted(exit_future);
	sluice_future_free(exit_future);
}

/* Removes the workers from @first to @last, all at once. Returns how many there were. */
static int remove_range(sluice_pool *pool, int first, int last, int64_t timeout)
{
	sluice_future **exit_futures = pool_must(calloc(last - first + 2, sizeof(*exit_futures)));
	int64_t deadline = sluice_deadline(timeout);
	int count = 0;

	pool_lock(pool);
	for (int id = first - 1; (id = pool_next_worker(pool, id)) && id <= last;)
		exit_futures[count++] = ask_to_exit(pool, id);
	pool_unlock(pool);
	for (int i = 0; i < count; i++)
		wait_for_exit(exit_futures[i], deadline);
	free(exit_futures);
	return count;
}

int sluice_pool_remove(sluice_pool *pool, int id, int64_t timeout)
{
	int error = check_master(pool);

	if (error)
		return error;
	return id > SLUICE_MASTER && remove_range(pool, id, id, timeout) ? 0 : -ESRCH;
}

void sluice_pool_destroy(sluice_pool *pool, int64_t timeout)
{
	bool last;

	if (!pool || check_master(pool))
		return;
	if (timeout)
		remove_range(pool, SLUICE_MASTER + 1, pool->last_spawned, timeout);
	service_stop(pool);
	pool_lock(pool);
	run_discard(pool);
	pool_shut_down(pool);
	stop_gateway(pool);
	pool_unlock(pool);
	pool_supervisor_stop(&pool->supervisor);
	if (pool->has_runner && !pthread_equal(pool->runner, pthread_self()))
		pthread_join(pool->runner, NULL);

	pool_lock(pool);
	pool->destroyed = true;
	last = !pool->futures.count;
	pool_unlock(pool);
	if (last)
		pool_free(pool);
}

static unsigned int default_count(const sluice_pool *pool)
{
	return pool->local.ranks > 1 ? (unsigned int)pool->local.ranks : sluice_cpus();
}

/* Connects at once, so that a shortage of descriptors is this call's error. Frees @spawn. */
static int finish_spawn(sluice_pool *pool, sluice_future *spawn, int id)
{
	int error;

	future_wait_uninterrupted(spawn);
	error = spawn->error;
	sluice_future_free(spawn);
	pool_lock(pool);
	if (pool->mailbox.last_id < id)
		pool->mailbox.last_id = id;
	if (!error && rank_of(&pool->local, id) == 0)
		error = mailbox_connect(&pool->mailbox, mailbox_peer(&pool->mailbox, id));
	pool_unlock(pool);
	return error;
}

int sluice_pool_add(sluice_pool *pool, unsigned int count)
{
	int error = check_master(pool), first;
	sluice_future **spawns;

	if (error)
		return error;
	count = count ?: default_count(pool);
	if (count > (uint64_t)SLUICE_MAX_WORKERS * pool->local.ranks)
		return -EUSERS;
	spawns = pool_must(calloc(count, sizeof(*spawns)));
	pool_lock(pool);
	first = pool->last_spawned + 1;
	for (unsigned int i = 0; i < count; i++) {
		spawns[i] = future_new(pool, SUPERVISOR, FETCHED);
		command_supervisor(
			pool,
			(struct header){ .kind = MSG_SPAWN, .ticket = spawns[i]->entry.serial },
			++pool->last_spawned);
	}
	pool_unlock(pool);
	for (unsigned int i = 0; i < count; i++) {
		int outcome = finish_spawn(pool, spawns[i], first + i);

		error = error ?: outcome;
	}
	free(spawns);
	if (error)
		remove_range(pool, first, first + count - 1, 0);
	return error ?: first;
}

int sluice_pool_signal(sluice_pool *pool, int id, int signal)
{
	int error = check_master(pool);

	if (error || signal < 0 || signal >= NSIG)
		return error ?: -EINVAL;
	pool_lock(pool);
	if (id > SLUICE_MASTER && pool_next_worker(pool, id - 1) == id)
		command_supervisor(pool, (struct header){ .kind = MSG_SIGNAL, .detail = signal },
				   id);
	else
		error = -ESRCH;
	pool_unlock(pool);
	return error;
}

int pool_next_worker(const sluice_pool *pool, int id)
{
	for (id = id > SLUICE_MASTER ? id + 1 : SLUICE_MASTER + 1; id <= pool->mailbox.last_id;
	     id++)
		if (!pool_is_gone(pool, id))
			return id;
	return 0;
}

int sluice_pool_workers(sluice_pool *pool, int *ids, size_t room)
{
	size_t count = 0;

	if (pool_check(pool))
		return -ECHILD;
	pool_lock(pool);
	while (pool_read(pool))
		;
	for (int id = 0; (id = pool_next_worker(pool, id)); count++)
		if (count < room)
			ids[count] = id;
	pool_unlock(pool);
	return count;
}

int sluice_pool_ranks(const sluice_pool *pool)
{
	return pool ? pool->mailbox.local->ranks : launch_detect().ranks;
}

int sluice_pool_rank_of(const sluice_pool *pool, int id)
{
	return id < SLUICE_MASTER ? -ESRCH : rank_of(pool->mailbox.local, id);
}

int sluice_pool_self(const sluice_pool *pool)
{
	return pool->mailbox.self;
}

void sluice_pool_stat(sluice_pool *pool, struct sluice_pool_stat *out)
{
	*out = (struct sluice_pool_stat){};
	if (pool_check(pool))
		return;
	pool_lock(pool);
	*out = (struct sluice_pool_stat){ pool->objects.count, pool->futures.count,
					  heap_bytes_in_use(&pool->mailbox.heap),
					  pool->mailbox.sent_bytes, pool->mailbox.received_bytes };
	pool_unlock(pool);
}
