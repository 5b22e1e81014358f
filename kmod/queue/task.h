/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The inside of a task queue.
 *
 * A task that is ready stands in a line with all others that may run in the same places. A lane,
 * which is one CPU's work item, takes kernel tasks from every line that admits its CPU. A worker
 * takes commands from the lines of its sandbox.
 *
 * The queue's lock guards every field here unless a comment says otherwise. It nests inside the
 * lock on the list of queues, which CPU hotplug takes, so user memory is never touched under it.
 */
#ifndef SLUICE_TASK_H
#define SLUICE_TASK_H

#include <linux/cpumask.h>
#include <linux/hrtimer.h>
#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/sched.h>
#include <linux/timerqueue.h>
#include <linux/uidgid.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "table.h"
#include "uapi/queue.h"

#define SLUICE_CONTEXT_CACHE 64

struct io_uring_cmd;
struct sluice_confinement;
struct sluice_queue;

/* What one user holds in all queues. The lock on the list of queues guards link and queues. */
struct sluice_account {
	struct list_head link;
	kuid_t uid;
	unsigned int queues;
	atomic_long_t tasks;
	atomic_long_t bytes;
	struct workqueue_struct *workqueue; /* for the user's lanes: no other user can fill it */
	struct mutex turns[]; /* for each CPU: held by the user's one lane that is runnable there */
};

/* A deadline. It rings in process context, with the queue locked. */
struct sluice_alarm {
	struct timerqueue_node node;
	void (*ring)(struct sluice_queue *queue, struct sluice_alarm *alarm);
};

/* Tasks that were cleared, kept for the next batch. They hold nothing, and no other list has them. */
struct sluice_spares {
	struct sluice_task *first;
	unsigned int count;
};

/* Pinned memory. Constant but for refs, which its descriptor and unfinished tasks hold. */
struct sluice_buffer {
	refcount_t refs;
	struct sluice_account *account;
	char *base;
	size_t size;
	size_t nr_pages;
	struct page *pages[];
};

/* Bytes of a command. Constant but for refs. */
struct sluice_blob {
	u32 refs;
	u32 size;
	u32 slot; /* where the queue's cache of contexts may point at it */
	char data[];
};

/* The commands and workers of all processes that are confined alike. */
struct sluice_sandbox {
	struct list_head link;
	struct sluice_confinement *confinement;
	struct list_head lines; /* those that have queued tasks */
	wait_queue_head_t takers;
	unsigned int refs;     /* lines and workers */
	unsigned int nr_lines; /* 0 when no command is unfinished */
	unsigned int slots;    /* of the workers that are not leaving */
	u64 idle_since;
};

struct sluice_line {
	struct list_head link;	   /* in all of the queue's lines */
	struct list_head active;   /* in its sandbox's or its queue's, while it has queued tasks */
	struct list_head in_order; /* tasks that came in the order in which they are to start */
	struct rb_root_cached others;
	struct sluice_sandbox *sandbox; /* NULL for kernel tasks */
	unsigned long refs;		/* unfinished tasks */
	unsigned long queued;
	unsigned int running;
	int pin;		 /* a CPU, or -1 */
	unsigned long allowed[]; /* the submitters' cpumask */
};

struct sluice_lane {
	struct work_struct work;
	struct sluice_queue *queue;
	struct sluice_task *task; /* running */
	wait_queue_head_t sleep;
	bool interrupt; /* the running task reads this without the lock */
	unsigned int cpu;
	u64 done, failed, busy; /* commands count too */
} ____cacheline_aligned_in_smp;

struct sluice_queue {
	struct mutex lock;
	struct sluice_table tasks;
	struct sluice_spares spares;
	u64 next_id;
	u64 next_order;
	u64 nr_tasks[SLUICE_NR_TASK_STATES];
	unsigned long unfinished; /* while there are any, the queue holds the module */
	unsigned long freed;	  /* tasks to uncharge at the next unlock */
	bool dispatch_here;	  /* whoever holds the lock is about to sleep */
	bool dispatch;		  /* something may be ready for a lane or a worker that sleeps */

	struct list_head lines;
	unsigned int nr_lines;
	struct list_head kernel_lines; /* those that have queued kernel tasks */
	cpumask_var_t idle_lanes;
	struct list_head sandboxes;
	struct list_head workers;
	struct sluice_blob *contexts[SLUICE_CONTEXT_CACHE]; /* hold no reference */

	struct timerqueue_head alarms;
	struct hrtimer timer;
	struct work_struct timer_work;

	/* The lock on the list of queues guards these two. */
	struct list_head link;
	unsigned int clients;

	/* Constant. */
	struct sluice_account *account;
	struct pid_namespace *pid_ns; /* NULL in a private queue */
	u64 serial;

	struct sluice_lane lanes[];
};

struct sluice_worker {
	struct list_head link;
	struct sluice_sandbox *sandbox; /* NULL until the descriptor serves */
	struct list_head running;
	unsigned int slots; /* 0 once it is to leave */
	u64 idle;
};

/* One open file of a queue. */
struct sluice_client {
	struct sluice_queue *queue;
	struct xarray buffers; /* under its own lock */
	struct hlist_head bound;
	struct sluice_worker worker;
};

/* One dependency. It belongs to the dependant, and is in the list of the task with the id after. */
struct sluice_edge {
	struct list_head link;
	struct sluice_task *dependant;
	u64 after;
};

/* A kernel task's operands and progress. While it runs, they are its lane's alone. */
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

struct sluice_command {
	struct sluice_blob *text, *context;
	struct sluice_client *taker;
	struct pid *group;
};

struct sluice_task {
	struct sluice_task_result result;
	union {
		struct rb_node node;	  /* among its line's others */
		struct list_head link;	  /* in order in its line; else a worker's, or ending */
		struct sluice_task *next; /* in its batch until it is launched, or spare */
	};
	struct sluice_line *line; /* NULL once it has finished, and in a promise */
	union {
		struct sluice_task *replaced; /* until it is launched: its promise */
		u64 order;
	};
	u64 delay;
	u64 timeout;
	struct sluice_alarm alarm; /* its delay, its timeout, or the end of its grace */
	struct list_head dependants;
	struct hlist_head waiters;
	struct hlist_node bound;
	struct sluice_edge *edges;
	u32 nr_edges;
	u32 blockers; /* dependencies that are not done, and the delay */
	char *label;
	u16 retries;
	bool in_order;
	bool suspended; /* its CPU went offline, and the attempt goes on elsewhere */
	bool promise;	/* holds the place of a chosen id that is yet to be submitted */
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

static inline bool sluice_id_is_chosen(const struct sluice_queue *queue, u64 id)
{
	return !queue->pid_ns && id >= SLUICE_CHOSEN_ID && id < 2 * SLUICE_CHOSEN_ID;
}

/* For a long loop over tasks, in which a call for each would count. */
static inline void sluice_breathe(void)
{
	if (need_resched())
		cond_resched();
}

/* The time @span after @start, or the end of time. */
static inline u64 sluice_time_after(u64 start, u64 span)
{
	return start + min_t(u64, span, KTIME_MAX - start);
}

/* queue.c */
void sluice_queue_unlock(struct sluice_queue *queue);
void sluice_queue_identify(const struct sluice_queue *queue, struct sluice_identity *identity);
void sluice_client_free(struct sluice_client *client);

/* queue_account.c */
struct sluice_account *sluice_account_get(kuid_t uid);
void sluice_account_put(struct sluice_account *account);
int sluice_charge_tasks(struct sluice_account *account, unsigned long tasks);
void sluice_uncharge_tasks(struct sluice_account *account, unsigned long tasks);
int sluice_charge_bytes(struct sluice_account *account, size_t bytes);
void sluice_uncharge_bytes(struct sluice_account *account, size_t bytes);
void *sluice_account_alloc(struct sluice_account *account, size_t size);
void sluice_account_free(struct sluice_account *account, const void *memory, size_t size);
void sluice_account_stats(struct sluice_account *account, struct sluice_queue_stats *stats);

/* queue_alarm.c */
void sluice_alarms_init(struct sluice_queue *queue);
void sluice_alarms_destroy(struct sluice_queue *queue);
void sluice_alarm_set(struct sluice_queue *queue, struct sluice_alarm *alarm, u64 when);

/* The timer stays as it is: to expire for nothing is cheaper than to be programmed each time. */
static inline void sluice_alarm_clear(struct sluice_queue *queue, struct sluice_alarm *alarm)
{
	lockdep_assert_held(&queue->lock);
	if (timerqueue_node_queued(&alarm->node))
		timerqueue_del(&queue->alarms, &alarm->node);
}

/* queue_buffer.c */
long sluice_buffer_add(struct sluice_client *client, const struct sluice_add_buffer *args);
long sluice_buffer_remove(struct sluice_client *client, u64 number);
struct sluice_buffer *sluice_buffer_get(struct sluice_client *client, u32 number);
void sluice_buffer_put(struct sluice_buffer *buffer);

/* queue_file.c */
extern const struct file_operations sluice_queue_fops;
int sluice_read_words(u64 *to, const u64 __user *from, size_t count);
int sluice_write_words(u64 __user *to, const u64 *from, size_t count);

/* queue_lane.c */
extern struct cpumask sluice_usable_cpus;
void sluice_lanes_init(struct sluice_queue *queue);
void sluice_lanes_dispatch(struct sluice_queue *queue);
void sluice_lane_interrupt(struct sluice_lane *lane);

/* queue_report.c */
long sluice_queue_collect(struct sluice_queue *queue, const struct sluice_collect *args);
long sluice_queue_list(struct sluice_queue *queue, const struct sluice_list *args);
long sluice_queue_stats(struct sluice_queue *queue, struct sluice_stats *args);

/* queue_sandbox.c */
struct sluice_sandbox *sluice_sandbox_find(struct sluice_queue *queue);
struct sluice_sandbox *sluice_sandbox_get(struct sluice_queue *queue);
void sluice_sandbox_put(struct sluice_sandbox *sandbox);
bool sluice_sandbox_is_current(const struct sluice_sandbox *sandbox);
void sluice_sandbox_witness(struct sluice_sandbox *sandbox);
void sluice_sandbox_kill(const struct sluice_sandbox *sandbox, struct pid *group, int signal);

/* queue_submit.c */
long sluice_queue_submit(struct sluice_client *client, const struct sluice_submit *args);

/* queue_wait.c */
long sluice_queue_wait(struct sluice_queue *queue, const struct sluice_wait_tasks *args);
int sluice_queue_wait_async(struct sluice_queue *queue, const struct sluice_wait_tasks *args,
			    struct io_uring_cmd *cmd, unsigned int issue_flags);
void sluice_queue_wait_cancel(struct sluice_queue *queue, struct io_uring_cmd *cmd,
			      unsigned int issue_flags);
void sluice_task_await(struct sluice_queue *queue, struct sluice_task *task);
void sluice_waiters_advance(struct sluice_queue *queue, struct sluice_task *task);

/* queue_worker.c */
long sluice_worker_serve(struct sluice_client *client, const struct sluice_serve *args);
long sluice_worker_take(struct sluice_client *client, struct sluice_take *args);
long sluice_worker_enter(struct sluice_client *client, u64 id);
long sluice_worker_finish(struct sluice_client *client, const struct sluice_finish *args);
void sluice_worker_release(struct sluice_client *client);
long sluice_workers_dismiss(struct sluice_queue *queue);
void sluice_workers_dispatch(struct sluice_queue *queue);

/* task.c */
int sluice_tasks_init(void);
void sluice_tasks_exit(void);
struct sluice_task *sluice_task_create(void);
void sluice_task_free(struct sluice_queue *queue, struct sluice_task *task);
void sluice_spares_free(struct sluice_spares *spares);
struct sluice_task *sluice_task_expect(struct sluice_queue *queue, u64 id);
void sluice_task_fulfil(struct sluice_queue *queue, struct sluice_task *promise,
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

/* task_command.c */
int sluice_command_prepare(struct sluice_queue *queue, struct sluice_command *command,
			   const struct sluice_command_spec *spec);
void sluice_command_release(struct sluice_queue *queue, struct sluice_command *command);
void sluice_command_signal(struct sluice_task *task, int signal);
void sluice_blob_put(struct sluice_queue *queue, struct sluice_blob *blob);

/* task_kernel.c */
void sluice_operations_init(void);
int sluice_operation_prepare(struct sluice_client *client, struct sluice_operands *operands,
			     const struct sluice_task_spec *spec);
int sluice_operation_run(struct sluice_lane *lane, struct sluice_task *task);
void sluice_operation_release(struct sluice_task *task);

#endif
