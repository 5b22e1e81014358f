// SPDX-License-Identifier: MIT
/* Creating and destroying a pool. */
#include "pool.h"

#include <stdlib.h>
#include <unistd.h>

#include "gateway.h"
#include "launch.h"

/* The one pool that spans ranks. MPI takes an exit without MPI_Finalize() for a crash. */
static sluice_pool *spanning;

/* Returns only in rank 0, or with an error. */
static int span(sluice_pool *pool, const struct sluice_mpi *transport)
{
	int error;

	launch_claim();
	error = gateway_start(&pool->local, transport, &pool->gateway);
	if (error || pool->local.rank == 0)
		return error;
	gateway_join(pool->gateway);
	forkserver_stop(&pool->server);
	_exit(EXIT_SUCCESS);
}

static void stop_gateway(sluice_pool *pool)
{
	if (!pool->gateway)
		return;
	gateway_stop(pool->gateway);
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

/* The fork server is forked before MPI is even loaded, so that no worker has any of its state. */
static int join_ranks(sluice_pool *pool)
{
	const struct sluice_mpi *transport = sluice_mpi_load();
	int error = transport ? span(pool, transport) : -ELIBACC;

	if (!error) {
		spanning = pool;
		atexit(end_spanning);
	}
	return error;
}

void pool_free(sluice_pool *pool)
{
	setup_clear(&pool->setup);
	table_destroy(&pool->futures);
	table_destroy(&pool->objects);
	mailbox_destroy(&pool->mailbox);
	local_rank_destroy(&pool->local);
	free(pool);
}

int sluice_pool_create(const struct sluice_function *functions, unsigned int flags,
		       sluice_pool **out)
{
	SLUICE_DEFER_CANCEL();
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
	error = forkserver_start(&pool->server, &pool->local, run_worker, functions);
	if (error) {
		free(pool);
		return error;
	}
	mailbox_init(&pool->mailbox, &pool->local, SLUICE_MASTER, pool->local.master_inbox,
		     MASTER_INDEX);
	error = (launch.ranks > 1 ? join_ranks(pool) : 0) ?: service_start(pool);
	if (error) {
		stop_gateway(pool);
		forkserver_stop(&pool->server);
		pool_free(pool);
		return error;
	}
	*out = pool;
	return 0;
}

void sluice_pool_destroy(sluice_pool *pool, int64_t timeout)
{
	SLUICE_DEFER_CANCEL();
	bool last;

	if (!pool || pool_check_master(pool))
		return;
	if (timeout)
		pool_remove_range(pool, SLUICE_MASTER + 1, pool->last_spawned, timeout);
	service_stop(pool);
	pool_lock(pool);
	run_discard(pool);
	pool_shut_down(pool);
	stop_gateway(pool);
	pool_unlock(pool);
	forkserver_stop(&pool->server);
	if (pool->has_runner && !pthread_equal(pool->runner, pthread_self()))
		pthread_join(pool->runner, NULL);

	pool_lock(pool);
	pool->destroyed = true;
	last = !pool->futures.count;
	pool_unlock(pool);
	if (last)
		pool_free(pool);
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
