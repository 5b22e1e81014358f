/* SPDX-License-Identifier: MIT */
/*
 * sluice: channels, tasks and allreduce between Linux processes.
 *
 * Calls return 0 or a size, or a negative errno. A timeout is in nanoseconds: 0 tries once
 * (-EAGAIN), SLUICE_FOREVER never ends, and any other ends in -ETIMEDOUT. Handles are safe across
 * threads, and work in a child after fork().
 */
#ifndef SLUICE_H
#define SLUICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define SLUICE_FOREVER ((int64_t)-1)

/* A sentence for an error of any call here, of either sign. */
const char *sluice_strerror(int error);

/* 0 if this process uses the module. -ENODEV if not: sluice_strerror() then says why. */
int sluice_module_status(void);

/* The clock of all timeouts, CLOCK_MONOTONIC, in nanoseconds. */
int64_t sluice_now(void);

#if __has_include("sluice/chan.h")
#include "sluice/chan.h"
#endif
#if __has_include("sluice/coll.h")
#include "sluice/coll.h"
#endif
#if __has_include("sluice/queue.h")
#include "sluice/queue.h"
#endif
#if __has_include("sluice/co.h")
#include "sluice/co.h"
#endif
#if __has_include("sluice/pool.h")
#include "sluice/pool.h"
#endif

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
