/* SPDX-License-Identifier: MIT */
/* The part of a wait that comes before sleep. */
#ifndef SLUICE_OS_SPIN_H
#define SLUICE_OS_SPIN_H

#include "wait.h"

/* Long enough to ride out a peer's interrupt or its own wake-up, and so keep both awake. */
#define SLUICE_SPIN_NS 20000

/* After this many spins in a row came to nothing, only an occasional wait spins. */
#define SLUICE_MAX_FAILED_SPINS 8
#define SLUICE_RETRY_SPIN_EVERY 16

static inline bool sluice_spin_worthwhile(unsigned int failed_spins)
{
	return failed_spins < SLUICE_MAX_FAILED_SPINS ||
	       failed_spins % SLUICE_RETRY_SPIN_EVERY == 0;
}

static inline void sluice_wait_set_deadline(struct sluice_wait *wait)
{
	if (!wait->deadline)
		wait->deadline = sluice_deadline(wait->timeout);
}

/* What sluice_cpus() gave this thread lately, with no system call as a rule. */
unsigned int sluice_own_cpus(int64_t now);

/* Returns as sluice_wait(), or -EAGAIN once it is time to sleep. */
int sluice_spin(struct sluice_wait *wait, const struct sluice_wait_policy *policy);

#endif
