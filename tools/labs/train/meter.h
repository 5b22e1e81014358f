/* SPDX-License-Identifier: MIT */
/* Where this process's time goes, and what it sends. */
#ifndef TRAIN_METER_H
#define TRAIN_METER_H

#include <sluice.h>

enum phase {
	READING,
	COMPUTING,
	COMMUNICATING,
	WAITING,
	NR_PHASES
};

struct usage {
	double wall[NR_PHASES], cpu[NR_PHASES]; /* seconds */
	uint64_t sent, peak_memory;		/* bytes */
};

void meter_start(enum phase phase);
void meter_enter(enum phase phase);
void meter_sent(size_t bytes);
struct usage meter_read(void);

/* Put and take on the meter, which they leave at COMPUTING. They return 0 or -errno. */
int metered_put(sluice_rchan *chan, const double *values, size_t count);
int metered_take(sluice_rchan *chan, double *values, size_t count, int64_t timeout);

static inline double seconds_since(int64_t start)
{
	return (sluice_now() - start) / 1e9;
}

#endif
