// SPDX-License-Identifier: GPL-2.0-only
/* Finding, making and freeing runqueues. */
#include <linux/slab.h>

#include "runqueue.h"

/* Choosing a task looks at each runqueue, and a real queue has a few for each CPU. */
#define MAX_RUNQUEUES (1024 + 16 * nr_cpu_ids)

static struct sluice_runqueue *runqueue_create(struct sluice_queue *queue,
					       struct sluice_sandbox *sandbox,
					       const struct cpumask *allowed, int pin)
{
	struct sluice_runqueue *rq;

	if (queue->nr_runqueues >= MAX_RUNQUEUES)
		return ERR_PTR(-EDQUOT);
	rq = kzalloc(sizeof(*rq) + cpumask_size(), GFP_KERNEL_ACCOUNT);
	if (!rq)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&rq->in_order);
	rq->refs = 1;
	rq->pin = pin;
	rq->sandbox = sandbox;
	cpumask_copy(to_cpumask(rq->allowed), allowed);
	list_add(&rq->link, &queue->runqueues);
	queue->nr_runqueues++;
	if (sandbox) {
		sandbox->refs++;
		sandbox->nr_runqueues++;
	}
	return rq;
}

struct sluice_runqueue *sluice_runqueue_get(struct sluice_queue *queue,
					    struct sluice_sandbox *sandbox,
					    const struct cpumask *allowed, int pin)
{
	struct sluice_runqueue *rq;

	lockdep_assert_held(&queue->lock);
	list_for_each_entry(rq, &queue->runqueues, link) {
		if (rq->pin == pin && rq->sandbox == sandbox &&
		    cpumask_equal(to_cpumask(rq->allowed), allowed)) {
			rq->refs++;
			return rq;
		}
	}
	return runqueue_create(queue, sandbox, allowed, pin);
}

void sluice_runqueue_free(struct sluice_queue *queue, struct sluice_runqueue *rq)
{
	lockdep_assert_held(&queue->lock);
	if (rq->sandbox) {
		rq->sandbox->nr_runqueues--;
		rq->sandbox->idle_since = ktime_get_ns();
		sluice_sandbox_put(rq->sandbox);
	}
	list_del(&rq->link);
	queue->nr_runqueues--;
	kfree(rq);
}
