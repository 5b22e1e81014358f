/* SPDX-License-Identifier: MIT */
/* Hands accesses to a sink on another thread, so that reading and simulating overlap. */
#ifndef SIM_RELAY_H
#define SIM_RELAY_H

#include "access.h"

struct relay;

struct relay *relay_start(struct sink sink);
/* A sink's take(). */
void relay_take(void *relay, const struct access *accesses, size_t count);
/* Returns once the sink has taken everything, and frees @relay. */
void relay_finish(struct relay *relay);

#endif
