/* SPDX-License-Identifier: GPL-2.0-only */
/* A task, and the changes of its state. */
#ifndef SLUICE_QUEUE_TASK_H
#define SLUICE_QUEUE_TASK_H

#include <linux/rbtree.h>

#include "deadline.h"
#include "operation.h"
#include "queue.h"

struct sluice_worker;

/* One dependency. It belongs to the dependant, and is in the list of the task that it waits for. */
struct sluice_edge {
	struct list_head link;
	struct sluice_task *dependant;
	union {
		u64 after;		    /* that task's id */
		struct sluice_task *before; /* or, while the batch is entered, that task */
	};
};

/* Where a queued task is. Only a command leaves its runqueue before it starts. */
enum sluice_place {
	SLUICE_IN_FIFO,
	SLUICE_IN_TREE,
	SLUICE_OFFERED,	 /* to its worker: it holds its slots */
	SLUICE_DEFERRED, /* until its worker answers again */
};

struct sluice_command {
	u64 backoff;
	unsigned int slots;
};

struct sluice_task {
	struct sluice_task_result result;
	union {
		struct rb_node node;   /* in its runqueue's tree */
		struct list_head link; /* in its runqueue's FIFO, being skipped, or spare */
	};
	struct sluice_runqueue *rq; /* NULL once it has finished, and in a placeholder */
	union {
		struct sluice_task *replaced; /* until it is launched: its placeholder */
		u64 order;
	};
	u64 delay;
	u64 timeout;
	struct sluice_deadline deadline; /* its delay, backoff, offer or timeout */
	struct list_head dependants;
	struct hlist_head waiters;
	struct hlist_node bound;
	struct sluice_edge *edges;
	u32 nr_edges;
	u32 blockers; /* dependencies that are not done, and the delay */
	char *label;
	struct sluice_worker *worker; /* of its batch, until that has seen it end */
	struct list_head worker_link;
	u32 index; /* in its batch */
	u16 retries;
	u8 place;
	bool suspended; /* its CPU went offline, and the attempt goes on elsewhere */
	bool hidden; /* not among the queue's tasks: only the SLUICE_QUEUE_RUN under way knows it */
	bool placeholder; /* holds the place of a chosen id that is yet to be submitted */
	union {
		struct sluice_operands operands;
		struct sluice_command command;
	};
};

static inline bool sluice_task_finished(const struct sluice_task *task)
{
	return task->result.state >= SLUICE_TASK_DONE;
}

static inline bool sluice_task_is_command(const struct sluice_task *task)
{
	return task->result.kind == SLUICE_TASK_COMMAND;
}

/* For a task that is queued. */
static inline bool sluice_task_in_runqueue(const struct sluice_task *task)
{
	return task->place < SLUICE_OFFERED;
}

int sluice_tasks_init(void);
void sluice_tasks_exit(void);
struct sluice_task *sluice_spare_take(struct sluice_queue *queue);
void sluice_spares_free(struct sluice_queue *queue);
struct sluice_task *sluice_task_create(struct sluice_task *spare);
void sluice_task_free(struct sluice_queue *queue, struct sluice_task *task);
int sluice_task_restore(struct sluice_queue *queue, const struct sluice_task_result *result);
struct sluice_task *sluice_task_expect(struct sluice_queue *queue, u64 id);
void sluice_task_replace(struct sluice_queue *queue, struct sluice_task *placeholder,
			 struct sluice_task *task);
void sluice_task_launch(struct sluice_queue *queue, struct sluice_task *task, u64 now);
void sluice_task_start(struct sluice_queue *queue, struct sluice_task *task, int cpu, u64 now);
void sluice_task_suspend(struct sluice_queue *queue, struct sluice_task *task);
void sluice_task_end(struct sluice_queue *queue, struct sluice_task *task, u8 reason, int code,
		     u64 now);
void sluice_task_cancel(struct sluice_queue *queue, struct sluice_task *task, u8 reason);
void sluice_task_abort(struct sluice_queue *queue, struct sluice_task *task);
int sluice_task_set_priority(struct sluice_queue *queue, struct sluice_task *task, int priority);
void sluice_task_clear(struct sluice_queue *queue, struct sluice_task *task);

#endif
