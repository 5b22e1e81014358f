/* SPDX-License-Identifier: GPL-2.0-only */
/* What each user holds, and its limits. */
#ifndef SLUICE_QUEUE_ACCOUNT_H
#define SLUICE_QUEUE_ACCOUNT_H

#include <linux/mutex.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>

#include "uapi/task.h"

/* What one user holds in all queues. The lock on the list of queues guards link and queues. */
struct sluice_account {
	struct list_head link;
	kuid_t uid;
	unsigned int queues;
	atomic_long_t tasks;
	atomic_long_t bytes;
	/* For the user's executors, so that no other user can fill it. */
	struct workqueue_struct *workqueue;
	/* For each CPU: held by the user's one executor that is runnable there. */
	struct mutex cpu_locks[];
};

struct sluice_account *sluice_account_get(kuid_t uid);
void sluice_account_put(struct sluice_account *account);
int sluice_charge_tasks(struct sluice_account *account, unsigned long tasks);
void sluice_uncharge_tasks(struct sluice_account *account, unsigned long tasks);
int sluice_charge_bytes(struct sluice_account *account, size_t bytes);
void sluice_uncharge_bytes(struct sluice_account *account, size_t bytes);
void *sluice_account_alloc(struct sluice_account *account, size_t size);
void sluice_account_free(struct sluice_account *account, const void *memory, size_t size);
void sluice_account_stats(struct sluice_account *account, struct sluice_queue_stats *stats);

#endif
