/* SPDX-License-Identifier: MIT */
/*
 * The master's workers. Each of the -j slots has one, which is started when it is first needed.
 * A worker whose command has ended while its children still write moves to a spare slot, so that
 * its own is free for the next job.
 */
#ifndef SLUICE_TOOLS_MAP_SLOTS_H
#define SLUICE_TOOLS_MAP_SLOTS_H

#include "job.h"

struct slot {
	int worker;		/* 0 until one is needed */
	struct job *job, *next; /* the second was sent early */
	sluice_future *next_report;
	bool quick; /* its latest job was */
};

struct slots {
	sluice_pool *pool;
	struct slot *all;	 /* the spare ones follow the others */
	sluice_future **reports; /* for each, that of its job or NULL */
	unsigned int count, nr_spare, max_spare;
	unsigned int nr_workers;
	bool may_log; /* as in struct request */
};

void slots_start(struct slots *slots, sluice_pool *pool);

static inline sluice_future **slot_report(const struct slots *slots, const struct slot *slot)
{
	return &slots->reports[slot - slots->all];
}

/* Whether a report waits to be taken. */
bool slots_have_report(struct slots *slots);
/* Sends @job to the slot's worker: early, if that has a job. */
void slot_give(struct slots *slots, struct slot *slot, struct job *job);
/* Asks for the next report on its job. */
void slot_continue(struct slots *slots, struct slot *slot);
/* Moves its worker and job to a spare slot, if one is free. */
void slot_vacate(struct slots *slots, struct slot *slot);
void slot_remove_worker(struct slots *slots, struct slot *slot);
/* To every worker that has a job. */
void slots_signal(struct slots *slots, int signal);

#endif
