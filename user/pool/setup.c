// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "pool.h"

/* A call that waits for the other workers, as to join a group, would never end alone. */
#define REPLAY_GRACE_NS 10000000000
#define REPLAY_SLOWDOWN 10

/* It does not hold the futures and channels that were passed, which would then never be freed. */
struct setup_record {
	struct setup_call call;
	size_t size, nr_futures, nr_passed;
	uint64_t serials[]; /* of the handles; the data follow */
};

void setup_clear(struct setup_log *log)
{
	while (log->count)
		free(log->records[--log->count]);
	free(log->records);
	log->records = NULL;
	log->bytes = 0;
}

static struct setup_record *new_record(const struct setup_call *call,
				       const struct sluice_args *args)
{
	size_t count = args->nr_futures + args->nr_chans;
	struct setup_record *record =
		malloc(sizeof(*record) + count * sizeof(*record->serials) + args->size);

	if (!record)
		return NULL;
	*record = (struct setup_record){ *call, args->size, args->nr_futures, count };
	for (size_t i = 0; i < count; i++)
		record->serials[i] = pool_passed(args, i)->entry.serial;
	copy_bytes(record->serials + count, args->data, args->size);
	return record;
}

static bool append(struct setup_log *log, const struct setup_call *call,
		   const struct sluice_args *args)
{
	if (log->count == SETUP_MAX_CALLS || log->bytes + args->size > SETUP_MAX_BYTES)
		return false;
	log->records = log->records ?: calloc(SETUP_MAX_CALLS, sizeof(*log->records));
	if (!log->records)
		return false;
	log->records[log->count] = new_record(call, args);
	if (!log->records[log->count])
		return false;
	log->count++;
	log->bytes += args->size;
	return true;
}

void setup_record(sluice_pool *pool, const struct setup_call *call, const struct sluice_args *args)
{
	struct setup_log *log = &pool->setup;

	pool_lock(pool);
	if (call->last_id > log->incomplete_to && (!args || !append(log, call, args)))
		log->incomplete_to = call->last_id;
	pool_unlock(pool);
}

/* Needs the lock. Returns how many handles it kept: all, unless the program has freed one. */
static size_t keep_handles(sluice_pool *pool, const struct setup_record *record,
			   sluice_future **handles)
{
	size_t i;

	for (i = 0; i < record->nr_passed; i++) {
		handles[i] = (sluice_future *)table_find(&pool->futures, 0, record->serials[i]);
		if (!handles[i])
			break;
		handles[i]->count++;
	}
	return i;
}

static int call_and_wait(sluice_pool *pool, int worker, const struct setup_call *call,
			 const struct sluice_args *args)
{
	int64_t deadline = sluice_deadline(REPLAY_GRACE_NS + REPLAY_SLOWDOWN * call->duration);
	sluice_future *future;
	int error = sluice_remotecall(pool, worker, pool->functions[call->function].name, args,
				      &future);

	if (error)
		return error;
	do
		error = sluice_future_wait(future, MAX(deadline - sluice_now(), 1));
	while (error == -EINTR);
	sluice_future_free(future);
	return error;
}

static int replay(sluice_pool *pool, const struct setup_record *record, int worker)
{
	sluice_future **handles = calloc(record->nr_passed + 1, sizeof(*handles));
	struct sluice_args args = { .data = record->serials + record->nr_passed,
				    .size = record->size,
				    .futures = handles,
				    .nr_futures = record->nr_futures,
				    .nr_chans = record->nr_passed - record->nr_futures };
	int error = -ENOTRECOVERABLE;
	size_t kept;

	if (!handles)
		return -ENOMEM;
	args.chans = (sluice_rchan **)handles + record->nr_futures;
	pool_lock(pool);
	kept = keep_handles(pool, record, handles);
	pool_unlock(pool);
	if (kept == record->nr_passed)
		error = call_and_wait(pool, worker, &record->call, &args);
	while (kept)
		sluice_future_free(handles[--kept]);
	free(handles);
	return error;
}

int setup_replay(sluice_pool *pool, int original, int worker)
{
	struct setup_log *log = &pool->setup;
	size_t count;
	int error;

	/* Records are only ever appended, so those below @count need no lock. */
	pool_lock(pool);
	count = log->count;
	error = original <= log->incomplete_to ? -ENOTRECOVERABLE : 0;
	pool_unlock(pool);
	for (size_t i = 0; i < count && !error; i++)
		if (original <= log->records[i]->call.last_id)
			error = replay(pool, log->records[i], worker);
	return error;
}
