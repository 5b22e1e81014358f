// SPDX-License-Identifier: MIT
/*
 * Waiting for other ranks: spin, then yield, then sleep on the group's eventcount.
 *
 * Unlike the two ends of a channel, ranks move in step. One that shares this CPU and has yet to
 * arrive is ready to run, and yielding to it costs a tenth of a sleep and a wake.
 */
#include "group.h"

#define SPINS_PER_CLOCK 64
#define SPIN_NS 5000
/* Waking a rank takes tens of microseconds, which is little only after a wait of this length. */
#define AWAKE_NS 1000000
/* Beside a busy stranger each yield loses a time slice, so after a few, sleep for a while. */
#define SLOW_YIELD_NS 1000000
#define SLOW_YIELD_WEIGHT 8
#define SLOW_YIELD_LIMIT (4 * SLOW_YIELD_WEIGHT)
#define SLEEPY_WAITS 200
/* A caller's progress function gets a burst of calls after each nap. */
#define NAP_NS 200000
#define PROGRESS_BURST 16

struct wait {
	struct sluice_group *group;
	const uint32_t *counter;
	uint32_t target;
	int peer;
};

static bool over(const struct wait *wait)
{
	return coll_reached(wait->counter, wait->target);
}

/* Whether this rank keeps from the CPU one that it is waiting for. */
static bool in_the_way(const struct wait *wait)
{
	const struct sluice_group *group = wait->group;
	const uint16_t *cpus = group->shared->cpus;
	uint16_t here = sluice_load(&cpus[group->rank]);

	if (wait->peer != EVERYONE)
		return group->crowded || sluice_load(&cpus[wait->peer]) == here;
	if (group->ranks > FAN_IN)
		return group->crowded;
	for (unsigned int rank = 0; rank < group->ranks; rank++)
		if (rank != group->rank && sluice_load(&cpus[rank]) == here &&
		    !coll_reached(&coll_post(group, rank, wait->target)->meeting, wait->target))
			return true;
	return false;
}

static bool spin(const struct wait *wait)
{
	for (int i = 0; i < SPINS_PER_CLOCK; i++) {
		if (over(wait))
			return true;
		sluice_relax();
	}
	return false;
}

static void note_yield(struct sluice_group *group, int64_t took)
{
	if (took < SLOW_YIELD_NS) {
		group->slow_yields -= group->slow_yields > 0;
		return;
	}
	group->slow_yields = MIN(group->slow_yields + SLOW_YIELD_WEIGHT, 2 * SLOW_YIELD_LIMIT);
	if (group->slow_yields >= SLOW_YIELD_LIMIT)
		group->sleepy_waits = SLEEPY_WAITS;
}

/* Returns false once it is time to sleep. */
static bool stay_awake(const struct wait *wait)
{
	struct sluice_group *group = wait->group;
	int64_t start = sluice_now(), now = start;

	if (!group->deadline)
		group->deadline = sluice_deadline(group->timeout);
	while (now - start < SPIN_NS && !in_the_way(wait)) {
		if (spin(wait))
			return true;
		now = sluice_now();
	}
	if (group->sleepy_waits) {
		group->sleepy_waits--;
		return false;
	}
	while (now - start < AWAKE_NS && now < group->deadline && !group->sleepy_waits) {
		int64_t before = now;

		sched_yield();
		now = sluice_now();
		note_yield(group, now - before);
		if (over(wait) || (!in_the_way(wait) && spin(wait)))
			return true;
		if (group->progress && now - start > (group->crowded ? 10 : 1) * SPIN_NS)
			group->progress();
	}
	return false;
}

static bool someone_died(const struct sluice_group *group, int peer)
{
	for (unsigned int rank = 0; rank < group->ranks; rank++)
		if (rank != group->rank && (peer == EVERYONE || peer == (int)rank) &&
		    sluice_load(&group->shared->cpus[rank]) &&
		    !sluice_presence_held(&group->file, rank))
			return true;
	return false;
}

/* In place of coming to the huddle, so it has made some other call. */
static bool gone_to_meeting(const struct sluice_group *group, unsigned int peer)
{
	uint32_t next = group->meeting + 1;

	return coll_reached(&coll_post(group, peer, next)->meeting, next);
}

int coll_patrol(struct sluice_group *group, const uint32_t *counter, uint32_t target, int peer)
{
	int error = sluice_load(&group->shared->error);

	if (!error && group->huddling && gone_to_meeting(group, peer))
		error = -EINVAL;
	if (!error && someone_died(group, peer))
		error = -EOWNERDEAD;
	if (!error && sluice_now() >= group->deadline) {
		if (group->pending)
			return -ETIMEDOUT;
		error = -ETIMEDOUT;
	}
	/* Only now: a rank may do all that is waited for, and then leave. */
	return !error || coll_reached(counter, target) ? 0 : coll_fail(group, error);
}

static void rest(const struct wait *wait, int64_t until)
{
	struct sluice_group *group = wait->group;
	struct sluice_event *event = &group->event;

	/* Others may be waiting on the caller's progress, so with a CPU to itself it never sleeps. */
	if (!group->progress || group->crowded) {
		uint32_t seen = sluice_eventcount_arm(event->eventcount);

		if (over(wait) || sluice_load(&group->shared->error))
			return;
		sluice_sleep(&event, &seen, 1,
			     group->progress ? MIN(sluice_deadline(NAP_NS), until) : until);
	} else if (!group->sleepy_waits || in_the_way(wait)) {
		sched_yield();
	}
	for (int i = 0; group->progress && i < PROGRESS_BURST && !over(wait); i++)
		group->progress();
}

static int wait_long(const struct wait *wait)
{
	struct sluice_group *group = wait->group;
	int error = 0;

	while (!error && !over(wait)) {
		int64_t patrol = MIN(sluice_deadline(SLUICE_TICK_NS), group->deadline);

		while (!over(wait) && !sluice_load(&group->shared->error) && sluice_now() < patrol)
			rest(wait, patrol);
		if (!over(wait))
			error = coll_patrol(group, wait->counter, wait->target, wait->peer);
	}
	return error;
}

int coll_await(struct sluice_group *group, const uint32_t *counter, uint32_t target, int peer)
{
	const struct wait wait = { group, counter, target, peer };

	if (over(&wait) || (!in_the_way(&wait) && spin(&wait)) || stay_awake(&wait))
		return 0;
	return wait_long(&wait);
}
