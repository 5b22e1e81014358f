// SPDX-License-Identifier: MIT
/* Coroutines in a library that is built without liburing. No worker ever has an io_uring. */
#include <errno.h>

#include "uring.h"

ssize_t sluice_co_read(int fd, void *buffer, size_t size, int64_t timeout)
{
	return -ENOSYS;
}

ssize_t sluice_co_write(int fd, const void *buffer, size_t size, int64_t timeout)
{
	return -ENOSYS;
}

int sluice_co_accept(int fd, struct sockaddr *address, socklen_t *size, int64_t timeout)
{
	return -ENOSYS;
}

int sluice_co_connect(int fd, const struct sockaddr *address, socklen_t size, int64_t timeout)
{
	return -ENOSYS;
}

bool sluice_uring_busy(const struct uring *uring)
{
	return false;
}

void sluice_uring_poll(struct uring *uring)
{
}

void sluice_uring_help(struct uring *uring, const bool *idle)
{
}

void sluice_uring_sleep(struct uring *uring, int64_t deadline)
{
}

void sluice_uring_kick(struct uring *uring)
{
}

void sluice_uring_free(struct uring *uring)
{
}
