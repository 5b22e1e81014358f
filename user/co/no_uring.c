// SPDX-License-Identifier: MIT
/* Coroutines in a library that is built without liburing. No worker ever has a ring. */
#include <errno.h>

#include "ring.h"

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

bool sluice_ring_busy(const struct ring *ring)
{
	return false;
}

void sluice_ring_poll(struct ring *ring)
{
}

void sluice_ring_help(struct ring *ring, const bool *idle)
{
}

void sluice_ring_sleep(struct ring *ring, int64_t deadline)
{
}

void sluice_ring_kick(struct ring *ring)
{
}

void sluice_ring_free(struct ring *ring)
{
}
