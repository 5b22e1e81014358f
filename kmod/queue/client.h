/* SPDX-License-Identifier: GPL-2.0-only */
/* An open file of a queue. */
#ifndef SLUICE_QUEUE_CLIENT_H
#define SLUICE_QUEUE_CLIENT_H

#include <linux/fs.h>
#include <linux/xarray.h>

struct sluice_queue;

struct sluice_client {
	struct sluice_queue *queue;
	struct xarray buffers; /* under its own lock */
	struct hlist_head bound;
};

void sluice_client_free(struct sluice_client *client);

extern const struct file_operations sluice_queue_fops;
int sluice_read_request(struct file *file, unsigned int cmd, const void __user *from, void *to,
			size_t room);

#endif
