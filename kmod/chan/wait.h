/* SPDX-License-Identifier: GPL-2.0-only */
/* Sleeping on a channel's eventcounts, polling it, and waking both. */
#ifndef SLUICE_CHAN_WAIT_H
#define SLUICE_CHAN_WAIT_H

#include <linux/ktime.h>
#include <linux/poll.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "shared/ring_layout.h"

struct sluice_chan;

/**
 * struct sluice_chan_waiters - who waits on one side of a channel
 * @queues: as in the side's eventcount; pollers, read() and write() are not exclusive
 * @woken: the first queue's word at its last wake-up
 * @progress: the side's progress when the watchdog last found it ready, or -1; the watchdog's own
 */
struct sluice_chan_waiters {
	wait_queue_head_t queues[2];
	u32 woken;
	s64 progress;
};

void sluice_chan_wait_init(struct sluice_chan *chan);
void sluice_chan_wait_destroy(struct sluice_chan *chan);
/* To be called when a process has mapped the ring. */
void sluice_chan_start_watchdog(struct sluice_chan *chan);

/* Both need a full barrier after the change. */
void sluice_chan_notify_one(struct sluice_chan *chan, enum sluice_side side);
void sluice_chan_notify_all(struct sluice_chan *chan, enum sluice_side side);

/* A deadline is on the monotonic clock: 0 forbids waiting, and KTIME_MAX never comes. */
ktime_t sluice_chan_deadline(s64 timeout);
long sluice_chan_restart(s64 __user *timeout, ktime_t deadline);

u32 sluice_chan_arm(struct sluice_chan *chan, enum sluice_side side);
/* Returns 0 to have the caller look again, -EAGAIN, -ETIMEDOUT or -ERESTARTSYS. */
int sluice_chan_sleep(struct sluice_chan *chan, enum sluice_side side, u32 seen, ktime_t deadline);

long sluice_chan_sleep_ioctl(struct sluice_ioc_sleep __user *arg);
long sluice_chan_wake_ioctl(struct sluice_chan *chan, unsigned long arg);
__poll_t sluice_chan_poll(struct file *file, poll_table *table);

#endif
