/* SPDX-License-Identifier: MIT */
/* Deadlines, on the clock of sluice_now(). */
#ifndef SLUICE_OS_CLOCK_H
#define SLUICE_OS_CLOCK_H

#include <time.h>

#include <sluice.h>

#define SLUICE_NEVER INT64_MAX

static inline int64_t sluice_deadline(int64_t timeout)
{
	int64_t deadline;

	if (timeout < 0 || __builtin_add_overflow(sluice_now(), timeout, &deadline))
		return SLUICE_NEVER;
	return deadline;
}

static inline int64_t sluice_earlier(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline struct timespec sluice_timespec(int64_t ns)
{
	return (struct timespec){ ns / 1000000000, ns % 1000000000 };
}

#endif
