// SPDX-License-Identifier: GPL-2.0-only
/* A queue's descriptor. Its ioctls and its io_uring commands go through one function. */
#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "buffer.h"
#include "client.h"
#include "report.h"
#include "run.h"
#include "submit.h"
#include "task.h"
#include "wait.h"

union arguments {
	struct sluice_submit submit;
	struct sluice_wait_tasks wait;
	struct sluice_collect collect;
	struct sluice_list list;
	struct sluice_stats stats;
	struct sluice_add_buffer buffer;
	struct sluice_run run;
	struct sluice_watch_tasks watch;
	struct sluice_set_priority priority;
	struct sluice_task_result result;
	struct sluice_identity identity;
	u64 number;
};

/* A descriptor that has passed to another user is of no use there, whatever an SQE claims. */
int sluice_read_request(struct file *file, unsigned int cmd, const void __user *from, void *to,
			size_t room)
{
	if (!uid_eq(current_euid(), file->f_cred->euid))
		return -EPERM;
	if (_IOC_TYPE(cmd) != SLUICE_IOC_TYPE || _IOC_SIZE(cmd) > room)
		return -ENOTTY;
	if (_IOC_DIR(cmd) & _IOC_WRITE && copy_from_user(to, from, _IOC_SIZE(cmd)))
		return -EFAULT;
	return 0;
}

static int cancel(struct sluice_queue *queue, u64 id)
{
	struct sluice_task *task = sluice_task_expect(queue, id);

	if (IS_ERR(task))
		return PTR_ERR(task);
	if (sluice_task_finished(task))
		return -EALREADY;
	sluice_task_cancel(queue, task, SLUICE_REASON_CANCEL);
	return 0;
}

static int set_priority(struct sluice_queue *queue, const struct sluice_set_priority *args)
{
	struct sluice_task *task = xa_load(&queue->tasks, args->id);

	if (args->reserved)
		return -EINVAL;
	if (!task || task->placeholder)
		return -ENOENT;
	return sluice_task_set_priority(queue, task, args->priority);
}

/* The requests that touch no user memory, and so run wholly under the lock. */
static int perform_locked(struct sluice_queue *queue, unsigned int cmd, union arguments *args)
{
	switch (cmd) {
	case SLUICE_QUEUE_CANCEL:
		return cancel(queue, args->number);
	case SLUICE_QUEUE_RESTORE:
		return sluice_task_restore(queue, &args->result);
	case SLUICE_QUEUE_SET_PRIORITY:
		return set_priority(queue, &args->priority);
	case SLUICE_QUEUE_SET_SLOTS:
		if (args->number > SLUICE_MAX_SLOTS)
			return -EINVAL;
		queue->slots = args->number;
		queue->dispatch = true;
		return 0;
	case SLUICE_QUEUE_SET_PAUSED:
		if (args->number > 1)
			return -EINVAL;
		queue->paused = args->number;
		queue->dispatch = true;
		return 0;
	default:
		return -ENOTTY;
	}
}

static long perform(struct sluice_client *client, unsigned int cmd, union arguments *args)
{
	struct sluice_queue *queue = client->queue;
	int ret;

	switch (cmd) {
	case SLUICE_QUEUE_RUN:
		return sluice_queue_run(client, &args->run);
	case SLUICE_QUEUE_SUBMIT:
		return sluice_queue_submit(client, &args->submit);
	case SLUICE_QUEUE_WAIT:
		return sluice_queue_wait(queue, &args->wait);
	case SLUICE_QUEUE_COLLECT:
		return sluice_queue_collect(queue, &args->collect);
	case SLUICE_QUEUE_WATCH:
		return sluice_queue_watch(queue, &args->watch);
	case SLUICE_QUEUE_LIST:
		return sluice_queue_list(queue, &args->list);
	case SLUICE_QUEUE_STATS:
		return sluice_queue_stats(queue, &args->stats);
	case SLUICE_QUEUE_ADD_BUFFER:
		return sluice_buffer_add(client, &args->buffer);
	case SLUICE_QUEUE_REMOVE_BUFFER:
		return sluice_buffer_remove(client, args->number);
	case SLUICE_QUEUE_IDENTIFY:
		sluice_queue_identify(queue, &args->identity);
		return 0;
	default:
		mutex_lock(&queue->lock);
		ret = perform_locked(queue, cmd, args);
		sluice_queue_unlock(queue);
		return ret;
	}
}

static long queue_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *user = (void __user *)arg;
	union arguments args;
	long ret = sluice_read_request(file, cmd, user, &args, sizeof(args));

	ret = ret ?: perform(file->private_data, cmd, &args);
	if (!ret && _IOC_DIR(cmd) & _IOC_READ && copy_to_user(user, &args, _IOC_SIZE(cmd)))
		return -EFAULT;
	return ret;
}

/*
 * A request that may wait for tasks sleeps in one of io_uring's threads, which -EAGAIN asks for.
 * There a cancellation or a linked timeout interrupts it. Neither would reach a parked command.
 */
static int queue_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	const struct sluice_uring_cmd *request = sluice_uring_payload(cmd);
	bool waits = cmd->cmd_op == SLUICE_QUEUE_WAIT || cmd->cmd_op == SLUICE_QUEUE_RUN;
	long ret;

	if (READ_ONCE(request->reserved))
		return -EINVAL;
	if (waits && issue_flags & IO_URING_F_NONBLOCK)
		return -EAGAIN;
	ret = queue_ioctl(cmd->file, cmd->cmd_op, READ_ONCE(request->arg));
	if (ret > 0)
		return sluice_uring_count(cmd, ret, issue_flags);
	if (waits && (ret == -EINTR || ret == -ERESTARTNOHAND))
		return -ECANCELED;
	/* Pinning can give -EAGAIN, which would make io_uring issue the command again. */
	return ret == -EAGAIN ? -ENOMEM : ret;
}

static int queue_release(struct inode *inode, struct file *file)
{
	sluice_client_free(file->private_data);
	return 0;
}

const struct file_operations sluice_queue_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = queue_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.uring_cmd = queue_uring_cmd,
	.release = queue_release,
};
