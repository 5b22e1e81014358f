// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "common/command.h"
#include "master.h"
#include "train.h"

/* A shard that keeps killing its worker, as by lack of memory, must not do so for ever. */
#define MAX_DEATHS 5
/* A neighbour can be at most two messages ahead. */
#define LINK_CAPACITY 4
#define PROGRESS_CAPACITY 512
/* The peers of a dead worker may report their failure this long before its death is known. */
#define DEATH_NOTICE_TIMEOUT 1000000000

static int add_workers(struct master *master, unsigned int count)
{
	int first = sluice_pool_add(master->pool, count);

	if (first < 0)
		fail_errno("cannot start the workers", first);
	return first;
}

/* NULL if @where is dead, which its next call will show. */
static sluice_rchan *new_chan(struct master *master, int where, size_t capacity)
{
	sluice_rchan *chan;
	int error = sluice_rchan_create(master->pool, where, capacity, &chan);

	if (error && error != -ESRCH && error != -EOWNERDEAD)
		fail_errno("cannot make a channel", error);
	return error ? NULL : chan;
}

static int call(struct master *master, struct worker_handle *worker, const char *function,
		const struct sluice_args *args)
{
	g_clear_pointer(&worker->future, sluice_future_free);
	return sluice_remotecall(master->pool, worker->id, function, args, &worker->future);
}

static int call_load(struct master *master, struct worker_handle *worker)
{
	struct input *input = master->input;

	input->part = worker - master->workers;
	return call(master, worker, "load",
		    SLUICE_BYTES(input, sizeof(*input) + strlen(input->schema) + 1));
}

static int call_fit(struct master *master, struct worker_handle *worker)
{
	g_autoptr(GPtrArray) chans = g_ptr_array_new();
	struct sluice_args args = { .data = &master->job, .size = sizeof(master->job) };

	g_clear_pointer(&worker->inbox, sluice_rchan_free);
	worker->inbox = new_chan(master, worker->id, LINK_CAPACITY);
	if (!worker->inbox)
		return -ESRCH;
	g_ptr_array_add(chans, master->inbox);
	g_ptr_array_add(chans, worker->inbox);
	g_ptr_array_extend(chans, worker->links, NULL, NULL);
	args.chans = (sluice_rchan **)chans->pdata;
	args.nr_chans = chans->len;
	return call(master, worker, "fit", &args);
}

static int call_current(struct master *master, struct worker_handle *worker)
{
	if (!strcmp(master->function, "load"))
		return call_load(master, worker);
	if (!strcmp(master->function, "fit"))
		return call_fit(master, worker);
	return call(master, worker, master->function, &master->args);
}

/* A worker runs its calls in order, so a replacement can be given all that it has missed at once. */
static int catch_up(struct master *master, struct worker_handle *worker)
{
	const struct preparation *preparation = master->preparation;
	int error = 0;

	if (preparation)
		error = call_load(master, worker);
	if (preparation && !error && master->args.data != preparation)
		error = call(
			master, worker, "prepare",
			SLUICE_BYTES(preparation, preparation_size(preparation->problem.size)));
	return error ?: call_current(master, worker);
}

static void replace(struct master *master, struct worker_handle *worker, const char *reason)
{
	int error;

	do {
		if (!modes[master->job.mode].survives_death)
			fail(EXIT_FAILURE, "lost a worker: %s (only --mode async survives that)",
			     reason);
		if (++worker->deaths > MAX_DEATHS)
			fail(EXIT_FAILURE, "one shard has lost too many workers: %s", reason);
		progress_clear();
		complain("lost a worker: %s; a new one takes over its rows", reason);
		worker->id = add_workers(master, 1);
		error = catch_up(master, worker);
	} while (error == -ESRCH || error == -EOWNERDEAD);
	if (error)
		fail_errno("cannot call a worker", error);
}

void master_call(struct master *master, const char *function, const void *data, size_t size)
{
	master->function = function;
	master->args = *SLUICE_BYTES(data, size);
	for (unsigned int i = 0; i < master->job.workers; i++) {
		int error = call_current(master, &master->workers[i]);

		if (error == -ESRCH || error == -EOWNERDEAD)
			replace(master, &master->workers[i], "it has ended");
		else if (error)
			fail_errno("cannot call a worker", error);
	}
}

void master_start(struct master *master, sluice_pool *pool, const struct job *job)
{
	int first;

	*master = (struct master){ .pool = pool, .job = *job };
	master->workers = g_new0(struct worker_handle, job->workers);
	first = add_workers(master, job->workers);
	for (unsigned int i = 0; i < job->workers; i++) {
		master->workers[i].id = first + i;
		master->workers[i].links =
			g_ptr_array_new_with_free_func((void *)sluice_rchan_free);
	}
}

void master_load(struct master *master, const struct input *input, const struct schema *schema)
{
	g_autofree char *json = schema_to_json(schema);
	size_t size = strlen(json) + 1;

	master->input = g_realloc(master->input, sizeof(*input) + size);
	*master->input = *input;
	master->input->parts = master->job.workers;
	master->input->schema_complete = schema->complete;
	memcpy(master->input->schema, json, size);
	master_call(master, "load", NULL, 0);
}

void master_prepare(struct master *master, const struct preparation *preparation)
{
	master->preparation = preparation;
	master_call(master, "prepare", preparation, preparation_size(preparation->problem.size));
}

static void link_workers(struct master *master, struct worker_handle *a, struct worker_handle *b)
{
	sluice_rchan *to_a = new_chan(master, a->id, LINK_CAPACITY);
	sluice_rchan *to_b = new_chan(master, b->id, LINK_CAPACITY);

	if (!to_a || !to_b)
		replace(master, to_a ? b : a, "it has ended");
	g_ptr_array_add(a->links, to_b);
	g_ptr_array_add(a->links, to_a);
	g_ptr_array_add(b->links, sluice_rchan_keep(to_a));
	g_ptr_array_add(b->links, sluice_rchan_keep(to_b));
}

static void make_channels(struct master *master)
{
	const struct job *job = &master->job;
	const struct mode *mode = &modes[job->mode];

	master->inbox = new_chan(master, SLUICE_MASTER, 2 * job->workers + PROGRESS_CAPACITY);
	for (unsigned int a = 0; mode->linked && a < job->workers; a++)
		for (unsigned int b = a + 1; b < job->workers; b++)
			if (mode->linked(job, a, b))
				link_workers(master, &master->workers[a], &master->workers[b]);
}

void master_fit(struct master *master)
{
	g_autofree char *name = g_uuid_string_random();

	g_strlcpy(master->job.name, name, sizeof(master->job.name));
	if (!master->inbox)
		make_channels(master);
	master_call(master, "fit", NULL, 0);
}

/* One death fails the calls of the peers too. Returns the worker most to blame, or NULL. */
static struct worker_handle *find_failure(struct master *master, struct sluice_future_stat *worst)
{
	struct worker_handle *failed = NULL;
	struct sluice_future_stat stat;

	for (unsigned int i = 0; i < master->job.workers; i++) {
		sluice_future_wait(master->workers[i].future, 0);
		sluice_future_stat(master->workers[i].future, &stat);
		if (stat.ended && stat.error &&
		    (!failed || stat.signal || stat.error != -EOWNERDEAD)) {
			failed = &master->workers[i];
			*worst = stat;
		}
	}
	return failed;
}

/* Collects the calls that still run and, if @failed_too, those that have failed. */
static size_t open_calls(struct master *master, bool failed_too, sluice_future **futures)
{
	struct sluice_future_stat stat;
	size_t count = 0;

	for (unsigned int i = 0; i < master->job.workers; i++) {
		futures[count] = master->workers[i].future;
		sluice_future_stat(futures[count], &stat);
		count += !stat.ended || (failed_too && stat.error);
	}
	return count;
}

int master_check(struct master *master)
{
	int64_t deadline = sluice_now() + DEATH_NOTICE_TIMEOUT;
	sluice_future *futures[MAX_WORKERS] = {};
	struct sluice_future_stat stat;
	struct worker_handle *worker;
	struct sluice_case running;
	size_t count;

	do {
		count = open_calls(master, false, futures);
		running = sluice_case_futures(futures, count);
		worker = find_failure(master, &stat);
	} while (worker && stat.error == -EOWNERDEAD && !stat.signal && count &&
		 sluice_select(&running, 1, MAX(deadline - sluice_now(), 0)) != -ETIMEDOUT);
	if (!worker)
		return -1;
	if (stat.error != -EOWNERDEAD)
		fail(EXIT_FAILURE, "a worker failed: %s", stat.reason);
	replace(master, worker, stat.reason);
	return worker - master->workers;
}

static enum master_event select_among(struct master *master, sluice_rchan *inbox)
{
	sluice_future *futures[MAX_WORKERS] = {};
	size_t count = open_calls(master, true, futures);
	struct sluice_case cases[2] = { sluice_case_futures(futures, count) };
	int taken;

	if (!count)
		return ALL_CALLS_RETURNED;
	/* With no room for it, a message makes the case ready and stays in the channel. */
	if (inbox)
		cases[1] = sluice_case_rchan_take(inbox, NULL, 0);
	meter_enter(WAITING);
	while ((taken = sluice_select(cases, ARRAY_SIZE(cases), SLUICE_FOREVER)) < 0)
		if (taken != -EINTR)
			fail_errno("cannot wait for the workers", taken);
	return taken ? INBOX_READY : A_CALL_ENDED;
}

enum master_event master_select(struct master *master)
{
	return select_among(master, master->inbox);
}

void master_wait(struct master *master)
{
	while (select_among(master, NULL) != ALL_CALLS_RETURNED)
		master_check(master);
}

const void *master_value(struct master *master, unsigned int index, size_t *size)
{
	struct worker_handle *worker = &master->workers[index];
	const void *value;
	ssize_t result;

	/* A value is kept by its worker until it is fetched, and so can die with it. */
	while ((result = sluice_future_fetch(worker->future, &value, SLUICE_FOREVER)) < 0)
		if (result == -EOWNERDEAD)
			replace(master, worker, "it has ended");
		else if (result != -EINTR)
			fail_errno("cannot fetch a worker's result", result);
	if (size)
		*size = result;
	return value;
}

void master_finish(struct master *master)
{
	g_clear_pointer(&master->inbox, sluice_rchan_free);
	for (unsigned int i = 0; i < master->job.workers; i++) {
		struct worker_handle *worker = &master->workers[i];

		g_clear_pointer(&worker->future, sluice_future_free);
		g_clear_pointer(&worker->inbox, sluice_rchan_free);
		g_ptr_array_unref(worker->links);
	}
	for (unsigned int i = 0; i < master->job.workers; i++)
		sluice_pool_remove(master->pool, master->workers[i].id, 0);
	g_free(master->workers);
	g_free(master->input);
}
