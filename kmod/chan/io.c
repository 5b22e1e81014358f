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

/* Returns SLUICE_LOST_RACE if there is room, but the message needs a buffer. */
static int try_write_inline(struct sluice_chan *chan, struct iov_iter *from,
			    struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->ring;
	int err = sluice_ring_find_room(ring, claim);

	if (err)
		return err;
	if (!sluice_slot_fits(ring, claim) || sluice_slot_marked(claim) ||
	    !sluice_ring_begin_write(ring, claim))
		return SLUICE_LOST_RACE;
	err = sluice_chan_copy(chan, claim, claim->size, from);
	if (err) {
		sluice_ring_abandon_write(ring, claim);
		return err;
	}
	if (!sluice_ring_commit_write(ring, claim)) {
		iov_iter_revert(from, claim->size);
		return SLUICE_LOST_RACE;
	}
	sluice_ring_notify_one(ring, SLUICE_MESSAGE);
	return 0;
}

static int fill_buffer(struct sluice_chan *chan, struct iov_iter *from, struct sluice_claim *claim)
{
	int err = sluice_ring_get_buffer(&chan->ring, claim);

	if (err)
		return err;
	err = sluice_chan_copy(chan, claim, claim->size, from);
	if (err)
		sluice_buffer_free(&chan->ring, claim);
	sluice_chan_used_buffer(chan);
	return err;
}

/* On failure, @claim may keep a buffer that has the message, so as not to copy it again. */
static int try_write(struct sluice_chan *chan, struct iov_iter *from, bool nowait,
		     struct sluice_claim *claim)
{
	int err;

	/* A put that must not wait goes to a rendezvous only if a taker is there. */
	if (nowait && !chan->ring.shape.capacity && !sluice_ring_writable(&chan->ring, 0))
		return -EAGAIN;
	if (!claim->buffer) {
		err = try_write_inline(chan, from, claim);
		if (err != SLUICE_LOST_RACE)
			return err;
		err = fill_buffer(chan, from, claim);
		if (err)
			return err;
	}
	return sluice_ring_put_buffer(&chan->ring, claim);
}

/* The eventcount is armed before every -EAGAIN too: edge-triggered epoll counts on that. */
static int deliver(struct sluice_chan *chan, struct iov_iter *from, ktime_t deadline,
		   struct sluice_claim *claim)
{
	int err = try_write(chan, from, !deadline, claim);

	while (err == -EAGAIN) {
		u32 seen = sluice_chan_arm(chan, SLUICE_ROOM);

		err = try_write(chan, from, !deadline, claim);
		if (err != -EAGAIN)
			break;
		err = sluice_chan_sleep(chan, SLUICE_ROOM, seen, deadline);
		if (err)
			break;
		err = try_write(chan, from, !deadline, claim);
	}
	if (err && claim->buffer) {
		sluice_buffer_free(&chan->ring, claim);
		iov_iter_revert(from, claim->size);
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
		    (!deadline && !sluice_ring_has_takers(ring, 0)))
			break;
		err = sluice_chan_sleep(chan, SLUICE_ROOM, seen, end);
	}
	return sluice_ring_end_offer(ring, claim, deadline && err ? err : -EAGAIN);
}

static int write_message(struct sluice_chan *chan, struct iov_iter *from, u32 size,
			 ktime_t deadline)
{
	struct sluice_claim claim = { .size = size };
	int err;

	/* Or a failed copy would leave a hole, which takes up room until takers pass. */
	if (size <= SLUICE_RING_MAX_AREA && fault_in_iov_iter_readable(from, size))
		return -EFAULT;
	err = deliver(chan, from, deadline, &claim);
	if (err)
		return err;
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

static int find(struct sluice_chan_file *reader, struct sluice_subscriber *subscriber,
		struct sluice_claim *claim)
{
	struct sluice_ring *ring = &reader->chan->ring;

	return sluice_taker_result(ring, &reader->taker, sluice_ring_find(ring, subscriber, claim));
}

static bool finish_read(struct sluice_ring *ring, struct sluice_subscriber *subscriber,
			struct sluice_claim *claim, size_t size, enum sluice_transfer op)
{
	if (op == SLUICE_TRANSFER_PEEK)
		return sluice_ring_unchanged(claim);
	return subscriber ? sluice_subscriber_consume(ring, subscriber, claim) :
			    sluice_ring_consume(ring, claim, size);
}

/* The copy comes before the take, so a fault holds up nobody and loses nothing. */
static ssize_t try_read(struct sluice_chan_file *reader, struct iov_iter *to,
			enum sluice_transfer op)
{
	struct sluice_subscriber *subscriber = READ_ONCE(reader->subscriber);
	struct sluice_chan *chan = reader->chan;
	bool stream = chan->ring.shape.flags & SLUICE_SHAPE_STREAM;
	struct sluice_claim claim = {};
	int err;

	do {
		size_t size;

		err = find(reader, subscriber, &claim);
		if (err || op == SLUICE_TRANSFER_SIZE)
			return err ?: (ssize_t)claim.size;
		size = min_t(size_t, claim.size, iov_iter_count(to));
		if (size < claim.size && !stream)
			return -EMSGSIZE;
		err = sluice_chan_copy(chan, &claim, size, to);
		if (err)
			return err;
		if (finish_read(&chan->ring, subscriber, &claim, size, op)) {
			sluice_chan_used_buffer(chan);
			return size;
		}
		iov_iter_revert(to, size);
		err = pause_to_retry();
	} while (!err);
	return err;
}

static ssize_t await_message(struct sluice_chan_file *reader, struct iov_iter *to,
			     enum sluice_transfer op, ktime_t deadline)
{
	bool taker = deadline && op == SLUICE_TRANSFER_TAKE;
	struct sluice_chan *chan = reader->chan;
	ssize_t ret;

	if (taker)
		sluice_ring_count_taker(&chan->ring, 1);
	do {
		u32 seen = sluice_chan_arm(chan, SLUICE_MESSAGE);

		ret = try_read(reader, to, op);
		if (ret != -EAGAIN)
			break;
		ret = sluice_chan_sleep(chan, SLUICE_MESSAGE, seen, deadline);
		if (ret)
			break;
		ret = try_read(reader, to, op);
	} while (ret == -EAGAIN);
	if (taker)
		sluice_ring_count_taker(&chan->ring, -1);
	return ret;
}

ssize_t sluice_chan_read(struct sluice_chan_file *reader, struct iov_iter *to,
			 enum sluice_transfer op, ktime_t deadline)
{
	struct sluice_ring *ring = &reader->chan->ring;
	ssize_t ret = sluice_chan_file_subscribe(reader, false), total = 0;

	ret = ret ?: try_read(reader, to, op);
	if (ret == -EAGAIN)
		ret = await_message(reader, to, op, deadline);
	if (ret == -EOWNERDEAD)
		sluice_taker_tell(ring, &reader->taker);
	if (!(ring->shape.flags & SLUICE_SHAPE_STREAM) || op != SLUICE_TRANSFER_TAKE)
		return ret;

	/* A stream gives all that it has, as a pipe does. */
	while (ret > 0) {
		total += ret;
		ret = iov_iter_count(to) && !pause_to_retry() ? try_read(reader, to, op) : 0;
	}
	return total ?: ret;
}
