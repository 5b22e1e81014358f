/* SPDX-License-Identifier: GPL-2.0-only */
/* A task, and the changes of its state. */
#ifndef SLUICE_QUEUE_TASK_H
#define SLUICE_QUEUE_TASK_H

#include <linux/rbtree.h>

#include "deadline.h"
#include "operation.h"
#include "queue.h"
#include "worker.h"

/* One dependency. It belongs to the dependant, and is in the list of the task with the id after. */
struct sluice_edge {
	struct list_head link;
	struct sluice_task *dependant;
	u64 after;
};

struct sluice_task {
	struct sluice_task_result result;
	union {
		struct rb_node node;	  /* among its runqueue's others */
		struct list_head link;	  /* in order in its runqueue; else a worker's, or ending */
		struct sluice_task *next; /* in its batch until it is launched, or spare */
	};
	struct sluice_runqueue *rq; /* NULL once it has finished, and in a placeholder */
	union {
		struct sluice_task *replaced; /* until it is launched: its placeholder */
		u64 order;
	};
	u64 delay;
	u64 timeout;
	struct sluice_deadline deadline; /* its delay, its timeout, or the end of its grace */
	struct list_head dependants;
	struct hlist_head waiters;
	struct hlist_node bound;
	struct sluice_edge *edges;
	u32 nr_edges;
	u32 blockers; /* dependencies that are not done, and the delay */
	char *label;
	u16 retries;
	bool in_order;
	bool suspended;	  /* its CPU went offline, and the attempt goes on elsewhere */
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

int sluice_tasks_init(void);
void sluice_tasks_exit(void);
struct sluice_task *sluice_task_create(void);
void sluice_task_free(struct sluice_queue *queue, struct sluice_task *task);
void sluice_spares_free(struct sluice_spares *spares);
struct sluice_task *sluice_task_expect(struct sluice_queue *queue, u64 id);
void sluice_task_replace(struct sluice_queue *queue, struct sluice_task *placeholder,
			 struct sluice_task *task);
void sluice_task_launch(struct sluice_queue *queue, struct sluice_task *task, u64 now);
void sluice_task_start(struct sluice_queue *queue, struct sluice_task *task, int cpu, u64 now);
void sluice_task_suspend(struct sluice_queue *queue, struct sluice_task *task);
void sluice_task_end(struct sluice_queue *queue, struct sluice_task *task, u8 reason, int code,
		     u64 now);
void sluice_task_cancel(struct sluice_queue *queue, struct sluice_task *task, u8 reason);
void sluice_task_clear(struct sluice_queue *queue, struct sluice_task *task);

/* The caller charges it. It is a no-op until it is given another kind. */
static inline struct sluice_task *sluice_task_alloc(struct sluice_spares *spares)
{
	struct sluice_task *task = spares->first;

	if (!task)
		return sluice_task_create();
	spares->first = task->next;
	spares->count--;
	return task;
}

#endif
