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
	error = gateway_start(&pool->site, transport, &pool->gateway);
	if (error || pool->site.rank == 0)
		return error;
	gateway_join(pool->gateway);
	keeper_stop(&pool->keeper);
	_exit(EXIT_SUCCESS);
}

static void stop_gateway(sluice_pool *pool)
{
	struct letters *backlog = &post_peer(&pool->post, GATEWAY)->backlog;
	struct message stop = { .kind = MSG_STOP, .to = GATEWAY };

	if (!pool->gateway)
		return;
	post_send(&pool->post, letter_new(&stop, NULL));
	for (; !TAILQ_EMPTY(backlog); post_flush(&pool->post))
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
	node_break(pool);
	stop_gateway(pool);
	pool_unlock(pool);
}

/* The keeper is forked before MPI is even loaded, so that no worker has any of its state. */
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
	post_destroy(&pool->post);
	site_destroy(&pool->site);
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
	pool->site = (struct site){ .rank = launch.rank, .ranks = launch.ranks };
	error = keeper_start(&pool->keeper, &pool->site, run_worker, functions);
	if (error) {
		free(pool);
		return error;
	}
	post_init(&pool->post, &pool->site, SLUICE_MASTER, pool->site.master_inbox, MASTER_PORCH);
	error = (launch.ranks > 1 ? join_ranks(pool, &launch) : 0) ?: node_start(pool);
	if (error) {
		stop_gateway(pool);
		keeper_stop(&pool->keeper);
		pool_free(pool);
		return error;
	}
	*out = pool;
	return 0;
}

static int check_master(const sluice_pool *pool)
{
	return pool_check(pool) ?: pool->post.self == SLUICE_MASTER ? 0 : -EPERM;
}

static void order(sluice_pool *pool, struct message head, int worker)
{
	head.to = KEEPER;
	head.rank = rank_of(&pool->site, worker);
	head.subject = worker;
	pool_send(pool, &head, NULL);
}

/* Needs the lock. The future is never answered, so it ends with the worker. */
static sluice_future *dismiss(sluice_pool *pool, int id)
{
	return future_ask(pool, (struct message){ .kind = MSG_RETIRE, .to = id }, NULL, NULL);
}

static void see_off(sluice_future *departure, int64_t deadline)
{
	int error = -EINTR;

	for (int64_t left; error == -EINTR && (left = deadline - sluice_now()) > 0;)
		error = future_await(departure, FETCHED, left);
	if (error)
		sluice_pool_signal(departure->pool, departure->object.where, SIGKILL);
	future_outwait(departure);
	sluice_future_free(departure);
}

/* Removes the workers from @first to @last, all at once. Returns how many there were. */
static int remove_range(sluice_pool *pool, int first, int last, int64_t timeout)
{
	sluice_future **departures = pool_must(calloc(last - first + 2, sizeof(*departures)));
	int64_t deadline = sluice_deadline(timeout);
	int count = 0;

	pool_lock(pool);
	for (int id = first - 1; (id = pool_next_worker(pool, id)) && id <= last;)
		departures[count++] = dismiss(pool, id);
	pool_unlock(pool);
	for (int i = 0; i < count; i++)
		see_off(departures[i], deadline);
	free(departures);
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
	node_stop(pool);
	pool_lock(pool);
	run_discard(pool);
	node_break(pool);
	stop_gateway(pool);
	pool_unlock(pool);
	keeper_stop(&pool->keeper);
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
	return pool->site.ranks > 1 ? (unsigned int)pool->site.ranks : sluice_cpus();
}

/* Connects at once, so that a shortage of descriptors is this call's error. Frees @birth. */
static int welcome(sluice_pool *pool, sluice_future *birth, int id)
{
	int error;

	future_outwait(birth);
	error = birth->error;
	sluice_future_free(birth);
	pool_lock(pool);
	if (pool->post.last_id < id)
		pool->post.last_id = id;
	if (!error && rank_of(&pool->site, id) == 0)
		error = post_connect(&pool->post, post_peer(&pool->post, id));
	pool_unlock(pool);
	return error;
}

int sluice_pool_add(sluice_pool *pool, unsigned int count)
{
	int error = check_master(pool), first;
	sluice_future **births;

	if (error)
		return error;
	count = count ?: default_count(pool);
	if (count > (uint64_t)SLUICE_MAX_WORKERS * pool->site.ranks)
		return -EUSERS;
	births = pool_must(calloc(count, sizeof(*births)));
	pool_lock(pool);
	first = pool->last_spawned + 1;
	for (unsigned int i = 0; i < count; i++) {
		births[i] = future_new(pool, KEEPER, FETCHED);
		order(pool,
		      (struct message){ .kind = MSG_SPAWN, .ticket = births[i]->entry.serial },
		      ++pool->last_spawned);
	}
	pool_unlock(pool);
	for (unsigned int i = 0; i < count; i++) {
		int outcome = welcome(pool, births[i], first + i);

		error = error ?: outcome;
	}
	free(births);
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
		order(pool, (struct message){ .kind = MSG_SIGNAL, .detail = signal }, id);
	else
		error = -ESRCH;
	pool_unlock(pool);
	return error;
}

int pool_next_worker(const sluice_pool *pool, int id)
{
	for (id = id > SLUICE_MASTER ? id + 1 : SLUICE_MASTER + 1; id <= pool->post.last_id; id++)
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
	return pool ? pool->post.site->ranks : launch_detect().ranks;
}

int sluice_pool_rank_of(const sluice_pool *pool, int id)
{
	return id < SLUICE_MASTER ? -ESRCH : rank_of(pool->post.site, id);
}

int sluice_pool_self(const sluice_pool *pool)
{
	return pool->post.self;
}

void sluice_pool_stat(sluice_pool *pool, struct sluice_pool_stat *out)
{
	*out = (struct sluice_pool_stat){};
	if (pool_check(pool))
		return;
	pool_lock(pool);
	*out = (struct sluice_pool_stat){ pool->objects.count, pool->futures.count,
					  heap_bytes_in_use(&pool->post.heap),
					  pool->post.sent_bytes, pool->post.received_bytes };
	pool_unlock(pool);
}
