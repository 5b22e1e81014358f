// SPDX-License-Identifier: MIT
/*
 * Unlike the two ends of a channel, ranks move in step. One that shares this CPU and has yet to
 * arrive is ready to run, and yielding to it costs a tenth of a sleep and a wake.
 */
#include "wait.h"

#include "failure.h"
#include "os/clock.h"
#include "signature.h"

#define SPIN_NS 5000
/* Waking a rank takes tens of microseconds, which is little only after a wait of this length. */
#define YIELD_NS 1000000
#define SHORT_YIELD_NS 50000
#define PROGRESS_AFTER_NS 1000
#define ASK_INTERRUPTED_NS 50000000
/* Shorter waits are the call's own latency, and reading the clock would lengthen them. */
#define UNTIMED_LOOKS 32

struct counter_wait {
	struct waiter waiter;
	const uint32_t *counter;
	uint32_t departures; /* that have been judged harmless */
	int64_t since;
};

/* Whether this thread keeps from the CPU one that it is waiting for. */
static bool blocks_peer(const struct waiter *waiter)
{
	const struct sluice_group *group = waiter->group;
	const uint16_t *cpus = group->shared->cpus;
	uint16_t here = sluice_load(&cpus[group->rank]);

	if (waiter->peer < group->ranks)
		return group->crowded || sluice_load(&cpus[waiter->peer]) == here;
	if (waiter->peer != AT_BARRIER || group->ranks > FAN_IN)
		return group->crowded || waiter->peer == OWN_THREAD;
	for (unsigned int rank = 0; rank < group->ranks; rank++)
		if (rank != group->rank && sluice_load(&cpus[rank]) == here &&
		    !coll_has_arrived(group, rank, waiter->target))
			return true;
	return false;
}

static bool shares_cpu(void *context)
{
	struct waiter *waiter = context;

	if (!blocks_peer(waiter))
		return false;
	waiter->looks += UNTIMED_LOOKS / 2;
	return true;
}

static void make_progress(void *context)
{
	const struct sluice_group_options *options = &((struct waiter *)context)->group->options;

	options->progress(options->context);
}

static const struct sluice_wait_policy usual = { .spin = SPIN_NS,
						 .yield = YIELD_NS,
						 .shares_cpu = shares_cpu };
static const struct sluice_wait_policy sparing = { .spin = SPIN_NS,
						   .yield = SHORT_YIELD_NS,
						   .shares_cpu = shares_cpu };
static const struct sluice_wait_policy sleep_at_once;
/* Others may be waiting on the caller's progress, so it never sleeps. */
static const struct sluice_wait_policy progressing = { .spin = SLUICE_NEVER,
						       .yield = SLUICE_NEVER,
						       .shares_cpu = shares_cpu,
						       .progress = make_progress,
						       .progress_after = PROGRESS_AFTER_NS };

void coll_choose_policy(struct sluice_group *group)
{
	if (group->options.progress)
		group->policy = &progressing;
	else
		group->policy = group->options.flags & SLUICE_GROUP_SLEEP ? &sparing : &usual;
}

/* A signal may go to another thread, so the options are asked now and then as well. */
int coll_wait_asking(const struct sluice_wait *whole, const struct sluice_group_options *options,
		     const struct sluice_wait_policy *later)
{
	for (struct sluice_wait part = *whole;; part.policy = later) {
		int error;

		if (options->interrupted)
			part.deadline = MIN(sluice_deadline(ASK_INTERRUPTED_NS), whole->deadline);
		error = sluice_wait(&part);
		if (error != -EINTR && (error != -ETIMEDOUT || part.deadline == whole->deadline))
			return error;
		if (options->interrupted && options->interrupted(options->context))
			return -EINTR;
	}
}

/* After a switch of processes every return is mispredicted, so each frame counts. */
static inline __attribute__((always_inline)) int wait_inline(struct waiter *waiter,
							     struct sluice_event *event,
							     bool (*ready)(void *waiter),
							     int (*check_peers)(void *waiter))
{
	const struct sluice_group_options *options = &waiter->group->options;
	struct caller *caller = waiter->caller;
	bool spare = caller->background || (waiter->peer == OWN_THREAD && !options->progress);
	struct sluice_wait wait = { .events = &event,
				    .count = 1,
				    .ready = ready,
				    .check_peers = check_peers,
				    .context = waiter,
				    .policy = spare ? &sparing : waiter->group->policy,
				    .deadline = caller->deadline,
				    .timeout = caller->timeout };
	int error;

	if (options->interrupted && !caller->background) {
		wait.deadline = caller->deadline = caller->deadline ?:
							   sluice_deadline(caller->timeout);
		return coll_wait_asking(&wait, options,
					options->progress ? wait.policy : &sleep_at_once);
	}
	do
		error = sluice_wait(&wait);
	while (error == -EINTR);
	caller->deadline = wait.deadline;
	return error;
}

int coll_wait(struct waiter *waiter, struct sluice_event *event, bool (*ready)(void *waiter),
	      int (*check_peers)(void *waiter))
{
	return wait_inline(waiter, event, ready, check_peers);
}

/* A coroutine that has been cancelled cannot be suspended any more, so that one yields its thread. */
void coll_wait_out(struct waiter *waiter, struct sluice_event *event, bool (*ready)(void *waiter))
{
	struct caller forever = { .deadline = SLUICE_NEVER, .background = true };

	waiter->caller = &forever;
	while (coll_wait(waiter, event, ready, NULL) && !ready(waiter))
		sched_yield();
	waiter->caller = NULL;
}

static bool counter_ready(void *context)
{
	struct counter_wait *wait = context;
	const struct sluice_group *group = wait->waiter.group;

	if (coll_reached(wait->counter, wait->waiter.target))
		return true;
	if (!wait->since && ++wait->waiter.looks > UNTIMED_LOOKS)
		wait->since = sluice_now();
	return coll_failure(group) || sluice_load(&group->shared->departures) != wait->departures;
}

static bool pair_ready(void *context)
{
	struct counter_wait *wait = context;

	sluice_prefetch_to_write(wait->counter);
	if (counter_ready(context))
		return true;
	/* Long enough for the peer to use the line before it is taken away again. */
	sluice_relax();
	return false;
}

/*
 * Ranks in different calls may wait in different places, where neither would see the other. In a
 * tree, whoever merges their nodes does.
 */
static int check_calls(void *context)
{
	struct sluice_group *group = ((struct waiter *)context)->group;

	for (unsigned int rank = 0; group->ranks <= FAN_IN && rank < group->ranks; rank++) {
		const struct arrival *own = coll_arrival(group, group->rank, group->barrier);
		const struct arrival *theirs = coll_arrival(group, rank, group->barrier);

		if (sluice_load(&theirs->barrier) == group->barrier &&
		    !signatures_agree(own->signature, theirs->signature))
			return coll_fail_disagreement(group, group->rank, own->signature, rank,
						      theirs->signature);
	}
	return coll_look_for_dead(group);
}

/* A peer that went to the next barrier without coming to the pair's has made another call. */
static int check_pair(void *context)
{
	struct counter_wait *wait = context;
	struct sluice_group *group = wait->waiter.group;
	unsigned int peer = wait->waiter.peer;
	uint32_t next = group->barrier + 1;

	if (coll_has_arrived(group, peer, next) &&
	    !coll_reached(wait->counter, group->pair_barrier))
		return coll_fail_disagreement(group, group->rank, group->signature, peer,
					      coll_arrival(group, peer, next)->signature);
	return check_calls(context);
}

int coll_check_ranks(struct sluice_group *group)
{
	for (unsigned int rank = 0; rank < group->ranks; rank++)
		if (coll_is_gone(group, rank) &&
		    !coll_reached(&coll_member(group, rank)->finished, group->calls))
			return coll_fail_gone(group, rank);
	return coll_failure(group);
}

static unsigned int awaited_rank(const struct waiter *waiter)
{
	for (unsigned int rank = 0; waiter->peer == AT_BARRIER && rank < waiter->group->ranks;
	     rank++)
		if (!coll_has_arrived(waiter->group, rank, waiter->target))
			return rank;
	return waiter->peer;
}

static inline __attribute__((always_inline)) int await(struct counter_wait *wait,
						       bool (*ready)(void *waiter),
						       int (*check_peers)(void *waiter))
{
	struct sluice_group *group = wait->waiter.group;

	for (;;) {
		int error = wait_inline(&wait->waiter, &group->event, ready, check_peers);

		if (likely(coll_reached(wait->counter, wait->waiter.target)))
			break;
		/* The wait for kernel tasks may be tried again. */
		if (error == -ETIMEDOUT && group->offloaded)
			return error;
		if (error)
			return coll_fail_wait(group, error, awaited_rank(&wait->waiter));
		wait->departures = sluice_load(&group->shared->departures);
		error = coll_check_ranks(group);
		if (error)
			return error;
	}
	if (wait->since)
		sluice_store(&group->waited, group->waited + sluice_now() - wait->since);
	return 0;
}

int coll_await(struct sluice_group *group, const uint32_t *counter, uint32_t target,
	       unsigned int peer)
{
	struct counter_wait wait = { { group, &group->caller, peer, .target = target },
				     .counter = counter };

	return coll_reached(counter, target) ? 0 : await(&wait, counter_ready, check_calls);
}

int coll_await_pair(struct sluice_group *group, const struct arrival *arrival)
{
	struct counter_wait wait = { { group, &group->caller, !group->rank,
				       .target = group->pair_barrier },
				     .counter = &arrival->barrier };

	return await(&wait, pair_ready, check_pair);
}
