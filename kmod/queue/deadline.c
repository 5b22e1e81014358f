// SPDX-License-Identifier: GPL-2.0-only
/* A queue's deadlines share one timer, so that each is small and expires under the queue's mutex. */
#include "deadline.h"
#include "queue.h"

static void expire_deadlines(struct work_struct *work)
{
	struct sluice_queue *queue = container_of(work, struct sluice_queue, timer_work);
	struct timerqueue_node *next;
	ktime_t now;

	mutex_lock(&queue->lock);
	now = ktime_get();
	while ((next = timerqueue_getnext(&queue->deadlines)) && next->expires <= now) {
		struct sluice_deadline *deadline = container_of(next, struct sluice_deadline, node);

		timerqueue_del(&queue->deadlines, next);
		deadline->expire(queue, deadline);
		cond_resched();
	}
	if (next)
		hrtimer_start(&queue->timer, next->expires, HRTIMER_MODE_ABS);
	sluice_queue_unlock(queue);
}

/* Not on the executors' workqueue: the tasks that fill it are the ones to time out. */
static enum hrtimer_restart timer_expired(struct hrtimer *timer)
{
	queue_work(system_dfl_wq, &container_of(timer, struct sluice_queue, timer)->timer_work);
	return HRTIMER_NORESTART;
}

void sluice_deadlines_init(struct sluice_queue *queue)
{
	timerqueue_init_head(&queue->deadlines);
	hrtimer_setup(&queue->timer, timer_expired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	INIT_WORK(&queue->timer_work, expire_deadlines);
}

/* No deadline is set, so the work does not start the timer again. */
void sluice_deadlines_destroy(struct sluice_queue *queue)
{
	hrtimer_cancel(&queue->timer);
	cancel_work_sync(&queue->timer_work);
}

void sluice_deadline_set(struct sluice_queue *queue, struct sluice_deadline *deadline, u64 when)
{
	sluice_deadline_clear(queue, deadline);
	deadline->node.expires = when;
	if (timerqueue_add(&queue->deadlines, &deadline->node))
		hrtimer_start(&queue->timer, when, HRTIMER_MODE_ABS);
}

/* The timer stays as it is: to expire for nothing is cheaper than to be programmed each time. */
void sluice_deadline_clear(struct sluice_queue *queue, struct sluice_deadline *deadline)
{
	lockdep_assert_held(&queue->lock);
	if (timerqueue_node_queued(&deadline->node))
		timerqueue_del(&queue->deadlines, &deadline->node);
}
