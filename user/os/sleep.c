// SPDX-License-Identifier: MIT
/* Sleeping on eventcounts and waking from them: on futexes, in the module, or both at once. */
#include <errno.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os.h"
#include "uapi/chan.h"

#define POLL_NS 1000000

/* futex_waitv(2) and its argument, which headers before Linux 5.16 lack. */
#define NR_FUTEX_WAITV 449
#define WORD_OF_32_BITS 2

struct futex_waiter {
	uint64_t value, address;
	uint32_t flags, reserved;
};

static int outcome(long result)
{
	return result >= 0 || errno == EAGAIN ? 0 : -errno;
}

static struct timespec *timespec_of(int64_t deadline, struct timespec *time)
{
	*time = (struct timespec){ deadline / 1000000000, deadline % 1000000000 };
	return deadline == SLUICE_NEVER ? NULL : time;
}

static int sleep_on_futex(struct sluice_eventcount *eventcount, uint32_t seen, int64_t deadline)
{
	struct timespec time;

	return outcome(syscall(SYS_futex, &eventcount->word, FUTEX_WAIT_BITSET, seen,
			       timespec_of(deadline, &time), NULL, FUTEX_BITSET_MATCH_ANY));
}

/* Before Linux 5.16, and under emulators, only one futex can be slept on: poll the others. */
static int poll_futexes(struct sluice_event *const *events, const uint32_t *seen, int64_t deadline)
{
	int64_t soon = sluice_deadline(POLL_NS);
	int error = sleep_on_futex(events[0]->eventcount, seen[0],
				   soon < deadline ? soon : deadline);

	return error == -ETIMEDOUT && soon < deadline ? 0 : error;
}

static int sleep_on_futexes(struct sluice_event *const *events, const uint32_t *seen,
			    unsigned int count, int64_t deadline)
{
	struct futex_waiter waiters[SLUICE_MAX_EVENTS];
	static bool unsupported;
	struct timespec time;
	int error;

	if (sluice_load(&unsupported))
		return poll_futexes(events, seen, deadline);
	for (unsigned int i = 0; i < count; i++)
		waiters[i] =
			(struct futex_waiter){ .value = seen[i],
					       .address = (uintptr_t)&events[i]->eventcount->word,
					       .flags = WORD_OF_32_BITS };
	error = outcome(syscall(NR_FUTEX_WAITV, waiters, count, 0, timespec_of(deadline, &time),
				CLOCK_MONOTONIC));
	if (error != -ENOSYS && error != -EPERM)
		return error;
	sluice_store(&unsupported, true);
	return 0;
}

static int sleep_in_module(struct sluice_event *const *events, const uint32_t *seen,
			   unsigned int count, int64_t deadline)
{
	struct sluice_ioc_eventcount eventcounts[SLUICE_MAX_EVENTS];
	struct sluice_ioc_sleep request = { .eventcounts = (uintptr_t)eventcounts, .count = count };

	for (unsigned int i = 0; i < count; i++)
		eventcounts[i] = (struct sluice_ioc_eventcount){ events[i]->fd, events[i]->side,
								 seen[i], 0 };
	/* Relative, because the caller's clock may be that of a time namespace. */
	request.timeout = deadline == SLUICE_NEVER ? -1 : deadline - sluice_now();
	if (deadline != SLUICE_NEVER && request.timeout <= 0)
		return -ETIMEDOUT;
	return outcome(ioctl(events[0]->fd, SLUICE_IOC_SLEEP, &request));
}

struct relay {
	struct sluice_watch watch;
	struct sluice_event *to;
};

static bool pass_on(struct sluice_watch *watch)
{
	sluice_wake(container_of(watch, struct relay, watch)->to);
	return false;
}

/* No system call sleeps on both kinds, so watchers pass every ring on to one futex. */
static int sleep_on_both(struct sluice_event *const *events, const uint32_t *seen,
			 unsigned int count, int64_t deadline)
{
	struct relay relays[SLUICE_MAX_EVENTS];
	struct sluice_eventcount eventcount = {};
	struct sluice_event event = SLUICE_FUTEX_EVENT(&eventcount);
	uint32_t armed = sluice_eventcount_arm(&eventcount);
	unsigned int started = 0;
	int error = 0;

	for (; started < count && !error; started++) {
		relays[started] = (struct relay){
			{ .event = events[started], .seen = seen[started], .rung = pass_on }, &event
		};
		error = sluice_watch_start(&relays[started].watch);
	}
	if (!error)
		error = sleep_on_futex(&eventcount, armed, deadline);
	while (started--)
		sluice_watch_stop(&relays[started].watch);
	return error;
}

int sluice_sleep(struct sluice_event *const *events, const uint32_t *seen, unsigned int count,
		 int64_t deadline)
{
	unsigned int futexes = 0;

	if (!count)
		return sleep_on_futex(&(struct sluice_eventcount){}, 0, deadline);
	for (unsigned int i = 0; i < count; i++)
		futexes += events[i]->fd < 0;
	if (!futexes)
		return sleep_in_module(events, seen, count, deadline);
	if (futexes < count)
		return sleep_on_both(events, seen, count, deadline);
	if (count == 1)
		return sleep_on_futex(events[0]->eventcount, seen[0], deadline);
	return sleep_on_futexes(events, seen, count, deadline);
}

void sluice_wake(struct sluice_event *event)
{
	if (!sluice_eventcount_clear(event->eventcount))
		return;
	sluice_store(&event->eventcount->cpu, sched_getcpu() + 1);
	if (event->fd >= 0)
		ioctl(event->fd, SLUICE_IOC_WAKE, (unsigned long)event->side);
	else
		syscall(SYS_futex, &event->eventcount->word, FUTEX_WAKE, INT32_MAX);
}
