/* SPDX-License-Identifier: GPL-2.0-only */
/* Task queues, as the rest of the module sees them. */
#ifndef SLUICE_QUEUE_H
#define SLUICE_QUEUE_H

#include <linux/fs.h>

int sluice_queue_init(void);
void sluice_queue_exit(void);
long sluice_queue_control(struct file *control, unsigned int cmd, void __user *arg);

#endif
