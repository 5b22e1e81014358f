/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Time that a cgroup's CPU quota kept a thread waiting. No tracepoint reports it, but each of the
 * cgroup's run queues adds up how long it has been throttled, so a wait's share is the difference.
 */
#ifndef BPF_QUOTA_H
#define BPF_QUOTA_H

#include "threads.bpf.h"

#define MAX_CGROUP_DEPTH 16
#define NO_QUOTA (~0ULL)

#define HAS_QUOTAS bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count)
/* From Linux 6.18 a thread throttles itself, on its way to user space, and never while queued. */
#define THREADS_THROTTLE_THEMSELVES bpf_core_field_exists(((struct task_struct *)0)->throttled)

static __always_inline __u64 throttled_time(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return queue->throttled_clock_self_time;
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return queue->throttled_clock_pelt_time;
	return queue->throttled_clock_task_time;
}

static __always_inline bool is_throttled(struct task_struct *task)
{
	if (!HAS_QUOTAS)
		return false;
	return THREADS_THROTTLE_THEMSELVES ? task->throttled : task->se.cfs_rq->throttle_count;
}

static __always_inline void quota_wait_begin(struct task_struct *task, struct thread *thread)
{
	if (!HAS_QUOTAS)
		return;
	thread->run_queue = (__u64)task->se.cfs_rq;
	thread->throttled_before = throttled_time(task->se.cfs_rq);
}

/* Returns how much of the wait has been throttled so far. */
static __always_inline __u64 quota_wait_end(struct task_struct *task, struct thread *thread)
{
	if (HAS_QUOTAS && thread->run_queue && thread->run_queue == (__u64)task->se.cfs_rq)
		thread->throttled += throttled_time(task->se.cfs_rq) - thread->throttled_before;
	thread->run_queue = 0;
	return thread->throttled;
}

static __always_inline void quota_wait_moves(struct task_struct *task, struct thread *thread,
					     __u32 cpu)
{
	struct cfs_rq *queue;

	quota_wait_end(task, thread);
	if (!HAS_QUOTAS || THREADS_THROTTLE_THEMSELVES ||
	    bpf_probe_read_kernel(&queue, sizeof(queue), task->sched_task_group->cfs_rq + cpu) ||
	    !bpf_core_field_exists(queue->throttled_clock_self_time))
		return;
	thread->run_queue = (__u64)queue;
	thread->throttled_before = BPF_CORE_READ(queue, throttled_clock_self_time);
}

/* Of the cgroups above @task that have a quota, the one that has been throttled most often. */
static __noinline __u32 quota_site(struct task_struct *task)
{
	struct task_group *group, *culprit = NULL;
	int most = -1;

	if (!HAS_QUOTAS)
		return 0;
	group = BPF_CORE_READ(task, sched_task_group);
	for (int depth = 0; group && depth < MAX_CGROUP_DEPTH; depth++) {
		int times = BPF_CORE_READ(group, cfs_bandwidth.nr_throttled);

		if (BPF_CORE_READ(group, cfs_bandwidth.quota) != NO_QUOTA && times > most) {
			culprit = group;
			most = times;
		}
		group = BPF_CORE_READ(group, parent);
	}
	return cgroup_site(BPF_CORE_READ(culprit, css.cgroup));
}

#endif
