// SPDX-License-Identifier: GPL-2.0-only
/* Messages in and out of the ring, for those who do not map it. */
#include <linux/sched/signal.h>

#include "internal.h"

/* Between tries that another participant has spoilt, which it could go on doing. */
static int pause_to_retry(void)
{
	cond_resched();
	return signal_pending(current) ? -ERESTARTSYS : 0;
}

/* A put that must not wait goes to a rendezvous only if a taker is there. */
static int try_reserve(struct sluice_chan *chan, u32 size, bool nowait, struct sluice_claim *claim)
{
	if (nowait && !chan->ring.shape.capacity && !sluice_ring_writable(&chan->ring, 0))
		return -EAGAIN;
	return sluice_ring_reserve(&chan->ring, KERNEL_SEAT, size, claim);
}

/* The eventcount is armed before every -EAGAIN too: edge-triggered epoll counts on that. */
static int reserve(struct sluice_chan *chan, u32 size, ktime_t deadline, struct sluice_claim *claim)
{
	int err = try_reserve(chan, size, !deadline, claim);

	while (err == -EAGAIN) {
		u32 seen = sluice_chan_arm(chan, SLUICE_ROOM);

		err = try_reserve(chan, size, !deadline, claim);
		if (err != -EAGAIN)
			break;
		err = sluice_chan_sleep(chan, SLUICE_ROOM, seen, deadline);
		if (err)
			break;
		err = try_reserve(chan, size, !deadline, claim);
	}
	return err;
}

static int await_taker(struct sluice_chan *chan, struct sluice_claim *claim, ktime_t deadline)
{
	ktime_t end = deadline ?: sluice_chan_deadline(SLUICE_LINGER_NS);
	struct sluice_ring *ring = &chan->ring;
	int err = 0;

	while (!err) {
		u32 seen = sluice_chan_arm(chan, SLUICE_ROOM);

		if (!sluice_ring_offer_stands(ring, claim) ||
		    (!deadline && !sluice_ring_takers(ring)))
			break;
		err = sluice_chan_sleep(chan, SLUICE_ROOM, seen, end);
	}
	return sluice_ring_end_offer(ring, claim, deadline && err ? err : -EAGAIN);
}

static int write_message(struct sluice_chan *chan, struct iov_iter *from, u32 size,
			 ktime_t deadline)
{
	struct sluice_claim claim;
	int err;

	for (;;) {
		/* Not only after a failed copy: its hole would take up room until takers pass. */
		if (fault_in_iov_iter_readable(from, size))
			return -EFAULT;
		err = reserve(chan, size, deadline, &claim);
		if (err)
			return err;
		err = sluice_chan_copy(chan, &claim, size, from);
		if (!err)
			break;
		/* The caller's pages have gone again since they were faulted in. */
		sluice_ring_abandon(&chan->ring, &claim);
		err = err == -EFAULT ? pause_to_retry() : err;
		if (err)
			return err;
	}
	sluice_ring_commit(&chan->ring, &claim);
	err = chan->ring.shape.capacity ? 0 : await_taker(chan, &claim, deadline);
	if (err)
		iov_iter_revert(from, size);
	return err;
}

static int write_piece(struct sluice_chan *chan, struct iov_iter *from, ktime_t deadline)
{
	u32 size = min_t(size_t, iov_iter_count(from), chan->ring.shape.max_size);

	return write_message(chan, from, size, deadline);
}

ssize_t sluice_chan_write(struct sluice_chan *chan, struct iov_iter *from, ktime_t deadline)
{
	const struct sluice_shape *shape = &chan->ring.shape;
	size_t total = iov_iter_count(from);
	int err = 0;

	if (!(shape->flags & SLUICE_SHAPE_STREAM)) {
		if (total > shape->max_size)
			return -EMSGSIZE;
		return write_message(chan, from, total, deadline) ?: total;
	}
	while (!err && iov_iter_count(from))
		err = write_piece(chan, from, deadline) ?: pause_to_retry();
	return (ssize_t)(total - iov_iter_count(from)) ?: err;
}

/* The copy comes before the take, so a fault holds up nobody and loses nothing. */
static ssize_t try_read(struct sluice_chan *chan, struct iov_iter *to, enum sluice_transfer op)
{
	bool stream = chan->ring.shape.flags & SLUICE_SHAPE_STREAM;
	struct sluice_claim claim;
	int err;

	do {
		size_t size;

		err = sluice_ring_find_message(&chan->ring, &claim);
		if (err || op == SLUICE_TRANSFER_SIZE)
			return err ?: (ssize_t)claim.size;
		size = min_t(size_t, claim.size, iov_iter_count(to));
		if (size < claim.size && !stream)
			return -EMSGSIZE;
		err = sluice_chan_copy(chan, &claim, size, to);
		if (err)
			return err;
		if (op == SLUICE_TRANSFER_PEEK ? sluice_ring_unchanged(&claim) :
						 sluice_ring_consume(&chan->ring, &claim, size))
			return size;
		iov_iter_revert(to, size);
		err = pause_to_retry();
	} while (!err);
	return err;
}

static ssize_t await_message(struct sluice_chan *chan, struct iov_iter *to, enum sluice_transfer op,
			     ktime_t deadline)
{
	bool taker = deadline && op == SLUICE_TRANSFER_TAKE;
	ssize_t ret;

	if (taker)
		sluice_ring_count_taker(&chan->ring, KERNEL_SEAT, 1);
	do {
		u32 seen = sluice_chan_arm(chan, SLUICE_MESSAGE);

		ret = try_read(chan, to, op);
		if (ret != -EAGAIN)
			break;
		ret = sluice_chan_sleep(chan, SLUICE_MESSAGE, seen, deadline);
		if (ret)
			break;
		ret = try_read(chan, to, op);
	} while (ret == -EAGAIN);
	if (taker)
		sluice_ring_count_taker(&chan->ring, KERNEL_SEAT, -1);
	return ret;
}

ssize_t sluice_chan_read(struct sluice_chan *chan, struct iov_iter *to, enum sluice_transfer op,
			 ktime_t deadline)
{
	ssize_t ret = try_read(chan, to, op), total = 0;

	if (ret == -EAGAIN)
		ret = await_message(chan, to, op, deadline);
	if (!(chan->ring.shape.flags & SLUICE_SHAPE_STREAM) || op != SLUICE_TRANSFER_TAKE)
		return ret;

	/* A stream gives all that it has, as a pipe does. */
	while (ret > 0) {
		total += ret;
		ret = iov_iter_count(to) && !pause_to_retry() ? try_read(chan, to, op) : 0;
	}
	return total ?: ret;
}
