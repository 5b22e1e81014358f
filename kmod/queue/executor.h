/* SPDX-License-Identifier: GPL-2.0-only */
/* An executor runs one queue's kernel tasks on one CPU. */
#ifndef SLUICE_QUEUE_EXECUTOR_H
#define SLUICE_QUEUE_EXECUTOR_H

#include <linux/cpumask.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

struct sluice_queue;
struct sluice_task;

struct sluice_executor {
	struct work_struct work;
	struct sluice_queue *queue;
	struct sluice_task *task; /* running */
	wait_queue_head_t sleep;
	bool interrupt; /* the running task reads this without the lock */
	unsigned int cpu;
	unsigned int commands;	/* running commands that started on this CPU */
	u64 done, failed, busy; /* commands count too */
} ____cacheline_aligned_in_smp;

extern struct cpumask sluice_usable_cpus;
void sluice_executors_init(struct sluice_queue *queue);
void sluice_executors_dispatch(struct sluice_queue *queue);
void sluice_executor_interrupt(struct sluice_executor *executor);

#endif
