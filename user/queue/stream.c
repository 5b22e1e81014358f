// SPDX-License-Identifier: MIT
/*
 * Lends a submitter's own descriptors to its command, so that nothing is copied or stored. The
 * module holds no files, so they travel over a socket. Anyone can reach that: each side trusts
 * only the process that the module names.
 */
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "client.h"

/* How often a side that waits for the other looks at whether the task has ended. */
#define TICK_MS 200

static bool peer_is(int socket, pid_t pid)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) && pid &&
	       peer.pid == pid && peer.uid == geteuid();
}

/* Bound without a name, the socket gets a free one in the abstract namespace. */
static int open_lender(struct lender *lender)
{
	struct sockaddr *address = (struct sockaddr *)&lender->address;
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), err;

	*lender = (struct lender){ getpid(), sizeof(lender->address), { .sun_family = AF_UNIX } };
	if (fd < 0)
		return -errno;
	if (!bind(fd, address, sizeof(sa_family_t)) && !getsockname(fd, address, &lender->size) &&
	    !listen(fd, SOMAXCONN))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

/* Returns 1 once there is no more to do, 0 to be called again, or an error. */
static int try_lending(sluice_queue *queue, uint64_t id, int listener, const int fds[3])
{
	struct sluice_task_result result;
	int peer, ret;

	poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, TICK_MS);
	peer = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (peer < 0 && errno != EAGAIN && errno != ECONNABORTED)
		return -errno;
	ret = sluice_queue_results(queue, &id, 1, &result);
	if (ret >= 0 && peer >= 0 && peer_is(peer, result.worker)) {
		ret = 0;
		for (int i = 0; i < 3 && !ret; i++)
			ret = sluice_fd_send(peer, fds[i], "", 1);
		/* If the worker has gone, the task's result will say so. */
		ret = !ret || ret == -EPIPE ? 1 : ret;
	} else if (ret >= 0) {
		ret = result.state >= SLUICE_TASK_DONE;
	}
	if (peer >= 0)
		close(peer);
	return ret;
}

int sluice_queue_stream(sluice_queue *queue, const struct sluice_task *task, const int fds[3],
			const char *program, uint64_t *id)
{
	struct sluice_task bound = *task;
	struct lender lender;
	int listener, ret;

	if (task->kind != SLUICE_TASK_COMMAND || task->retries)
		return -EINVAL;
	listener = open_lender(&lender);
	if (listener < 0)
		return listener;
	bound.flags |= SLUICE_TASK_BOUND;
	ret = queue_submit(queue, &bound, 1, &lender, id);
	if (!ret) {
		while (!ret)
			ret = sluice_queue_start_worker(queue, program) ?:
				      try_lending(queue, *id, listener, fds);
		if (ret < 0)
			sluice_queue_cancel(queue, *id);
	}
	close(listener);
	return ret < 0 ? ret : 0;
}

/* The lender may be stopped, and its task be cancelled meanwhile. */
static int receive_while_wanted(sluice_queue *queue, uint64_t id, int socket)
{
	struct sluice_task_result result;
	char byte;

	for (;;) {
		int fd = sluice_fd_receive(socket, &byte, 1);

		if (fd != -EAGAIN && fd != -EINTR)
			return fd;
		if (sluice_queue_results(queue, &id, 1, &result) < 0 || result.reason)
			return -ECANCELED;
	}
}

/* On failure, the caller closes those of @fds that are not negative. */
int stream_borrow(sluice_queue *queue, uint64_t id, const struct lender *lender, int fds[3])
{
	struct timeval tick = { .tv_usec = TICK_MS * 1000L };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), err = 0;

	if (fd < 0)
		return -errno;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof(tick)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &tick, sizeof(tick)) ||
	    connect(fd, (const struct sockaddr *)&lender->address, lender->size))
		err = -errno;
	else if (!peer_is(fd, lender->pid))
		err = -EPERM;
	for (int i = 0; i < 3 && !err; i++) {
		fds[i] = receive_while_wanted(queue, id, fd);
		err = fds[i] < 0 ? fds[i] : 0;
	}
	close(fd);
	return err;
}
