/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runqueues hold the tasks that are ready. An unpinned task is given to no CPU beforehand: the first
 * idle CPU that it may use takes it, so stealing costs nothing and priorities hold across CPUs.
 */
#ifndef SLUICE_QUEUE_RUNQUEUE_H
#define SLUICE_QUEUE_RUNQUEUE_H

#include "executor.h"
#include "task.h"

struct sluice_runqueue {
	struct list_head link;	    /* in all of the queue's runqueues */
	struct list_head active;    /* in one of the queue's two lists, while it has queued tasks */
	struct list_head fifo;	    /* tasks that came in the order in which they are to start */
	struct rb_root_cached tree; /* the others */
	unsigned long refs;	    /* unfinished tasks */
	unsigned long queued;
	unsigned int used_slots;
	bool commands;		 /* it has only commands, or else only kernel tasks */
	int pin;		 /* a CPU, or -1 */
	unsigned long allowed[]; /* the submitters' cpumask */
};

struct sluice_runqueue *sluice_runqueue_get(struct sluice_queue *queue, bool commands,
					    const struct cpumask *allowed, int pin);
void sluice_runqueue_put(struct sluice_queue *queue, struct sluice_runqueue *rq);
void sluice_runqueue_add(struct sluice_queue *queue, struct sluice_task *task);
void sluice_runqueue_remove(struct sluice_task *task);
struct sluice_task *sluice_runqueue_first(struct sluice_runqueue *rq);

/* The one CPU that the runqueue's tasks may use now, or -1 for any that their submitters may. */
static inline int sluice_runqueue_cpu(const struct sluice_runqueue *rq)
{
	return rq->pin >= 0 && cpumask_test_cpu(rq->pin, &sluice_usable_cpus) ? rq->pin : -1;
}

static inline bool sluice_task_precedes(const struct sluice_task *a, const struct sluice_task *b)
{
	if (a->result.priority != b->result.priority)
		return a->result.priority > b->result.priority;
	return a->order < b->order;
}

/* The one that is to start first. Either may be NULL. */
static inline struct sluice_task *sluice_task_earlier(struct sluice_task *a, struct sluice_task *b)
{
	return !a || (b && sluice_task_precedes(b, a)) ? b : a;
}

#endif
