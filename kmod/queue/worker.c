// SPDX-License-Identifier: GPL-2.0-only
/* Hands commands to the processes that run them, and cleans up after one that dies. */
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "client.h"
#include "runqueue.h"
#include "worker.h"

/* Each CPU has an equal share of the slots, so commands pinned to one of them take turns. */
static bool runqueue_has_room(const struct sluice_runqueue *rq)
{
	unsigned int share = DIV_ROUND_UP(rq->sandbox->slots, num_online_cpus());
	unsigned int cpus = 1;

	if (sluice_runqueue_cpu(rq) < 0)
		cpus = cpumask_weight_and(to_cpumask(rq->allowed), &sluice_usable_cpus);
	return rq->running < cpus * share;
}

static struct sluice_task *best_command(struct sluice_sandbox *sandbox)
{
	struct sluice_task *best = NULL;
	struct sluice_runqueue *rq;

	list_for_each_entry(rq, &sandbox->runqueues, active)
		if (runqueue_has_room(rq))
			best = sluice_runqueue_better(rq, best);
	return best;
}

/* Wakes one taker in each sandbox. Whether it takes or leaves, it dispatches again. */
void sluice_workers_dispatch(struct sluice_queue *queue)
{
	struct sluice_sandbox *sandbox;

	lockdep_assert_held(&queue->lock);
	list_for_each_entry(sandbox, &queue->sandboxes, link)
		if (best_command(sandbox))
			wake_up(&sandbox->takers);
}

static void dismiss(struct sluice_worker *worker)
{
	worker->sandbox->slots -= worker->slots;
	worker->slots = 0;
	wake_up_all(&worker->sandbox->takers);
}

long sluice_workers_dismiss(struct sluice_queue *queue)
{
	struct sluice_worker *worker;

	guard(mutex)(&queue->lock);
	list_for_each_entry(worker, &queue->workers, link)
		dismiss(worker);
	return 0;
}

static int enlist(struct sluice_queue *queue, struct sluice_worker *worker,
		  const struct sluice_serve *args)
{
	struct sluice_sandbox *sandbox;
	struct sluice_worker *other;

	if (worker->sandbox)
		return -EALREADY;
	sandbox = sluice_sandbox_get(queue);
	if (IS_ERR(sandbox))
		return PTR_ERR(sandbox);
	if (args->idle && sandbox->slots) {
		sluice_sandbox_put(sandbox);
		return -EBUSY;
	}
	list_for_each_entry(other, &queue->workers, link)
		if (other->sandbox == sandbox && other->idle)
			dismiss(other);

	*worker = (struct sluice_worker){
		.sandbox = sandbox,
		.running = LIST_HEAD_INIT(worker->running),
		.slots = args->slots,
		.idle = args->idle,
	};
	list_add(&worker->link, &queue->workers);
	sandbox->slots += args->slots;
	sluice_sandbox_witness(sandbox);
	return 0;
}

long sluice_worker_serve(struct sluice_client *client, const struct sluice_serve *args)
{
	if (args->reserved || !args->slots || args->slots > SLUICE_MAX_SLOTS)
		return -EINVAL;
	guard(mutex)(&client->queue->lock);
	return enlist(client->queue, &client->worker, args);
}

/* Jiffies until the worker should look again at whether it has been idle too long; 0 if it has. */
static long patience(const struct sluice_worker *worker)
{
	const struct sluice_sandbox *sandbox = worker->sandbox;
	u64 waited = sandbox->nr_runqueues ? 0 : ktime_get_ns() - sandbox->idle_since;

	if (!worker->idle)
		return MAX_SCHEDULE_TIMEOUT;
	return waited < worker->idle ? nsecs_to_jiffies(worker->idle - waited) + 1 : 0;
}

/* Leaving is decided under the lock, so a submit either keeps the worker or sees that it left. */
static struct sluice_task *await_command(struct sluice_queue *queue, struct sluice_worker *worker)
{
	for (;;) {
		struct sluice_task *task;
		DEFINE_WAIT(wait);
		long timeout;

		if (!worker->slots)
			return ERR_PTR(-ESHUTDOWN);
		if (signal_pending(current))
			return ERR_PTR(-ERESTARTSYS);
		task = best_command(worker->sandbox);
		if (task)
			return sluice_sandbox_is_current(worker->sandbox) ? task : ERR_PTR(-EPERM);
		timeout = patience(worker);
		if (!timeout) {
			dismiss(worker);
			continue;
		}
		prepare_to_wait_exclusive(&worker->sandbox->takers, &wait, TASK_INTERRUPTIBLE);
		mutex_unlock(&queue->lock);
		schedule_timeout(timeout);
		finish_wait(&worker->sandbox->takers, &wait);
		mutex_lock(&queue->lock);
	}
}

static void end_command(struct sluice_queue *queue, struct sluice_task *task, u8 reason, int code)
{
	struct sluice_command *command = &task->command;

	/* Nothing of an attempt that was cut short may overlap the next. */
	if (task->result.reason || reason == SLUICE_REASON_WORKER)
		sluice_command_signal(task, SIGKILL);
	put_pid(command->group);
	command->group = NULL;
	command->taker = NULL;
	list_del(&task->link);
	sluice_task_end(queue, task, reason, code, ktime_get_ns());
	queue->dispatch = true;
}

/* The command with this id, if @client has taken it and not finished it. */
static struct sluice_task *taken_command(struct sluice_client *client, u64 id)
{
	struct sluice_task *task = sluice_table_find(&client->queue->tasks, id);

	return task && sluice_task_is_command(task) && task->command.taker == client ? task : NULL;
}

/* Gives the bytes in @taken, with a reference to each. */
static int take_command(struct sluice_client *client, struct sluice_take *args,
			struct sluice_command *taken)
{
	struct sluice_queue *queue = client->queue;
	struct sluice_task *task;

	if (!client->worker.sandbox)
		return -EINVAL;
	task = await_command(queue, &client->worker);
	queue->dispatch = true;
	if (IS_ERR(task))
		return PTR_ERR(task);

	args->id = task->result.id;
	args->cpu = sluice_runqueue_cpu(task->rq);
	sluice_task_start(queue, task, args->cpu >= 0 ? args->cpu : raw_smp_processor_id(),
			  ktime_get_ns());
	list_add_tail(&task->link, &client->worker.running);
	task->result.worker = task_tgid_vnr(current);
	task->result.value = 0;
	task->command.taker = client;
	*taken = task->command;
	taken->text->refs++;
	taken->context->refs++;
	return 0;
}

long sluice_worker_take(struct sluice_client *client, struct sluice_take *args)
{
	char __user *to = u64_to_user_ptr(args->buffer);
	struct sluice_queue *queue = client->queue;
	struct sluice_command taken;
	struct sluice_task *task;
	int err;

	if (args->reserved)
		return -EINVAL;
	mutex_lock(&queue->lock);
	err = take_command(client, args, &taken);
	sluice_queue_unlock(queue);
	if (err)
		return err;

	args->text_size = taken.text->size;
	args->context_size = taken.context->size;
	if (copy_to_user(to, taken.text->data, args->text_size) ||
	    copy_to_user(to + args->text_size, taken.context->data, args->context_size))
		err = -EFAULT;

	mutex_lock(&queue->lock);
	sluice_command_release(queue, &taken);
	task = err ? taken_command(client, args->id) : NULL;
	if (task)
		end_command(queue, task, SLUICE_REASON_ERROR, EFAULT);
	sluice_queue_unlock(queue);
	return err;
}

/*
 * The command's own process makes this call before it executes anything. So there is no moment
 * at which it could escape its worker's death, and nobody can name another's group to be killed.
 */
long sluice_worker_enter(struct sluice_client *client, u64 id)
{
	struct sluice_task *task;

	guard(mutex)(&client->queue->lock);
	task = taken_command(client, id);
	if (!task)
		return -ENOENT;
	if (task->command.group || task_pgrp(current) != task_pid(current))
		return -EINVAL;
	if (task->result.reason)
		return -ECANCELED;
	task->command.group = get_pid(task_pid(current));
	task->result.pid = task_pid_vnr(current);
	task->result.cpu = raw_smp_processor_id();
	return 0;
}

long sluice_worker_finish(struct sluice_client *client, const struct sluice_finish *args)
{
	struct sluice_queue *queue = client->queue;
	struct sluice_task *task;

	if (args->reason > SLUICE_REASON_SPOOL)
		return -EINVAL;
	mutex_lock(&queue->lock);
	task = taken_command(client, args->id);
	if (task) {
		task->result.value = args->value;
		end_command(queue, task, args->reason, args->code);
	}
	sluice_queue_unlock(queue);
	return task ? 0 : -ENOENT;
}

void sluice_worker_release(struct sluice_client *client)
{
	struct sluice_worker *worker = &client->worker;
	struct sluice_task *task, *next;

	lockdep_assert_held(&client->queue->lock);
	if (!worker->sandbox)
		return;
	dismiss(worker);
	list_for_each_entry_safe(task, next, &worker->running, link)
		end_command(client->queue, task, SLUICE_REASON_WORKER, 0);
	list_del(&worker->link);
	sluice_sandbox_put(worker->sandbox);
}
