// SPDX-License-Identifier: GPL-2.0-only
/* A queue's deadlines share one timer, so that each is small and rings under the queue's mutex. */
#include "task.h"

static void ring_alarms(struct work_struct *work)
{
	struct sluice_queue *queue = container_of(work, struct sluice_queue, timer_work);
	struct timerqueue_node *next;
	ktime_t now;

	mutex_lock(&queue->lock);
	now = ktime_get();
	while ((next = timerqueue_getnext(&queue->alarms)) && next->expires <= now) {
		struct sluice_alarm *alarm = container_of(next, struct sluice_alarm, node);

		timerqueue_del(&queue->alarms, next);
		alarm->ring(queue, alarm);
		cond_resched();
	}
	if (next)
		hrtimer_start(&queue->timer, next->expires, HRTIMER_MODE_ABS);
	sluice_queue_unlock(queue);
}

/* Not on the lanes' workqueue: the tasks that fill it are the ones to time out. */
static enum hrtimer_restart timer_expired(struct hrtimer *timer)
{
	queue_work(system_unbound_wq, &container_of(timer, struct sluice_queue, timer)->timer_work);
	return HRTIMER_NORESTART;
}

void sluice_alarms_init(struct sluice_queue *queue)
{
	timerqueue_init_head(&queue->alarms);
	hrtimer_setup(&queue->timer, timer_expired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	INIT_WORK(&queue->timer_work, ring_alarms);
}

/* No alarm is set, so the work does not start the timer again. */
void sluice_alarms_destroy(struct sluice_queue *queue)
{
	hrtimer_cancel(&queue->timer);
	cancel_work_sync(&queue->timer_work);
}

void sluice_alarm_set(struct sluice_queue *queue, struct sluice_alarm *alarm, u64 when)
{
	sluice_alarm_clear(queue, alarm);
	alarm->node.expires = when;
	if (timerqueue_add(&queue->alarms, &alarm->node))
		hrtimer_start(&queue->timer, when, HRTIMER_MODE_ABS);
}
