/* SPDX-License-Identifier: GPL-2.0-only */
/* Waiting for a set of tasks. */
#ifndef SLUICE_QUEUE_WAIT_H
#define SLUICE_QUEUE_WAIT_H

#include "uapi/queue.h"

struct io_uring_cmd;
struct sluice_queue;
struct sluice_task;

long sluice_queue_wait(struct sluice_queue *queue, const struct sluice_wait_tasks *args);
int sluice_queue_wait_async(struct sluice_queue *queue, const struct sluice_wait_tasks *args,
			    struct io_uring_cmd *cmd, unsigned int issue_flags);
void sluice_queue_wait_cancel(struct sluice_queue *queue, struct io_uring_cmd *cmd,
			      unsigned int issue_flags);
void sluice_task_await(struct sluice_queue *queue, struct sluice_task *task);
void sluice_waiters_advance(struct sluice_queue *queue, struct sluice_task *task);

#endif
