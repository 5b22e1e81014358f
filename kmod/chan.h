/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SLUICE_CHAN_H
#define SLUICE_CHAN_H

#include <linux/fs.h>

static inline int sluice_chan_init(void)
{
	return 0;
}

static inline void sluice_chan_exit(void)
{
}

static inline long sluice_chan_control(struct file *control, unsigned int cmd, void __user *arg)
{
	return -ENOTTY;
}

#endif
