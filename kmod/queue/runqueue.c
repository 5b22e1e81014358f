// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "runqueue.h"

/* Choosing a task looks at each runqueue, and a real queue has a few for each CPU. */
#define MAX_RUNQUEUES (1024 + 16 * nr_cpu_ids)

static struct sluice_runqueue *runqueue_create(struct sluice_queue *queue, bool commands,
					       const struct cpumask *allowed, int pin)
{
	struct sluice_runqueue *rq;

	if (queue->nr_runqueues >= MAX_RUNQUEUES)
		return ERR_PTR(-EDQUOT);
	rq = kzalloc(sizeof(*rq) + cpumask_size(), GFP_KERNEL_ACCOUNT);
	if (!rq)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&rq->fifo);
	rq->refs = 1;
	rq->pin = pin;
	rq->commands = commands;
	cpumask_copy(to_cpumask(rq->allowed), allowed);
	list_add(&rq->link, &queue->runqueues);
	queue->nr_runqueues++;
	return rq;
}

struct sluice_runqueue *sluice_runqueue_get(struct sluice_queue *queue, bool commands,
					    const struct cpumask *allowed, int pin)
{
	struct sluice_runqueue *rq;

	lockdep_assert_held(&queue->lock);
	list_for_each_entry(rq, &queue->runqueues, link) {
		if (rq->pin == pin && rq->commands == commands &&
		    cpumask_equal(to_cpumask(rq->allowed), allowed)) {
			rq->refs++;
			return rq;
		}
	}
	return runqueue_create(queue, commands, allowed, pin);
}

void sluice_runqueue_put(struct sluice_queue *queue, struct sluice_runqueue *rq)
{
	lockdep_assert_held(&queue->lock);
	if (--rq->refs)
		return;
	list_del(&rq->link);
	queue->nr_runqueues--;
	kfree(rq);
}

static bool node_precedes(struct rb_node *a, const struct rb_node *b)
{
	return sluice_task_precedes(rb_entry(a, struct sluice_task, node),
				    rb_entry(b, struct sluice_task, node));
}

/* Tasks mostly come in order, and then cost the same however many are queued. */
void sluice_runqueue_add(struct sluice_queue *queue, struct sluice_task *task)
{
	struct sluice_runqueue *rq = task->rq;

	if (list_empty(&rq->fifo) ||
	    sluice_task_precedes(list_last_entry(&rq->fifo, struct sluice_task, link), task)) {
		task->place = SLUICE_IN_FIFO;
		list_add_tail(&task->link, &rq->fifo);
	} else {
		task->place = SLUICE_IN_TREE;
		rb_add_cached(&task->node, &rq->tree, node_precedes);
	}
	if (!rq->queued++)
		list_add_tail(&rq->active,
			      rq->commands ? &queue->command_runqueues : &queue->kernel_runqueues);
	queue->dispatch = true;
}

void sluice_runqueue_remove(struct sluice_task *task)
{
	struct sluice_runqueue *rq = task->rq;

	if (task->place == SLUICE_IN_FIFO)
		list_del(&task->link);
	else
		rb_erase_cached(&task->node, &rq->tree);
	if (!--rq->queued)
		list_del(&rq->active);
}

struct sluice_task *sluice_runqueue_first(struct sluice_runqueue *rq)
{
	return sluice_task_earlier(
		list_first_entry_or_null(&rq->fifo, struct sluice_task, link),
		rb_entry_safe(rb_first_cached(&rq->tree), struct sluice_task, node));
}
