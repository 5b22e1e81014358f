/* SPDX-License-Identifier: MIT */
/* The deadlines of parked coroutines. */
#ifndef SLUICE_CO_ALARM_H
#define SLUICE_CO_ALARM_H

#include "co.h"

/* Lives on its coroutine's stack, so setting one cannot fail. */
struct alarm {
	int64_t deadline;
	struct sluice_co *co;
	bool expired;
	uint64_t serial; /* equal deadlines expire in the order in which they were set */
	struct alarm *child;
	struct alarm *sibling;
	struct alarm **link; /* what points here */
};

/* A pairing heap, under @lock. @earliest may be read without. */
struct alarms {
	int64_t earliest;
	bool lock;
	uint64_t serial;
	struct alarm *root;
};

void sluice_alarm_set(struct alarms *alarms, struct alarm *alarm);
/* Takes a set alarm back. True if it has expired. */
bool sluice_alarm_clear(struct alarms *alarms, struct alarm *alarm);
/* Claims and returns the next coroutine whose deadline has come, if any. */
struct sluice_co *sluice_alarm_due(struct alarms *alarms, int64_t now);

#endif
