// SPDX-License-Identifier: GPL-2.0-only
/* A lane runs one queue's kernel tasks on one CPU, one after another, from a single work item. */
#include <linux/sched.h>

#include "line.h"

/* A task with no work is not worth dropping the lock for, unless it is one of so many. */
#define MAX_EMPTY 1024

/*
 * The online CPUs, less one that is going down. Hotplug changes this and then takes each queue's
 * lock, so no lane is started on a CPU, or goes on there, once its workqueue has been unbound.
 */
struct cpumask sluice_usable_cpus;

static bool line_admits(const struct sluice_line *line, unsigned int cpu)
{
	int only = sluice_line_cpu(line);

	return only >= 0 ? only == cpu : cpumask_test_cpu(cpu, to_cpumask(line->allowed));
}

/* Starts the best task that may run here, or marks the lane idle. */
static struct sluice_task *lane_start_next(struct sluice_lane *lane, u64 now)
{
	struct sluice_queue *queue = lane->queue;
	struct sluice_task *best = NULL;
	struct sluice_line *line;

	if (cpumask_test_cpu(lane->cpu, &sluice_usable_cpus))
		list_for_each_entry(line, &queue->kernel_lines, active)
			if (line_admits(line, lane->cpu))
				best = sluice_line_better(line, best);
	lane->task = best;
	WRITE_ONCE(lane->interrupt, false);
	if (best)
		sluice_task_start(queue, best, lane->cpu,
				  best->operands.left ? ktime_get_ns() : now);
	else
		__cpumask_set_cpu(lane->cpu, queue->idle_lanes);
	return best;
}

static __flatten void lane_work(struct work_struct *work)
{
	struct sluice_lane *lane = container_of(work, struct sluice_lane, work);
	struct sluice_queue *queue = lane->queue;
	struct sluice_task *task;
	unsigned int empty = 0;
	u64 now;

	mutex_lock(&queue->lock);
	now = ktime_get_ns();
	/* This lane may prefer another task to the one that it was woken for. */
	queue->dispatch = true;
	while ((task = lane_start_next(lane, now))) {
		int err = 0;

		if (task->operands.left || !(++empty % MAX_EMPTY)) {
			sluice_queue_unlock(queue);
			cond_resched();
			err = sluice_operation_run(lane, task);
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

static struct sluice_lane *idle_lane_for(struct sluice_queue *queue, struct sluice_line *line,
					 unsigned int first)
{
	int cpu = sluice_line_cpu(line);

	if (cpu >= 0)
		return cpumask_test_cpu(cpu, queue->idle_lanes) ? &queue->lanes[cpu] : NULL;
	for_each_cpu_wrap(cpu, queue->idle_lanes, first)
		if (cpumask_test_cpu(cpu, &sluice_usable_cpus) && line_admits(line, cpu))
			return &queue->lanes[cpu];
	return NULL;
}

/*
 * Wakes one lane for each line, which wakes the next if it leaves something behind. This CPU is
 * evidently busy and comes last, unless it is about to be free.
 */
void sluice_lanes_dispatch(struct sluice_queue *queue)
{
	unsigned int first = raw_smp_processor_id() + !queue->dispatch_here;
	struct sluice_line *line;

	lockdep_assert_held(&queue->lock);
	list_for_each_entry(line, &queue->kernel_lines, active) {
		struct sluice_lane *lane = idle_lane_for(queue, line, first);

		if (lane) {
			__cpumask_clear_cpu(lane->cpu, queue->idle_lanes);
			queue_work_on(lane->cpu, queue->account->workqueue, &lane->work);
		}
	}
}

/* Makes the running task return at the end of its step. */
void sluice_lane_interrupt(struct sluice_lane *lane)
{
	lockdep_assert_held(&lane->queue->lock);
	WRITE_ONCE(lane->interrupt, true);
	wake_up(&lane->sleep);
}

void sluice_lanes_init(struct sluice_queue *queue)
{
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++) {
		struct sluice_lane *lane = &queue->lanes[cpu];

		INIT_WORK(&lane->work, lane_work);
		init_waitqueue_head(&lane->sleep);
		lane->queue = queue;
		lane->cpu = cpu;
	}
	cpumask_copy(queue->idle_lanes, cpu_possible_mask);
}
