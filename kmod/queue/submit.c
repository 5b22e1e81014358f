// SPDX-License-Identifier: GPL-2.0-only
/*
 * A batch is accepted whole or not at all. Its tasks are read and checked without the lock, then
 * entered in the queue, which can be undone, and then launched, which cannot fail.
 */
#include <linux/nospec.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "account.h"
#include "client.h"
#include "runqueue.h"
#include "submit.h"

#define TASK_FLAGS (SLUICE_TASK_PINNED | SLUICE_TASK_BOUND | SLUICE_TASK_TRANSIENT)
#define SPECS_AT_ONCE 8

struct batch {
	struct sluice_client *client;
	struct sluice_queue *queue;
	struct sluice_sandbox *sandbox; /* if there are commands */
	struct sluice_runqueue *rq;	/* of the latest task */
	struct sluice_spares spares;
	cpumask_var_t allowed;
	struct sluice_task *first, **end;
	u64 *ids;
	u32 flags;
	u32 count;
	u32 allocated;
	u32 entered;
};

static int read_label(struct sluice_account *account, struct sluice_task *task, u64 address)
{
	char text[SLUICE_LABEL_SIZE], *label;
	long length = strncpy_from_user(text, u64_to_user_ptr(address), sizeof(text));

	if (length < 0)
		return length;
	if (length == sizeof(text))
		return -ENAMETOOLONG;
	label = sluice_account_alloc(account, length + 1);
	if (IS_ERR(label))
		return PTR_ERR(label);
	task->label = memcpy(label, text, length + 1);
	return 0;
}

static int read_edges(struct sluice_account *account, struct sluice_task *task,
		      const struct sluice_task_spec *spec)
{
	const u64 __user *after = u64_to_user_ptr(spec->after);
	struct sluice_edge *edges;

	if (spec->nr_after > SLUICE_MAX_IDS)
		return -E2BIG;
	edges = sluice_account_alloc(account, spec->nr_after * sizeof(*edges));
	if (IS_ERR(edges))
		return PTR_ERR(edges);
	for (u32 i = 0; i < spec->nr_after; i++) {
		INIT_LIST_HEAD(&edges[i].link);
		edges[i].dependant = task;
	}
	task->edges = edges;
	task->nr_edges = spec->nr_after;
	for (u32 i = 0; i < spec->nr_after; i++)
		if (get_user(edges[i].after, after + i))
			return -EFAULT;
	return 0;
}

/* Whether the part of the union that the task's kind does not use is zero. */
static bool unused_bytes_are_zero(const struct sluice_task_spec *spec)
{
	static const u8 used[SLUICE_NR_TASK_KINDS] = {
		[SLUICE_TASK_COMMAND] = sizeof(spec->command),
		[SLUICE_TASK_COPY] = sizeof(spec->move),
		[SLUICE_TASK_REDUCE] = sizeof(spec->move),
		[SLUICE_TASK_WALK] = sizeof(spec->walk),
		[SLUICE_TASK_SLEEP] = sizeof(spec->sleep),
	};
	size_t size = used[array_index_nospec(spec->kind, SLUICE_NR_TASK_KINDS)];

	return !memchr_inv((const char *)&spec->walk + size, 0, sizeof(spec->walk) - size);
}

static int check_spec(const struct batch *batch, const struct sluice_task_spec *spec)
{
	if (spec->kind >= SLUICE_NR_TASK_KINDS || spec->flags & ~TASK_FLAGS ||
	    spec->retries > SLUICE_MAX_RETRIES || spec->delay > S64_MAX || spec->timeout > S64_MAX)
		return -EINVAL;
	if (!unused_bytes_are_zero(spec))
		return -EINVAL;
	if (spec->id && !sluice_id_is_chosen(batch->queue, spec->id))
		return -EINVAL;
	if (spec->kind == SLUICE_TASK_COMMAND && spec->flags & SLUICE_TASK_TRANSIENT)
		return -EINVAL;
	if (!(spec->flags & SLUICE_TASK_PINNED))
		return spec->cpu ? -EINVAL : 0;
	if (spec->cpu >= nr_cpu_ids || !cpu_online(spec->cpu))
		return -ENXIO;
	return cpumask_test_cpu(spec->cpu, batch->allowed) ? 0 : -ENXIO;
}

static int read_task(struct batch *batch, struct sluice_task *task,
		     const struct sluice_task_spec *spec)
{
	int err = check_spec(batch, spec);

	if (!err && spec->label)
		err = read_label(batch->queue->account, task, spec->label);
	if (!err && spec->nr_after)
		err = read_edges(batch->queue->account, task, spec);
	if (err)
		return err;

	task->result.id = spec->id;
	task->result.kind = spec->kind;
	task->result.flags = spec->flags;
	task->result.priority = spec->priority;
	if (spec->flags & SLUICE_TASK_PINNED)
		task->result.cpu = spec->cpu;
	task->retries = spec->retries;
	task->delay = spec->delay;
	task->timeout = spec->timeout;
	if (sluice_task_is_command(task))
		return sluice_command_prepare(batch->queue, &task->command, &spec->command);
	if (spec->kind == SLUICE_TASK_NOP)
		return 0;
	return sluice_operation_prepare(batch->client, &task->operands, spec);
}

static int read_tasks(struct batch *batch, const struct sluice_task_spec *specs, u32 count)
{
	int err = 0;

	for (u32 i = 0; i < count && !err; i++) {
		struct sluice_task *task = sluice_task_alloc(&batch->spares);

		if (!task)
			return -ENOMEM;
		task->next = NULL;
		task->replaced = NULL;
		*batch->end = task;
		batch->end = &task->next;
		batch->allocated++;
		err = read_task(batch, task, &specs[i]);
	}
	return err;
}

static int read_batch(struct batch *batch, const struct sluice_task_spec __user *from)
{
	struct sluice_task_spec specs[SPECS_AT_ONCE] __uninitialized;
	int err = 0;

	while (batch->allocated < batch->count && !err) {
		u32 count = min(batch->count - batch->allocated, SPECS_AT_ONCE);

		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
		err = sluice_read_words((u64 *)specs, (const u64 __user *)(from + batch->allocated),
					count * sizeof(*specs) / sizeof(u64));
		err = err ?: read_tasks(batch, specs, count);
	}
	return err;
}

static int join_runqueue(struct batch *batch, struct sluice_task *task)
{
	struct sluice_sandbox *sandbox = NULL;
	struct sluice_runqueue *rq = batch->rq;

	if (sluice_task_is_command(task)) {
		sandbox = batch->sandbox ?: sluice_sandbox_get(batch->queue);
		if (IS_ERR(sandbox))
			return PTR_ERR(sandbox);
		batch->sandbox = sandbox;
	}
	if (rq && rq->sandbox == sandbox && rq->pin == task->result.cpu)
		rq->refs++;
	else
		rq = sluice_runqueue_get(batch->queue, sandbox, batch->allowed, task->result.cpu);
	if (IS_ERR(rq))
		return PTR_ERR(rq);
	task->rq = rq;
	batch->rq = rq;
	return 0;
}

/* Ids that the queue gives are consecutive, and a batch that is refused uses none. */
static int enter_task(struct batch *batch, struct sluice_task *task, u64 *next_id)
{
	struct sluice_table *tasks = &batch->queue->tasks;

	if (task->result.id) {
		task->replaced = sluice_table_find(tasks, task->result.id);
		if (task->replaced &&
		    (!task->replaced->placeholder || sluice_task_finished(task->replaced)))
			return -EEXIST;
	} else {
		task->result.id = (*next_id)++;
	}
	return sluice_table_set(tasks, task->result.id, task);
}

/* Turns each dependency of @task, which is at @index, into the id of a task that exists. */
static int resolve_edges(struct batch *batch, struct sluice_task *task, u32 index)
{
	for (u32 i = 0; i < task->nr_edges; i++) {
		u64 *after = &task->edges[i].after;
		struct sluice_task *before;

		if (*after >= SLUICE_IN_BATCH(0)) {
			if (*after >= SLUICE_IN_BATCH(index))
				return -EINVAL;
			*after = batch->ids[array_index_nospec((u32)*after, index)];
			continue;
		}
		/* A task cannot name an id that the queue has yet to give, such as its own. */
		if (*after >= batch->queue->next_id && *after < SLUICE_CHOSEN_ID)
			return -ENOENT;
		before = sluice_task_expect(batch->queue, *after);
		if (IS_ERR(before))
			return PTR_ERR(before);
		if (before == task)
			return -EINVAL;
	}
	return 0;
}

static int enter_batch(struct batch *batch)
{
	u64 next_id = batch->queue->next_id;
	struct sluice_task *task;
	bool has_edges = false;
	u32 index = 0;
	int err;

	for (task = batch->first; task; task = task->next) {
		err = join_runqueue(batch, task) ?: enter_task(batch, task, &next_id);
		if (err)
			return err;
		batch->ids[batch->entered++] = task->result.id;
		has_edges |= task->nr_edges;
	}
	for (task = batch->first; task && has_edges; task = task->next) {
		err = resolve_edges(batch, task, index++);
		if (err)
			return err;
		cond_resched();
	}
	batch->queue->next_id = next_id;
	return 0;
}

static void launch_batch(struct batch *batch)
{
	u64 now = ktime_get_ns();

	for (struct sluice_task *task = batch->first, *next; task; task = next) {
		next = task->next;
		if (task->replaced)
			sluice_task_replace(batch->queue, task->replaced, task);
		if (task->result.flags & (SLUICE_TASK_BOUND | SLUICE_TASK_TRANSIENT))
			hlist_add_head(&task->bound, &batch->client->bound);
		sluice_task_launch(batch->queue, task, now);
		cond_resched();
	}
}

static void discard_batch(struct batch *batch)
{
	struct sluice_queue *queue = batch->queue;
	u32 index = 0;

	for (struct sluice_task *task = batch->first, *next; task; task = next) {
		next = task->next;
		if (index++ < batch->entered)
			sluice_table_set(&queue->tasks, task->result.id, task->replaced);
		sluice_task_free(queue, task);
		cond_resched();
	}
	sluice_uncharge_tasks(queue->account, batch->count - batch->allocated);
}

static int submit_batch(struct batch *batch, const struct sluice_task_spec __user *specs)
{
	struct sluice_queue *queue = batch->queue;
	int err = sluice_charge_tasks(queue->account, batch->count);

	if (err)
		return err;
	scoped_guard(mutex, &queue->lock)
		swap(batch->spares, queue->spares);
	err = read_batch(batch, specs);

	mutex_lock(&queue->lock);
	if (batch->spares.count > queue->spares.count)
		swap(batch->spares, queue->spares);
	err = err ?: enter_batch(batch);
	if (err)
		discard_batch(batch);
	else
		launch_batch(batch);
	if (batch->sandbox)
		sluice_sandbox_put(batch->sandbox);
	queue->dispatch_here = batch->flags & SLUICE_SUBMIT_SYNC;
	sluice_queue_unlock(queue);
	sluice_spares_free(&batch->spares);
	return err;
}

long sluice_queue_submit(struct sluice_client *client, const struct sluice_submit *args)
{
	struct batch batch = {
		.client = client, .queue = client->queue, .count = args->count, .flags = args->flags
	};
	size_t ids_size = args->count * sizeof(u64);
	u64 __user *ids = u64_to_user_ptr(args->ids);
	int err = -ENOMEM;

	if (args->flags & ~SLUICE_SUBMIT_SYNC)
		return -EINVAL;
	if (args->count > SLUICE_MAX_BATCH)
		return -E2BIG;
	/* Find a bad address now, and not once the tasks are running. */
	if (fault_in_writeable((char __user *)ids, ids_size))
		return -EFAULT;
	if (!alloc_cpumask_var(&batch.allowed, GFP_KERNEL))
		return -ENOMEM;
	cpumask_copy(batch.allowed, &current->cpus_mask);

	batch.end = &batch.first;
	batch.ids = kvmalloc(ids_size, GFP_KERNEL_ACCOUNT);
	if (batch.ids)
		err = submit_batch(&batch, u64_to_user_ptr(args->specs));
	err = err ?: sluice_write_words(ids, batch.ids, batch.count);
	kvfree(batch.ids);
	free_cpumask_var(batch.allowed);
	return err;
}
