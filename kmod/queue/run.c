// SPDX-License-Identifier: GPL-2.0-only
/*
 * Nobody learns the ids of a run's tasks unless it has to return early. Until then the tasks are
 * hidden: they are not in the queue's xarray, and nobody else can cancel or clear them.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "client.h"
#include "run.h"
#include "submit.h"
#include "task.h"
#include "wait.h"

/* The last first, so a batch that runs in order wakes its caller once. */
static int wait_for_batch(struct sluice_batch *batch, s64 timeout)
{
	u64 deadline = timeout < 0 ? 0 : sluice_time_after(ktime_get_ns(), timeout);
	int err = 0;

	for (u32 i = batch->args->count; i-- && !err;) {
		if (sluice_task_finished(batch->tasks[i]))
			continue;
		batch->client->queue->dispatch_here = !!timeout;
		err = sluice_task_wait(batch->client->queue, batch->tasks[i],
				       deadline ? max_t(s64, deadline - ktime_get_ns(), 0) : -1);
	}
	return err;
}

/* Makes the tasks ordinary transient ones, all or none. */
static int reveal(struct sluice_batch *batch)
{
	struct xarray *by_id = &batch->client->queue->tasks;
	struct sluice_task **tasks = batch->tasks;

	for (u32 i = 0; i < batch->args->count; i++) {
		if (xa_insert(by_id, tasks[i]->result.id, tasks[i], GFP_KERNEL_ACCOUNT)) {
			while (i--)
				xa_erase(by_id, tasks[i]->result.id);
			return -ENOMEM;
		}
		cond_resched();
	}
	for (u32 i = 0; i < batch->args->count; i++) {
		tasks[i]->hidden = false;
		hlist_add_head(&tasks[i]->bound, &batch->client->bound);
	}
	return 0;
}

static void cancel_batch(struct sluice_batch *batch)
{
	struct sluice_queue *queue = batch->client->queue;

	for (u32 i = batch->args->count; i--;) {
		sluice_task_cancel(queue, batch->tasks[i], SLUICE_REASON_CANCEL);
		if (!sluice_task_finished(batch->tasks[i]))
			sluice_task_await(queue, batch->tasks[i]);
		cond_resched();
	}
}

/* Clears the finished tasks and unlocks the queue. Returns how many were not done. */
static int collect_batch(struct sluice_batch *batch, struct sluice_task_result __user *results)
{
	struct sluice_queue *queue = batch->client->queue;
	u32 count = batch->args->count;
	int undone = 0, err = 0;

	if (results) {
		sluice_queue_unlock(queue);
		for (u32 i = 0; i < count && !err; i++) {
			if (copy_to_user(results + i, &batch->tasks[i]->result, sizeof(*results)))
				err = -EFAULT;
			cond_resched();
		}
		mutex_lock(&queue->lock);
	}
	for (u32 i = 0; i < count; i++) {
		undone += batch->tasks[i]->result.state != SLUICE_TASK_DONE;
		sluice_task_clear(queue, batch->tasks[i]);
		cond_resched();
	}
	sluice_queue_unlock(queue);
	return err ?: undone;
}

static int run(struct sluice_batch *batch, const struct sluice_run *args)
{
	int err = sluice_batch_launch(batch);

	if (err) {
		sluice_queue_unlock(batch->client->queue);
		return err;
	}
	if (!wait_for_batch(batch, args->timeout))
		return collect_batch(batch, u64_to_user_ptr(args->results));
	err = reveal(batch);
	if (!err)
		return sluice_batch_unlock(batch) ?: -EINPROGRESS;
	cancel_batch(batch);
	collect_batch(batch, NULL);
	return err;
}

long sluice_queue_run(struct sluice_client *client, const struct sluice_run *args)
{
	struct sluice_batch batch = { .client = client, .args = &args->submit, .hidden = true };
	int ret = args->submit.flags ? -EINVAL : sluice_batch_init(&batch);

	ret = ret ?: run(&batch, args);
	sluice_batch_destroy(&batch);
	return ret;
}
