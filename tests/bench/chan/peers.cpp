// SPDX-License-Identifier: MIT
// peers boost|iceoryx PUTTERS TAKERS SIZE stream|round-trip: print the seconds that a message, or
// a round trip, takes under the harness that times sluice.
#include <boost/interprocess/ipc/message_queue.hpp>
#include <cstdio>
#include <string>

extern "C" {
#include <iceoryx_binding_c/api.h>

#include "bench/traffic.h"
}

namespace ipc = boost::interprocess;

static std::string unique_name()
{
	static int count;

	return "sluice-bench-" + std::to_string(getpid()) + "-" + std::to_string(count++);
}

static void *boost_create(const traffic *traffic)
{
	std::string name = unique_name();
	auto queue = new ipc::message_queue(ipc::create_only, name.c_str(), traffic->capacity,
					    traffic->size);

	ipc::message_queue::remove(name.c_str());
	return queue;
}

static void boost_put(void *queue, const void *message, size_t size)
{
	static_cast<ipc::message_queue *>(queue)->send(message, size, 0);
}

static void boost_take(void *queue, void *buffer, size_t size)
{
	unsigned int priority;
	size_t got;

	static_cast<ipc::message_queue *>(queue)->receive(buffer, size, got, priority);
}

static void boost_destroy(void *queue)
{
	delete static_cast<ipc::message_queue *>(queue);
}

// For round trips only. The subscriber polls without pause, which is iceoryx at its fastest.
struct topic {
	std::string name = unique_name();
	iox_pub_storage_t publisher_storage;
	iox_sub_storage_t subscriber_storage;
	iox_pub_t publisher;
	iox_sub_t subscriber;
};

static void iceoryx_join(void *queue, bool to_put)
{
	static bool registered;
	auto t = static_cast<topic *>(queue);
	iox_pub_options_t publishing;
	iox_sub_options_t subscribing;

	iox_set_loglevel(Iceoryx_LogLevel_Error);
	if (!registered)
		iox_runtime_init(unique_name().c_str());
	registered = true;
	iox_pub_options_init(&publishing);
	iox_sub_options_init(&subscribing);
	if (!to_put) {
		t->subscriber = iox_sub_init(&t->subscriber_storage, "bench", t->name.c_str(),
					     "data", &subscribing);
		return;
	}
	t->publisher = iox_pub_init(&t->publisher_storage, "bench", t->name.c_str(), "data",
				    &publishing);
	while (!iox_pub_has_subscribers(t->publisher))
		usleep(1000);
}

static void iceoryx_put(void *queue, const void *message, size_t size)
{
	iox_pub_t publisher = static_cast<topic *>(queue)->publisher;
	void *chunk;

	if (iox_pub_loan_chunk(publisher, &chunk, size) != AllocationResult_SUCCESS)
		abort();
	memcpy(chunk, message, size);
	iox_pub_publish_chunk(publisher, chunk);
}

static void iceoryx_take(void *queue, void *buffer, size_t size)
{
	iox_sub_t subscriber = static_cast<topic *>(queue)->subscriber;
	const void *chunk;

	while (iox_sub_take_chunk(subscriber, &chunk) != ChunkReceiveResult_SUCCESS)
		;
	memcpy(buffer, chunk, size);
	iox_sub_release_chunk(subscriber, chunk);
}

int main(int argc, char **argv)
{
	const transport boost = { "Boost",    boost_create,  boost_put,
				  boost_take, boost_destroy, nullptr };
	const transport iceoryx = {
		"iceoryx",    [](const traffic *) -> void * { return new topic; },     iceoryx_put,
		iceoryx_take, [](void *queue) { delete static_cast<topic *>(queue); }, iceoryx_join
	};

	if (argc != 6)
		return 2;
	const traffic load = { unsigned(atoi(argv[2])),	       unsigned(atoi(argv[3])),
			       size_t(atoi(argv[4])),	       1024,
			       !strcmp(argv[5], "round-trip"), 0.1 };

	printf("%g\n", traffic_time(strcmp(argv[1], "boost") ? &iceoryx : &boost, &load));
}
