// SPDX-License-Identifier: GPL-2.0-only
/* A channel as a file: a named one's device, or the descriptor that its creator gets. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "internal.h"

/* Whoever maps the ring can both put and take. */
bool sluice_chan_may_map(const struct file *file)
{
	return file->f_mode & FMODE_READ && file->f_mode & FMODE_WRITE;
}

static void prepare_file(struct file *file, struct sluice_chan *chan)
{
	file->private_data = chan;
	file->f_mode |= FMODE_NOWAIT;
	stream_open(file_inode(file), file);
}

struct file *sluice_chan_file(struct sluice_chan *chan)
{
	struct file *file = anon_inode_getfile("[sluice-chan]", &sluice_chan_fops, NULL, O_RDWR);

	if (!IS_ERR(file)) {
		kref_get(&chan->ref);
		prepare_file(file, chan);
	}
	return file;
}

static int chan_open(struct inode *inode, struct file *file)
{
	struct sluice_chan *chan = sluice_name_get(iminor(inode));

	if (!chan)
		return -ENOENT;
	prepare_file(file, chan);
	return 0;
}

static int chan_release(struct inode *inode, struct file *file)
{
	sluice_chan_put(file->private_data);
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
	return sluice_chan_write(iocb->ki_filp->private_data, from, deadline_of(iocb));
}

static long transfer(struct file *file, struct sluice_ioc_transfer __user *arg)
{
	struct sluice_chan *chan = file->private_data;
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
	ret = import_ubuf(put ? ITER_SOURCE : ITER_DEST, u64_to_user_ptr(request.buffer),
			  request.size, &iter);
	if (ret)
		return ret;

	deadline = sluice_chan_deadline(request.timeout);
	ret = put ? sluice_chan_write(chan, &iter, deadline) :
		    sluice_chan_read(chan, &iter, request.op, deadline);
	return ret == -ERESTARTSYS ? sluice_chan_restart(&arg->timeout, deadline) : ret;
}

static long stat_chan(struct sluice_chan *chan, struct sluice_ioc_stat __user *arg)
{
	struct sluice_ioc_stat stat;
	int err = sluice_seat_settle(chan);

	if (err)
		return err;
	sluice_ring_stat(&chan->ring, &stat);
	return copy_to_user(arg, &stat, sizeof(stat)) ? -EFAULT : 0;
}

static long close_chan(struct file *file, const struct sluice_ioc_close __user *arg)
{
	struct sluice_chan *chan = file->private_data;
	struct sluice_ioc_close request;
	size_t length;

	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	length = strnlen(request.reason, sizeof(request.reason));
	if ((request.error != EPIPE && request.error != ECONNABORTED) || request.reserved ||
	    length == sizeof(request.reason))
		return -EINVAL;
	sluice_ring_close(&chan->ring, request.error, request.reason, length);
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
		return sluice_seat_settle(chan);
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
	case SLUICE_IOC_RING:
	case SLUICE_IOC_SETTLE:
	case SLUICE_IOC_WAKE:
	case SLUICE_IOC_SLEEP:
		return sluice_chan_may_map(file) ? mapper_ioctl(file->private_data, cmd, arg) :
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
	.mmap = sluice_seat_mmap,
	.unlocked_ioctl = chan_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
