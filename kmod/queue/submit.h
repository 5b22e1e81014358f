/* SPDX-License-Identifier: GPL-2.0-only */
/* Adding a batch of tasks. */
#ifndef SLUICE_QUEUE_SUBMIT_H
#define SLUICE_QUEUE_SUBMIT_H

#include <linux/cpumask.h>

#include "uapi/queue.h"

struct sluice_client;
struct sluice_task;
struct sluice_worker;

struct sluice_batch {
	struct sluice_client *client;
	const struct sluice_submit *args;
	struct sluice_worker *worker; /* or NULL */
	bool hidden;		      /* see struct sluice_task */
	struct sluice_task **tasks;
	u32 allocated;
	u32 entered;
	cpumask_var_t allowed; /* the submitter's */
	cpumask_var_t wanted;  /* the latest command's */
};

int sluice_batch_init(struct sluice_batch *batch);
void sluice_batch_destroy(struct sluice_batch *batch);
int sluice_batch_launch(struct sluice_batch *batch);
int sluice_batch_unlock(struct sluice_batch *batch);
long sluice_queue_submit(struct sluice_client *client, const struct sluice_submit *args);

#endif
