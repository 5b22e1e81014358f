// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waiting for a set of tasks. A waiter is attached to one unfinished task at a time, the last in its set
 * first, so a batch that runs in order wakes it once.
 */
#include <linux/completion.h>
#include <linux/uaccess.h>

#include "account.h"
#include "client.h"
#include "task.h"
#include "wait.h"

struct waiter {
	struct hlist_node link; /* hashed until its wait ends */
	struct sluice_deadline deadline;
	struct io_uring_cmd *cmd; /* to complete, or NULL for done */
	struct completion done;
	int result;
	u32 count;
	u32 left;
	u64 ids[];
};

static struct waiter **cmd_waiter(struct io_uring_cmd *cmd)
{
	return io_uring_cmd_to_pdu(cmd, struct waiter *);
}

static void waiter_free(struct sluice_queue *queue, struct waiter *waiter)
{
	sluice_account_free(queue->account, waiter, struct_size(waiter, ids, waiter->count));
}

static void complete_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct sluice_client *client = cmd->file->private_data;
	struct waiter *waiter = *cmd_waiter(cmd);
	int result = waiter->result;

	waiter_free(client->queue, waiter);
	sluice_uring_done(cmd, result, issue_flags);
}

SLUICE_URING_TASK_WORK(complete_cmd_in_task, complete_cmd)

static void withdraw(struct sluice_queue *queue, struct waiter *waiter, int result)
{
	hlist_del_init(&waiter->link);
	sluice_deadline_clear(queue, &waiter->deadline);
	waiter->result = result;
}

/* The waiter may be freed at once. */
static void wake(struct sluice_queue *queue, struct waiter *waiter, int result)
{
	withdraw(queue, waiter, result);
	if (waiter->cmd)
		io_uring_cmd_complete_in_task(waiter->cmd, complete_cmd_in_task);
	else
		complete(&waiter->done);
}

static void time_out(struct sluice_queue *queue, struct sluice_deadline *deadline)
{
	wake(queue, container_of(deadline, struct waiter, deadline), -ETIMEDOUT);
}

/* Attaches the waiter to its next unfinished task, if there is one. One that is gone had finished. */
static bool attach(struct sluice_queue *queue, struct waiter *waiter)
{
	for (; waiter->left; waiter->left--) {
		struct sluice_task *task = sluice_table_find(&queue->tasks,
							     waiter->ids[waiter->left - 1]);

		if (task && !sluice_task_finished(task)) {
			hlist_add_head(&waiter->link, &task->waiters);
			return true;
		}
	}
	return false;
}

void sluice_waiters_advance(struct sluice_queue *queue, struct sluice_task *task)
{
	struct hlist_node *next;
	struct waiter *waiter;

	hlist_for_each_entry_safe(waiter, next, &task->waiters, link) {
		hlist_del_init(&waiter->link);
		if (!attach(queue, waiter))
			wake(queue, waiter, 0);
	}
}

static void waiter_init(struct waiter *waiter, u32 count)
{
	*waiter = (struct waiter){ .deadline.expire = time_out, .count = count };
	timerqueue_init(&waiter->deadline.node);
	init_completion(&waiter->done);
}

static struct waiter *waiter_create(struct sluice_queue *queue,
				    const struct sluice_wait_tasks *args)
{
	struct waiter *waiter;

	if (args->reserved)
		return ERR_PTR(-EINVAL);
	if (args->count > SLUICE_MAX_IDS)
		return ERR_PTR(-E2BIG);
	waiter = sluice_account_alloc(queue->account, struct_size(waiter, ids, args->count));
	if (IS_ERR(waiter))
		return waiter;
	waiter_init(waiter, args->count);
	if (!sluice_read_words(waiter->ids, u64_to_user_ptr(args->ids), args->count))
		return waiter;
	waiter_free(queue, waiter);
	return ERR_PTR(-EFAULT);
}

/* Sees that every task exists, and leaves out those at the end that have finished. */
static int check_ids(struct sluice_queue *queue, struct waiter *waiter)
{
	for (u32 i = 0; i < waiter->count; i++) {
		struct sluice_task *task = sluice_table_find(&queue->tasks, waiter->ids[i]);

		task = task ?: sluice_task_expect(queue, waiter->ids[i]);
		if (IS_ERR(task))
			return PTR_ERR(task);
		if (!sluice_task_finished(task))
			waiter->left = i + 1;
	}
	return 0;
}

static void begin(struct sluice_queue *queue, struct waiter *waiter, s64 timeout)
{
	int err;

	mutex_lock(&queue->lock);
	err = check_ids(queue, waiter);
	if (err || !attach(queue, waiter))
		wake(queue, waiter, err);
	else if (!timeout)
		wake(queue, waiter, -ETIMEDOUT);
	else if (timeout > 0)
		sluice_deadline_set(queue, &waiter->deadline,
				    sluice_time_after(ktime_get_ns(), timeout));
	sluice_queue_unlock(queue);
}

/* Ends a wait early. Returns false if it has ended already. */
static bool abandon(struct sluice_queue *queue, struct waiter *waiter, int result)
{
	guard(mutex)(&queue->lock);
	if (hlist_unhashed(&waiter->link))
		return false;
	withdraw(queue, waiter, result);
	return true;
}

long sluice_queue_wait(struct sluice_queue *queue, const struct sluice_wait_tasks *args)
{
	struct waiter *waiter = waiter_create(queue, args);
	int result;

	if (IS_ERR(waiter))
		return PTR_ERR(waiter);
	begin(queue, waiter, args->timeout);
	if (wait_for_completion_interruptible(&waiter->done))
		abandon(queue, waiter, args->timeout < 0 ? -ERESTARTNOHAND : -EINTR);
	result = waiter->result;
	waiter_free(queue, waiter);
	return result;
}

/* Once it is cancelable, a command must complete through io_uring, even if it need not wait. */
int sluice_queue_wait_async(struct sluice_queue *queue, const struct sluice_wait_tasks *args,
			    struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct waiter *waiter = waiter_create(queue, args);

	if (IS_ERR(waiter))
		return PTR_ERR(waiter);
	waiter->cmd = cmd;
	*cmd_waiter(cmd) = waiter;
	io_uring_cmd_mark_cancelable(cmd, issue_flags);
	begin(queue, waiter, args->timeout);
	return -EIOCBQUEUED;
}

/* The ring's lock keeps complete_cmd() from freeing the waiter meanwhile. */
void sluice_queue_wait_cancel(struct sluice_queue *queue, struct io_uring_cmd *cmd,
			      unsigned int issue_flags)
{
	if (abandon(queue, *cmd_waiter(cmd), -ECANCELED))
		complete_cmd(cmd, issue_flags);
}

/* For a task that has been told to stop. Drops the lock meanwhile, so the task may be gone. */
void sluice_task_await(struct sluice_queue *queue, struct sluice_task *task)
{
	struct waiter waiter;

	waiter_init(&waiter, 0);
	hlist_add_head(&waiter.link, &task->waiters);
	sluice_queue_unlock(queue);
	wait_for_completion(&waiter.done);
	mutex_lock(&queue->lock);
}
