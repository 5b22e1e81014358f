// SPDX-License-Identifier: MIT
#include <linux/futex.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"
#include "event.h"
#include "uapi/chan.h"

void (*sluice_unpark)(struct sluice_event *event);

static bool wake(void *context, bool exclusive, bool all)
{
	struct sluice_event *event = context;
	unsigned long queue = event->side | (exclusive ? SLUICE_QUEUE_EXCLUSIVE : 0);
	__u32 *word = &event->eventcount->queues[exclusive].word;
	struct sluice_label label;

	sluice_store(&event->eventcount->cpu, sched_getcpu() + 1);
	if (event->fd >= 0)
		return ioctl(event->fd, SLUICE_IOC_WAKE, queue | (all ? 0 : SLUICE_WAKE_ONE)) > 0;
	return syscall(SYS_futex, word, FUTEX_WAKE, all ? INT32_MAX : 1, NULL, NULL,
		       sluice_event_label(event, (long)word, &label)) > 0;
}

void sluice_wake_one(struct sluice_event *event)
{
	sluice_eventcount_notify_one(event->eventcount, wake, event);
}

void sluice_wake_queue(struct sluice_event *event, bool exclusive)
{
	sluice_eventcount_flush(event->eventcount, exclusive, wake, event);
}

/* Each exclusive coroutine wakes the next as it leaves, so one notification reaches them all. */
void sluice_notify_all(struct sluice_event *event)
{
	struct sluice_eventcount *eventcount = event->eventcount;

	if (sluice_load(&event->parked))
		sluice_unpark(event);
	if (!event->local || sluice_eventcount_armed(eventcount) ||
	    sluice_sleep_queue_length(&eventcount->queues[true]))
		sluice_eventcount_notify_all(eventcount, wake, event);
}

/* Any other tick will do, not only an earlier one: each time namespace has a clock of its own. */
bool sluice_event_claim_tick(struct sluice_event *event)
{
	__u64 now = sluice_now() / SLUICE_TICK_NS, last = sluice_load(&event->eventcount->checked);

	return last != now && sluice_cas(&event->eventcount->checked, last, now);
}
