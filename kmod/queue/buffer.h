/* SPDX-License-Identifier: GPL-2.0-only */
/* The memory that kernel tasks work on. */
#ifndef SLUICE_QUEUE_BUFFER_H
#define SLUICE_QUEUE_BUFFER_H

#include <linux/refcount.h>

#include "uapi/queue.h"

struct sluice_account;
struct sluice_client;

/* Pinned memory. Constant but for refs, which its descriptor and unfinished tasks hold. */
struct sluice_buffer {
	refcount_t refs;
	struct sluice_account *account;
	char *base;
	size_t size;
	size_t nr_pages;
	struct page *pages[];
};

long sluice_buffer_add(struct sluice_client *client, const struct sluice_add_buffer *args);
long sluice_buffer_remove(struct sluice_client *client, u64 number);
struct sluice_buffer *sluice_buffer_get(struct sluice_client *client, u32 number);
void sluice_buffer_put(struct sluice_buffer *buffer);

#endif
