// SPDX-License-Identifier: GPL-2.0-only
/* An executor runs one queue's kernel tasks on one CPU, one after another, from a single work item. */
#include <linux/sched.h>

#include "account.h"
#include "executor.h"
#include "operation.h"
#include "runqueue.h"

/* A task with no work is not worth dropping the lock for, unless it is one of so many. */
#define MAX_EMPTY 1024

/*
 * The online CPUs, less one that is going down. Hotplug changes this and then takes each queue's
 * lock, so no executor is started on a CPU, or goes on there, once its workqueue has been unbound.
 */
struct cpumask sluice_usable_cpus;

static bool runqueue_allows(const struct sluice_runqueue *rq, unsigned int cpu)
{
	int only = sluice_runqueue_cpu(rq);

	return only >= 0 ? only == cpu : cpumask_test_cpu(cpu, to_cpumask(rq->allowed));
}

/* Starts the best task that may run here, or marks the executor idle. */
static struct sluice_task *executor_start_next(struct sluice_executor *executor, u64 now)
{
	struct sluice_queue *queue = executor->queue;
	struct sluice_task *best = NULL;
	struct sluice_runqueue *rq;

	if (!queue->paused && cpumask_test_cpu(executor->cpu, &sluice_usable_cpus))
		list_for_each_entry(rq, &queue->kernel_runqueues, active)
			if (runqueue_allows(rq, executor->cpu))
				best = sluice_task_earlier(best, sluice_runqueue_first(rq));
	executor->task = best;
	WRITE_ONCE(executor->interrupt, false);
	if (!best) {
		__cpumask_set_cpu(executor->cpu, queue->idle_executors);
		return NULL;
	}
	sluice_runqueue_remove(best);
	sluice_task_start(queue, best, executor->cpu, best->operands.left ? ktime_get_ns() : now);
	return best;
}

static void executor_work(struct work_struct *work)
{
	struct sluice_executor *executor = container_of(work, struct sluice_executor, work);
	struct sluice_queue *queue = executor->queue;
	struct sluice_task *task;
	unsigned int empty = 0;
	u64 now;

	mutex_lock(&queue->lock);
	now = ktime_get_ns();
	/* This executor may prefer another task to the one that it was woken for. */
	queue->dispatch = true;
	while ((task = executor_start_next(executor, now))) {
		int err = 0;

		if (task->operands.left || !(++empty % MAX_EMPTY)) {
			sluice_queue_unlock(queue);
			cond_resched();
			err = sluice_operation_run(executor, task);
			mutex_lock(&queue->lock);
			now = ktime_get_ns();
		}
		if (err == -EINTR && !task->result.reason)
			sluice_task_suspend(queue, task);
		else
			sluice_task_end(queue, task, err ? SLUICE_REASON_ERROR : SLUICE_REASON_NONE,
					-err, now);
	}
	sluice_queue_unlock(queue);
}

static struct sluice_executor *idle_executor_for(struct sluice_queue *queue,
						 struct sluice_runqueue *rq, unsigned int first)
{
	int cpu = sluice_runqueue_cpu(rq);

	if (cpu >= 0)
		return cpumask_test_cpu(cpu, queue->idle_executors) ? &queue->executors[cpu] : NULL;
	for_each_cpu_wrap(cpu, queue->idle_executors, first)
		if (cpumask_test_cpu(cpu, &sluice_usable_cpus) && runqueue_allows(rq, cpu))
			return &queue->executors[cpu];
	return NULL;
}

/*
 * Wakes one executor for each runqueue, and that wakes the next if it leaves a task behind. This
 * CPU is evidently busy and comes last, unless it is about to be free.
 */
void sluice_executors_dispatch(struct sluice_queue *queue)
{
	unsigned int first = raw_smp_processor_id() + !queue->dispatch_here;
	struct sluice_runqueue *rq;

	lockdep_assert_held(&queue->lock);
	if (queue->paused)
		return;
	list_for_each_entry(rq, &queue->kernel_runqueues, active) {
		struct sluice_executor *executor = idle_executor_for(queue, rq, first);

		if (executor) {
			__cpumask_clear_cpu(executor->cpu, queue->idle_executors);
			queue_work_on(executor->cpu, queue->account->workqueue, &executor->work);
		}
	}
}

/* Makes the running task return at the end of its step. */
void sluice_executor_interrupt(struct sluice_executor *executor)
{
	lockdep_assert_held(&executor->queue->lock);
	WRITE_ONCE(executor->interrupt, true);
	wake_up(&executor->sleep);
}

void sluice_executors_init(struct sluice_queue *queue)
{
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++) {
		struct sluice_executor *executor = &queue->executors[cpu];

		INIT_WORK(&executor->work, executor_work);
		init_waitqueue_head(&executor->sleep);
		executor->queue = queue;
		executor->cpu = cpu;
	}
	cpumask_copy(queue->idle_executors, cpu_possible_mask);
}
