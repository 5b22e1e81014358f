/* SPDX-License-Identifier: GPL-2.0-only */
/* Delays and timeouts, on one timer for each queue. */
#ifndef SLUICE_QUEUE_DEADLINE_H
#define SLUICE_QUEUE_DEADLINE_H

#include <linux/timerqueue.h>

struct sluice_queue;

/* A deadline. It expires in process context, with the queue locked. */
struct sluice_deadline {
	struct timerqueue_node node;
	void (*expire)(struct sluice_queue *queue, struct sluice_deadline *deadline);
};

void sluice_deadlines_init(struct sluice_queue *queue);
void sluice_deadlines_destroy(struct sluice_queue *queue);
void sluice_deadline_set(struct sluice_queue *queue, struct sluice_deadline *deadline, u64 when);
void sluice_deadline_clear(struct sluice_queue *queue, struct sluice_deadline *deadline);

/* The time @span after @start, or the end of time. */
static inline u64 sluice_time_after(u64 start, u64 span)
{
	return start + min_t(u64, span, KTIME_MAX - start);
}

#endif
