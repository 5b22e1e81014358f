// SPDX-License-Identifier: MIT
/*
 * rate TRANSPORT PUTTERS TAKERS SIZE PATTERN [CAPACITY]: print the seconds that a message takes,
 * under the harness of `sluice bench chan`.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "transports.h"

static const struct transport *const transports[] = {
	&anonymous_transport,
	&named_transport,
	&holding_transport,
	&one_held_transport,
	&call_transport,
	&boost_transport,
	&iceoryx_transport,
	&redis_transport,
	&socket_transport,
	&zeromq_transport,
	NULL,
};

static const struct {
	const char *name;
	struct traffic traffic;
} patterns[] = {
	{ "stream", { .pattern = TRAFFIC_STREAM } },
	{ "mixed", { .pattern = TRAFFIC_STREAM, .mixed = true } },
	{ "pinned", { .pattern = TRAFFIC_STREAM, .pinned = true } },
	{ "round-trip", { .pattern = TRAFFIC_ROUND_TRIP } },
	{ "broadcast", { .pattern = TRAFFIC_BROADCAST } },
	{ "call", { .pattern = TRAFFIC_CALL } },
	{},
};

void *endpoint_new(const struct traffic *traffic, size_t size)
{
	struct endpoint *endpoint = calloc(1, size);
	static int count;

	check(endpoint);
	endpoint->traffic = *traffic;
	snprintf(endpoint->name, sizeof(endpoint->name), "sluice-bench-%d-%d", getpid(), count++);
	return endpoint;
}

int main(int argc, char **argv)
{
	const struct transport *const *transport = transports;
	struct traffic traffic;
	int pattern = 0;

	if (argc < 6)
		errx(2, "usage: rate TRANSPORT PUTTERS TAKERS SIZE PATTERN [CAPACITY]");
	while (*transport && strcmp((*transport)->name, argv[1]))
		transport++;
	while (patterns[pattern].name && strcmp(patterns[pattern].name, argv[5]))
		pattern++;
	if (!*transport || !patterns[pattern].name)
		errx(2, "no such transport or pattern");
	traffic = patterns[pattern].traffic;
	traffic.putters = atoi(argv[2]);
	traffic.takers = atoi(argv[3]);
	traffic.size = atol(argv[4]);
	traffic.capacity = atol(argv[6] ?: "1024");
	/* Long enough that each process's first touch of its pages counts for little. */
	traffic.seconds = traffic.putters + traffic.takers > 8 ? 0.5 : 0.1;
	printf("%g\n", traffic_time(*transport, &traffic));
	return 0;
}
