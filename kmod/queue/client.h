/* SPDX-License-Identifier: GPL-2.0-only */
/* An open file of a queue. */
#ifndef SLUICE_QUEUE_CLIENT_H
#define SLUICE_QUEUE_CLIENT_H

#include <linux/fs.h>
#include <linux/xarray.h>

#include "worker.h"

/* One open file of a queue. */
struct sluice_client {
	struct sluice_queue *queue;
	struct xarray buffers; /* under its own lock */
	struct hlist_head bound;
	struct sluice_worker worker;
};

void sluice_client_free(struct sluice_client *client);

extern const struct file_operations sluice_queue_fops;
int sluice_read_words(u64 *to, const u64 __user *from, size_t count);
int sluice_write_words(u64 __user *to, const u64 *from, size_t count);

#endif
