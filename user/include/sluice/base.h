/* SPDX-License-Identifier: MIT */
/* A part of <sluice.h>. */
#ifndef SLUICE_API_BASE_H
#define SLUICE_API_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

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

/* How many CPUs the calling thread may run on. */
unsigned int sluice_cpus(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
