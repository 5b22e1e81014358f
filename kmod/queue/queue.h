/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A task queue.
 *
 * A task that is ready is in a runqueue, with all others that may run on the same CPUs. Each CPU's
 * executor takes kernel tasks from the runqueues that allow that CPU. A command is offered to the
 * worker of its own batch.
 *
 * The queue's lock guards every field of a queue, its tasks and its runqueues, unless a comment
 * says otherwise. It nests inside the lock on the list of queues, which CPU hotplug takes, so user
 * memory is never touched under it.
 */
#ifndef SLUICE_QUEUE_H
#define SLUICE_QUEUE_H

#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "executor.h"
#include "uapi/queue.h"

struct sluice_queue {
	struct mutex lock;
	struct xarray tasks;	 /* by id */
	struct list_head spares; /* tasks that were cleared, kept for the next batch */
	unsigned int nr_spares;
	u64 next_id;
	u64 next_order;
	u64 nr_tasks[SLUICE_NR_TASK_STATES];
	unsigned long unfinished; /* while there are any, the queue holds the module */
	unsigned long freed;	  /* tasks to uncharge at the next unlock */
	bool dispatch_here;	  /* whoever holds the lock is about to sleep */
	bool dispatch;		  /* a task may be able to start */
	bool paused;

	struct list_head runqueues;
	unsigned int nr_runqueues;
	struct list_head kernel_runqueues; /* those that have queued kernel tasks */
	cpumask_var_t idle_executors;
	struct list_head command_runqueues; /* those that have queued commands */
	struct list_head workers;
	unsigned int slots; /* 0: one for each online CPU */
	unsigned int used_slots;

	struct timerqueue_head deadlines;
	struct hrtimer timer;
	struct work_struct timer_work;

	/* The lock on the list of queues guards these two. */
	struct list_head link;
	unsigned int files; /* of clients, workers and watches */

	/* Constant. */
	struct sluice_account *account;
	struct pid_namespace *pid_ns; /* NULL in a private queue */
	u64 serial;

	struct sluice_executor executors[];
};

static inline unsigned int sluice_queue_slots(const struct sluice_queue *queue)
{
	return queue->slots ?: num_online_cpus();
}

static inline bool sluice_id_is_chosen(const struct sluice_queue *queue, u64 id)
{
	return !queue->pid_ns && id >= SLUICE_CHOSEN_ID && id < 2 * SLUICE_CHOSEN_ID;
}

int sluice_queue_init(void);
void sluice_queue_exit(void);
long sluice_queue_control(struct file *control, unsigned int cmd, void __user *arg);
void sluice_queue_get(struct sluice_queue *queue);
void sluice_queue_put(struct sluice_queue *queue);
void sluice_queue_unlock(struct sluice_queue *queue);
void sluice_queue_identify(const struct sluice_queue *queue, struct sluice_identity *identity);

#endif
