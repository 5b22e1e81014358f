// SPDX-License-Identifier: MIT
#include "slots.h"

#include <sys/param.h>
#include <sys/resource.h>

/* Each is taken for half a second at most, so 500 jobs a second can leave a daemon. */
#define MAX_SPARE 256
/* A worker, its thread, its guard, and a small pipeline. */
#define PROCESSES_PER_WORKER 8
#define OWN_FDS 64

/* How many workers a rank can have. Each costs a descriptor, and commands keep their own limit. */
static unsigned int workers_possible(void)
{
	struct rlimit files = {}, processes = {};
	rlim_t most = SLUICE_MAX_WORKERS;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
		most = MIN(most, files.rlim_max - MIN(files.rlim_max, OWN_FDS));
	}
	if (!getrlimit(RLIMIT_NPROC, &processes))
		most = MIN(most, processes.rlim_cur / PROCESSES_PER_WORKER);
	return MAX(most, 1);
}

void slots_start(struct slots *slots, sluice_pool *pool)
{
	unsigned int ranks = sluice_pool_ranks(pool), possible = workers_possible();
	unsigned int count = map_jobs(ranks > 1 ? ranks : sluice_cpus(), possible);

	if (count > SLUICE_MAX_WORKERS * ranks)
		die(EXIT_USAGE, "--jobs can be at most %u", SLUICE_MAX_WORKERS * ranks);
	*slots = (struct slots){ .pool = pool, .count = count };
	slots->max_spare = MIN(MAX_SPARE, possible - MIN(possible, howmany(count, ranks)));
	slots->all = must(calloc(count + slots->max_spare, sizeof(*slots->all)));
	slots->reports = must(calloc(count + slots->max_spare, sizeof(sluice_future *)));
}

static struct slot *end_of(const struct slots *slots)
{
	return slots->all + slots->count + slots->nr_spare;
}

/* An idle worker may have been killed, and that should cost no job a try. */
static void forget_dead_workers(struct slots *slots)
{
	if (sluice_pool_workers(slots->pool, NULL, 0) == (int)slots->nr_workers)
		return;
	slots->nr_workers = 0;
	for (struct slot *slot = slots->all; slot < end_of(slots); slot++) {
		if (sluice_pool_signal(slots->pool, slot->worker, 0))
			slot->worker = 0;
		slots->nr_workers += !!slot->worker;
	}
}

/* Ranks get their workers in turn, and a slot stays on the rank that its first worker had. */
static bool suits(const struct slots *slots, const struct slot *slot, int worker)
{
	int first = SLUICE_MASTER + 1 + (int)(slot - slots->all);

	return worker &&
	       sluice_pool_rank_of(slots->pool, worker) == sluice_pool_rank_of(slots->pool, first);
}

void slot_remove_worker(struct slots *slots, struct slot *slot)
{
	if (!slot->worker)
		return;
	sluice_pool_remove(slots->pool, slot->worker, 0);
	slot->worker = 0;
	slots->nr_workers--;
}

static void find_worker(struct slots *slots, struct slot *slot)
{
	forget_dead_workers(slots);
	for (struct slot *spare = slots->all + slots->count; !slot->worker && spare < end_of(slots);
	     spare++) {
		if (!spare->job && suits(slots, slot, spare->worker)) {
			slot->worker = spare->worker;
			spare->worker = 0;
		}
	}
	while (!suits(slots, slot, slot->worker)) {
		slot_remove_worker(slots, slot);
		slot->worker = sluice_pool_add(slots->pool, 1);
		if (slot->worker < 0)
			die(EXIT_FAILURE, "cannot start worker %u (try a lower -j): %s",
			    slots->nr_workers + 1, sluice_strerror(slot->worker));
		slots->nr_workers++;
	}
}

static sluice_future *call(const struct slots *slots, const struct slot *slot, const char *function,
			   const struct sluice_args *args)
{
	sluice_future *report;
	int error = sluice_remotecall(slots->pool, slot->worker, function, args, &report);

	if (error)
		die(EXIT_FAILURE, "cannot reach a worker: %s", sluice_strerror(error));
	return report;
}

/* The request is put together behind the job's block, which is empty unless with --pipe. */
static sluice_future *send_job(const struct slots *slots, const struct slot *slot,
			       const char *function, struct job *job)
{
	const char *folder = job->folder ?: "";
	struct request request = { job->number,	    job->slot,	      slots->may_log,
				   job->block_size, job->inputs.size, strlen(folder) };
	struct buffer *bytes = &job->block;

	bytes->size = job->block_size;
	buffer_add(bytes, job->inputs.bytes, job->inputs.size);
	buffer_add_text(bytes, folder);
	buffer_add(bytes, &request, sizeof(request));
	return call(slots, slot, function, SLUICE_BYTES(bytes->bytes, bytes->size));
}

bool slots_have_report(struct slots *slots)
{
	struct sluice_case any = sluice_case_futures(slots->reports, end_of(slots) - slots->all);

	return !sluice_select(&any, 1, 0);
}

void slot_give(struct slots *slots, struct slot *slot, struct job *job)
{
	job->slot = slot - slots->all + 1;
	if (slot->job) {
		slot->next = job;
		slot->next_report = send_job(slots, slot, "start-next", job);
		return;
	}
	find_worker(slots, slot);
	slot->job = job;
	*slot_report(slots, slot) = send_job(slots, slot, "start", job);
}

void slot_continue(struct slots *slots, struct slot *slot)
{
	slot->quick = false;
	*slot_report(slots, slot) = call(slots, slot, "continue", NULL);
}

void slot_vacate(struct slots *slots, struct slot *slot)
{
	struct slot *first = slots->all + slots->count, *spare = first;
	int idle;

	while (spare < end_of(slots) && spare->job)
		spare++;
	if (slot >= first || spare == first + slots->max_spare)
		return;
	slots->nr_spare += spare == end_of(slots);
	idle = spare->worker;
	*spare = *slot;
	*slot_report(slots, spare) = *slot_report(slots, slot);
	*slot = (struct slot){ .worker = idle };
	*slot_report(slots, slot) = NULL;
}

void slots_signal(struct slots *slots, int signal)
{
	for (const struct slot *slot = slots->all; slot < end_of(slots); slot++)
		if (slot->job)
			sluice_pool_signal(slots->pool, slot->worker, signal);
}
