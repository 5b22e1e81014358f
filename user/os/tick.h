/* SPDX-License-Identifier: MIT */
/* Counting the sleepers at an event, and sharing out the ticks among them. */
#ifndef SLUICE_OS_TICK_H
#define SLUICE_OS_TICK_H

#include "event.h"

/* All zero to begin with. It keeps its turn from one sleep to the next. */
struct sluice_sleeper {
	uint32_t counted; /* the queue's @sleepers, just after this one was added */
	uint32_t ticket;
};

/* Call it after arming the queue. Returns how many others sleep there. */
uint32_t sluice_sleeper_add(struct sluice_sleeper *sleeper, struct sluice_event *event,
			    bool exclusive);
/* Returns false if a wake-up of the whole queue has begun since it was added. */
bool sluice_sleeper_remove(struct sluice_sleeper *sleeper, struct sluice_event *event,
			   bool exclusive);
/* When it must wake by itself, or SLUICE_NEVER. */
int64_t sluice_sleeper_next_tick(struct sluice_sleeper *sleeper, struct sluice_event *event,
				 int64_t now);

#endif
