// SPDX-License-Identifier: MIT
/* Sleeping on eventcounts: on futexes, in the module, or both at once. */
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cancel.h"
#include "clock.h"
#include "compat.h"
#include "sleep.h"
#include "uapi/chan.h"
#include "watch.h"

#define POLL_NS 1000000

/* The argument of futex_waitv(2), which headers before Linux 5.16 lack. */
#define WORD_OF_32_BITS 2

struct futex_waiter {
	uint64_t value, address;
	uint32_t flags, reserved;
};

/* The C library makes its own cancellation points in the same way. */
static int block(const struct sluice_sleep *sleep, long number, const long args[6])
{
	struct sluice_label label;
	long last = sleep->count ? sluice_event_label(sleep->events[0], args[0], &label) : args[5];
	int type, error;

	label.kind = sleep->awaits ?: sleep->count ? label.kind : 0;
	label.wait = sleep->began;
	if (sleep->cancellable)
		pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	error = syscall(number, args[0], args[1], args[2], args[3], args[4], last) < 0 ? errno : 0;
	if (sleep->cancellable)
		pthread_setcanceltype(type, NULL);
	return error == EAGAIN ? 0 : -error;
}

static long timespec_of(int64_t deadline, struct timespec *time)
{
	*time = sluice_timespec(deadline);
	return deadline == SLUICE_NEVER ? 0 : (long)time;
}

static __u32 *word_of(const struct sluice_sleep *sleep, unsigned int index)
{
	return &sleep->events[index]->eventcount->queues[sleep->exclusive].word;
}

static int sleep_on_futex(const struct sluice_sleep *sleep, __u32 *word, uint32_t seen,
			  int64_t deadline)
{
	struct timespec time;

	return block(sleep, SYS_futex,
		     (long[6]){ (long)word, FUTEX_WAIT_BITSET, seen, timespec_of(deadline, &time),
				0, FUTEX_BITSET_MATCH_ANY });
}

/* Before Linux 5.16, and under emulators, only one futex can be slept on: poll the others. */
static int poll_futexes(const struct sluice_sleep *sleep)
{
	int64_t soon = sluice_earlier(sluice_deadline(POLL_NS), sleep->deadline);
	int error = sleep_on_futex(sleep, word_of(sleep, 0), sleep->seen[0], soon);

	return error == -ETIMEDOUT && soon < sleep->deadline ? 0 : error;
}

static int sleep_on_futexes(const struct sluice_sleep *sleep)
{
	struct futex_waiter waiters[SLUICE_MAX_EVENTS];
	static bool unsupported;
	struct timespec time;
	int error;

	if (sluice_load(&unsupported))
		return poll_futexes(sleep);
	for (unsigned int i = 0; i < sleep->count; i++)
		waiters[i] = (struct futex_waiter){ .value = sleep->seen[i],
						    .address = (uintptr_t)word_of(sleep, i),
						    .flags = WORD_OF_32_BITS };
	error = block(sleep, SYS_futex_waitv,
		      (long[6]){ (long)waiters, sleep->count, 0,
				 timespec_of(sleep->deadline, &time), CLOCK_MONOTONIC });
	if (error != -ENOSYS && error != -EPERM)
		return error;
	sluice_store(&unsupported, true);
	return 0;
}

static int sleep_in_module(const struct sluice_sleep *sleep)
{
	struct sluice_ioc_eventcount eventcounts[SLUICE_MAX_EVENTS];
	struct sluice_ioc_sleep request = { .eventcounts = (uintptr_t)eventcounts,
					    .timeout = -1,
					    .count = sleep->count };
	int error;

	for (unsigned int i = 0; i < sleep->count; i++)
		eventcounts[i] = (struct sluice_ioc_eventcount){
			.fd = sleep->events[i]->fd,
			.queue = sleep->events[i]->side |
				 (sleep->exclusive ? SLUICE_QUEUE_EXCLUSIVE : 0),
			.seen = sleep->seen[i],
		};
	/* Relative, because the caller's clock may be that of a time namespace. */
	if (sleep->deadline != SLUICE_NEVER) {
		request.timeout = sleep->deadline - sluice_now();
		if (request.timeout <= 0)
			return -ETIMEDOUT;
	}
	error = block(sleep, SYS_ioctl,
		      (long[6]){ sleep->events[0]->fd, SLUICE_IOC_SLEEP, (long)&request });
	return error == -ENOTTY ? -EBADF : error; /* the program has reused the descriptor */
}

/*
 * No system call sleeps on both kinds. So the thread sleeps in the module, and a watcher passes on
 * what happens at the futexes by waking it there.
 */
struct relays {
	const struct sluice_sleep *sleep;
	unsigned int started;
	struct relay {
		struct sluice_watch watch;
		struct sluice_event *to;
	} each[SLUICE_MAX_EVENTS];
};

static bool pass_on(struct sluice_watch *watch, bool notified)
{
	if (notified)
		sluice_wake_queue(container_of(watch, struct relay, watch)->to, false);
	return !notified;
}

static int sleep_with_relays(void *context)
{
	struct relays *relays = context;
	const struct sluice_sleep *all = relays->sleep;
	struct sluice_event *events[SLUICE_MAX_EVENTS];
	struct sluice_sleep in_module = *all;
	uint32_t seen[SLUICE_MAX_EVENTS];
	int error = 0;

	in_module.events = events;
	in_module.seen = seen;
	in_module.count = 0;
	for (unsigned int i = 0; i < all->count; i++) {
		events[in_module.count] = all->events[i];
		seen[in_module.count] = all->seen[i];
		in_module.count += all->events[i]->fd >= 0;
	}
	for (unsigned int i = 0; i < all->count && !error; i++) {
		struct relay *relay = &relays->each[relays->started];

		if (all->events[i]->fd >= 0)
			continue;
		*relay = (struct relay){
			{ .event = all->events[i], .seen = all->seen[i], .callback = pass_on },
			events[0]
		};
		relays->started++;
		error = sluice_watch_start(&relay->watch);
	}
	return error ?: sleep_in_module(&in_module);
}

static void stop_relays(void *context)
{
	struct relays *relays = context;

	while (relays->started)
		sluice_watch_stop(&relays->each[--relays->started].watch);
}

static __attribute__((noinline)) int sleep_on_both(const struct sluice_sleep *sleep)
{
	struct relays relays = { .sleep = sleep };
	int error = sluice_with_cleanup(sleep_with_relays, stop_relays, &relays);

	stop_relays(&relays);
	return error;
}

int sluice_sleep_on(const struct sluice_sleep *sleep)
{
	unsigned int futexes = 0;

	if (!sleep->count)
		return sleep_on_futex(sleep, &(__u32){ 0 }, 0, sleep->deadline);
	for (unsigned int i = 0; i < sleep->count; i++)
		futexes += sleep->events[i]->fd < 0;
	if (!futexes)
		return sleep_in_module(sleep);
	if (futexes < sleep->count)
		return sleep_on_both(sleep);
	if (futexes == 1)
		return sleep_on_futex(sleep, word_of(sleep, 0), sleep->seen[0], sleep->deadline);
	return sleep_on_futexes(sleep);
}
