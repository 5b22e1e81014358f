// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "common/command.h"
#include "crew.h"
#include "train.h"

/* A share that keeps killing its worker, as by lack of memory, must not do so for ever. */
#define MAX_DEATHS 5
/* A neighbour can be at most two messages ahead. */
#define LINK_CAPACITY 4
#define PROGRESS_CAPACITY 512
/* How long a failure may be known before the death that caused it is. */
#define INQUEST 1000000000

static int add_workers(struct crew *crew, unsigned int count)
{
	int first = sluice_pool_add(crew->pool, count);

	if (first < 0)
		abandon_errno("cannot start the workers", first);
	return first;
}

/* NULL if @where is dead, which its next call will show. */
static sluice_rchan *new_chan(struct crew *crew, int where, size_t capacity)
{
	sluice_rchan *chan;
	int error = sluice_rchan_create(crew->pool, where, capacity, &chan);

	if (error && error != -ESRCH && error != -EOWNERDEAD)
		abandon_errno("cannot make a channel", error);
	return error ? NULL : chan;
}

static int call(struct crew *crew, struct member *member, const char *function,
		const struct sluice_args *args)
{
	g_clear_pointer(&member->future, sluice_future_free);
	return sluice_remotecall(crew->pool, member->id, function, args, &member->future);
}

static int call_load(struct crew *crew, struct member *member)
{
	crew->input.part = member - crew->members;
	return call(crew, member, "load", SLUICE_BYTES(&crew->input, sizeof(crew->input)));
}

static int call_fit(struct crew *crew, struct member *member)
{
	g_autoptr(GPtrArray) chans = g_ptr_array_new();
	struct sluice_args args = { .data = &crew->job, .size = sizeof(crew->job) };

	g_clear_pointer(&member->inbox, sluice_rchan_free);
	member->inbox = new_chan(crew, member->id, LINK_CAPACITY);
	if (!member->inbox)
		return -ESRCH;
	g_ptr_array_add(chans, crew->inbox);
	g_ptr_array_add(chans, member->inbox);
	g_ptr_array_extend(chans, member->links, NULL, NULL);
	args.chans = (sluice_rchan **)chans->pdata;
	args.nr_chans = chans->len;
	return call(crew, member, "fit", &args);
}

static int call_current(struct crew *crew, struct member *member)
{
	if (!strcmp(crew->function, "load"))
		return call_load(crew, member);
	if (!strcmp(crew->function, "fit"))
		return call_fit(crew, member);
	return call(crew, member, crew->function, &crew->args);
}

/* A worker runs its calls in order, so a successor can be given all that it has missed at once. */
static int catch_up(struct crew *crew, struct member *member)
{
	const struct preparation *preparation = crew->preparation;
	int error = 0;

	if (preparation)
		error = call_load(crew, member);
	if (preparation && !error && crew->args.data != preparation)
		error = call(
			crew, member, "prepare",
			SLUICE_BYTES(preparation, preparation_size(preparation->problem.size)));
	return error ?: call_current(crew, member);
}

static void replace(struct crew *crew, struct member *member, const char *reason)
{
	int error;

	do {
		if (!modes[crew->job.mode].survives_death)
			abandon(EXIT_FAILURE, "lost a worker: %s (only --mode async survives that)",
				reason);
		if (++member->deaths > MAX_DEATHS)
			abandon(EXIT_FAILURE, "one share has lost too many workers: %s", reason);
		progress_clear();
		complain("lost a worker: %s; a new one takes over its rows", reason);
		member->id = add_workers(crew, 1);
		error = catch_up(crew, member);
	} while (error == -ESRCH || error == -EOWNERDEAD);
	if (error)
		abandon_errno("cannot call a worker", error);
}

void crew_call(struct crew *crew, const char *function, const void *data, size_t size)
{
	crew->function = function;
	crew->args = *SLUICE_BYTES(data, size);
	for (unsigned int i = 0; i < crew->job.workers; i++) {
		int error = call_current(crew, &crew->members[i]);

		if (error == -ESRCH || error == -EOWNERDEAD)
			replace(crew, &crew->members[i], "it has ended");
		else if (error)
			abandon_errno("cannot call a worker", error);
	}
}

void crew_start(struct crew *crew, sluice_pool *pool, const struct job *job,
		const struct input *input)
{
	int first;

	*crew = (struct crew){ .pool = pool, .job = *job, .input = *input };
	crew->input.parts = job->workers;
	crew->members = g_new0(struct member, job->workers);
	first = add_workers(crew, job->workers);
	for (unsigned int i = 0; i < job->workers; i++) {
		crew->members[i].id = first + i;
		crew->members[i].links = g_ptr_array_new_with_free_func((void *)sluice_rchan_free);
	}
	crew_call(crew, "load", NULL, 0);
}

void crew_prepare(struct crew *crew, const struct preparation *preparation)
{
	crew->preparation = preparation;
	crew_call(crew, "prepare", preparation, preparation_size(preparation->problem.size));
}

static void link_members(struct crew *crew, struct member *a, struct member *b)
{
	sluice_rchan *to_a = new_chan(crew, a->id, LINK_CAPACITY);
	sluice_rchan *to_b = new_chan(crew, b->id, LINK_CAPACITY);

	if (!to_a || !to_b)
		replace(crew, to_a ? b : a, "it has ended");
	g_ptr_array_add(a->links, to_b);
	g_ptr_array_add(a->links, to_a);
	g_ptr_array_add(b->links, sluice_rchan_keep(to_a));
	g_ptr_array_add(b->links, sluice_rchan_keep(to_b));
}

void crew_fit(struct crew *crew)
{
	const struct job *job = &crew->job;
	const struct mode *mode = &modes[job->mode];

	crew->inbox = new_chan(crew, SLUICE_MASTER, 2 * job->workers + PROGRESS_CAPACITY);
	for (unsigned int a = 0; mode->linked && a < job->workers; a++)
		for (unsigned int b = a + 1; b < job->workers; b++)
			if (mode->linked(job, a, b))
				link_members(crew, &crew->members[a], &crew->members[b]);
	crew_call(crew, "fit", NULL, 0);
}

/* One death fails the calls of the peers too. Returns the member most to blame, or NULL. */
static struct member *find_failure(struct crew *crew, struct sluice_future_stat *worst)
{
	struct member *culprit = NULL;
	struct sluice_future_stat stat;

	for (unsigned int i = 0; i < crew->job.workers; i++) {
		sluice_future_wait(crew->members[i].future, 0);
		sluice_future_stat(crew->members[i].future, &stat);
		if (stat.ended && stat.error &&
		    (!culprit || stat.signal || stat.error != -EOWNERDEAD)) {
			culprit = &crew->members[i];
			*worst = stat;
		}
	}
	return culprit;
}

int crew_check(struct crew *crew)
{
	int64_t deadline = sluice_now() + INQUEST;
	struct sluice_future_stat stat;
	struct member *member;

	while ((member = find_failure(crew, &stat)) && stat.error == -EOWNERDEAD && !stat.signal &&
	       sluice_now() < deadline)
		g_usleep(10000);
	if (!member)
		return -1;
	if (stat.error != -EOWNERDEAD)
		abandon(EXIT_FAILURE, "a worker failed: %s", stat.reason);
	replace(crew, member, stat.reason);
	return member - crew->members;
}

bool crew_wait(struct crew *crew, int64_t timeout)
{
	meter_enter(WAITING);
	for (unsigned int i = 0; i < crew->job.workers; i++)
		if (sluice_future_wait(crew->members[i].future, timeout)) {
			crew_check(crew);
			return false;
		}
	return true;
}

const void *crew_value(struct crew *crew, unsigned int worker, size_t *size)
{
	struct member *member = &crew->members[worker];
	const void *value;
	ssize_t result;

	/* A value is kept by its worker until it is fetched, and so can die with it. */
	while ((result = sluice_future_fetch(member->future, &value, SLUICE_FOREVER)) < 0)
		if (result == -EOWNERDEAD)
			replace(crew, member, "it has ended");
		else if (result != -EINTR)
			abandon_errno("cannot fetch a worker's result", result);
	if (size)
		*size = result;
	return value;
}

void crew_finish(struct crew *crew)
{
	g_clear_pointer(&crew->inbox, sluice_rchan_free);
	for (unsigned int i = 0; i < crew->job.workers; i++) {
		struct member *member = &crew->members[i];

		g_clear_pointer(&member->future, sluice_future_free);
		g_clear_pointer(&member->inbox, sluice_rchan_free);
		g_ptr_array_unref(member->links);
	}
	for (unsigned int i = 0; i < crew->job.workers; i++)
		sluice_pool_remove(crew->pool, crew->members[i].id, 0);
	g_free(crew->members);
}
