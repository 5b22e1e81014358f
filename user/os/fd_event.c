// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "cancel.h"
#include "fd_event.h"
#include "thread.h"

/* Under the lock. A report may come after its event has gone, so it names only the descriptor. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sluice_fd_event **by_fd;
static size_t table_size;
static int poller = -1;

static void lock_table(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_table(void)
{
	pthread_mutex_unlock(&lock);
}

static void enter_child(void)
{
	if (poller >= 0)
		close(poller);
	poller = -1;
	for (size_t fd = 0; fd < table_size; fd++)
		by_fd[fd] = NULL;
	unlock_table();
}

__attribute__((constructor(102))) static void watch_for_forks(void)
{
	pthread_atfork(lock_table, unlock_table, enter_child);
}

static void report(int fd)
{
	struct sluice_fd_event *fd_event = by_fd[fd];
	struct pollfd now = { .fd = fd, .events = fd_event ? fd_event->events : 0 };

	if (!fd_event || poll(&now, 1, 0) <= 0)
		return;
	sluice_swap(&fd_event->ready, true); /* pairs with the waiter's barrier */
	sluice_notify_one(&fd_event->event);
}

static void *poll_for_ever(void *unused)
{
	struct epoll_event ready;
	int count;

	while ((count = epoll_wait(poller, &ready, 1, -1)) >= 0 || errno == EINTR) {
		lock_table();
		if (count > 0)
			report(ready.data.fd);
		unlock_table();
	}
	return NULL;
}

static int start_poller(void)
{
	int error;

	poller = epoll_create1(EPOLL_CLOEXEC);
	if (poller < 0)
		return -errno;
	error = sluice_thread_start("sluice-poll", poll_for_ever, NULL, NULL);
	if (error) {
		close(poller);
		poller = -1;
	}
	return error;
}

static int grow_table(size_t size)
{
	struct sluice_fd_event **table = reallocarray(by_fd, size, sizeof(void *));

	if (!table)
		return -ENOMEM;
	memset(table + table_size, 0, (size - table_size) * sizeof(void *));
	by_fd = table;
	table_size = size;
	return 0;
}

static int add(struct sluice_fd_event *fd_event)
{
	struct epoll_event wanted = { .events = fd_event->events | EPOLLET,
				      .data.fd = fd_event->fd };
	size_t fd = fd_event->fd;
	int error = poller < 0 ? start_poller() : 0;

	if (!error && fd >= table_size)
		error = grow_table(2 * fd + 1);
	if (error)
		return error;
	if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &wanted))
		return -errno;
	by_fd[fd] = fd_event;
	return 0;
}

static int start(struct sluice_fd_event *fd_event, int fd, short events)
{
	SLUICE_DEFER_CANCEL();
	int error;

	*fd_event = (struct sluice_fd_event){ .event = SLUICE_FUTEX_EVENT(&fd_event->eventcount),
					      .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
					      .events = events };
	if (fd_event->fd < 0)
		return -errno;
	fd_event->event.local = true;
	lock_table();
	error = add(fd_event);
	unlock_table();
	if (error)
		close(fd_event->fd);
	return error;
}

int sluice_fd_event_start(struct sluice_fd_event *fd_event, int fd)
{
	return start(fd_event, fd, POLLIN);
}

void sluice_fd_event_stop(struct sluice_fd_event *fd_event)
{
	SLUICE_DEFER_CANCEL();

	lock_table();
	epoll_ctl(poller, EPOLL_CTL_DEL, fd_event->fd, NULL);
	by_fd[fd_event->fd] = NULL;
	unlock_table();
	close(fd_event->fd);
}

static int poll_in_thread(int fd, short events, int64_t deadline)
{
	SLUICE_DEFER_CANCEL();
	int64_t left = deadline - sluice_now();
	struct timespec time = sluice_timespec(left > 0 ? left : 0);
	int count = ppoll(&(struct pollfd){ .fd = fd, .events = events }, 1,
			  deadline == SLUICE_NEVER ? NULL : &time, NULL);

	return count < 0 ? -errno : count ? 0 : -ETIMEDOUT;
}

static int wait_for(int fd, short events, int64_t deadline)
{
	struct sluice_fd_event fd_event;
	struct sluice_event *event = &fd_event.event;
	int error = poll_in_thread(fd, events, sluice_in_coroutine() ? 0 : deadline);

	if (error != -ETIMEDOUT || !sluice_in_coroutine())
		return error;
	error = start(&fd_event, fd, events);
	if (error)
		return error;
	error = sluice_wait(&(struct sluice_wait){ .events = &event,
						   .count = 1,
						   .ready = sluice_fd_event_ready,
						   .context = &fd_event,
						   .deadline = deadline });
	sluice_fd_event_stop(&fd_event);
	return error;
}

int sluice_wait_readable(int fd, int64_t deadline)
{
	return wait_for(fd, POLLIN, deadline);
}

int sluice_wait_writable(int fd, int64_t deadline)
{
	return wait_for(fd, POLLOUT, deadline);
}
