// SPDX-License-Identifier: MIT
/*
 * A process may die, or be stopped between a change and its wake-up, or just after being woken.
 * Nothing tells the others, so some sleeper must wake by itself at every tick. If all did, a few
 * hundred would keep a CPU busy. If one had the duty, it could be the one that is stopped. So a
 * crowd takes turns: each wakes at every 2^level ticks, with a level that leaves four or more to a
 * tick. When half of the crowd has gone, the rest are woken to choose a lower level.
 */
#include "clock.h"
#include "tick.h"

#define SLEEPERS_PER_TICK 4
#define MAX_LEVEL 5 /* bounds the delay where a whole crowd but one is lost at once */
#define LEVEL_SHIFT __builtin_ctz(SLUICE_SLEEPERS_LEVEL)

static uint32_t count_of(uint32_t sleepers)
{
	return sleepers & SLUICE_SLEEPERS_COUNT;
}

/* The highest that any sleeper of this generation has had. */
static uint32_t level_of(uint32_t sleepers)
{
	return (sleepers & SLUICE_SLEEPERS_LEVEL) >> LEVEL_SHIFT;
}

static uint32_t level_for(uint32_t count)
{
	uint32_t level = 0;

	while (level < MAX_LEVEL && count >> (level + 1) >= SLEEPERS_PER_TICK)
		level++;
	return level;
}

uint32_t sluice_sleeper_add(struct sluice_sleeper *sleeper, struct sluice_event *event,
			    bool exclusive)
{
	__u32 *sleepers = &event->eventcount->queues[exclusive].sleepers, old, new;

	do {
		old = sluice_load(sleepers);
		new = old + (count_of(old) < SLUICE_SLEEPERS_COUNT);
		if (!event->local && level_for(count_of(new)) > level_of(new))
			new = (new & ~SLUICE_SLEEPERS_LEVEL) | level_for(count_of(new))
								       << LEVEL_SHIFT;
	} while (!sluice_cas(sleepers, old, new));
	sleeper->counted = new;
	return count_of(old);
}

bool sluice_sleeper_remove(struct sluice_sleeper *sleeper, struct sluice_event *event,
			   bool exclusive)
{
	__u32 *sleepers = &event->eventcount->queues[exclusive].sleepers, old;

	do {
		old = sluice_load(sleepers);
		if ((old ^ sleeper->counted) & SLUICE_SLEEPERS_GENERATION || !count_of(old))
			return false;
	} while (!sluice_cas(sleepers, old, old - 1));
	if (level_of(old) && count_of(old - 1) >> level_of(old) < SLEEPERS_PER_TICK / 2)
		sluice_wake_queue(event, exclusive);
	return true;
}

int64_t sluice_sleeper_next_tick(struct sluice_sleeper *sleeper, struct sluice_event *event,
				 int64_t now)
{
	uint32_t period = 1U << level_for(count_of(sleeper->counted));
	int64_t next = now / SLUICE_TICK_NS + 1;

	if (event->local)
		return SLUICE_NEVER;
	if (period > 1 && !sleeper->ticket)
		sleeper->ticket = sluice_add(&event->eventcount->tickets, 1);
	return (next + (sleeper->ticket - (uint32_t)next) % period) * SLUICE_TICK_NS;
}
