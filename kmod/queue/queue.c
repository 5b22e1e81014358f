// SPDX-License-Identifier: GPL-2.0-only
/* The life of queues and of their descriptors, and CPU hotplug. */
#include <linux/anon_inodes.h>
#include <linux/cpuhotplug.h>
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "account.h"
#include "buffer.h"
#include "client.h"
#include "queue.h"
#include "task.h"
#include "wait.h"
#include "worker.h"

static_assert(sizeof(unsigned long) == sizeof(u64), "task ids index an xarray");

static DEFINE_MUTEX(queues_lock);
static LIST_HEAD(queues);
static u64 last_serial;
static u64 epoch __ro_after_init;
static enum cpuhp_state hotplug_state __ro_after_init;

/* Wakes whoever can run what became ready: once for a whole batch, and after an executor's own pick. */
void sluice_queue_unlock(struct sluice_queue *queue)
{
	if (queue->dispatch) {
		sluice_executors_dispatch(queue);
		sluice_workers_dispatch(queue);
	}
	queue->dispatch = false;
	queue->dispatch_here = false;
	if (queue->freed)
		sluice_uncharge_tasks(queue->account, queue->freed);
	queue->freed = 0;
	mutex_unlock(&queue->lock);
}

static struct sluice_queue *queue_create(struct pid_namespace *pid_ns)
{
	struct sluice_account *account = sluice_account_get(current_euid());
	struct sluice_queue *queue;

	if (IS_ERR(account))
		return ERR_CAST(account);
	queue = kvzalloc(struct_size(queue, executors, nr_cpu_ids),
			 GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!queue || !zalloc_cpumask_var(&queue->idle_executors, GFP_KERNEL_ACCOUNT)) {
		kvfree(queue);
		sluice_account_put(account);
		return ERR_PTR(-ENOMEM);
	}
	mutex_init(&queue->lock);
	xa_init_flags(&queue->tasks, XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&queue->spares);
	INIT_LIST_HEAD(&queue->runqueues);
	INIT_LIST_HEAD(&queue->kernel_runqueues);
	INIT_LIST_HEAD(&queue->command_runqueues);
	INIT_LIST_HEAD(&queue->workers);
	sluice_deadlines_init(queue);
	sluice_executors_init(queue);
	queue->next_id = 1;
	queue->account = account;
	queue->pid_ns = pid_ns ? get_pid_ns(pid_ns) : NULL;
	queue->serial = ++last_serial;
	list_add(&queue->link, &queues);
	return queue;
}

/* It has no descriptor, and so no worker or waiter. */
static void queue_destroy(struct sluice_queue *queue)
{
	struct sluice_task *task;
	unsigned long id;
	unsigned int cpu;

	lockdep_assert_held(&queues_lock);
	mutex_lock(&queue->lock);
	xa_for_each(&queue->tasks, id, task) {
		sluice_task_cancel(queue, task, SLUICE_REASON_ORPHAN);
		cond_resched();
	}
	mutex_unlock(&queue->lock);
	for_each_possible_cpu(cpu)
		cancel_work_sync(&queue->executors[cpu].work);
	sluice_deadlines_destroy(queue);

	mutex_lock(&queue->lock);
	xa_for_each(&queue->tasks, id, task) {
		sluice_task_clear(queue, task);
		cond_resched();
	}
	sluice_spares_free(queue);
	sluice_queue_unlock(queue);

	list_del(&queue->link);
	if (queue->pid_ns)
		put_pid_ns(queue->pid_ns);
	sluice_account_put(queue->account);
	free_cpumask_var(queue->idle_executors);
	mutex_destroy(&queue->lock);
	kvfree(queue);
}

/* A user's queue stays, with its results and its next id, while a process could still open it. */
static bool queue_is_unreachable(const struct sluice_queue *queue)
{
	return !queue->files &&
	       (!queue->pid_ns || !(READ_ONCE(queue->pid_ns->pid_allocated) & PIDNS_ADDING));
}

void sluice_queue_get(struct sluice_queue *queue)
{
	guard(mutex)(&queues_lock);
	queue->files++;
}

void sluice_queue_put(struct sluice_queue *queue)
{
	guard(mutex)(&queues_lock);
	queue->files--;
	if (queue_is_unreachable(queue))
		queue_destroy(queue);
}

/* A user has a queue in each PID namespace: it shows and ends only what ps and kill can. */
static struct sluice_queue *find_own_queue(void)
{
	struct sluice_queue *queue, *next, *own = NULL;
	struct pid_namespace *pid_ns = task_active_pid_ns(current);

	list_for_each_entry_safe(queue, next, &queues, link) {
		if (queue_is_unreachable(queue))
			queue_destroy(queue);
		else if (queue->pid_ns == pid_ns && uid_eq(queue->account->uid, current_euid()))
			own = queue;
	}
	return own ?: queue_create(pid_ns);
}

static struct sluice_client *client_create(bool private)
{
	struct sluice_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	struct sluice_queue *queue;

	if (!client)
		return ERR_PTR(-ENOMEM);
	guard(mutex)(&queues_lock);
	queue = private ? queue_create(NULL) : find_own_queue();
	if (IS_ERR(queue)) {
		kfree(client);
		return ERR_CAST(queue);
	}
	queue->files++;
	client->queue = queue;
	xa_init_flags(&client->buffers, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	return client;
}

/* Once this returns, no kernel task that was bound to the client touches its buffers. */
static void drop_bound_tasks(struct sluice_client *client)
{
	struct sluice_queue *queue = client->queue;
	struct sluice_task *task;

	hlist_for_each_entry(task, &client->bound, bound) {
		sluice_task_cancel(queue, task, SLUICE_REASON_ORPHAN);
		cond_resched();
	}
	while (!hlist_empty(&client->bound)) {
		task = hlist_entry(client->bound.first, struct sluice_task, bound);
		if (!sluice_task_finished(task) && !sluice_task_is_command(task))
			sluice_task_await(queue, task);
		else if (task->result.flags & SLUICE_TASK_TRANSIENT)
			sluice_task_clear(queue, task);
		else
			hlist_del_init(&task->bound);
		cond_resched();
	}
}

void sluice_client_free(struct sluice_client *client)
{
	struct sluice_queue *queue = client->queue;
	struct sluice_buffer *buffer;
	unsigned long number;

	mutex_lock(&queue->lock);
	drop_bound_tasks(client);
	sluice_spares_free(queue);
	sluice_queue_unlock(queue);

	xa_for_each(&client->buffers, number, buffer)
		sluice_buffer_put(buffer);
	xa_destroy(&client->buffers);
	kfree(client);
	sluice_queue_put(queue);
}

long sluice_queue_control(struct file *control, unsigned int cmd, void __user *arg)
{
	struct sluice_client *client;
	u64 flags;
	int fd;

	if (cmd != SLUICE_QUEUE_OPEN)
		return -ENOTTY;
	if (get_user(flags, (u64 __user *)arg))
		return -EFAULT;
	if (flags & ~SLUICE_OPEN_PRIVATE)
		return -EINVAL;
	client = client_create(flags & SLUICE_OPEN_PRIVATE);
	if (IS_ERR(client))
		return PTR_ERR(client);
	fd = anon_inode_getfd("[sluice-queue]", &sluice_queue_fops, client, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		sluice_client_free(client);
	return fd;
}

void sluice_queue_identify(const struct sluice_queue *queue, struct sluice_identity *identity)
{
	*identity = (struct sluice_identity){
		.epoch = epoch,
		.serial = queue->serial,
		.uid = from_kuid(&init_user_ns, queue->account->uid),
		.flags = queue->pid_ns ? 0 : SLUICE_OPEN_PRIVATE,
	};
}

/*
 * A CPU has come, or is about to go. Its running tasks are suspended, and whatever was pinned to
 * it is offered to its submitter's other CPUs. This runs while its workqueue is still bound to it.
 */
static int set_cpu_usable(unsigned int cpu, bool usable)
{
	struct sluice_queue *queue;

	guard(mutex)(&queues_lock);
	assign_bit(cpu, cpumask_bits(&sluice_usable_cpus), usable);
	list_for_each_entry(queue, &queues, link) {
		mutex_lock(&queue->lock);
		if (!usable)
			sluice_executor_interrupt(&queue->executors[cpu]);
		queue->dispatch = true;
		sluice_queue_unlock(queue);
		if (!usable)
			flush_work(&queue->executors[cpu].work);
	}
	return 0;
}

static int cpu_goes_online(unsigned int cpu)
{
	return set_cpu_usable(cpu, true);
}

static int cpu_goes_offline(unsigned int cpu)
{
	return set_cpu_usable(cpu, false);
}

int __init sluice_queue_init(void)
{
	int ret = sluice_tasks_init();

	if (ret)
		return ret;
	epoch = get_random_u64();
	sluice_operations_init();

	ret = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "sluice:online", cpu_goes_online,
				cpu_goes_offline);
	if (ret < 0) {
		sluice_tasks_exit();
		return ret;
	}
	hotplug_state = ret;
	return 0;
}

void sluice_queue_exit(void)
{
	struct sluice_queue *queue, *next;

	cpuhp_remove_state_nocalls(hotplug_state);
	mutex_lock(&queues_lock);
	list_for_each_entry_safe(queue, next, &queues, link)
		queue_destroy(queue);
	mutex_unlock(&queues_lock);
	sluice_tasks_exit();
}
