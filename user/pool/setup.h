/* SPDX-License-Identifier: MIT */
/*
 * Programs prepare their workers with sluice_pool_everywhere(). A worker that replaces a dead one
 * would give wrong results without that, so the master records those calls, and repeats them.
 */
#ifndef SLUICE_POOL_SETUP_H
#define SLUICE_POOL_SETUP_H

#include <sluice.h>

#define SETUP_MAX_CALLS 1024
#define SETUP_MAX_BYTES (64 << 20)

struct setup_call {
	int function;
	int last_id;	  /* the workers up to this one ran it */
	int64_t duration; /* ns */
};

/* Starts as zeros. Under the pool's lock. */
struct setup_log {
	struct setup_record **records;
	size_t count, bytes;
	int incomplete_to; /* the workers up to this one ran a call that is not recorded */
};

/* @args is NULL if the call did not succeed everywhere: then its effect cannot be repeated. */
void setup_record(sluice_pool *pool, const struct setup_call *call, const struct sluice_args *args);
/* Makes on @worker the calls that @original has run. -ENOTRECOVERABLE if some cannot be made. */
int setup_replay(sluice_pool *pool, int original, int worker);
void setup_clear(struct setup_log *log);

#endif
