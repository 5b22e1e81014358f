// SPDX-License-Identifier: MIT
/* ZeroMQ over ipc, with one putter: PUSH and PULL, or for a broadcast, XPUB set to lose nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <zmq.h>

#include "transports.h"

struct zeromq {
	struct endpoint base;
	void *socket;
};

static void *create(const struct traffic *traffic)
{
	return endpoint_new(traffic, sizeof(struct zeromq));
}

static void set(void *socket, int option, int value)
{
	check(!zmq_setsockopt(socket, option, &value, sizeof(value)));
}

static void await_takers(void *socket, const struct traffic *traffic)
{
	char subscription;

	if (traffic->pattern != TRAFFIC_BROADCAST)
		check(zmq_poll(&(zmq_pollitem_t){ .socket = socket, .events = ZMQ_POLLOUT }, 1,
			       -1) == 1);
	else
		for (unsigned int i = 0; i < traffic->takers; i++)
			check(zmq_recv(socket, &subscription, 1, 0) == 1);
}

static void join(void *queue, bool to_put)
{
	static const int types[2][2] = { { ZMQ_PULL, ZMQ_PUSH }, { ZMQ_SUB, ZMQ_XPUB } };
	struct zeromq *zeromq = queue;
	const struct traffic *traffic = &zeromq->base.traffic;
	int type = types[traffic->pattern == TRAFFIC_BROADCAST][to_put];
	char address[64];

	snprintf(address, sizeof(address), "ipc://@%s", zeromq->base.name);
	zeromq->socket = zmq_socket(zmq_ctx_new(), type);
	set(zeromq->socket, ZMQ_RECONNECT_IVL, 1);
	if (type == ZMQ_XPUB) {
		set(zeromq->socket, ZMQ_XPUB_NODROP, 1);
		set(zeromq->socket, ZMQ_XPUB_VERBOSE, 1);
	}
	check(!(to_put ? zmq_bind : zmq_connect)(zeromq->socket, address));
	if (to_put)
		await_takers(zeromq->socket, traffic);
	/* A subscription goes out only while its socket is in use. */
	if (type == ZMQ_SUB) {
		check(!zmq_setsockopt(zeromq->socket, ZMQ_SUBSCRIBE, "", 0));
		zmq_poll(&(zmq_pollitem_t){ .socket = zeromq->socket, .events = ZMQ_POLLIN }, 1,
			 10);
	}
}

static void put(void *queue, const void *message, size_t size)
{
	check(zmq_send(((struct zeromq *)queue)->socket, message, size, 0) >= 0);
}

static void take(void *queue, void *buffer, size_t size)
{
	check(zmq_recv(((struct zeromq *)queue)->socket, buffer, size, 0) >= 0);
}

const struct transport zeromq_transport = { "zeromq", create, put, take, free, join, NULL };
