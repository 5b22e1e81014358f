/* SPDX-License-Identifier: MIT */
/* Tasks as the module and the records know them together. */
#ifndef SLUICE_QUEUE_HISTORY_H
#define SLUICE_QUEUE_HISTORY_H

#include "store.h"

/* Gives the module those of @ids that have only a record. Returns whether there was one. */
bool history_restore(sluice_queue *queue, struct store *store, const uint64_t *ids, size_t count);
/* An ioctl that names @ids, repeated if it fails for want of tasks that can be restored. */
int history_ioctl(sluice_queue *queue, unsigned int cmd, const void *arg, const uint64_t *ids,
		  size_t count);
/* The task's result, and the queue in which it ran. Returns 0 or -ENOENT. */
int history_find(sluice_queue *queue, struct store *store, uint64_t id,
		 struct sluice_task_result *result, struct queue_tag *tag);

#endif
