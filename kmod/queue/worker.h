/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A worker is the descriptor that a submit of commands returns. Whoever holds it runs that batch's
 * commands and no others, so a command has its submitter's sandbox by inheritance. The module only
 * says when each is to start and to stop.
 */
#ifndef SLUICE_QUEUE_WORKER_H
#define SLUICE_QUEUE_WORKER_H

#include <linux/fs.h>
#include <linux/wait.h>

struct sluice_queue;
struct sluice_task;

/* Each task of the batch is in one of the three lists, until the worker has seen it end. */
struct sluice_worker {
	struct list_head link;
	struct sluice_queue *queue;
	struct list_head events;   /* offered, to stop, or ended: the task's state says which */
	struct list_head deferred; /* passed over while the worker was stalled */
	struct list_head others;
	wait_queue_head_t wait;
	u32 unfinished;
	pid_t pid;    /* as it sees itself, once it has attached */
	bool stalled; /* it has let an offer expire, and has not asked for an event since */
	pid_t submitter;
};

struct file *sluice_worker_create(struct sluice_queue *queue);
void sluice_worker_add(struct sluice_worker *worker, struct sluice_task *task, u32 index);
void sluice_worker_notify(struct sluice_task *task);
void sluice_worker_withdraw(struct sluice_queue *queue, struct sluice_task *task);
void sluice_worker_stalled(struct sluice_queue *queue, struct sluice_task *task);
void sluice_workers_dispatch(struct sluice_queue *queue);

#endif
