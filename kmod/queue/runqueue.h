/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runqueues hold the tasks that are ready. An unpinned task is given to no CPU beforehand: the first idle one
 * that it allows takes it, so stealing costs nothing and priorities hold across CPUs.
 */
#ifndef SLUICE_QUEUE_RUNQUEUE_H
#define SLUICE_QUEUE_RUNQUEUE_H

#include "executor.h"
#include "task.h"

struct sluice_runqueue {
	struct list_head link;	   /* in all of the queue's runqueues */
	struct list_head active;   /* in its sandbox's or its queue's, while it has queued tasks */
	struct list_head in_order; /* tasks that came in the order in which they are to start */
	struct rb_root_cached others;
	struct sluice_sandbox *sandbox; /* NULL for kernel tasks */
	unsigned long refs;		/* unfinished tasks */
	unsigned long queued;
	unsigned int running;
	int pin;		 /* a CPU, or -1 */
	unsigned long allowed[]; /* the submitters' cpumask */
};

struct sluice_runqueue *sluice_runqueue_get(struct sluice_queue *queue,
					    struct sluice_sandbox *sandbox,
					    const struct cpumask *allowed, int pin);
void sluice_runqueue_free(struct sluice_queue *queue, struct sluice_runqueue *rq);

static inline void sluice_runqueue_put(struct sluice_queue *queue, struct sluice_runqueue *rq)
{
	if (!--rq->refs)
		sluice_runqueue_free(queue, rq);
}

/* The one CPU that the runqueue's tasks may use now, or -1 for any that their submitters may. */
static inline int sluice_runqueue_cpu(const struct sluice_runqueue *rq)
{
	return rq->pin >= 0 && cpumask_test_cpu(rq->pin, &sluice_usable_cpus) ? rq->pin : -1;
}

static inline bool task_goes_before(const struct sluice_task *a, const struct sluice_task *b)
{
	if (a->result.priority != b->result.priority)
		return a->result.priority > b->result.priority;
	return a->order < b->order;
}

static inline bool task_node_goes_before(struct rb_node *a, const struct rb_node *b)
{
	return task_goes_before(rb_entry(a, struct sluice_task, node),
				rb_entry(b, struct sluice_task, node));
}

/* Tasks mostly come in order, and then cost the same however long the runqueue is. */
static inline void sluice_runqueue_add(struct sluice_queue *queue, struct sluice_task *task)
{
	struct sluice_runqueue *rq = task->rq;

	task->in_order = list_empty(&rq->in_order) ||
			 task_goes_before(list_last_entry(&rq->in_order, typeof(*task), link),
					  task);
	if (task->in_order)
		list_add_tail(&task->link, &rq->in_order);
	else
		rb_add_cached(&task->node, &rq->others, task_node_goes_before);
	if (!rq->queued++)
		list_add_tail(&rq->active,
			      rq->sandbox ? &rq->sandbox->runqueues : &queue->kernel_runqueues);
	queue->dispatch = true;
}

static inline void sluice_runqueue_remove(struct sluice_task *task)
{
	struct sluice_runqueue *rq = task->rq;

	if (task->in_order)
		list_del(&task->link);
	else
		rb_erase_cached(&task->node, &rq->others);
	if (!--rq->queued)
		list_del(&rq->active);
}

static inline struct sluice_task *task_earlier(struct sluice_task *a, struct sluice_task *b)
{
	return !a || (b && task_goes_before(b, a)) ? b : a;
}

/* The head of @rq, or @best if that is a task that goes before it. */
static inline struct sluice_task *sluice_runqueue_better(struct sluice_runqueue *rq,
							 struct sluice_task *best)
{
	best = task_earlier(best, list_first_entry_or_null(&rq->in_order, typeof(*best), link));
	return task_earlier(best, rb_entry_safe(rb_first_cached(&rq->others), typeof(*best), node));
}

#endif
