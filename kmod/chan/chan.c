// SPDX-License-Identifier: GPL-2.0-only
/* Making and removing channels, through the control device. */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "chan.h"
#include "internal.h"

/* The name comes last of all that can fail, since others may use it at once. */
static int install(struct sluice_chan *chan, umode_t mode)
{
	int fd = get_unused_fd_flags(O_CLOEXEC), err;
	struct file *file;

	if (fd < 0)
		return fd;
	file = sluice_chan_new_file(chan, O_RDWR);
	if (IS_ERR(file)) {
		err = PTR_ERR(file);
		goto put_fd;
	}
	err = *chan->name ? sluice_name_add(chan, mode) : 0;
	if (err)
		goto put_file;
	fd_install(fd, file);
	return fd;

put_file:
	fput(file);
put_fd:
	put_unused_fd(fd);
	return err;
}

static long create_chan(const struct sluice_ioc_create __user *arg)
{
	struct sluice_ioc_create request;
	struct sluice_chan *chan;
	int ret;

	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	if (!sluice_text_valid(request.name, sizeof(request.name)) || request.mode & ~0777)
		return -EINVAL;
	chan = sluice_chan_new(&request);
	if (IS_ERR(chan))
		return PTR_ERR(chan);
	ret = install(chan, request.mode);
	sluice_chan_unref(chan);
	return ret;
}

static long unlink_chan(const struct sluice_ioc_name __user *arg)
{
	struct sluice_ioc_name request;

	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	return sluice_text_valid(request.name, sizeof(request.name)) ?
		       sluice_name_remove(request.name) :
		       -EINVAL;
}

long sluice_chan_control(struct file *control, unsigned int cmd, void __user *arg)
{
	switch (cmd) {
	case SLUICE_IOC_CREATE:
		return create_chan(arg);
	case SLUICE_IOC_UNLINK:
		return unlink_chan(arg);
	default:
		return -ENOTTY;
	}
}

int __init sluice_chan_init(void)
{
	int err = sluice_participant_init();

	if (err)
		return err;
	err = sluice_name_init();
	if (err)
		sluice_participant_exit();
	return err;
}

void sluice_chan_exit(void)
{
	sluice_name_exit();
	sluice_participant_exit();
}
