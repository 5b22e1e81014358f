/* SPDX-License-Identifier: MIT */
/* Times messages between processes, the same way for every transport. */
#ifndef SLUICE_TOOLS_TRAFFIC_H
#define SLUICE_TOOLS_TRAFFIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum traffic_pattern {
	TRAFFIC_STREAM,	    /* each message goes to one taker */
	TRAFFIC_ROUND_TRIP, /* one putter sends each message, and waits for its echo */
	TRAFFIC_BROADCAST,  /* each message goes to every taker */
	TRAFFIC_CALL,	    /* each putter calls; one taker answers with a put to the same queue */
};

struct traffic {
	unsigned int putters;
	unsigned int takers;
	size_t size; /* at least 8 */
	size_t capacity;
	enum traffic_pattern pattern;
	bool mixed;	/* messages have every power of two from 8 bytes to @size */
	bool pinned;	/* each process keeps to one CPU, from before its first use of the queue */
	double seconds; /* about how long to go on */
	uint64_t count; /* for create(): how many messages there will be, numbered from 1 */
};

/* Each call blocks until it is done, and ends the process if it cannot be. */
struct transport {
	const char *name;
	void *(*create)(const struct traffic *traffic); /* before the processes are forked */
	void (*put)(void *queue, const void *message, size_t size);
	void (*take)(void *queue, void *buffer, size_t size);
	void (*destroy)(void *queue);
	/* Optional: in each process, before the clock starts. */
	void (*join)(void *queue, bool to_put);
	/* For TRAFFIC_CALL: the reply replaces the request. */
	void (*call)(void *queue, void *message, size_t size);
};

/* Seconds for each message, round trip or call. Dies unless every message arrived. */
double traffic_time(const struct transport *transport, const struct traffic *traffic);

/* Keeps the caller to the CPU of this @index among those that it may use. */
void traffic_pin(unsigned int index);

#endif
