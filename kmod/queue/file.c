// SPDX-License-Identifier: GPL-2.0-only
/* A queue's descriptor. Its ioctls and its io_uring commands go through one function. */
#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "buffer.h"
#include "client.h"
#include "report.h"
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
	struct sluice_serve serve;
	struct sluice_take take;
	struct sluice_finish finish;
	struct sluice_identity identity;
	u64 number;
};

/* Specs and ids go a word at a time: a string copy is slow to start, and slower when emulated. */
int sluice_read_words(u64 *to, const u64 __user *from, size_t count)
{
	if (!user_read_access_begin(from, count * sizeof(*from)))
		return -EFAULT;
	for (size_t i = 0; i < count; i++)
		unsafe_get_user(to[i], from + i, fault);
	user_read_access_end();
	return 0;
fault:
	user_read_access_end();
	return -EFAULT;
}

int sluice_write_words(u64 __user *to, const u64 *from, size_t count)
{
	if (!user_write_access_begin(to, count * sizeof(*to)))
		return -EFAULT;
	for (size_t i = 0; i < count; i++)
		unsafe_put_user(from[i], to + i, fault);
	user_write_access_end();
	return 0;
fault:
	user_write_access_end();
	return -EFAULT;
}

/* A descriptor that has passed to another user is of no use there, whatever an SQE claims. */
static int read_arguments(struct file *file, unsigned int cmd, const void __user *from,
			  union arguments *args)
{
	if (!uid_eq(current_euid(), file->f_cred->euid))
		return -EPERM;
	if (_IOC_TYPE(cmd) != SLUICE_IOC_TYPE || _IOC_SIZE(cmd) > sizeof(*args))
		return -ENOTTY;
	return copy_from_user(args, from, _IOC_SIZE(cmd)) ? -EFAULT : 0;
}

static long cancel(struct sluice_queue *queue, u64 id)
{
	struct sluice_task *task;
	int err;

	mutex_lock(&queue->lock);
	task = sluice_task_expect(queue, id);
	err = PTR_ERR_OR_ZERO(task);
	if (!err && sluice_task_finished(task))
		err = -EALREADY;
	if (!err)
		sluice_task_cancel(queue, task, SLUICE_REASON_CANCEL);
	sluice_queue_unlock(queue);
	return err;
}

static long perform(struct sluice_client *client, unsigned int cmd, union arguments *args)
{
	struct sluice_queue *queue = client->queue;

	switch (cmd) {
	case SLUICE_QUEUE_SUBMIT:
		return sluice_queue_submit(client, &args->submit);
	case SLUICE_QUEUE_WAIT:
		return sluice_queue_wait(queue, &args->wait);
	case SLUICE_QUEUE_COLLECT:
		return sluice_queue_collect(queue, &args->collect);
	case SLUICE_QUEUE_CANCEL:
		return cancel(queue, args->number);
	case SLUICE_QUEUE_LIST:
		return sluice_queue_list(queue, &args->list);
	case SLUICE_QUEUE_STATS:
		return sluice_queue_stats(queue, &args->stats);
	case SLUICE_QUEUE_ADD_BUFFER:
		return sluice_buffer_add(client, &args->buffer);
	case SLUICE_QUEUE_REMOVE_BUFFER:
		return sluice_buffer_remove(client, args->number);
	case SLUICE_QUEUE_DISMISS:
		return sluice_workers_dismiss(queue);
	case SLUICE_QUEUE_IDENTIFY:
		sluice_queue_identify(queue, &args->identity);
		return 0;
	case SLUICE_QUEUE_SERVE:
		return sluice_worker_serve(client, &args->serve);
	case SLUICE_QUEUE_TAKE:
		return sluice_worker_take(client, &args->take);
	case SLUICE_QUEUE_ENTER:
		return sluice_worker_enter(client, args->number);
	case SLUICE_QUEUE_FINISH:
		return sluice_worker_finish(client, &args->finish);
	default:
		return -ENOTTY;
	}
}

static long queue_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *user = (void __user *)arg;
	union arguments args;
	long ret = read_arguments(file, cmd, user, &args);

	ret = ret ?: perform(file->private_data, cmd, &args);
	if (!ret && _IOC_DIR(cmd) & _IOC_READ && copy_to_user(user, &args, _IOC_SIZE(cmd)))
		return -EFAULT;
	return ret;
}

/* Only a wait is parked. A worker's commands are about the calling thread, so they are ioctls. */
static int queue_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct sluice_client *client = cmd->file->private_data;
	const struct sluice_uring_cmd *sqe;
	union arguments args;
	u64 arg;

	if (issue_flags & IO_URING_F_CANCEL) {
		sluice_queue_wait_cancel(client->queue, cmd, issue_flags);
		return 0;
	}
	sqe = (const void *)cmd->sqe->cmd;
	arg = READ_ONCE(sqe->arg);
	if (READ_ONCE(sqe->reserved))
		return -EINVAL;
	if (_IOC_NR(cmd->cmd_op) >= _IOC_NR(SLUICE_QUEUE_SERVE))
		return -ENOTTY;
	if (cmd->cmd_op != SLUICE_QUEUE_WAIT) {
		long ret = queue_ioctl(cmd->file, cmd->cmd_op, arg);

		/* Pinning can give -EAGAIN, which would make io_uring issue the command again. */
		return ret == -EAGAIN ? -ENOMEM : ret;
	}
	return read_arguments(cmd->file, cmd->cmd_op, u64_to_user_ptr(arg), &args) ?:
		       sluice_queue_wait_async(client->queue, &args.wait, cmd, issue_flags);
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
