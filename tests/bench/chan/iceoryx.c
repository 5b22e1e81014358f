// SPDX-License-Identifier: MIT
/*
 * iceoryx, set to lose nothing, with one publisher. Subscribers poll, which is iceoryx at its
 * fastest; they yield between polls only where processes outnumber CPUs. It needs iox-roudi.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <iceoryx_binding_c/api.h>
#include <sluice.h>

#include "transports.h"

#define LONGEST_QUEUE 256

struct topic {
	struct endpoint base;
	iox_pub_storage_t publisher_storage;
	iox_sub_storage_t subscriber_storage;
	iox_pub_t publisher;
	iox_sub_t subscriber;
	bool crowded;
};

static void *create(const struct traffic *traffic)
{
	struct topic *topic = endpoint_new(traffic, sizeof(*topic));

	topic->crowded = traffic->putters + traffic->takers > sluice_cpus();
	return topic;
}

static void register_process(void)
{
	static char name[40];

	if (*name)
		return;
	snprintf(name, sizeof(name), "sluice-bench-%d", getpid());
	iox_set_loglevel(Iceoryx_LogLevel_Error);
	iox_runtime_init(name);
}

static void join(void *queue, bool to_put)
{
	struct topic *topic = queue;
	iox_pub_options_t publishing;
	iox_sub_options_t subscribing;

	register_process();
	if (to_put) {
		iox_pub_options_init(&publishing);
		publishing.subscriberTooSlowPolicy = ConsumerTooSlowPolicy_WAIT_FOR_CONSUMER;
		topic->publisher = iox_pub_init(&topic->publisher_storage, "bench",
						topic->base.name, "data", &publishing);
		return;
	}
	iox_sub_options_init(&subscribing);
	subscribing.queueCapacity = LONGEST_QUEUE;
	subscribing.queueFullPolicy = QueueFullPolicy_BLOCK_PRODUCER;
	topic->subscriber = iox_sub_init(&topic->subscriber_storage, "bench", topic->base.name,
					 "data", &subscribing);
}

static void put(void *queue, const void *message, size_t size)
{
	struct topic *topic = queue;
	void *chunk;

	check(iox_pub_loan_chunk(topic->publisher, &chunk, size) == AllocationResult_SUCCESS);
	memcpy(chunk, message, size);
	iox_pub_publish_chunk(topic->publisher, chunk);
}

static void take(void *queue, void *buffer, size_t size)
{
	struct topic *topic = queue;
	const void *chunk;

	while (iox_sub_take_chunk(topic->subscriber, &chunk) != ChunkReceiveResult_SUCCESS)
		if (topic->crowded)
			sched_yield();
	memcpy(buffer, chunk, size);
	iox_sub_release_chunk(topic->subscriber, chunk);
}

const struct transport iceoryx_transport = { "iceoryx", create, put, take, free, join, NULL };
