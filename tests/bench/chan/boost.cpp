// SPDX-License-Identifier: MIT
// Boost.Interprocess's message queue.
#include <boost/interprocess/ipc/message_queue.hpp>

extern "C" {
#include "transports.h"
}

using boost::interprocess::message_queue;

static void *create(const traffic *traffic)
{
	auto base = static_cast<endpoint *>(endpoint_new(traffic, sizeof(endpoint)));
	auto queue = new message_queue(boost::interprocess::create_only, base->name,
				       traffic->capacity, traffic->size);

	message_queue::remove(base->name);
	free(base);
	return queue;
}

static void put(void *queue, const void *message, size_t size)
{
	static_cast<message_queue *>(queue)->send(message, size, 0);
}

static void take(void *queue, void *buffer, size_t size)
{
	unsigned int priority;
	size_t got;

	static_cast<message_queue *>(queue)->receive(buffer, size, got, priority);
}

static void destroy(void *queue)
{
	delete static_cast<message_queue *>(queue);
}

const transport boost_transport = { "boost", create, put, take, destroy, nullptr, nullptr };
