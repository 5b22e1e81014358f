// SPDX-License-Identifier: GPL-2.0-only
/* /dev/sluice/control. Its mode decides who may use the module, as /dev/kvm's does. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "chan/chan.h"
#include "queue/queue.h"
#include "sluice.h"

/* A file's private_data is NULL until its user has shown that it has this module's ABI. */
static int control_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	return nonseekable_open(inode, file);
}

static long check_version(struct file *file, struct sluice_ioc_version __user *arg)
{
	struct sluice_ioc_version version;

	if (copy_from_user(&version, arg, sizeof(version)))
		return -EFAULT;
	if (version.reserved)
		return -EINVAL;
	if (put_user(SLUICE_ABI_VERSION, &arg->abi))
		return -EFAULT;
	if (version.abi != SLUICE_ABI_VERSION)
		return -EPROTONOSUPPORT;
	WRITE_ONCE(file->private_data, file);
	return 0;
}

static long control_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	if (_IOC_TYPE(cmd) != SLUICE_IOC_TYPE)
		return -ENOTTY;
	if (cmd == SLUICE_IOC_VERSION)
		return check_version(file, (void __user *)arg);
	if (!READ_ONCE(file->private_data)) {
		/* A library that never asks for the version cannot explain the error either. */
		pr_notice_ratelimited(
			"%s uses a libsluice of another release: relink it with this module's\n",
			current->comm);
		return -EPROTONOSUPPORT;
	}
	if (_IOC_NR(cmd) >= SLUICE_IOC_QUEUE_BASE)
		return sluice_queue_control(file, cmd, (void __user *)arg);
	return sluice_chan_control(file, cmd, (void __user *)arg);
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.open = control_open,
	.unlocked_ioctl = control_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

/*
 * If devtmpfs cannot copy the node's name it uses the device's, with '/' for '!'. Any other name
 * would leave a stray node, and a plain "sluice" one where the folder must go.
 */
static struct miscdevice control_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "sluice!control",
	.nodename = "sluice/control",
	.mode = 0660,
	.fops = &control_fops,
};

int __init sluice_control_init(void)
{
	return misc_register(&control_device);
}

void sluice_control_exit(void)
{
	misc_deregister(&control_device);
}
