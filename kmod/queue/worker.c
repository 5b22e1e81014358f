// SPDX-License-Identifier: GPL-2.0-only
/* Shares the queue's slots among commands, and tells each worker what to do. */
#include <linux/anon_inodes.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "client.h"
#include "runqueue.h"
#include "worker.h"

/* A worker that is stopped or frozen keeps slots from the others for no longer than this. */
#define OFFER_TIME (2 * NSEC_PER_SEC)

void sluice_worker_add(struct sluice_worker *worker, struct sluice_task *task, u32 index)
{
	task->worker = worker;
	task->index = index;
	list_add_tail(&task->worker_link, &worker->others);
	worker->unfinished++;
}

void sluice_worker_notify(struct sluice_task *task)
{
	list_move_tail(&task->worker_link, &task->worker->events);
	wake_up_poll(&task->worker->wait, EPOLLIN);
}

static void release_slots(struct sluice_queue *queue, struct sluice_task *task)
{
	queue->used_slots -= task->command.slots;
	task->rq->used_slots -= task->command.slots;
	queue->dispatch = true;
}

/* A command that needs more slots than there are runs alone. */
static bool fits(const struct sluice_task *task, unsigned int used, unsigned int slots)
{
	return !used || used + task->command.slots <= slots;
}

/* Each CPU has an equal share of the slots, so commands pinned to one of them take turns. */
static unsigned int runqueue_slots(const struct sluice_queue *queue,
				   const struct sluice_runqueue *rq)
{
	unsigned int share = DIV_ROUND_UP(sluice_queue_slots(queue), num_online_cpus());

	if (sluice_runqueue_cpu(rq) >= 0)
		return share;
	return share * cpumask_weight_and(to_cpumask(rq->allowed), &sluice_usable_cpus);
}

static struct sluice_task *best_command(struct sluice_queue *queue)
{
	struct sluice_task *best = NULL;
	struct sluice_runqueue *rq;

	list_for_each_entry(rq, &queue->command_runqueues, active) {
		struct sluice_task *task = sluice_runqueue_first(rq);

		if (task->worker->stalled || fits(task, rq->used_slots, runqueue_slots(queue, rq)))
			best = sluice_task_earlier(best, task);
	}
	return best;
}

static void offer(struct sluice_queue *queue, struct sluice_task *task)
{
	task->place = SLUICE_OFFERED;
	queue->used_slots += task->command.slots;
	task->rq->used_slots += task->command.slots;
	sluice_deadline_set(queue, &task->deadline, ktime_get_ns() + OFFER_TIME);
	sluice_worker_notify(task);
}

static void defer(struct sluice_task *task)
{
	task->place = SLUICE_DEFERRED;
	list_move_tail(&task->worker_link, &task->worker->deferred);
}

/* No command passes one that is waiting for more slots, or that one could wait for ever. */
void sluice_workers_dispatch(struct sluice_queue *queue)
{
	struct sluice_task *task;

	lockdep_assert_held(&queue->lock);
	while (!queue->paused && (task = best_command(queue))) {
		bool stalled = task->worker->stalled;

		if (!stalled && !fits(task, queue->used_slots, sluice_queue_slots(queue)))
			return;
		sluice_runqueue_remove(task);
		if (stalled)
			defer(task);
		else
			offer(queue, task);
		cond_resched();
	}
}

/* Takes back a command that was offered or deferred. It is then in no runqueue. */
void sluice_worker_withdraw(struct sluice_queue *queue, struct sluice_task *task)
{
	if (task->place == SLUICE_OFFERED) {
		release_slots(queue, task);
		sluice_deadline_clear(queue, &task->deadline);
	}
	list_move_tail(&task->worker_link, &task->worker->others);
}

/* The offer of @task has expired. */
void sluice_worker_stalled(struct sluice_queue *queue, struct sluice_task *task)
{
	sluice_worker_withdraw(queue, task);
	defer(task);
	task->worker->stalled = true;
	wake_up_poll(&task->worker->wait, EPOLLIN);
}

static void requeue(struct sluice_queue *queue, struct sluice_task *task)
{
	sluice_worker_withdraw(queue, task);
	sluice_runqueue_add(queue, task);
}

static struct sluice_task *first_task(struct list_head *list)
{
	return list_first_entry_or_null(list, struct sluice_task, worker_link);
}

static void resume_worker(struct sluice_worker *worker)
{
	struct sluice_task *task;

	worker->stalled = false;
	while ((task = first_task(&worker->deferred))) {
		requeue(worker->queue, task);
		cond_resched();
	}
	sluice_workers_dispatch(worker->queue);
}

static void end_command(struct sluice_queue *queue, struct sluice_task *task, u8 reason, int code)
{
	queue->executors[task->result.cpu].commands--;
	release_slots(queue, task);
	list_move_tail(&task->worker_link, &task->worker->others);
	sluice_task_end(queue, task, reason, code, ktime_get_ns());
}

static int next_event(struct sluice_worker *worker, struct sluice_worker_event *event)
{
	struct sluice_task *task;

	if (worker->stalled)
		resume_worker(worker);
	task = first_task(&worker->events);
	if (!task)
		return worker->unfinished ? -EAGAIN : -ESHUTDOWN;

	*event = (struct sluice_worker_event){ .result = task->result, .index = task->index };
	if (sluice_task_finished(task)) {
		event->type = SLUICE_WORKER_ENDED;
		list_del(&task->worker_link);
		task->worker = NULL;
		return 0;
	}
	event->type = task->result.state == SLUICE_TASK_QUEUED ? SLUICE_WORKER_OFFER :
								 SLUICE_WORKER_STOP;
	list_move_tail(&task->worker_link, &worker->others);
	return 0;
}

/* The command with this id, if it is the worker's and in this state. */
static struct sluice_task *find_command(struct sluice_worker *worker, u64 id, u8 state)
{
	struct sluice_task *task = xa_load(&worker->queue->tasks, id);

	if (!task || task->worker != worker || !sluice_task_is_command(task))
		return NULL;
	return task->result.state == state ? task : NULL;
}

static int start(struct sluice_worker *worker, struct sluice_start *args)
{
	struct sluice_task *task = find_command(worker, args->id, SLUICE_TASK_QUEUED);
	struct sluice_queue *queue = worker->queue;
	int cpu = raw_smp_processor_id();

	if (args->reserved)
		return -EINVAL;
	if (!task || task->place != SLUICE_OFFERED)
		return -ENOENT;
	if (queue->paused) {
		requeue(queue, task);
		return -ENOENT;
	}
	args->cpu = sluice_runqueue_cpu(task->rq);
	if (args->cpu >= 0)
		cpu = args->cpu;
	else if (!cpumask_test_cpu(cpu, to_cpumask(task->rq->allowed)))
		cpu = cpumask_first(to_cpumask(task->rq->allowed));
	list_move_tail(&task->worker_link, &worker->others);
	sluice_deadline_clear(queue, &task->deadline);
	sluice_task_start(queue, task, cpu, ktime_get_ns());
	queue->executors[cpu].commands++;
	task->result.worker = worker->pid;
	task->result.value = 0;
	args->result = task->result;
	return 0;
}

static int started(struct sluice_worker *worker, const struct sluice_started *args)
{
	struct sluice_task *task = find_command(worker, args->id, SLUICE_TASK_RUNNING);

	if (args->reserved || args->pid <= 0)
		return -EINVAL;
	if (!task)
		return -ENOENT;
	task->result.pid = args->pid;
	return 0;
}

static int finish(struct sluice_worker *worker, const struct sluice_finish *args)
{
	struct sluice_task *task = find_command(worker, args->id, SLUICE_TASK_RUNNING);
	pid_t pid;

	if (args->reason > SLUICE_REASON_SPOOL && args->reason != SLUICE_REASON_WORKER)
		return -EINVAL;
	if (!task)
		return -ENOENT;
	if (args->reason == SLUICE_REASON_WORKER)
		task->retries = 0;
	pid = task->result.pid;
	task->result.value = args->value;
	end_command(worker->queue, task, args->reason, args->code);
	return pid;
}

union arguments {
	struct sluice_worker_event event;
	struct sluice_start start;
	struct sluice_started started;
	struct sluice_finish finish;
};

static int perform(struct sluice_worker *worker, unsigned int cmd, union arguments *args)
{
	switch (cmd) {
	case SLUICE_WORKER_ATTACH:
		worker->pid = task_tgid_vnr(current);
		return 0;
	case SLUICE_WORKER_NEXT:
		return next_event(worker, &args->event);
	case SLUICE_WORKER_START:
		return start(worker, &args->start);
	case SLUICE_WORKER_STARTED:
		return started(worker, &args->started);
	case SLUICE_WORKER_FINISH:
		return finish(worker, &args->finish);
	default:
		return -ENOTTY;
	}
}

static long worker_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct sluice_worker *worker = file->private_data;
	void __user *user = (void __user *)arg;
	union arguments args;
	int err = sluice_read_request(file, cmd, user, &args, sizeof(args));

	if (err)
		return err;
	mutex_lock(&worker->queue->lock);
	err = perform(worker, cmd, &args);
	sluice_queue_unlock(worker->queue);
	if (!err && _IOC_DIR(cmd) & _IOC_READ && copy_to_user(user, &args, _IOC_SIZE(cmd)))
		return -EFAULT;
	return err;
}

static __poll_t worker_poll(struct file *file, poll_table *table)
{
	struct sluice_worker *worker = file->private_data;

	poll_wait(file, &worker->wait, table);
	guard(mutex)(&worker->queue->lock);
	if (worker->stalled || !worker->unfinished || !list_empty(&worker->events))
		return EPOLLIN | EPOLLRDNORM;
	return 0;
}

/* A submitter that runs its own bound command closes two descriptors, in either order. */
static u8 death_reason(const struct sluice_worker *worker, const struct sluice_task *task)
{
	if (task->result.flags & SLUICE_TASK_BOUND && worker->pid == worker->submitter)
		return SLUICE_REASON_ORPHAN;
	return SLUICE_REASON_WORKER;
}

/*
 * Every command gets its reason before any finishes, so that none is taken for skipped. Kernel
 * tasks need no worker, and go on.
 */
static void fail_commands(struct sluice_worker *worker)
{
	struct sluice_task *task, *next;
	LIST_HEAD(commands);

	list_splice_init(&worker->events, &commands);
	list_splice_init(&worker->deferred, &commands);
	list_splice_init(&worker->others, &commands);
	list_for_each_entry_safe(task, next, &commands, worker_link) {
		if (sluice_task_finished(task) || !sluice_task_is_command(task)) {
			list_del(&task->worker_link);
			task->worker = NULL;
		} else {
			task->result.reason = task->result.reason ?: death_reason(worker, task);
			task->result.worker = worker->pid;
			task->retries = 0;
		}
		cond_resched();
	}
	while ((task = first_task(&commands))) {
		if (task->result.state == SLUICE_TASK_RUNNING)
			end_command(worker->queue, task, task->result.reason, 0);
		else
			sluice_task_abort(worker->queue, task);
		list_del(&task->worker_link);
		task->worker = NULL;
		cond_resched();
	}
}

static void worker_free(struct sluice_worker *worker)
{
	struct sluice_queue *queue = worker->queue;

	mutex_lock(&queue->lock);
	fail_commands(worker);
	list_del(&worker->link);
	sluice_queue_unlock(queue);
	kfree(worker);
	sluice_queue_put(queue);
}

static int worker_release(struct inode *inode, struct file *file)
{
	worker_free(file->private_data);
	return 0;
}

static const struct file_operations worker_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = worker_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.poll = worker_poll,
	.release = worker_release,
};

struct file *sluice_worker_create(struct sluice_queue *queue)
{
	struct sluice_worker *worker = kzalloc(sizeof(*worker), GFP_KERNEL_ACCOUNT);
	struct file *file;

	if (!worker)
		return ERR_PTR(-ENOMEM);
	worker->queue = queue;
	worker->submitter = task_tgid_vnr(current);
	INIT_LIST_HEAD(&worker->events);
	INIT_LIST_HEAD(&worker->deferred);
	INIT_LIST_HEAD(&worker->others);
	init_waitqueue_head(&worker->wait);
	sluice_queue_get(queue);
	mutex_lock(&queue->lock);
	list_add(&worker->link, &queue->workers);
	mutex_unlock(&queue->lock);

	file = anon_inode_getfile("[sluice-worker]", &worker_fops, worker, O_RDWR);
	if (IS_ERR(file))
		worker_free(worker);
	return file;
}
