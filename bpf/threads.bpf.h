/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Which threads are followed, and what they are called. */
#ifndef BPF_THREADS_H
#define BPF_THREADS_H

#include "sites.bpf.h"

#define CALL_SITES 8

/* A thread's waits at one call site. */
struct call_site {
	__u64 key, waits, time;
};

/* Stored with the task_struct, so it ends with its thread and a reused pid inherits nothing. */
struct thread {
	__u32 tid;     /* 0 until the tracer has been told of the thread */
	__u16 channel; /* the site of the channel that it waits on */
	bool followed;
	bool follows_children; /* its children are followed */
	bool preempted;
	bool fetched; /* its next child runs a followed task */

	/* Its present wait: see stalls.bpf.h. */
	bool blocked, waits_for_cpu;
	bool uninterruptible, resumed, wants_stack;
	__u16 site, library_flags;
	__u64 blocked_since, runnable_since;
	__u64 scratch;
	__u64 counted; /* the part of it that is in @call_sites */
	/* See quota.bpf.h. */
	__u64 run_queue, throttled_before, throttled;

	__u64 library_wait, call_site_key, followed_since;
	struct call_site call_sites[CALL_SITES];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

const volatile bool whole_system;

/* The tracer's pid namespace. */
__u64 pid_ns;
__u32 pid_level;

static __always_inline struct thread *thread_find(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, 0);
}

static __always_inline struct thread *thread_get(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline bool is_followed(const struct thread *thread)
{
	return whole_system || (thread && thread->followed);
}

static __always_inline struct upid upid_at(struct pid *pid, __u32 level)
{
	struct upid upid;

	bpf_probe_read_kernel(&upid, sizeof(upid), (struct upid *)pid->numbers + level);
	return upid;
}

static __noinline __u32 tid_of(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 global = BPF_CORE_READ(task, pid);
	struct upid upid;

	if (!pid_level)
		return global;
	upid = upid_at(pid, pid_level);
	if (BPF_CORE_READ(pid, level) >= pid_level && (__u64)upid.ns == pid_ns)
		return upid.nr;
	return global | TID_FOREIGN;
}

static __always_inline enum thread_state state_index(__u32 state)
{
	__u32 bits = state & TASK_REPORT;

	if (state & TASK_DEAD)
		return STATE_DEAD;
	if (state & (TASK_RTLOCK_WAIT | TASK_FROZEN))
		return STATE_UNINTERRUPTIBLE;
	if (state & TASK_NOLOAD)
		return STATE_IDLE;
	if (bits <= 2)
		return bits;
	return bits & 0x40 ? STATE_PARKED : bits & 8 ? STATE_TRACED : STATE_STOPPED;
}

/* In the unified hierarchy, or else in that of the CPU controller. */
static __always_inline __u32 cgroup_of(struct task_struct *task)
{
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	if (!BPF_CORE_READ(cgroup, level) && bpf_core_field_exists(task->sched_task_group))
		cgroup = BPF_CORE_READ(task, sched_task_group, css.cgroup);
	return cgroup_site(cgroup);
}

static __noinline void describe_thread(struct note *note, struct task_struct *task,
				       struct thread *thread)
{
	if (!thread->tid) {
		thread->tid = tid_of(task);
		thread->followed_since = note->time;
	}
	note->tid = thread->tid;
	note->other = tid_of(task->group_leader);
	note->flags = is_followed(thread) ? NOTE_FOLLOWED : 0;
	note->value = NR_STATES;
	note->parent = tid_of(BPF_CORE_READ(task, real_parent, group_leader));
	note->cgroup_site = cgroup_of(task);
	bpf_probe_read_kernel_str(note->names.thread, TRACE_COMM_SIZE, task->comm);
	bpf_probe_read_kernel_str(note->names.program, TRACE_COMM_SIZE, task->group_leader->comm);
}

/*
 * A note about @task, for the caller to send. It is inline so that the note is tested for NULL
 * only once: at a second test, the verifier of Linux 6.1 has forgotten the answer.
 */
static __always_inline struct note *thread_note(struct task_struct *task, struct thread *thread)
{
	struct note *note = note_begin(NOTE_THREAD);

	if (note)
		describe_thread(note, task, thread);
	return note;
}

static __always_inline void send_name(struct task_struct *task, struct thread *thread)
{
	struct note *note = thread_note(task, thread);

	if (note)
		note_send(note);
}

static __noinline __u32 send_first_name(struct task_struct *task, __u64 time)
{
	struct thread *thread = thread_get(task);
	struct note *note = thread ? thread_note(task, thread) : NULL;

	if (note) {
		note->time = time;
		note_send(note);
	}
	return tid_of(task);
}

/* Returns the id of @task, having made sure that the tracer knows its name by @time. */
static __always_inline __u32 identify(struct task_struct *task, const struct thread *thread,
				      __u64 time)
{
	if (thread && thread->tid)
		return thread->tid;
	return task->pid ? send_first_name(task, time) : 0;
}

#endif
