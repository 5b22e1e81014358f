// SPDX-License-Identifier: MIT
/*
 * Unix sockets that keep message boundaries, with a connection for each putter and one taker. The
 * taker blocks in read() if it has one connection, and otherwise uses epoll.
 */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "transports.h"

#define MAX_PUTTERS 64
#define BUFFER_BYTES (4 << 20)

struct sockets {
	struct endpoint base;
	int pairs[MAX_PUTTERS][2];
	unsigned int *joined; /* shared */
	int fd;		      /* the putter's own, or the one that the taker last read */
	int poller;
	struct epoll_event ready[MAX_PUTTERS];
	int nr_ready;
};

static void *create(const struct traffic *traffic)
{
	struct sockets *sockets = endpoint_new(traffic, sizeof(*sockets));
	int bytes = BUFFER_BYTES;

	check(traffic->putters <= MAX_PUTTERS);
	for (unsigned int i = 0; i < traffic->putters; i++) {
		check(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets->pairs[i]));
		setsockopt(sockets->pairs[i][0], SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes));
	}
	sockets->joined = mmap(NULL, sizeof(*sockets->joined), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	check(sockets->joined != MAP_FAILED);
	return sockets;
}

static void join(void *queue, bool to_put)
{
	struct sockets *sockets = queue;
	unsigned int putters = sockets->base.traffic.putters;

	if (to_put) {
		sockets->fd =
			sockets->pairs[__atomic_fetch_add(sockets->joined, 1, __ATOMIC_RELAXED)][0];
		return;
	}
	sockets->fd = sockets->pairs[0][1];
	if (putters == 1)
		return;
	sockets->poller = epoll_create1(0);
	for (unsigned int i = 0; i < putters; i++) {
		struct epoll_event event = { .events = EPOLLIN, .data.fd = sockets->pairs[i][1] };

		check(!epoll_ctl(sockets->poller, EPOLL_CTL_ADD, event.data.fd, &event));
	}
}

static void put(void *queue, const void *message, size_t size)
{
	check(write(((struct sockets *)queue)->fd, message, size) > 0);
}

static void take(void *queue, void *buffer, size_t size)
{
	struct sockets *sockets = queue;

	if (sockets->poller) {
		while (sockets->nr_ready <= 0)
			sockets->nr_ready = epoll_wait(sockets->poller, sockets->ready, MAX_PUTTERS,
						       -1);
		sockets->fd = sockets->ready[--sockets->nr_ready].data.fd;
	}
	check(read(sockets->fd, buffer, size) > 0);
}

static void call(void *queue, void *message, size_t size)
{
	put(queue, message, size);
	take(queue, message, size);
}

static void destroy(void *queue)
{
	struct sockets *sockets = queue;

	for (unsigned int i = 0; i < sockets->base.traffic.putters; i++) {
		close(sockets->pairs[i][0]);
		close(sockets->pairs[i][1]);
	}
	munmap(sockets->joined, sizeof(*sockets->joined));
	free(sockets);
}

const struct transport socket_transport = { "socket", create, put, take, destroy, join, call };
