/* SPDX-License-Identifier: MIT */
/* A worker's io_uring. Requests gather while coroutines run, and go in with one system call. */
#ifndef SLUICE_CO_URING_H
#define SLUICE_CO_URING_H

#include "co.h"

struct io_uring_sqe;
struct uring;

/* Suspends until the kernel has finished with @sqe, and returns its result. */
int sluice_uring_perform(struct sluice_co *self, const struct io_uring_sqe *sqe, int64_t deadline);

/* Whether a request is under way. @uring may be NULL, as for sluice_uring_free(). */
bool sluice_uring_busy(const struct uring *uring);
/* Submits, and queues the coroutines whose requests are done. */
void sluice_uring_poll(struct uring *uring);
/* The same for another worker's io_uring, unless that one is @idle: a kick must reach it. */
void sluice_uring_help(struct uring *uring, const bool *idle);
/* Until a request is done, a kick, or the deadline. */
void sluice_uring_sleep(struct uring *uring, int64_t deadline);
void sluice_uring_kick(struct uring *uring);
void sluice_uring_free(struct uring *uring);

#endif
