/* SPDX-License-Identifier: MIT */
/* What the program `rate` can time. */
#ifndef SLUICE_BENCH_TRANSPORTS_H
#define SLUICE_BENCH_TRANSPORTS_H

#include <err.h>

#include "bench/traffic.h"

#define check(condition) ((condition) ? (void)0 : errx(1, "%s:%d: failed", __FILE__, __LINE__))

extern const struct transport anonymous_transport, named_transport, holding_transport,
	one_held_transport, call_transport;
extern const struct transport boost_transport, iceoryx_transport, redis_transport, socket_transport,
	zeromq_transport;

/* The base of each transport's queue. Each process has a copy, and adds its own state to that. */
struct endpoint {
	struct traffic traffic;
	char name[40]; /* unique on this machine */
};

/* Allocates @size zeroed bytes that begin with an endpoint. */
void *endpoint_new(const struct traffic *traffic, size_t size);

#endif
