/* SPDX-License-Identifier: GPL-2.0-only */
/* Channels, as the rest of the module sees them. */
#ifndef SLUICE_CHAN_H
#define SLUICE_CHAN_H

#include <linux/fs.h>

int sluice_chan_init(void);
void sluice_chan_exit(void);
long sluice_chan_control(struct file *control, unsigned int cmd, void __user *arg);

#endif
