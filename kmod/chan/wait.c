// SPDX-License-Identifier: GPL-2.0-only
/* Sleeping on a channel's eventcounts, polling it, and waking both. */
#include <linux/file.h>
#include <linux/hrtimer.h>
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

/* Exclusive waiters too, as io_uring's are: any one of them might be cancelled before it acts. */
void sluice_chan_wake(struct sluice_chan *chan, enum sluice_side side)
{
	__poll_t events = side_events[side] | (sluice_ring_closed(&chan->ring) ? EPOLLHUP : 0);

	__wake_up(&chan->wait[side], TASK_INTERRUPTIBLE, 0, poll_to_key(events));
}

static bool any_rung(const struct sleeper *sleepers, unsigned int count)
{
	for (const struct sleeper *s = sleepers; s < sleepers + count; s++)
		if (READ_ONCE(s->chan->ring.header->eventcounts[s->side].word) != s->seen)
			return true;
	return false;
}

static int sleep_on_eventcounts(struct sleeper *sleepers, unsigned int count, ktime_t deadline)
{
	u64 id = file_inode(sleepers->chan->memfd)->i_ino;
	bool late = false;

	trace_sluice_chan_block(sleepers->chan->name, id, BIT(sleepers->side));
	for (struct sleeper *s = sleepers; s < sleepers + count; s++) {
		init_waitqueue_entry(&s->entry, current);
		add_wait_queue(&s->chan->wait[s->side], &s->entry);
	}
	set_current_state(TASK_INTERRUPTIBLE |
			  TASK_FREEZABLE); /* pairs with sluice_eventcount_clear() */
	if (!any_rung(sleepers, count))
		late = !schedule_hrtimeout_range(deadline == KTIME_MAX ? NULL : &deadline,
						 current->timer_slack_ns, HRTIMER_MODE_ABS);
	__set_current_state(TASK_RUNNING);
	for (struct sleeper *s = sleepers; s < sleepers + count; s++)
		remove_wait_queue(&s->chan->wait[s->side], &s->entry);
	trace_sluice_chan_unblock(id);

	if (signal_pending(current))
		return -ERESTARTSYS;
	/* An eventcount that is always ringing must not keep its caller in the kernel past the deadline. */
	if (late || (deadline != KTIME_MAX && ktime_after(ktime_get(), deadline)))
		return -ETIMEDOUT;
	cond_resched();
	return 0;
}

/* Returns 0 to have the caller look again, -EAGAIN, -ETIMEDOUT or -ERESTARTSYS. */
int sluice_chan_sleep(struct sluice_chan *chan, enum sluice_side side, u32 seen, ktime_t deadline)
{
	struct sleeper sleeper = { .chan = chan, .side = side, .seen = seen };

	return deadline ? sleep_on_eventcounts(&sleeper, 1, deadline) : -EAGAIN;
}

static int get_sleeper(struct sleeper *sleeper, const struct sluice_ioc_eventcount __user *arg)
{
	struct sluice_ioc_eventcount eventcount;

	if (copy_from_user(&eventcount, arg, sizeof(eventcount)))
		return -EFAULT;
	if (eventcount.side > SLUICE_ROOM || eventcount.reserved)
		return -EINVAL;
	sleeper->file = fget(eventcount.fd);
	if (!sleeper->file)
		return -EBADF;
	if (sleeper->file->f_op != &sluice_chan_fops || !sluice_chan_may_map(sleeper->file)) {
		fput(sleeper->file);
		return -EBADF;
	}
	sleeper->chan = sleeper->file->private_data;
	sleeper->side = eventcount.side;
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

/* Edge-triggered epoll does not ask again after an event, so every poll arms the eventcounts. */
__poll_t sluice_chan_poll(struct file *file, poll_table *table)
{
	__poll_t wanted = poll_requested_events(table), events = 0;
	struct sluice_chan *chan = file->private_data;
	struct sluice_ring *ring = &chan->ring;
	struct sluice_claim claim;
	bool for_room = file->f_mode & FMODE_WRITE && wanted & side_events[SLUICE_ROOM];
	int err;

	/* Whoever wants neither still hears of the end. */
	if (wanted & side_events[SLUICE_MESSAGE] || !for_room) {
		poll_wait(file, &chan->wait[SLUICE_MESSAGE], table);
		sluice_eventcount_arm(&ring->header->eventcounts[SLUICE_MESSAGE]);
	}
	if (for_room) {
		poll_wait(file, &chan->wait[SLUICE_ROOM], table);
		sluice_eventcount_arm(&ring->header->eventcounts[SLUICE_ROOM]);
		if (sluice_ring_writable(ring, 0))
			events |= side_events[SLUICE_ROOM];
	}

	err = sluice_ring_find_message(ring, &claim);
	if (err == -EAGAIN)
		return events;
	if (file->f_mode & FMODE_READ)
		events |= side_events[SLUICE_MESSAGE];
	return err ? events | EPOLLHUP : events;
}
