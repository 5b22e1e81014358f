// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waiting for a set of tasks, asleep or through a descriptor. A waiter is attached to one
 * unfinished task at a time, the last in its set first, so a batch that runs in order wakes it once.
 */
#include <linux/anon_inodes.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/uaccess.h>

#include "account.h"
#include "task.h"
#include "wait.h"

struct waiter {
	struct hlist_node link; /* in a task's waiters, until its wait ends */
	struct sluice_queue *queue;
	wait_queue_head_t wait;
	bool done; /* read without the lock */
	u32 count;
	u32 left;
	u64 ids[];
};

/* Attaches the waiter to its next unfinished task, or wakes it. A task that is gone had finished. */
static void advance(struct waiter *waiter)
{
	for (; waiter->left; waiter->left--) {
		struct sluice_task *task = xa_load(&waiter->queue->tasks,
						   waiter->ids[waiter->left - 1]);

		if (task && !sluice_task_finished(task)) {
			hlist_add_head(&waiter->link, &task->waiters);
			return;
		}
	}
	WRITE_ONCE(waiter->done, true);
	wake_up_poll(&waiter->wait, EPOLLIN);
}

void sluice_waiters_advance(struct sluice_task *task)
{
	struct hlist_node *next;
	struct waiter *waiter;

	hlist_for_each_entry_safe(waiter, next, &task->waiters, link) {
		hlist_del_init(&waiter->link);
		advance(waiter);
	}
}

static void waiter_init(struct waiter *waiter, struct sluice_queue *queue, u32 count)
{
	*waiter = (struct waiter){ .queue = queue, .count = count };
	init_waitqueue_head(&waiter->wait);
}

/* Taking the lock also waits until whoever woke the waiter has let go of it. */
static void waiter_free(struct waiter *waiter)
{
	struct sluice_queue *queue = waiter->queue;

	mutex_lock(&queue->lock);
	hlist_del_init(&waiter->link);
	mutex_unlock(&queue->lock);
	sluice_account_free(queue->account, waiter, struct_size(waiter, ids, waiter->count));
}

/* Sees that every task exists, and leaves out those at the end that have finished. */
static int check_ids(struct waiter *waiter)
{
	for (u32 i = 0; i < waiter->count; i++) {
		struct sluice_task *task = sluice_task_expect(waiter->queue, waiter->ids[i]);

		if (IS_ERR(task))
			return PTR_ERR(task);
		if (!sluice_task_finished(task))
			waiter->left = i + 1;
		cond_resched();
	}
	return 0;
}

static struct waiter *waiter_create(struct sluice_queue *queue, u64 ids, u32 count)
{
	struct waiter *waiter;
	int err = -EFAULT;

	if (count > SLUICE_MAX_IDS)
		return ERR_PTR(-E2BIG);
	waiter = sluice_account_alloc(queue->account, struct_size(waiter, ids, count));
	if (IS_ERR(waiter))
		return waiter;
	waiter_init(waiter, queue, count);
	if (!copy_from_user(waiter->ids, u64_to_user_ptr(ids), count * sizeof(u64))) {
		mutex_lock(&queue->lock);
		err = check_ids(waiter);
		if (!err)
			advance(waiter);
		sluice_queue_unlock(queue);
	}
	if (!err)
		return waiter;
	waiter_free(waiter);
	return ERR_PTR(err);
}

static int waiter_sleep(struct waiter *waiter, s64 timeout)
{
	int err;

	if (!timeout)
		return READ_ONCE(waiter->done) ? 0 : -ETIMEDOUT;
	if (timeout < 0)
		return wait_event_interruptible(waiter->wait, READ_ONCE(waiter->done)) ?
			       -ERESTARTNOHAND :
			       0;
	err = wait_event_interruptible_hrtimeout(waiter->wait, READ_ONCE(waiter->done), timeout);
	return err == -ETIME ? -ETIMEDOUT : err ? -EINTR : 0;
}

long sluice_queue_wait(struct sluice_queue *queue, const struct sluice_wait_tasks *args)
{
	struct waiter *waiter;
	int err;

	if (args->reserved)
		return -EINVAL;
	waiter = waiter_create(queue, args->ids, args->count);
	if (IS_ERR(waiter))
		return PTR_ERR(waiter);
	err = waiter_sleep(waiter, args->timeout);
	waiter_free(waiter);
	return err;
}

/* Waits for an unfinished task. Drops the lock meanwhile, so one that is not hidden may be gone. */
int sluice_task_wait(struct sluice_queue *queue, struct sluice_task *task, s64 timeout)
{
	struct waiter waiter;
	int err;

	waiter_init(&waiter, queue, 0);
	hlist_add_head(&waiter.link, &task->waiters);
	sluice_queue_unlock(queue);
	err = waiter_sleep(&waiter, timeout);
	mutex_lock(&queue->lock);
	hlist_del_init(&waiter.link);
	return err;
}

/* The same, ignoring signals: for a kernel task that has been told to stop. */
void sluice_task_await(struct sluice_queue *queue, struct sluice_task *task)
{
	struct waiter waiter;

	waiter_init(&waiter, queue, 0);
	hlist_add_head(&waiter.link, &task->waiters);
	sluice_queue_unlock(queue);
	wait_event(waiter.wait, READ_ONCE(waiter.done));
	mutex_lock(&queue->lock);
}

static __poll_t watch_poll(struct file *file, poll_table *table)
{
	struct waiter *waiter = file->private_data;

	poll_wait(file, &waiter->wait, table);
	guard(mutex)(&waiter->queue->lock);
	return waiter->done ? EPOLLIN | EPOLLRDNORM : 0;
}

static void watch_free(struct waiter *waiter)
{
	struct sluice_queue *queue = waiter->queue;

	waiter_free(waiter);
	sluice_queue_put(queue);
}

static int watch_release(struct inode *inode, struct file *file)
{
	watch_free(file->private_data);
	return 0;
}

static const struct file_operations watch_fops = {
	.owner = THIS_MODULE,
	.poll = watch_poll,
	.release = watch_release,
};

long sluice_queue_watch(struct sluice_queue *queue, const struct sluice_watch_tasks *args)
{
	struct waiter *waiter;
	int fd;

	if (args->reserved)
		return -EINVAL;
	waiter = waiter_create(queue, args->ids, args->count);
	if (IS_ERR(waiter))
		return PTR_ERR(waiter);
	sluice_queue_get(queue);
	fd = anon_inode_getfd("[sluice-watch]", &watch_fops, waiter, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		watch_free(waiter);
	return fd;
}
