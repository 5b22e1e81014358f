// SPDX-License-Identifier: MIT
/* Adding, removing, replacing and listing workers. */
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

#include "pool.h"

/* The master runs its calls one at a time, and the present one may be waiting for this worker. */
#define REPLACE_TIMEOUT_NS 60000000000

static void command_forkserver(sluice_pool *pool, struct header header, int worker)
{
	header.to = FORKSERVER;
	header.rank = rank_of(&pool->local, worker);
	header.subject = worker;
	pool_send(pool, &header, NULL);
}

static void wait_for_exit(sluice_future *exit, int64_t deadline)
{
	int error = -EINTR;

	for (int64_t left; error == -EINTR && (left = deadline - sluice_now()) > 0;)
		error = future_await(exit, FETCHED, left);
	if (error)
		sluice_pool_signal(exit->pool, exit->object.where, SIGKILL);
	future_wait_uninterrupted(exit);
	sluice_future_free(exit);
}

/* Nobody answers MSG_EXIT, so its future ends with the worker. */
int pool_remove_range(sluice_pool *pool, int first, int last, int64_t timeout)
{
	SLUICE_DEFER_CANCEL();
	sluice_future **exits = calloc(last - first + 2, sizeof(*exits));
	int64_t deadline = sluice_deadline(timeout);
	int count = 0;

	if (!exits)
		return -ENOMEM;
	pool_lock(pool);
	for (int id = first - 1; (id = pool_next_worker(pool, id)) && id <= last;) {
		struct header exit = { .kind = MSG_EXIT, .to = id };

		mailbox_peer(&pool->mailbox, id)->removed = true;
		exits[count] = pool_need(pool, future_ask(pool, exit, NULL, NULL));
		count += !!exits[count];
	}
	pool_unlock(pool);
	for (int i = 0; i < count; i++)
		wait_for_exit(exits[i], deadline);
	free(exits);
	return count;
}

int sluice_pool_remove(sluice_pool *pool, int id, int64_t timeout)
{
	int result = pool_check_master(pool);

	if (!result && id > SLUICE_MASTER)
		result = pool_remove_range(pool, id, id, timeout);
	return result > 0 ? 0 : result ?: -ESRCH;
}

static unsigned int default_count(const sluice_pool *pool)
{
	return pool->local.ranks > 1 ? (unsigned int)pool->local.ranks : sluice_cpus();
}

/* Connects at once, so that a shortage of descriptors is this call's error. Frees @spawn. */
static int finish_spawn(sluice_pool *pool, sluice_future *spawn, int id)
{
	int error;

	if (!spawn)
		return -ENOMEM;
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
	SLUICE_DEFER_CANCEL();
	int error = pool_check_master(pool), first, last;
	sluice_future **spawns;

	if (error)
		return error;
	count = count ?: default_count(pool);
	if (count > (uint64_t)SLUICE_MAX_WORKERS * pool->local.ranks)
		return -EUSERS;
	spawns = calloc(count, sizeof(*spawns));
	if (!spawns)
		return -ENOMEM;
	pool_lock(pool);
	first = pool->last_spawned + 1;
	for (unsigned int i = 0; i < count; i++) {
		spawns[i] = future_new(pool, FORKSERVER, FETCHED);
		if (!spawns[i])
			break;
		command_forkserver(
			pool,
			(struct header){ .kind = MSG_SPAWN, .ticket = spawns[i]->entry.serial },
			++pool->last_spawned);
	}
	last = pool->last_spawned;
	pool_unlock(pool);
	for (unsigned int i = 0; i < count; i++) {
		int outcome = finish_spawn(pool, spawns[i], first + i);

		error = error ?: outcome;
	}
	free(spawns);
	if (error && last >= first)
		pool_remove_range(pool, first, last, 0);
	return error ?: first;
}

int sluice_pool_signal(sluice_pool *pool, int id, int signal)
{
	int error = pool_check_master(pool);

	if (error || signal < 0 || signal >= NSIG)
		return error ?: -EINVAL;
	pool_lock(pool);
	if (id > SLUICE_MASTER && pool_next_worker(pool, id - 1) == id)
		command_forkserver(pool, (struct header){ .kind = MSG_SIGNAL, .detail = signal },
				   id);
	else
		error = -ESRCH;
	pool_unlock(pool);
	return error;
}

static int start_replacement(sluice_pool *pool, struct peer *dead)
{
	int original = dead->replaces ?: dead->id, id = sluice_pool_add(pool, 1), result;

	if (id < 0)
		return id;
	result = setup_replay(pool, original, id);
	pool_lock(pool);
	mailbox_peer(&pool->mailbox, id)->replaces = original;
	/* Another map may have been quicker. */
	if (!result && !dead->replaced_by)
		dead->replaced_by = id;
	result = dead->replaced_by ?: result;
	pool_unlock(pool);
	if (result != id)
		pool_remove_range(pool, id, id, 0);
	return result;
}

int pool_replace_worker(sluice_pool *pool, int id)
{
	struct peer *dead;
	int result;

	if (pool->mailbox.self != SLUICE_MASTER) {
		ssize_t size = sluice_remotecall_fetch(pool, SLUICE_MASTER, replace_function.name,
						       SLUICE_BYTES(&id, sizeof(id)), &result,
						       sizeof(result), REPLACE_TIMEOUT_NS);

		return size < 0 ? size : result;
	}
	pool_lock(pool);
	dead = mailbox_peer(&pool->mailbox, id);
	result = dead->removed || pool->broken ? -ESRCH : dead->replaced_by;
	pool_unlock(pool);
	return result ?: start_replacement(pool, dead);
}

static int replace_for_worker(struct sluice_call *call)
{
	int id = pool_replace_worker(call->pool, *(const int *)call->args.data);

	return id < 0 ? id : sluice_return(call, &id, sizeof(id));
}

const struct sluice_function replace_function = { "replace a worker", replace_for_worker };

int pool_next_worker(sluice_pool *pool, int id)
{
	id = mailbox_skip_dead(&pool->mailbox, MAX(id, SLUICE_MASTER) + 1);
	return id <= pool->mailbox.last_id && !pool->broken ? id : 0;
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
