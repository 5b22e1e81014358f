/* SPDX-License-Identifier: MIT */
/* Small things that the whole library uses. */
#ifndef SLUICE_OS_UTIL_H
#define SLUICE_OS_UTIL_H

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

/* A variable of each thread that costs one load, in the shared library too. */
#define FAST_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* For each turn of a loop that spins. */
static inline void sluice_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

#endif
