// SPDX-License-Identifier: GPL-2.0-only
/* /dev/sluice/control. Its mode decides who may use the module, as /dev/kvm's does. */
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "chan/chan.h"
#include "queue/queue.h"
#include "sluice.h"

static long control_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	if (_IOC_TYPE(cmd) != SLUICE_IOC_TYPE)
		return -ENOTTY;
	if (_IOC_NR(cmd) >= SLUICE_IOC_QUEUE_BASE)
		return sluice_queue_control(file, cmd, (void __user *)arg);
	return sluice_chan_control(file, cmd, (void __user *)arg);
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.open = nonseekable_open,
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
