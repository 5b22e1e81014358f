/* SPDX-License-Identifier: MIT */
/* The master's helper threads, which turn blocking calls into channels that it can select on. */
#ifndef SLUICE_TOOLS_MAP_THREAD_H
#define SLUICE_TOOLS_MAP_THREAD_H

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include <sluice.h>

#include "common/command.h"

/* It takes no signals, so that the master has seen a Ctrl-C before it sees what that ended. */
static inline void start_thread(void *(*run)(void *arg), void *arg)
{
	pthread_t thread;
	sigset_t all, old;
	int error;

	sigfillset(&all);
	sigdelset(&all, SIGTTIN);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(&thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot start a thread");
	pthread_detach(thread);
}

static inline sluice_chan *local_channel(size_t capacity, size_t max_size)
{
	sluice_chan *chan;
	int error = sluice_chan_create(NULL, capacity, max_size, SLUICE_CHAN_LOCAL, &chan);

	if (error)
		die_errno(EXIT_FAILURE, error, "cannot make a channel");
	return chan;
}

static inline void put_blocking(sluice_chan *chan, const void *message, size_t size)
{
	while (sluice_chan_put(chan, message, size, SLUICE_FOREVER) == -EINTR)
		;
}

/* Whoever shares the descriptor may have made it non-blocking. */
static inline ssize_t read_blocking(int fd, void *bytes, size_t size)
{
	ssize_t got;

	while ((got = read(fd, bytes, size)) < 0 && (errno == EAGAIN || errno == EINTR))
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
	return got;
}

#endif
