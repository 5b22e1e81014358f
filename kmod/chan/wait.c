// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/hrtimer.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "internal.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static const __poll_t side_events[] = {
	[SLUICE_MESSAGE] = EPOLLIN | EPOLLRDNORM,
	[SLUICE_ROOM] = EPOLLOUT | EPOLLWRNORM,
};

struct sleeper {
	struct file *file; /* held, if the sleeper came from user space */
	struct sluice_chan *chan;
	enum sluice_side side;
	bool exclusive;
	u32 seen;
	struct wait_queue_entry entry;
};

ktime_t sluice_chan_deadline(s64 timeout)
{
	if (timeout <= 0)
		return timeout ? KTIME_MAX : 0;
	return ktime_add_safe(ktime_get(), timeout);
}

/* As in poll(): a signal's handler gives -EINTR, and a stop goes on with the time that is left. */
long sluice_chan_restart(s64 __user *timeout, ktime_t deadline)
{
	if (deadline != KTIME_MAX && put_user(max(deadline - ktime_get(), 1LL), timeout))
		return -EINTR;
	return -ERESTARTNOHAND;
}

static struct sluice_eventcount *eventcount_of(struct sluice_chan *chan, enum sluice_side side)
{
	return &chan->ring.header->eventcounts[side];
}

static u32 word_of(struct sluice_chan *chan, enum sluice_side side, bool exclusive)
{
	return READ_ONCE(eventcount_of(chan, side)->queues[exclusive].word);
}

struct waker {
	struct sluice_chan *chan;
	enum sluice_side side;
};

/* io_uring's polls are exclusive to the wait queue, but one might be cancelled before it acts. */
static bool wake(void *context, bool exclusive, bool all)
{
	const struct waker *waker = context;
	struct sluice_chan *chan = waker->chan;
	struct sluice_chan_waiters *waiters = &chan->waiters[waker->side];
	__poll_t events = side_events[waker->side];

	if (!exclusive)
		WRITE_ONCE(waiters->woken, word_of(chan, waker->side, false));
	if (!wq_has_sleeper(&waiters->queues[exclusive]))
		return false;
	if (sluice_ring_closed(&chan->ring))
		events |= EPOLLHUP;
	WRITE_ONCE(eventcount_of(chan, waker->side)->cpu, raw_smp_processor_id() + 1);
	__wake_up(&waiters->queues[exclusive], TASK_INTERRUPTIBLE, all ? 0 : 1,
		  poll_to_key(events));
	return true;
}

void sluice_chan_notify_one(struct sluice_chan *chan, enum sluice_side side)
{
	sluice_eventcount_notify_one(eventcount_of(chan, side), wake,
				     &(struct waker){ chan, side });
}

void sluice_chan_notify_all(struct sluice_chan *chan, enum sluice_side side)
{
	sluice_eventcount_notify_all(eventcount_of(chan, side), wake,
				     &(struct waker){ chan, side });
}

long sluice_chan_wake_ioctl(struct sluice_chan *chan, unsigned long arg)
{
	unsigned long side = arg & ~(unsigned long)(SLUICE_QUEUE_EXCLUSIVE | SLUICE_WAKE_ONE);

	if (side > SLUICE_ROOM)
		return -EINVAL;
	return wake(&(struct waker){ chan, side }, arg & SLUICE_QUEUE_EXCLUSIVE,
		    !(arg & SLUICE_WAKE_ONE));
}

/*
 * A process that maps the ring may be stopped between a change and its wake-up. The library's
 * sleepers have a timer for that. For read(), write() and poll, the watchdog looks at each tick.
 */
void sluice_chan_start_watchdog(struct sluice_chan *chan)
{
	smp_mb(); /* of a new sleeper and a new mapping, at least one sees the other */
	if (!xa_empty(&chan->participants))
		queue_delayed_work(system_dfl_wq, &chan->watchdog,
				   nsecs_to_jiffies(SLUICE_TICK_NS));
}

/* -1 if those who wait on @side must go on waiting; else a number that changes when they act. */
static s64 readiness(struct sluice_ring *ring, enum sluice_side side)
{
	struct sluice_claim claim = {};

	if (side == SLUICE_ROOM)
		return sluice_ring_writable(ring, 0) ? (s64)sluice_ring_progress(ring, side) : -1;
	/* Each subscriber has its own place, so any change of the latest message counts. */
	if (ring->shape.flags & SLUICE_SHAPE_BROADCAST)
		return sluice_level_last(ring, 0, &claim) ?
			       -1 :
			       (s64)((claim.state + (claim.position << 3) +
				      sluice_ring_closed(ring)) &
				     S64_MAX);
	if (sluice_ring_poll(ring, NULL, &(struct sluice_taker){ sluice_ring_deaths(ring) }) ==
	    -EAGAIN)
		return -1;
	return sluice_ring_progress(ring, side) + sluice_load(&ring->header->returns);
}

/*
 * A side that stays ready while nobody uses it must not give edge-triggered epoll event on event.
 */
static bool wake_up_is_owed(struct sluice_chan *chan, enum sluice_side side)
{
	struct sluice_chan_waiters *waiters = &chan->waiters[side];
	s64 before = waiters->progress;

	waiters->progress = readiness(&chan->ring, side);
	if ((word_of(chan, side, false) ^ READ_ONCE(waiters->woken)) & ~SLUICE_EVENTCOUNT_ARMED)
		return true;
	return waiters->progress >= 0 && waiters->progress != before;
}

static void watchdog(struct work_struct *work)
{
	struct sluice_chan *chan = container_of(work, struct sluice_chan, watchdog.work);
	struct mem_cgroup *before = set_active_memcg(chan->memcg);

	for (int side = SLUICE_MESSAGE; side <= SLUICE_ROOM; side++) {
		if (!wq_has_sleeper(&chan->waiters[side].queues[false]))
			continue;
		if (wake_up_is_owed(chan, side))
			sluice_eventcount_flush(eventcount_of(chan, side), false, wake,
						&(struct waker){ chan, side });
		sluice_chan_start_watchdog(chan);
	}
	set_active_memcg(before);
}

void sluice_chan_wait_init(struct sluice_chan *chan)
{
	for (int side = SLUICE_MESSAGE; side <= SLUICE_ROOM; side++) {
		init_waitqueue_head(&chan->waiters[side].queues[false]);
		init_waitqueue_head(&chan->waiters[side].queues[true]);
		chan->waiters[side].progress = -1;
	}
	INIT_DELAYED_WORK(&chan->watchdog, watchdog);
}

void sluice_chan_wait_destroy(struct sluice_chan *chan)
{
	cancel_delayed_work_sync(&chan->watchdog);
}

u32 sluice_chan_arm(struct sluice_chan *chan, enum sluice_side side)
{
	return sluice_eventcount_arm(eventcount_of(chan, side));
}

static bool any_notified(const struct sleeper *sleepers, unsigned int count)
{
	for (const struct sleeper *s = sleepers; s < sleepers + count; s++)
		if (word_of(s->chan, s->side, s->exclusive) != s->seen)
			return true;
	return false;
}

static wait_queue_head_t *queue_of(const struct sleeper *sleeper)
{
	return &sleeper->chan->waiters[sleeper->side].queues[sleeper->exclusive];
}

static void add_sleeper(struct sleeper *sleeper)
{
	init_waitqueue_entry(&sleeper->entry, current);
	if (sleeper->exclusive)
		add_wait_queue_exclusive(queue_of(sleeper), &sleeper->entry);
	else
		add_wait_queue(queue_of(sleeper), &sleeper->entry);
	if (!sleeper->file)
		sluice_chan_start_watchdog(sleeper->chan);
}

static int sleep_on_eventcounts(struct sleeper *sleepers, unsigned int count, ktime_t deadline)
{
	u64 id = file_inode(sleepers->chan->memfd)->i_ino;
	bool late = false;

	trace_sluice_chan_block(sleepers->chan->name, id, BIT(sleepers->side));
	for (struct sleeper *s = sleepers; s < sleepers + count; s++)
		add_sleeper(s);
	/* The barrier pairs with sluice_sleep_queue_advance(). */
	set_current_state(TASK_INTERRUPTIBLE | TASK_FREEZABLE);
	if (!any_notified(sleepers, count))
		late = !schedule_hrtimeout_range(deadline == KTIME_MAX ? NULL : &deadline,
						 current->timer_slack_ns, HRTIMER_MODE_ABS);
	__set_current_state(TASK_RUNNING);
	for (struct sleeper *s = sleepers; s < sleepers + count; s++)
		remove_wait_queue(queue_of(s), &s->entry);
	trace_sluice_chan_unblock(id);

	if (signal_pending(current))
		return -ERESTARTSYS;
	/* Ceaseless notifications must not keep its caller in the kernel past the deadline. */
	if (late || (deadline != KTIME_MAX && ktime_after(ktime_get(), deadline)))
		return -ETIMEDOUT;
	cond_resched();
	return 0;
}

int sluice_chan_sleep(struct sluice_chan *chan, enum sluice_side side, u32 seen, ktime_t deadline)
{
	struct sleeper sleeper = { .chan = chan, .side = side, .seen = seen };
	ktime_t until = deadline;
	int err;

	if (!deadline)
		return -EAGAIN;
	/* The watchdog cannot tell that the message of a rendezvous has been taken. */
	if (!chan->ring.shape.capacity && side == SLUICE_ROOM)
		until = min(deadline, sluice_chan_deadline(SLUICE_TICK_NS));
	err = sleep_on_eventcounts(&sleeper, 1, until);
	return err == -ETIMEDOUT && until != deadline ? 0 : err;
}

static int get_sleeper(struct sleeper *sleeper, const struct sluice_ioc_eventcount __user *arg)
{
	struct sluice_ioc_eventcount eventcount;

	if (copy_from_user(&eventcount, arg, sizeof(eventcount)))
		return -EFAULT;
	if ((eventcount.queue & ~SLUICE_QUEUE_EXCLUSIVE) > SLUICE_ROOM || eventcount.reserved)
		return -EINVAL;
	sleeper->file = fget(eventcount.fd);
	if (!sleeper->file)
		return -EBADF;
	if (sleeper->file->f_op != &sluice_chan_fops || !sluice_chan_may_map(sleeper->file)) {
		fput(sleeper->file);
		return -EBADF;
	}
	sleeper->chan = sluice_file_chan(sleeper->file);
	sleeper->side = eventcount.queue & ~SLUICE_QUEUE_EXCLUSIVE;
	sleeper->exclusive = eventcount.queue & SLUICE_QUEUE_EXCLUSIVE;
	sleeper->seen = eventcount.seen;
	return 0;
}

long sluice_chan_sleep_ioctl(struct sluice_ioc_sleep __user *arg)
{
	const struct sluice_ioc_eventcount __user *eventcounts;
	struct sleeper few[4], *sleepers = few;
	struct sluice_ioc_sleep request;
	unsigned int got;
	ktime_t deadline;
	int err = 0;

	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	if (!request.count || request.count > SLUICE_MAX_SLEEP_EVENTCOUNTS || request.reserved)
		return -EINVAL;
	if (request.count > ARRAY_SIZE(few)) {
		sleepers = kmalloc_array(request.count, sizeof(*sleepers), GFP_KERNEL_ACCOUNT);
		if (!sleepers)
			return -ENOMEM;
	}

	deadline = sluice_chan_deadline(request.timeout);
	eventcounts = u64_to_user_ptr(request.eventcounts);
	for (got = 0; got < request.count; got++) {
		err = get_sleeper(&sleepers[got], &eventcounts[got]);
		if (err)
			break;
	}
	if (!err)
		err = sleep_on_eventcounts(sleepers, got, deadline);

	while (got--)
		fput(sleepers[got].file);
	if (sleepers != few)
		kfree(sleepers);
	return err == -ERESTARTSYS ? sluice_chan_restart(&arg->timeout, deadline) : err;
}

/* Edge-triggered epoll does not ask again after an event, so every poll arms the eventcount. */
static void poll_side(struct file *file, enum sluice_side side, poll_table *table)
{
	struct sluice_chan *chan = sluice_file_chan(file);

	poll_wait(file, &chan->waiters[side].queues[false], table);
	sluice_chan_arm(chan, side);
	if (table && table->_qproc)
		sluice_chan_start_watchdog(chan);
}

__poll_t sluice_chan_poll(struct file *file, poll_table *table)
{
	__poll_t wanted = poll_requested_events(table), events = 0;
	struct sluice_chan_file *reader = file->private_data;
	struct sluice_ring *ring = &reader->chan->ring;
	bool for_room = file->f_mode & FMODE_WRITE && wanted & side_events[SLUICE_ROOM];
	int err;

	/* Whoever wants neither still hears of the end. */
	if (wanted & side_events[SLUICE_MESSAGE] || !for_room)
		poll_side(file, SLUICE_MESSAGE, table);
	if (for_room) {
		poll_side(file, SLUICE_ROOM, table);
		if (sluice_ring_writable(ring, 0))
			events |= side_events[SLUICE_ROOM];
	}

	err = sluice_ring_poll(ring, READ_ONCE(reader->subscriber), &reader->taker);
	if (err == -EAGAIN)
		return events;
	if (file->f_mode & FMODE_READ)
		events |= side_events[SLUICE_MESSAGE];
	return err ? events | EPOLLHUP : events;
}
