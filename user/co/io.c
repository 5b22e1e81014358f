// SPDX-License-Identifier: MIT
/* Read, write, accept and connect. */
#include <errno.h>
#include <liburing.h>
#include <poll.h>

#include "uring.h"
#include "worker.h"

#define MAX_TRANSFER (1U << 30)
#define CURRENT_POSITION ((__u64)-1)

/* One call of the API. */
struct call {
	struct sluice_co *self;
	int fd;
	int64_t timeout;
	int64_t deadline;
	bool plain_file; /* known not to be a socket */
};

static struct call begin(int fd, int64_t timeout)
{
	return (struct call){ .self = current_co(),
			      .fd = fd,
			      .timeout = timeout,
			      .deadline = timeout < 0 ? SLUICE_NEVER : sluice_deadline(timeout) };
}

static int perform(const struct call *call, const struct io_uring_sqe *sqe)
{
	int result = call->self ? sluice_uring_perform(call->self, sqe, call->deadline) : -EPERM;

	return result == -ETIMEDOUT && !call->timeout ? -EAGAIN : result;
}

static int wait_for(const struct call *call, unsigned int events)
{
	struct io_uring_sqe sqe = {};

	io_uring_prep_poll_add(&sqe, call->fd, events);
	return perform(call, &sqe);
}

/* Some kernels leave it to the caller to wait for a descriptor that has O_NONBLOCK. */
static int perform_patiently(const struct call *call, const struct io_uring_sqe *sqe,
			     unsigned int events)
{
	int result;

	while ((result = perform(call, sqe)) == -EAGAIN && call->timeout) {
		result = wait_for(call, events);
		if (result < 0)
			break;
	}
	return result;
}

/* Sockets have operations of their own, which are faster, and can do without SIGPIPE. */
static int transfer(struct call *call, bool out, const void *buffer, size_t size)
{
	unsigned int events = out ? POLLOUT : POLLIN;
	struct io_uring_sqe sqe = { .fd = call->fd,
				    .addr = (uintptr_t)buffer,
				    .len = size < MAX_TRANSFER ? size : MAX_TRANSFER };

	if (!call->plain_file) {
		int result;

		sqe.opcode = out ? IORING_OP_SEND : IORING_OP_RECV;
		sqe.msg_flags = out ? MSG_NOSIGNAL : 0;
		result = perform_patiently(call, &sqe, events);
		if (result != -ENOTSOCK)
			return result;
		call->plain_file = true;
	}
	sqe.opcode = out ? IORING_OP_WRITE : IORING_OP_READ;
	sqe.rw_flags = 0;
	sqe.off = CURRENT_POSITION;
	return perform_patiently(call, &sqe, events);
}

ssize_t sluice_co_read(int fd, void *buffer, size_t size, int64_t timeout)
{
	struct call call = begin(fd, timeout);

	/* Unlike read(), recv() would wait for a byte. */
	call.plain_file = !size;
	return transfer(&call, false, buffer, size);
}

ssize_t sluice_co_write(int fd, const void *buffer, size_t size, int64_t timeout)
{
	struct call call = begin(fd, timeout);
	size_t done = 0;
	int result;

	do {
		result = transfer(&call, true, (const char *)buffer + done, size - done);
		done += result > 0 ? result : 0;
	} while (result > 0 && done < size);
	return done ? (ssize_t)done : result;
}

int sluice_co_accept(int fd, struct sockaddr *address, socklen_t *size, int64_t timeout)
{
	struct call call = begin(fd, timeout);
	struct io_uring_sqe sqe = {};

	io_uring_prep_accept(&sqe, fd, address, size, SOCK_CLOEXEC);
	return perform_patiently(&call, &sqe, POLLIN);
}

int sluice_co_connect(int fd, const struct sockaddr *address, socklen_t size, int64_t timeout)
{
	struct call call = begin(fd, timeout);
	struct io_uring_sqe sqe = {};
	int result;

	io_uring_prep_connect(&sqe, fd, address, size);
	result = perform(&call, &sqe);
	if (result != -EINPROGRESS && result != -EALREADY)
		return result;
	result = wait_for(&call, POLLOUT);
	if (result < 0)
		return result;
	size = sizeof(result);
	return getsockopt(fd, SOL_SOCKET, SO_ERROR, &result, &size) ? -errno : -result;
}
