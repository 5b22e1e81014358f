// SPDX-License-Identifier: GPL-2.0-only
/* Results, lists and counts. Each is gathered under the lock and copied out after it. */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "account.h"
#include "report.h"
#include "runqueue.h"
#include "worker.h"

/* Tasks for each hold of the lock. */
#define CHUNK 256

static struct sluice_task_result result_of(const struct sluice_task *task)
{
	struct sluice_task_result result = task->result;

	if (task->worker && sluice_task_is_command(task))
		result.worker = task->worker->pid;
	return result;
}

/* Returns how many of the tasks are not done. @results is NULL if they are not wanted. */
static int collect_chunk(struct sluice_queue *queue, const u64 *ids, u32 count,
			 struct sluice_task_result *results, bool clear)
{
	int undone = 0;

	for (u32 i = 0; i < count; i++) {
		struct sluice_task *task = xa_load(&queue->tasks, ids[i]);

		if (!task && !clear)
			return -ENOENT;
		if (results)
			results[i] = task ? result_of(task) : (struct sluice_task_result){};
		if (!task)
			continue;
		undone += task->result.state != SLUICE_TASK_DONE;
		if (clear && sluice_task_finished(task))
			sluice_task_clear(queue, task);
	}
	return undone;
}

long sluice_queue_collect(struct sluice_queue *queue, const struct sluice_collect *args)
{
	struct sluice_task_result __user *to = u64_to_user_ptr(args->results);
	const u64 __user *from = u64_to_user_ptr(args->ids);
	u32 room = min(args->count, CHUNK), count;
	struct sluice_task_result *results;
	u64 *ids __free(kvfree) = NULL;
	long undone = 0;

	if (args->flags & ~SLUICE_COLLECT_CLEAR)
		return -EINVAL;
	if (args->count > SLUICE_MAX_IDS)
		return -E2BIG;
	ids = kvmalloc_array(room, sizeof(*ids) + (to ? sizeof(*results) : 0),
			     GFP_KERNEL | __GFP_NOWARN);
	if (!ids)
		return -ENOMEM;
	results = to ? (void *)(ids + room) : NULL;

	for (u32 at = 0; at < args->count; at += count) {
		int ret;

		count = min(args->count - at, room);
		if (copy_from_user(ids, from + at, count * sizeof(*ids)))
			return -EFAULT;
		mutex_lock(&queue->lock);
		ret = collect_chunk(queue, ids, count, results, args->flags & SLUICE_COLLECT_CLEAR);
		sluice_queue_unlock(queue);
		if (ret < 0)
			return ret;
		if (to && copy_to_user(to + at, results, count * sizeof(*results)))
			return -EFAULT;
		undone += ret;
		cond_resched();
	}
	return undone;
}

static void describe(const struct sluice_task *task, struct sluice_task_entry *entry)
{
	*entry = (struct sluice_task_entry){ .result = result_of(task) };
	if (task->result.state == SLUICE_TASK_QUEUED && task->place == SLUICE_DEFERRED)
		entry->result.flags |= SLUICE_TASK_STALLED;
	strscpy(entry->label, task->label ?: "", sizeof(entry->label));
	for (u32 i = 0; i < task->nr_edges && !entry->blocker; i++)
		if (!list_empty(&task->edges[i].link))
			entry->blocker = task->edges[i].after;
}

static u32 list_chunk(struct sluice_queue *queue, u64 first, struct sluice_task_entry *entries,
		      u32 room)
{
	struct sluice_task *task;
	unsigned long id;
	u32 count = 0;

	guard(mutex)(&queue->lock);
	xa_for_each_start(&queue->tasks, id, task, first) {
		if (count == room)
			break;
		if (!(task->result.flags & SLUICE_TASK_TRANSIENT))
			describe(task, &entries[count++]);
	}
	return count;
}

long sluice_queue_list(struct sluice_queue *queue, const struct sluice_list *args)
{
	struct sluice_task_entry __user *to = u64_to_user_ptr(args->entries);
	struct sluice_task_entry *entries __free(kvfree) = NULL;
	u32 room = min(args->count, CHUNK), total = 0, count;
	u64 first = args->first;

	if (args->reserved)
		return -EINVAL;
	entries = kvmalloc_array(room, sizeof(*entries), GFP_KERNEL | __GFP_NOWARN);
	if (!entries)
		return -ENOMEM;
	while ((count = list_chunk(queue, first, entries, min(args->count - total, room)))) {
		if (copy_to_user(to + total, entries, count * sizeof(*entries)))
			return -EFAULT;
		total += count;
		first = entries[count - 1].result.id + 1;
		cond_resched();
	}
	return total;
}

static void count_cpus(struct sluice_queue *queue, struct sluice_cpu_stats *cpus)
{
	struct sluice_runqueue *rq;
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		const struct sluice_executor *executor = &queue->executors[cpu];

		cpus[cpu] = (struct sluice_cpu_stats){
			.online = cpumask_test_cpu(cpu, &sluice_usable_cpus),
			.running = !!executor->task + executor->commands,
			.done = executor->done,
			.failed = executor->failed,
			.busy = executor->busy,
		};
	}
	list_for_each_entry(rq, &queue->runqueues, link)
		if (rq->pin >= 0)
			cpus[rq->pin].queued += rq->queued;
}

static void count_workers(struct sluice_queue *queue, struct sluice_queue_stats *stats)
{
	struct sluice_worker *worker;

	list_for_each_entry(worker, &queue->workers, link) {
		stats->workers++;
		stats->busy_workers += !!worker->unfinished;
	}
}

long sluice_queue_stats(struct sluice_queue *queue, struct sluice_stats *args)
{
	struct sluice_cpu_stats *cpus __free(kvfree) = kvcalloc(nr_cpu_ids, sizeof(*cpus),
								GFP_KERNEL | __GFP_NOWARN);

	if (args->reserved)
		return -EINVAL;
	if (!cpus)
		return -ENOMEM;
	args->queue = (struct sluice_queue_stats){ .nr_cpus = nr_cpu_ids };
	sluice_account_stats(queue->account, &args->queue);

	mutex_lock(&queue->lock);
	memcpy(args->queue.tasks, queue->nr_tasks, sizeof(queue->nr_tasks));
	count_cpus(queue, cpus);
	count_workers(queue, &args->queue);
	args->queue.slots = sluice_queue_slots(queue);
	args->used_slots = queue->used_slots;
	args->paused = queue->paused;
	args->next_id = queue->next_id;
	mutex_unlock(&queue->lock);

	if (copy_to_user(u64_to_user_ptr(args->cpus), cpus,
			 min(args->count, nr_cpu_ids) * sizeof(*cpus)))
		return -EFAULT;
	return 0;
}
