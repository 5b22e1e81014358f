/* SPDX-License-Identifier: MIT */
/* A worker's io_uring. Requests gather while coroutines run, and go in with one system call. */
#ifndef SLUICE_CO_RING_H
#define SLUICE_CO_RING_H

#include "co.h"

struct io_uring_sqe;
struct ring;

/* Suspends until the kernel has finished with @sqe, and returns its result. */
int sluice_ring_perform(struct sluice_co *self, const struct io_uring_sqe *sqe, int64_t deadline);

/* Whether a request is under way. @ring may be NULL, as for sluice_ring_free(). */
bool sluice_ring_busy(const struct ring *ring);
/* Submits, and queues the coroutines whose requests are done. */
void sluice_ring_poll(struct ring *ring);
/* The same for another worker's ring, unless that one is @idle: a kick must reach it. */
void sluice_ring_help(struct ring *ring, const bool *idle);
/* Until a request is done, a kick, or the deadline. */
void sluice_ring_sleep(struct ring *ring, int64_t deadline);
void sluice_ring_kick(struct ring *ring);
void sluice_ring_free(struct ring *ring);

#endif
