// SPDX-License-Identifier: GPL-2.0-only
/* Limits on what each user holds. Memory is charged to the caller's cgroup as well. */
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "account.h"

static unsigned int max_queues = 128;
module_param(max_queues, uint, 0644);
MODULE_PARM_DESC(max_queues, "Task queues of each user");

static unsigned long max_tasks = 1000000;
module_param(max_tasks, ulong, 0644);
MODULE_PARM_DESC(max_tasks, "Tasks of each user, with results that are not yet cleared");

static unsigned long max_task_bytes;
module_param(max_task_bytes, ulong, 0644);
MODULE_PARM_DESC(max_task_bytes,
		 "Bytes of each user's buffers, labels and waits (0: a quarter of RAM)");

/* Under the lock on the list of queues. */
static LIST_HEAD(accounts);

static unsigned long byte_limit(void)
{
	return READ_ONCE(max_task_bytes) ?: totalram_pages() / 4 * PAGE_SIZE;
}

static struct sluice_account *find_or_add(kuid_t uid)
{
	struct sluice_account *account;

	list_for_each_entry(account, &accounts, link)
		if (uid_eq(account->uid, uid))
			return account;
	account = kvzalloc(struct_size(account, cpu_locks, nr_cpu_ids),
			   GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!account)
		return NULL;
	/* CPU-intensive, so that the scheduler shares a CPU between an executor and all else. */
	account->workqueue = alloc_workqueue("sluice", WQ_PERCPU | WQ_CPU_INTENSIVE, WQ_MAX_ACTIVE);
	if (!account->workqueue) {
		kvfree(account);
		return NULL;
	}
	account->uid = uid;
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++)
		mutex_init(&account->cpu_locks[cpu]);
	list_add(&account->link, &accounts);
	return account;
}

/* Charges one queue. */
struct sluice_account *sluice_account_get(kuid_t uid)
{
	struct sluice_account *account = find_or_add(uid);

	if (!account)
		return ERR_PTR(-ENOMEM);
	if (++account->queues > READ_ONCE(max_queues)) {
		sluice_account_put(account);
		return ERR_PTR(-EDQUOT);
	}
	return account;
}

void sluice_account_put(struct sluice_account *account)
{
	if (--account->queues)
		return;
	WARN_ON_ONCE(atomic_long_read(&account->tasks) || atomic_long_read(&account->bytes));
	list_del(&account->link);
	destroy_workqueue(account->workqueue);
	kvfree(account);
}

static int charge(atomic_long_t *counter, unsigned long amount, unsigned long limit)
{
	long held = atomic_long_read(counter);

	do {
		if (amount > limit || held > limit - amount)
			return -EDQUOT;
	} while (!atomic_long_try_cmpxchg(counter, &held, held + amount));
	return 0;
}

int sluice_charge_tasks(struct sluice_account *account, unsigned long tasks)
{
	return charge(&account->tasks, tasks, READ_ONCE(max_tasks));
}

void sluice_uncharge_tasks(struct sluice_account *account, unsigned long tasks)
{
	atomic_long_sub(tasks, &account->tasks);
}

int sluice_charge_bytes(struct sluice_account *account, size_t bytes)
{
	return charge(&account->bytes, bytes, byte_limit());
}

void sluice_uncharge_bytes(struct sluice_account *account, size_t bytes)
{
	atomic_long_sub(bytes, &account->bytes);
}

/* Returns memory that is not zeroed, or an ERR_PTR(). */
void *sluice_account_alloc(struct sluice_account *account, size_t size)
{
	void *memory;

	if (size > INT_MAX || sluice_charge_bytes(account, size))
		return ERR_PTR(-EDQUOT);
	memory = kvmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (memory)
		return memory;
	sluice_uncharge_bytes(account, size);
	return ERR_PTR(-ENOMEM);
}

void sluice_account_free(struct sluice_account *account, const void *memory, size_t size)
{
	kvfree(memory);
	sluice_uncharge_bytes(account, size);
}

void sluice_account_stats(struct sluice_account *account, struct sluice_queue_stats *stats)
{
	stats->user_tasks = atomic_long_read(&account->tasks);
	stats->max_tasks = READ_ONCE(max_tasks);
	stats->user_bytes = atomic_long_read(&account->bytes);
	stats->max_bytes = byte_limit();
}
