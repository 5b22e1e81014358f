/* SPDX-License-Identifier: MIT */
/* Hands accesses to a sink on another thread, so that reading and simulating overlap. */
#ifndef SIM_CONSUMER_H
#define SIM_CONSUMER_H

#include "access.h"

struct consumer;

struct consumer *consumer_start(struct sink sink);
/* A sink's take(). */
void consumer_take(void *consumer, const struct access *accesses, size_t count);
/* Returns once the sink has taken everything, and frees @consumer. */
void consumer_finish(struct consumer *consumer);

#endif
