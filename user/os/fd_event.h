/* SPDX-License-Identifier: MIT */
/* Waiting for a descriptor, in a way that suspends only a coroutine. */
#ifndef SLUICE_OS_FD_EVENT_H
#define SLUICE_OS_FD_EVENT_H

#include "wait.h"

/* An event that a thread of the library notifies, once, when a descriptor is readable. */
struct sluice_fd_event {
	struct sluice_event event;
	struct sluice_eventcount eventcount;
	int fd; /* a duplicate */
	short events;
	bool ready;
};

int sluice_fd_event_start(struct sluice_fd_event *fd_event, int fd);
void sluice_fd_event_stop(struct sluice_fd_event *fd_event);

static inline bool sluice_fd_event_ready(void *fd_event)
{
	return sluice_load(&((struct sluice_fd_event *)fd_event)->ready);
}

/* Both return as sluice_wait(), and are no cancellation points. */
int sluice_wait_readable(int fd, int64_t deadline);
int sluice_wait_writable(int fd, int64_t deadline);

#endif
