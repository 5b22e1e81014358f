// SPDX-License-Identifier: GPL-2.0-only
/* A task's life: every change of its state happens here, with the queue locked. */
#include <linux/module.h>
#include <linux/slab.h>

#include "account.h"
#include "runqueue.h"
#include "task.h"
#include "wait.h"
#include "worker.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define MAX_BACKOFF (3600ULL * NSEC_PER_SEC)

/*
 * To allocate, clear, charge and free a task is about half of an empty one's cost, so a queue keeps
 * some, as an io_uring keeps requests. A debugging kernel should see each one freed.
 */
#define MAX_SPARES (IS_ENABLED(CONFIG_KASAN) ? 0 : 4096)

static struct kmem_cache *task_cache;

static void set_state(struct sluice_queue *queue, struct sluice_task *task, u8 state)
{
	lockdep_assert_held(&queue->lock);
	queue->nr_tasks[task->result.state]--;
	queue->nr_tasks[state]++;
	task->result.state = state;
}

static void count_new(struct sluice_queue *queue)
{
	queue->nr_tasks[SLUICE_TASK_WAITING]++;
	if (!queue->unfinished++)
		__module_get(THIS_MODULE);
}

/* The module's exit waits for the executors and deadlines, and any other caller holds a file. */
static void count_finished(struct sluice_queue *queue)
{
	if (!--queue->unfinished)
		module_put(THIS_MODULE);
}

static void make_ready(struct sluice_queue *queue, struct sluice_task *task)
{
	set_state(queue, task, SLUICE_TASK_QUEUED);
	sluice_runqueue_add(queue, task);
	trace_sluice_task_ready(queue->serial, task->result.id);
}

static void unblock(struct sluice_queue *queue, struct sluice_task *task)
{
	if (!--task->blockers)
		make_ready(queue, task);
}

/* Frees all but the result and the label. */
static void release(struct sluice_queue *queue, struct sluice_task *task)
{
	if (task->edges) {
		for (u32 i = 0; i < task->nr_edges; i++)
			list_del(&task->edges[i].link);
		sluice_account_free(queue->account, task->edges,
				    task->nr_edges * sizeof(*task->edges));
		task->edges = NULL;
		task->nr_edges = 0;
	}
	if (!sluice_task_is_command(task))
		sluice_operation_release(task);
	if (task->rq)
		sluice_runqueue_put(queue, task->rq);
	task->rq = NULL;
}

static void mark_skipped(struct sluice_task *task, u64 cause)
{
	task->result.reason = SLUICE_REASON_SKIPPED;
	task->result.value = cause;
}

/* Lets the dependants of a finished task go on, or adds them to those that are @ending. */
static void notify_dependants(struct sluice_queue *queue, struct sluice_task *task,
			      struct list_head *ending)
{
	struct sluice_edge *edge, *next;

	list_for_each_entry_safe(edge, next, &task->dependants, link) {
		struct sluice_task *dependant = edge->dependant;

		list_del_init(&edge->link);
		if (dependant->result.reason)
			continue;
		if (task->result.state == SLUICE_TASK_DONE) {
			unblock(queue, dependant);
		} else {
			mark_skipped(dependant, task->result.id);
			list_add_tail(&dependant->link, ending);
		}
		cond_resched();
	}
}

static u8 final_state(u8 reason)
{
	if (reason == SLUICE_REASON_NONE)
		return SLUICE_TASK_DONE;
	return reason < SLUICE_REASON_CANCEL ? SLUICE_TASK_FAILED : SLUICE_TASK_CANCELLED;
}

/* Finishes a task that has its reason. A chain of skips can be long, so this does not recurse. */
static void finish(struct sluice_queue *queue, struct sluice_task *task, u64 now)
{
	LIST_HEAD(ending);

	for (;;) {
		struct sluice_task_result *result = &task->result;

		result->ended = now;
		set_state(queue, task, final_state(result->reason));
		if (!task->placeholder)
			trace_sluice_task_end(queue->serial, result->id, result->state,
					      result->code);
		sluice_deadline_clear(queue, &task->deadline);
		release(queue, task);
		notify_dependants(queue, task, &ending);
		count_finished(queue);
		if (!hlist_empty(&task->waiters))
			sluice_waiters_advance(task);
		if (task->worker) {
			task->worker->unfinished--;
			sluice_worker_notify(task);
		}

		if (list_empty(&ending))
			return;
		task = list_first_entry(&ending, struct sluice_task, link);
		list_del(&task->link);
	}
}

/* Tells a running task to stop. Whoever runs it then ends it, for this @reason. */
static void stop(struct sluice_queue *queue, struct sluice_task *task, u8 reason)
{
	bool told = task->result.reason;

	task->result.reason = reason;
	if (told)
		return;
	sluice_deadline_clear(queue, &task->deadline);
	if (sluice_task_is_command(task))
		sluice_worker_notify(task);
	else
		sluice_executor_interrupt(&queue->executors[task->result.cpu]);
}

static void deadline_expired(struct sluice_queue *queue, struct sluice_deadline *deadline)
{
	struct sluice_task *task = container_of(deadline, struct sluice_task, deadline);

	if (task->result.state == SLUICE_TASK_WAITING)
		unblock(queue, task);
	else if (task->result.state == SLUICE_TASK_QUEUED)
		sluice_worker_stalled(queue, task);
	else
		stop(queue, task, SLUICE_REASON_TIMEOUT);
}

/* Returns NULL if there is none. */
struct sluice_task *sluice_spare_take(struct sluice_queue *queue)
{
	struct sluice_task *task = list_first_entry_or_null(&queue->spares, typeof(*task), link);

	lockdep_assert_held(&queue->lock);
	if (task) {
		list_del(&task->link);
		queue->nr_spares--;
	}
	return task;
}

void sluice_spares_free(struct sluice_queue *queue)
{
	while (queue->nr_spares)
		kmem_cache_free(task_cache, sluice_spare_take(queue));
}

/* Makes a no-op out of @spare, or out of new memory if that is NULL. The caller charges it. */
struct sluice_task *sluice_task_create(struct sluice_task *spare)
{
	struct sluice_task *task = spare ?: kmem_cache_alloc(task_cache, GFP_KERNEL);

	if (!task)
		return NULL;
	*task = (struct sluice_task){
		.result = { .kind = SLUICE_TASK_NOP, .cpu = -1 },
		.deadline.expire = deadline_expired,
	};
	timerqueue_init(&task->deadline.node);
	INIT_LIST_HEAD(&task->dependants);
	return task;
}

/* For a task that has finished, or was never launched. */
void sluice_task_free(struct sluice_queue *queue, struct sluice_task *task)
{
	if (!sluice_task_finished(task))
		release(queue, task);
	if (task->label)
		sluice_account_free(queue->account, task->label, strlen(task->label) + 1);
	queue->freed++;
	if (queue->nr_spares >= MAX_SPARES) {
		kmem_cache_free(task_cache, task);
		return;
	}
	list_add(&task->link, &queue->spares);
	queue->nr_spares++;
}

__flatten void sluice_task_clear(struct sluice_queue *queue, struct sluice_task *task)
{
	lockdep_assert_held(&queue->lock);
	if (!task->hidden)
		xa_erase(&queue->tasks, task->result.id);
	if (task->worker)
		list_del(&task->worker_link);
	hlist_del_init(&task->bound);
	queue->nr_tasks[task->result.state]--;
	sluice_task_free(queue, task);
}

/* Makes a task that no submit gave, under an id that is free. */
static struct sluice_task *insert(struct sluice_queue *queue, u64 id)
{
	struct sluice_task *task;
	int err = sluice_charge_tasks(queue->account, 1);

	if (err)
		return ERR_PTR(err);
	task = sluice_task_create(NULL);
	if (!task) {
		sluice_uncharge_tasks(queue->account, 1);
		return ERR_PTR(-ENOMEM);
	}
	task->result.id = id;
	err = xa_insert(&queue->tasks, id, task, GFP_KERNEL_ACCOUNT);
	if (!err)
		return task;
	sluice_task_free(queue, task);
	return ERR_PTR(err == -EBUSY ? -EEXIST : err);
}

int sluice_task_restore(struct sluice_queue *queue, const struct sluice_task_result *result)
{
	struct sluice_task *task;

	if (!result->id || result->id >= SLUICE_CHOSEN_ID || result->kind >= SLUICE_NR_TASK_KINDS ||
	    result->reason >= SLUICE_NR_REASONS || result->state != final_state(result->reason) ||
	    result->flags & ~(SLUICE_TASK_PINNED | SLUICE_TASK_BOUND) ||
	    memchr_inv(result->reserved, 0, sizeof(result->reserved)))
		return -EINVAL;
	task = insert(queue, result->id);
	if (IS_ERR(task))
		return PTR_ERR(task);
	task->result = *result;
	queue->nr_tasks[result->state]++;
	queue->next_id = max(queue->next_id, result->id + 1);
	return 0;
}

/* The task with this id. A chosen id that is yet to be submitted gets a placeholder. */
struct sluice_task *sluice_task_expect(struct sluice_queue *queue, u64 id)
{
	struct sluice_task *task = xa_load(&queue->tasks, id);

	lockdep_assert_held(&queue->lock);
	if (task || !sluice_id_is_chosen(queue, id))
		return task ?: ERR_PTR(-ENOENT);
	task = insert(queue, id);
	if (IS_ERR(task))
		return task;
	task->result.flags = SLUICE_TASK_TRANSIENT;
	task->placeholder = true;
	count_new(queue);
	return task;
}

/* @task has taken the place of @placeholder, and takes over whatever waits for it. */
void sluice_task_replace(struct sluice_queue *queue, struct sluice_task *placeholder,
			 struct sluice_task *task)
{
	list_splice_init(&placeholder->dependants, &task->dependants);
	hlist_move_list(&placeholder->waiters, &task->waiters);
	queue->nr_tasks[SLUICE_TASK_WAITING]--;
	count_finished(queue);
	sluice_task_free(queue, placeholder);
}

static void link_edge(struct sluice_queue *queue, struct sluice_task *task,
		      struct sluice_edge *edge)
{
	struct sluice_task *before = edge->before;

	edge->after = before->result.id;
	trace_sluice_task_depend(queue->serial, task->result.id, edge->after);
	if (!sluice_task_finished(before)) {
		list_add_tail(&edge->link, &before->dependants);
		task->blockers++;
	} else if (before->result.state != SLUICE_TASK_DONE && !task->result.reason) {
		mark_skipped(task, edge->after);
	}
}

/* Begins the life of a task that has its id and its runqueue, and whose dependencies all exist. */
__flatten void sluice_task_launch(struct sluice_queue *queue, struct sluice_task *task, u64 now)
{
	struct sluice_task_result *result = &task->result;

	result->submitted = now;
	task->order = queue->next_order++;
	count_new(queue);
	trace_sluice_task_submit(queue->serial, result->id, task->label ?: "", result->kind,
				 result->cpu);

	task->blockers = 1;
	for (u32 i = 0; i < task->nr_edges; i++)
		link_edge(queue, task, &task->edges[i]);
	if (result->reason)
		finish(queue, task, now);
	else if (task->delay)
		sluice_deadline_set(queue, &task->deadline, sluice_time_after(now, task->delay));
	else
		unblock(queue, task);
}

/* For a task that has been taken out of its runqueue. */
void sluice_task_start(struct sluice_queue *queue, struct sluice_task *task, int cpu, u64 now)
{
	struct sluice_task_result *result = &task->result;

	set_state(queue, task, SLUICE_TASK_RUNNING);
	result->cpu = cpu;
	if (!task->suspended) {
		result->started = now;
		result->attempts++;
	}
	task->suspended = false;
	if (task->timeout)
		sluice_deadline_set(queue, &task->deadline,
				    sluice_time_after(result->started, task->timeout));
	trace_sluice_task_start(queue->serial, result->id);
}

static void end_attempt_early(struct sluice_queue *queue, struct sluice_task *task)
{
	trace_sluice_task_end(queue->serial, task->result.id, SLUICE_TASK_QUEUED,
			      task->result.code);
	sluice_deadline_clear(queue, &task->deadline);
	task->result.cpu = task->rq->pin;
}

void sluice_task_suspend(struct sluice_queue *queue, struct sluice_task *task)
{
	task->suspended = true;
	end_attempt_early(queue, task);
	make_ready(queue, task);
}

static void retry(struct sluice_queue *queue, struct sluice_task *task, u64 now)
{
	u64 backoff = sluice_task_is_command(task) ? task->command.backoff : 0;

	end_attempt_early(queue, task);
	task->result.reason = SLUICE_REASON_NONE;
	task->result.code = 0;
	task->result.pid = 0;
	if (!backoff) {
		make_ready(queue, task);
		return;
	}
	set_state(queue, task, SLUICE_TASK_WAITING);
	task->blockers = 1;
	sluice_deadline_set(queue, &task->deadline, sluice_time_after(now, backoff));
	task->command.backoff = max(backoff, min(2 * backoff, MAX_BACKOFF));
}

/* Ends an attempt. If the task had been told to stop, that is why, whatever came of it. */
__flatten void sluice_task_end(struct sluice_queue *queue, struct sluice_task *task, u8 reason,
			       int code, u64 now)
{
	struct sluice_task_result *result = &task->result;
	struct sluice_executor *executor = &queue->executors[result->cpu];

	if (!result->reason) {
		result->reason = reason;
		result->code = code;
	}
	executor->busy += now - result->started;
	if (result->reason)
		executor->failed++;
	else
		executor->done++;

	if (final_state(result->reason) == SLUICE_TASK_FAILED && result->attempts <= task->retries)
		retry(queue, task, now);
	else
		finish(queue, task, now);
}

/* Finishes a task that is not running, and has its reason. */
void sluice_task_abort(struct sluice_queue *queue, struct sluice_task *task)
{
	if (task->result.state == SLUICE_TASK_QUEUED) {
		if (sluice_task_in_runqueue(task))
			sluice_runqueue_remove(task);
		else
			sluice_worker_withdraw(queue, task);
		/* It may have held back commands that need fewer slots. */
		queue->dispatch = true;
	}
	finish(queue, task, ktime_get_ns());
}

void sluice_task_cancel(struct sluice_queue *queue, struct sluice_task *task, u8 reason)
{
	if (sluice_task_finished(task))
		return;
	if (task->result.state == SLUICE_TASK_RUNNING) {
		stop(queue, task, reason);
		return;
	}
	task->result.reason = reason;
	sluice_task_abort(queue, task);
}

int sluice_task_set_priority(struct sluice_queue *queue, struct sluice_task *task, int priority)
{
	bool moves = task->result.state == SLUICE_TASK_QUEUED && sluice_task_in_runqueue(task);

	if (task->result.state >= SLUICE_TASK_RUNNING)
		return sluice_task_finished(task) ? -EALREADY : -EBUSY;
	if (moves)
		sluice_runqueue_remove(task);
	task->result.priority = priority;
	if (moves)
		sluice_runqueue_add(queue, task);
	return 0;
}

int sluice_tasks_init(void)
{
	task_cache = KMEM_CACHE(sluice_task, SLAB_ACCOUNT);
	return task_cache ? 0 : -ENOMEM;
}

void sluice_tasks_exit(void)
{
	kmem_cache_destroy(task_cache);
}
