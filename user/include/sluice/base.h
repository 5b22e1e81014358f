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

/* The release of this header. The Makefile reads it from here. */
#define SLUICE_VERSION "0.2.0"
#define SLUICE_VERSION_MAJOR 0
#define SLUICE_VERSION_MINOR 2
#define SLUICE_VERSION_PATCH 0

/* The timeout that never ends. */
#define SLUICE_FOREVER ((int64_t)-1)

/*
 * Gives the release of the library that is running, such as "0.2.0".
 *
 * It may be later than SLUICE_VERSION, the release that the program was compiled with.
 */
const char *sluice_version(void);

/*
 * Gives a sentence for an error of any call here.
 *
 * @error may have either sign. The text is not to be freed.
 */
const char *sluice_strerror(int error);

/*
 * Tells whether this process uses the module.
 *
 * Returns 0 if so. Gives -ENODEV if the module is not loaded, is of another release, or is closed
 * to this user: sluice_strerror() then says which, and how to mend it.
 */
int sluice_module_status(void);

/* Reads the clock of all timeouts, CLOCK_MONOTONIC, in nanoseconds. */
int64_t sluice_now(void);

/* Counts the CPUs that the calling thread may run on. */
unsigned int sluice_cpus(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
