/* SPDX-License-Identifier: GPL-2.0-only */
/* Waiting for a set of tasks. */
#ifndef SLUICE_QUEUE_WAIT_H
#define SLUICE_QUEUE_WAIT_H

#include "uapi/queue.h"

struct sluice_queue;
struct sluice_task;

long sluice_queue_wait(struct sluice_queue *queue, const struct sluice_wait_tasks *args);
long sluice_queue_watch(struct sluice_queue *queue, const struct sluice_watch_tasks *args);
int sluice_task_wait(struct sluice_queue *queue, struct sluice_task *task, s64 timeout);
void sluice_task_await(struct sluice_queue *queue, struct sluice_task *task);
void sluice_waiters_advance(struct sluice_task *task);

#endif
