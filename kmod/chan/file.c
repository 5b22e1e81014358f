// SPDX-License-Identifier: GPL-2.0-only
/* A channel as a file: a named one's device, or the descriptor that its creator gets. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "internal.h"

/* Whoever maps the ring can both put and take. */
bool sluice_chan_may_map(const struct file *file)
{
	return file->f_mode & FMODE_READ && file->f_mode & FMODE_WRITE;
}

/* Does nothing unless the channel is a broadcast, and the file has no subscription. */
int sluice_chan_file_subscribe(struct sluice_chan_file *reader, bool lags)
{
	struct sluice_ring *ring = &reader->chan->ring;
	struct sluice_subscriber *subscriber;
	int err;

	if (!(ring->shape.flags & SLUICE_SHAPE_BROADCAST) || READ_ONCE(reader->subscriber))
		return 0;
	guard(mutex)(&reader->lock);
	if (reader->subscriber)
		return 0;
	err = sluice_subscribe(ring, lags, &subscriber, &reader->subscription);
	if (err)
		return err;
	/* Pairs with each READ_ONCE() of it. */
	smp_store_release(&reader->subscriber, subscriber);
	return 0;
}

static void unsubscribe(struct sluice_chan_file *reader)
{
	guard(mutex)(&reader->lock);
	if (reader->subscriber)
		sluice_unsubscribe(&reader->chan->ring, reader->subscriber, reader->subscription);
	WRITE_ONCE(reader->subscriber, NULL);
}

static struct sluice_chan_file *new_reader(struct sluice_chan *chan)
{
	struct sluice_chan_file *reader = kzalloc(sizeof(*reader), GFP_KERNEL_ACCOUNT);

	if (!reader)
		return NULL;
	kref_get(&chan->ref);
	reader->chan = chan;
	mutex_init(&reader->lock);
	sluice_taker_tell(&chan->ring, &reader->taker);
	return reader;
}

static void free_reader(struct sluice_chan_file *reader)
{
	unsubscribe(reader);
	sluice_chan_unref(reader->chan);
	kfree(reader);
}

static void prepare_file(struct file *file, struct sluice_chan_file *reader)
{
	file->private_data = reader;
	file->f_mode |= FMODE_NOWAIT;
	stream_open(file_inode(file), file);
}

struct file *sluice_chan_new_file(struct sluice_chan *chan, int access)
{
	struct sluice_chan_file *reader = new_reader(chan);
	struct file *file;

	if (!reader)
		return ERR_PTR(-ENOMEM);
	file = anon_inode_getfile("[sluice-chan]", &sluice_chan_fops, reader, access);
	if (IS_ERR(file))
		free_reader(reader);
	else
		prepare_file(file, reader);
	return file;
}

static int chan_open(struct inode *inode, struct file *file)
{
	struct sluice_chan *chan = sluice_name_get(iminor(inode));
	struct sluice_chan_file *reader;
	int err = 0;

	if (!chan)
		return -ENOENT;
	reader = new_reader(chan);
	sluice_chan_unref(chan);
	if (!reader)
		return -ENOMEM;
	if (file->f_mode & FMODE_READ && !(file->f_mode & FMODE_WRITE))
		err = sluice_chan_file_subscribe(reader, false);
	if (err)
		free_reader(reader);
	else
		prepare_file(file, reader);
	return err;
}

static int chan_release(struct inode *inode, struct file *file)
{
	free_reader(file->private_data);
	return 0;
}

static ktime_t deadline_of(const struct kiocb *iocb)
{
	return iocb->ki_flags & IOCB_NOWAIT || iocb->ki_filp->f_flags & O_NONBLOCK ? 0 : KTIME_MAX;
}

static ssize_t chan_read(struct kiocb *iocb, struct iov_iter *to)
{
	ssize_t ret;

	if (!iov_iter_count(to))
		return 0;
	ret = sluice_chan_read(iocb->ki_filp->private_data, to, SLUICE_TRANSFER_TAKE,
			       deadline_of(iocb));
	return ret == -EPIPE ? 0 : ret;
}

static ssize_t chan_write(struct kiocb *iocb, struct iov_iter *from)
{
	return sluice_chan_write(sluice_file_chan(iocb->ki_filp), from, deadline_of(iocb));
}

static long transfer(struct file *file, struct sluice_ioc_transfer __user *arg)
{
	struct sluice_chan *chan = sluice_file_chan(file);
	struct sluice_ioc_transfer request;
	struct iov_iter iter;
	ktime_t deadline;
	ssize_t ret;
	bool put;

	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	if (request.op > SLUICE_TRANSFER_SIZE || request.reserved)
		return -EINVAL;
	put = request.op == SLUICE_TRANSFER_PUT;
	if (!(file->f_mode & (put ? FMODE_WRITE : FMODE_READ)))
		return -EBADF;
	if (put && request.size > chan->ring.shape.max_size)
		return -EMSGSIZE;
	iov_iter_ubuf(&iter, put ? ITER_SOURCE : ITER_DEST, u64_to_user_ptr(request.buffer),
		      min_t(u64, request.size, MAX_RW_COUNT));
	if (!access_ok(iter.ubuf, iov_iter_count(&iter)))
		return -EFAULT;

	deadline = sluice_chan_deadline(request.timeout);
	ret = put ? sluice_chan_write(chan, &iter, deadline) :
		    sluice_chan_read(file->private_data, &iter, request.op, deadline);
	return ret == -ERESTARTSYS ? sluice_chan_restart(&arg->timeout, deadline) : ret;
}

static long stat_chan(struct sluice_chan_file *reader, struct sluice_ioc_stat __user *arg)
{
	struct sluice_subscriber *subscriber = READ_ONCE(reader->subscriber);
	struct sluice_chan *chan = reader->chan;
	struct sluice_ioc_stat stat;
	u32 flags;
	int err;

	if (get_user(flags, &arg->flags))
		return -EFAULT;
	if (flags & ~SLUICE_STAT_BYTES)
		return -EINVAL;
	err = sluice_chan_settle(chan);
	if (err)
		return err;
	sluice_ring_stat(&chan->ring, flags, &stat);
	stat.flags = flags | (*chan->name ? SLUICE_STAT_NAMED : 0) |
		     (subscriber ? SLUICE_STAT_SUBSCRIBED : 0);
	stat.memory = (u64)READ_ONCE(file_inode(chan->memfd)->i_blocks) << 9;
	if (subscriber)
		stat.missed = sluice_subscriber_missed(&chan->ring, subscriber);
	return copy_to_user(arg, &stat, sizeof(stat)) ? -EFAULT : 0;
}

static long new_subscriber(struct sluice_chan *chan, unsigned long flags)
{
	struct file *file;
	int fd;

	if (!(chan->ring.shape.flags & SLUICE_SHAPE_BROADCAST) || flags & ~SLUICE_SUBSCRIBE_LAG)
		return -EINVAL;
	file = sluice_chan_new_file(chan, O_RDONLY);
	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = sluice_chan_file_subscribe(file->private_data, flags) ?:
								     get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

static long reader_ioctl(struct sluice_chan_file *reader, unsigned int cmd, unsigned long arg)
{
	if (cmd == SLUICE_IOC_SUBSCRIBE)
		return new_subscriber(reader->chan, arg);
	if (arg)
		return -EINVAL;
	if (cmd == SLUICE_IOC_FOLLOW)
		WRITE_ONCE(reader->taker.follows, true);
	else
		unsubscribe(reader);
	return 0;
}

static long close_chan(struct file *file, const struct sluice_ioc_close __user *arg)
{
	struct sluice_chan *chan = sluice_file_chan(file);
	struct sluice_ioc_close request;

	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	if ((request.error != EPIPE && request.error != ECONNABORTED) || request.reserved ||
	    !sluice_text_valid(request.reason, sizeof(request.reason)))
		return -EINVAL;
	sluice_ring_close(&chan->ring, request.error, request.reason, strlen(request.reason));
	return 0;
}

static long share_ring(struct sluice_chan *chan)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);

	if (fd >= 0)
		fd_install(fd, get_file(chan->memfd));
	return fd;
}

static long mapper_ioctl(struct sluice_chan *chan, unsigned int cmd, unsigned long arg)
{
	switch (cmd) {
	case SLUICE_IOC_RING:
		return share_ring(chan);
	case SLUICE_IOC_SETTLE:
		return sluice_chan_settle(chan);
	case SLUICE_IOC_WAKE:
		return sluice_chan_wake_ioctl(chan, arg);
	default:
		return sluice_chan_sleep_ioctl((void __user *)arg);
	}
}

static long chan_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	switch (cmd) {
	case SLUICE_IOC_STAT:
		return stat_chan(file->private_data, (void __user *)arg);
	case SLUICE_IOC_CLOSE:
		return close_chan(file, (void __user *)arg);
	case SLUICE_IOC_TRANSFER:
		return transfer(file, (void __user *)arg);
	case SLUICE_IOC_FOLLOW:
	case SLUICE_IOC_SUBSCRIBE:
	case SLUICE_IOC_UNSUBSCRIBE:
		return file->f_mode & FMODE_READ ? reader_ioctl(file->private_data, cmd, arg) :
						   -EBADF;
	case SLUICE_IOC_RING:
	case SLUICE_IOC_SETTLE:
	case SLUICE_IOC_WAKE:
	case SLUICE_IOC_SLEEP:
		return sluice_chan_may_map(file) ? mapper_ioctl(sluice_file_chan(file), cmd, arg) :
						   -EACCES;
	default:
		return -ENOTTY;
	}
}

const struct file_operations sluice_chan_fops = {
	.owner = THIS_MODULE,
	.open = chan_open,
	.release = chan_release,
	.read_iter = chan_read,
	.write_iter = chan_write,
	.poll = sluice_chan_poll,
	.mmap = sluice_participant_mmap,
	.unlocked_ioctl = chan_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
