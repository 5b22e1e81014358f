/* SPDX-License-Identifier: MIT */
/* A lock for a few instructions' work. It costs one atomic operation, where a mutex costs two. */
#ifndef SLUICE_CO_LOCK_H
#define SLUICE_CO_LOCK_H

#include <sched.h>

#include "shared/eventcount.h"
#include "os/util.h"

#define CACHE_ALIGNED __attribute__((aligned(64)))
#define SPINS_BEFORE_YIELD 200

/* One step of waiting for a thread that is about to finish something, unless it is preempted. */
static inline void backoff(unsigned int *spins)
{
	if (++*spins < SPINS_BEFORE_YIELD)
		sluice_relax();
	else
		sched_yield();
}

/* Also orders an earlier sluice_store() before a later sluice_load(). */
static inline void spin_lock(bool *lock)
{
	unsigned int spins = 0;

	while (unlikely(__atomic_exchange_n(lock, true, __ATOMIC_SEQ_CST)))
		while (sluice_load(lock))
			backoff(&spins);
}

static inline void spin_unlock(bool *lock)
{
	sluice_store(lock, false);
}

#endif
