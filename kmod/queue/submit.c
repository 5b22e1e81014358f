// SPDX-License-Identifier: GPL-2.0-only
/*
 * A batch is accepted whole or not at all. Its tasks are read and checked without the lock, then
 * entered in the queue, which can be undone, and then launched, which cannot fail.
 */
#include <linux/file.h>
#include <linux/nospec.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "account.h"
#include "client.h"
#include "runqueue.h"
#include "submit.h"
#include "worker.h"

#define TASK_FLAGS (SLUICE_TASK_PINNED | SLUICE_TASK_BOUND | SLUICE_TASK_TRANSIENT)
#define SPECS_AT_ONCE 8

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
	u64 bits = 0;

	for (size_t i = size / sizeof(u64); i < ARRAY_SIZE(spec->words); i++)
		bits |= spec->words[i];
	return !bits;
}

static int check_spec(const struct sluice_batch *batch, const struct sluice_task_spec *spec)
{
	if (spec->kind >= SLUICE_NR_TASK_KINDS || spec->flags & ~TASK_FLAGS ||
	    spec->retries > SLUICE_MAX_RETRIES || spec->delay > S64_MAX || spec->timeout > S64_MAX)
		return -EINVAL;
	if (!unused_bytes_are_zero(spec))
		return -EINVAL;
	if (spec->id && (batch->hidden || !sluice_id_is_chosen(batch->client->queue, spec->id)))
		return -EINVAL;
	if (spec->kind == SLUICE_TASK_COMMAND &&
	    (!batch->worker || spec->flags & SLUICE_TASK_TRANSIENT))
		return -EINVAL;
	if (!(spec->flags & SLUICE_TASK_PINNED))
		return spec->cpu ? -EINVAL : 0;
	if (spec->cpu >= nr_cpu_ids || !cpu_online(spec->cpu))
		return -ENXIO;
	return cpumask_test_cpu(spec->cpu, batch->allowed) ? 0 : -ENXIO;
}

/* Reads the CPUs that a command asks for. Its submitter must be allowed them all. */
static int read_cpus(struct sluice_batch *batch, const struct sluice_command_spec *spec)
{
	const char __user *from = u64_to_user_ptr(spec->cpus);
	int ret;

	if (spec->cpus_size > PAGE_SIZE)
		return -EINVAL;
	ret = copy_struct_from_user(cpumask_bits(batch->wanted), cpumask_size(), from,
				    spec->cpus_size);
	if (ret)
		return ret == -E2BIG ? -ENXIO : ret;
	if (find_next_bit(cpumask_bits(batch->wanted), 8 * cpumask_size(), nr_cpu_ids) <
		    8 * cpumask_size() ||
	    !cpumask_subset(batch->wanted, batch->allowed) ||
	    !cpumask_intersects(batch->wanted, cpu_online_mask))
		return -ENXIO;
	return 0;
}

static int join_runqueue(struct sluice_queue *queue, struct sluice_task *task,
			 const struct cpumask *allowed)
{
	struct sluice_runqueue *rq = sluice_runqueue_get(queue, sluice_task_is_command(task),
							 allowed, task->result.cpu);

	if (IS_ERR(rq))
		return PTR_ERR(rq);
	task->rq = rq;
	return 0;
}

/* A command with CPUs of its own joins its runqueue now, so that no copy of the mask is needed. */
static int read_command(struct sluice_batch *batch, struct sluice_task *task,
			const struct sluice_command_spec *spec)
{
	struct sluice_queue *queue = batch->client->queue;
	int err;

	if (!spec->slots || spec->slots > SLUICE_MAX_SLOTS || spec->backoff > S64_MAX)
		return -EINVAL;
	task->command.slots = spec->slots;
	task->command.backoff = spec->backoff;
	if (!spec->cpus)
		return spec->cpus_size ? -EINVAL : 0;
	if (task->result.flags & SLUICE_TASK_PINNED)
		return -EINVAL;
	err = read_cpus(batch, spec);
	if (err)
		return err;
	guard(mutex)(&queue->lock);
	return join_runqueue(queue, task, batch->wanted);
}

static int read_task(struct sluice_batch *batch, struct sluice_task *task,
		     const struct sluice_task_spec *spec)
{
	struct sluice_account *account = batch->client->queue->account;
	int err = check_spec(batch, spec);

	if (!err && spec->label)
		err = read_label(account, task, spec->label);
	if (!err && spec->nr_after)
		err = read_edges(account, task, spec);
	if (err)
		return err;

	task->result.id = spec->id;
	task->result.kind = spec->kind;
	task->result.flags = spec->flags | (batch->hidden ? SLUICE_TASK_TRANSIENT : 0);
	task->result.priority = spec->priority;
	if (spec->flags & SLUICE_TASK_PINNED)
		task->result.cpu = spec->cpu;
	task->hidden = batch->hidden;
	task->retries = spec->retries;
	task->delay = spec->delay;
	task->timeout = spec->timeout;
	if (sluice_task_is_command(task))
		return read_command(batch, task, &spec->command);
	if (spec->kind == SLUICE_TASK_NOP)
		return 0;
	return sluice_operation_prepare(batch->client, &task->operands, spec);
}

static int allocate_tasks(struct sluice_batch *batch)
{
	struct sluice_queue *queue = batch->client->queue;
	u32 count = batch->args->count;

	mutex_lock(&queue->lock);
	while (batch->allocated < count && queue->nr_spares)
		batch->tasks[batch->allocated++] = sluice_task_create(sluice_spare_take(queue));
	mutex_unlock(&queue->lock);
	for (; batch->allocated < count; batch->allocated++) {
		batch->tasks[batch->allocated] = sluice_task_create(NULL);
		if (!batch->tasks[batch->allocated])
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

static int read_batch(struct sluice_batch *batch)
{
	const struct sluice_task_spec __user *from = u64_to_user_ptr(batch->args->specs);
	struct sluice_task_spec specs[SPECS_AT_ONCE] __uninitialized;
	int err = allocate_tasks(batch);

	for (u32 at = 0; at < batch->args->count && !err; at += SPECS_AT_ONCE) {
		u32 count = min_t(u32, batch->args->count - at, SPECS_AT_ONCE);

		if (fatal_signal_pending(current))
			return -EINTR;
		if (copy_from_user(specs, from + at, count * sizeof(*specs)))
			return -EFAULT;
		for (u32 i = 0; i < count && !err; i++)
			err = read_task(batch, batch->tasks[at + i], &specs[i]);
		cond_resched();
	}
	return err;
}

static int enter_task(struct sluice_queue *queue, struct sluice_task *task, u64 *next_id)
{
	if (task->result.id) {
		task->replaced = xa_load(&queue->tasks, task->result.id);
		if (task->replaced &&
		    (!task->replaced->placeholder || sluice_task_finished(task->replaced)))
			return -EEXIST;
	} else {
		task->result.id = (*next_id)++;
	}
	if (task->hidden)
		return 0;
	return xa_err(xa_store(&queue->tasks, task->result.id, task, GFP_KERNEL_ACCOUNT));
}

/* The task that the one at @index of the batch means by @after. */
static struct sluice_task *find_dependency(struct sluice_batch *batch, u32 index, u64 after)
{
	struct sluice_queue *queue = batch->client->queue;

	if (after >= SLUICE_IN_BATCH(index))
		return ERR_PTR(-EINVAL);
	if (after >= SLUICE_IN_BATCH(0))
		return batch->tasks[array_index_nospec((u32)after, index)];
	/* A task cannot name an id that the queue has yet to give, such as its own. */
	if (after >= queue->next_id && after < SLUICE_CHOSEN_ID)
		return ERR_PTR(-ENOENT);
	if (after == batch->tasks[index]->result.id)
		return ERR_PTR(-EINVAL);
	return sluice_task_expect(queue, after);
}

/* A batch that is refused uses no ids. */
static int enter_batch(struct sluice_batch *batch)
{
	const struct sluice_submit *args = batch->args;
	struct sluice_queue *queue = batch->client->queue;
	u64 next_id = max(queue->next_id, args->min_id);
	int err;

	if (next_id + args->count > (args->end_id ?: SLUICE_CHOSEN_ID))
		return -EOVERFLOW;
	for (; batch->entered < args->count; batch->entered++) {
		struct sluice_task *task = batch->tasks[batch->entered];

		err = task->rq ? 0 : join_runqueue(queue, task, batch->allowed);
		err = err ?: enter_task(queue, task, &next_id);
		if (err)
			return err;
		cond_resched();
	}
	for (u32 index = 0; index < args->count; index++) {
		struct sluice_task *task = batch->tasks[index];

		for (u32 i = 0; i < task->nr_edges; i++) {
			struct sluice_edge *edge = &task->edges[i];

			edge->before = find_dependency(batch, index, edge->after);
			if (IS_ERR(edge->before))
				return PTR_ERR(edge->before);
			cond_resched();
		}
	}
	queue->next_id = next_id;
	return 0;
}

static void launch_batch(struct sluice_batch *batch)
{
	struct sluice_queue *queue = batch->client->queue;
	u64 now = ktime_get_ns();

	for (u32 i = 0; i < batch->args->count; i++) {
		struct sluice_task *task = batch->tasks[i];

		if (task->replaced)
			sluice_task_replace(queue, task->replaced, task);
		if (!task->hidden &&
		    task->result.flags & (SLUICE_TASK_BOUND | SLUICE_TASK_TRANSIENT))
			hlist_add_head(&task->bound, &batch->client->bound);
		if (batch->worker)
			sluice_worker_add(batch->worker, task, i);
		sluice_task_launch(queue, task, now);
		cond_resched();
	}
}

static void discard_batch(struct sluice_batch *batch)
{
	struct sluice_queue *queue = batch->client->queue;

	for (u32 i = 0; i < batch->allocated; i++) {
		struct sluice_task *task = batch->tasks[i];

		/* This puts back a placeholder or erases, so it allocates nothing. */
		if (i < batch->entered && !task->hidden)
			xa_store(&queue->tasks, task->result.id, task->replaced, GFP_KERNEL);
		sluice_task_free(queue, task);
		cond_resched();
	}
	sluice_uncharge_tasks(queue->account, batch->args->count - batch->allocated);
}

/* Returns with the queue locked, whatever the result. */
int sluice_batch_launch(struct sluice_batch *batch)
{
	struct sluice_queue *queue = batch->client->queue;
	int err = sluice_charge_tasks(queue->account, batch->args->count);

	if (err) {
		mutex_lock(&queue->lock);
		return err;
	}
	err = read_batch(batch);
	mutex_lock(&queue->lock);
	err = err ?: enter_batch(batch);
	if (err)
		discard_batch(batch);
	else
		launch_batch(batch);
	return err;
}

/* @batch has its client and args, and zeros. It needs sluice_batch_destroy() even on failure. */
int sluice_batch_init(struct sluice_batch *batch)
{
	const struct sluice_submit *args = batch->args;

	if (args->count > (args->flags & SLUICE_SUBMIT_WORKER ? SLUICE_MAX_IDS : SLUICE_MAX_BATCH))
		return -E2BIG;
	if (args->min_id > SLUICE_CHOSEN_ID || args->end_id > SLUICE_CHOSEN_ID)
		return -EINVAL;
	/* Find a bad address now, and not once the tasks are running. */
	if (fault_in_writeable(u64_to_user_ptr(args->ids), args->count * sizeof(u64)))
		return -EFAULT;
	batch->tasks = kvmalloc_array(args->count, sizeof(*batch->tasks),
				      GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!batch->tasks || !alloc_cpumask_var(&batch->allowed, GFP_KERNEL) ||
	    !alloc_cpumask_var(&batch->wanted, GFP_KERNEL))
		return -ENOMEM;
	cpumask_copy(batch->allowed, &current->cpus_mask);
	return 0;
}

void sluice_batch_destroy(struct sluice_batch *batch)
{
	free_cpumask_var(batch->wanted);
	free_cpumask_var(batch->allowed);
	kvfree(batch->tasks);
}

/*
 * Unlocks the queue, and gives the caller the tasks' ids. Anyone may clear the tasks from then on,
 * so the ids first take the place of the pointers.
 */
int sluice_batch_unlock(struct sluice_batch *batch)
{
	const struct sluice_submit *args = batch->args;
	u64 *ids = (u64 *)batch->tasks;

	for (u32 i = 0; i < args->count; i++)
		ids[i] = batch->tasks[i]->result.id;
	sluice_queue_unlock(batch->client->queue);
	return copy_to_user(u64_to_user_ptr(args->ids), ids, args->count * sizeof(*ids)) ? -EFAULT :
											   0;
}

static int submit(struct sluice_batch *batch)
{
	int err = sluice_batch_launch(batch);

	if (!err)
		return sluice_batch_unlock(batch);
	sluice_queue_unlock(batch->client->queue);
	return err;
}

/* The descriptor appears only once its tasks are in the queue. */
static int submit_with_worker(struct sluice_batch *batch)
{
	int fd = get_unused_fd_flags(O_CLOEXEC), err;
	struct file *file;

	if (fd < 0)
		return fd;
	file = sluice_worker_create(batch->client->queue);
	err = PTR_ERR_OR_ZERO(file);
	if (err)
		goto put_fd;
	batch->worker = file->private_data;
	err = submit(batch);
	if (err)
		goto put_file;
	fd_install(fd, file);
	return fd;

put_file:
	fput(file);
put_fd:
	put_unused_fd(fd);
	return err;
}

long sluice_queue_submit(struct sluice_client *client, const struct sluice_submit *args)
{
	struct sluice_batch batch = { .client = client, .args = args };
	int ret = args->flags & ~SLUICE_SUBMIT_WORKER ? -EINVAL : sluice_batch_init(&batch);

	if (!ret)
		ret = args->flags ? submit_with_worker(&batch) : submit(&batch);
	sluice_batch_destroy(&batch);
	return ret;
}
