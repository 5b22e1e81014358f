/* SPDX-License-Identifier: MIT */
/* The system calls that sleep on eventcounts. Outside user/os and user/co, use sluice_wait(). */
#ifndef SLUICE_OS_SLEEP_H
#define SLUICE_OS_SLEEP_H

#include "event.h"

struct sluice_sleep {
	struct sluice_event *const *events;
	const uint32_t *seen; /* for each, what arming it gave */
	unsigned int count;
	int64_t deadline;
	bool exclusive; /* only with one event */
	bool cancellable;
	uint8_t awaits; /* for a tracer, if the first event does not say it */
	int64_t began;	/* the whole wait; or 0 */
};

/* Sleeps while each word is as it was seen. Returns 0, -ETIMEDOUT, -EINTR or another error. */
int sluice_sleep_on(const struct sluice_sleep *sleep);

static inline int sluice_sleep(struct sluice_event *const *events, const uint32_t *seen,
			       unsigned int count, int64_t deadline)
{
	return sluice_sleep_on(&(struct sluice_sleep){
		.events = events, .seen = seen, .count = count, .deadline = deadline });
}

#endif
