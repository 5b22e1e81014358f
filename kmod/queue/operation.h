/* SPDX-License-Identifier: GPL-2.0-only */
/* What kernel tasks do. */
#ifndef SLUICE_QUEUE_OPERATION_H
#define SLUICE_QUEUE_OPERATION_H

#include "uapi/queue.h"

struct sluice_buffer;
struct sluice_client;
struct sluice_executor;
struct sluice_task;

/* A kernel task's operands and progress. While it runs, they are its executor's alone. */
struct sluice_operands {
	struct sluice_buffer *buffers[3];
	char *at[3];
	u64 left; /* bytes, steps or nanoseconds */
	union {
		struct {
			u8 type, op;
		} reduce;
		struct {
			u64 size, stride, position, elapsed;
			u32 flags;
		} walk;
	};
};

void sluice_operations_init(void);
int sluice_operation_prepare(struct sluice_client *client, struct sluice_operands *operands,
			     const struct sluice_task_spec *spec);
int sluice_operation_run(struct sluice_executor *executor, struct sluice_task *task);
void sluice_operation_release(struct sluice_task *task);

#endif
