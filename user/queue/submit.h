/* SPDX-License-Identifier: MIT */
/* A caller's tasks as the module's specs. */
#ifndef SLUICE_QUEUE_SUBMIT_H
#define SLUICE_QUEUE_SUBMIT_H

#include "store.h"

struct batch {
	const struct sluice_task *tasks;
	struct sluice_task_spec *specs;
	uint64_t *ids; /* once it is submitted */
	size_t count;
	bool has_commands;
};

/* Gives a command's options, or their defaults. */
int task_command_options(const struct sluice_task *task, struct sluice_command_options *options);

/* The batch needs task_batch_free() even if this fails. */
int task_batch_build(struct batch *batch, const struct sluice_task *tasks, size_t count);
void task_batch_free(struct batch *batch);
/* Takes ids that are reserved in @store, unless that is NULL. Returns as SLUICE_QUEUE_SUBMIT. */
int task_batch_submit(sluice_queue *queue, const struct batch *batch, const struct store *store,
		      unsigned int flags);
/* Returns once the tasks have finished. None may be a running command. */
void task_batch_cancel(sluice_queue *queue, const struct batch *batch);

#endif
