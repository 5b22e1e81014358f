/* SPDX-License-Identifier: MIT */
/* Events: what waiters wait at, and how to notify them. */
#ifndef SLUICE_OS_EVENT_H
#define SLUICE_OS_EVENT_H

#include <stdint.h>

#include "shared/eventcount.h"
#include "uapi/label.h"
#include "util.h"

/*
 * This process's handle on an eventcount. Sleepers on a module's channel sleep in the module, so
 * that its read() and write() can wake them; all others sleep on a futex.
 */
struct sluice_event {
	struct sluice_eventcount *eventcount;
	int fd;	      /* the module's channel, or -1 */
	uint8_t side; /* which of its eventcounts */
	bool local;   /* every notification comes through this very event */

	/* For a tracer, and optional: see uapi/label.h. */
	uint8_t awaits;
	uint32_t id; /* a channel's number, or this process's rank */
	const char *name;

	/* Private, and zero to begin with. */
	uint16_t failed_spins;
	void *parked; /* the scheduler's: not NULL while coroutines wait here */
	struct {
		int64_t since;	   /* when the rate was last measured */
		uint32_t position; /* at that time */
		bool fast;
	} stream;
};

#define SLUICE_FUTEX_EVENT(eventcount_) \
	((struct sluice_event){ .eventcount = (eventcount_), .fd = -1 })
#define SLUICE_MAX_EVENTS 128

/* Fills in @label, and returns the sixth argument for a system call that has this @first one. */
static inline long sluice_event_label(const struct sluice_event *event, long first,
				      struct sluice_label *label)
{
	*label = (struct sluice_label){ .kind = event->awaits,
					.id = event->id,
					.name = (uintptr_t)event->name,
					.first_argument = first };
	return (long)((uintptr_t)label | SLUICE_LABEL_TAG);
}

/* A scheduler sets this, to hear of notifications at events where coroutines are parked. */
extern void (*sluice_unpark)(struct sluice_event *event);

/* These reach only threads. */
void sluice_wake_one(struct sluice_event *event);
void sluice_wake_queue(struct sluice_event *event, bool exclusive);

/* Wakes one exclusive waiter and all others. Needs a full barrier after the change. */
static inline void sluice_notify_one(struct sluice_event *event)
{
	if (unlikely(sluice_load(&event->parked)))
		sluice_unpark(event);
	if (unlikely(sluice_eventcount_armed(event->eventcount)))
		sluice_wake_one(event);
}

/* Wakes everyone, and makes up for any wake-up that a dead process left half done. */
void sluice_notify_all(struct sluice_event *event);

/*
 * Whether a caller should wait behind the exclusive waiters, and not overtake them. To take turns
 * costs threads a sleep each, so unless @strict, they do that only while one of them starves.
 */
static inline bool sluice_event_must_queue(const struct sluice_event *event, bool strict)
{
	uint32_t sleepers = sluice_load(&event->eventcount->queues[true].sleepers);

	return sluice_load(&event->parked) || (sleepers & SLUICE_SLEEPERS_COUNT &&
					       (strict || sleepers & SLUICE_SLEEPERS_STARVING));
}

/* True for one caller in each tick, among all processes: that one looks for dead peers. */
bool sluice_event_claim_tick(struct sluice_event *event);

#endif
