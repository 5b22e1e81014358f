/* SPDX-License-Identifier: MIT */
/* Times messages between processes, the same way for every transport. */
#ifndef SLUICE_TOOLS_TRAFFIC_H
#define SLUICE_TOOLS_TRAFFIC_H

#include <stdbool.h>
#include <stddef.h>

struct traffic {
	unsigned int putters;
	unsigned int takers;
	size_t size; /* at least 8 */
	size_t capacity;
	bool round_trip; /* one putter sends each message and waits for its echo */
	double seconds;	 /* about how long to go on */
};

/* Each call blocks until it is done, and ends the process if it cannot be. */
struct transport {
	const char *name;
	void *(*create)(const struct traffic *traffic); /* before the processes are forked */
	void (*put)(void *queue, const void *message, size_t size);
	void (*take)(void *queue, void *buffer, size_t size);
	void (*destroy)(void *queue);
	void (*join)(void *queue,
		     bool to_put); /* optional: in each process, before the clock starts */
};

/* Seconds for each message or round trip. Dies unless every message arrived. */
double traffic_time(const struct transport *transport, const struct traffic *traffic);

#endif
