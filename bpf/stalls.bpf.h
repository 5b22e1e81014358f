/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Stalls: waits that last at least min_stall. A blocked thread's stack does not change, so a wait
 * is judged at its end, and a short one costs only a few stores.
 */
#ifndef BPF_STALLS_H
#define BPF_STALLS_H

#include "cpus.bpf.h"
#include "quota.bpf.h"
#include "stacks.bpf.h"

/* Shorter waits are left out of a call site's history, so as to cost nothing. */
#define MIN_REMEMBERED_WAIT 50000

const volatile __s64 min_stall;

static __noinline __u32 label_site(struct task_struct *task, struct thread *thread)
{
	struct sluice_label label;

	if (!read_label(task, &label))
		return 0;
	/* The library wakes now and then to look for dead peers, and its wait goes on. */
	thread->resumed = label.wait && label.wait == thread->library_wait;
	thread->library_wait = label.wait;
	thread->library_flags = STALL_IN_LIBRARY |
				(label.kind == SITE_COLLECTIVE ? STALL_FOR_RANK : 0);
	if (thread->channel && label.kind < SITE_FUTURE)
		return thread->channel;
	return site_number(label.kind < SITE_FUTURE ? label.id : 0, label.kind, label.name, true);
}

/* Returns the site. */
static __always_inline __u32 block_begin(void *ctx, struct task_struct *task, struct thread *thread,
					 __u32 state, __u64 now)
{
	__u32 site;

	thread->resumed = false;
	thread->library_flags = 0;
	thread->uninterruptible = state_index(state) == STATE_UNINTERRUPTIBLE;
	if (state & TASK_FROZEN || task->jobctl & JOBCTL_TRAP_FREEZE) {
		site = site_number(0, SITE_FREEZER, 0, false);
		thread->uninterruptible = true;
	} else {
		site = has_label(user_regs(task)) ? label_site(task, thread) : 0;
	}
	if (!thread->resumed) {
		thread->blocked_since = now;
		thread->counted = 0;
	}
	thread->blocked = true;
	thread->waits_for_cpu = false;
	thread->site = site ?: thread->channel ?: current_site(ctx, &thread->scratch);
	return thread->site;
}

/* The entry for @key, which replaces the one with the least time if it is new. */
static __always_inline struct call_site *find_call_site(struct thread *thread, __u64 key)
{
	struct call_site *least = thread->call_sites;

	for (int i = 0; i < CALL_SITES; i++) {
		struct call_site *site = &thread->call_sites[i];

		if (site->key == key)
			return site;
		if (site->time < least->time)
			least = site;
	}
	*least = (struct call_site){ .key = key };
	return least;
}

/* Adds the wait so far to its call site's history, and stores in @earlier that of the others. */
__noinline int remember_wait(struct thread *thread, __u64 length, struct wait_history *earlier)
{
	struct call_site *site;

	if (!thread || !earlier)
		return 0;
	site = find_call_site(thread, thread->call_site_key);
	site->waits += !thread->counted;
	site->time += length - thread->counted;
	thread->counted = length;
	earlier->waits = site->waits - 1;
	earlier->time = site->time - length;
	return 0;
}

/* Returns whether it has sent a stall. */
static __noinline bool block_report(struct task_struct *task, struct thread *thread, __u64 now,
				    __u32 flags, __u32 waker_rank)
{
	struct pt_regs *regs = user_regs(task);
	__s64 length = now - thread->blocked_since;
	struct wait_history history = { .age = now - thread->followed_since };
	struct note *note;

	thread->call_site_key = call_site_key(regs);
	remember_wait(thread, length, &history);
	note = length >= min_stall ? note_begin(NOTE_STALL) : NULL;
	if (!note)
		return false;
	note->time = now + 1; /* just after the waking */
	note->tid = thread->tid;
	note->id = thread->site;
	note->other = thread->blocked_since;
	note->futex = thread->library_flags || !task->mm ? 0 : futex_address(regs);
	note->value = waker_rank;
	note->flags = flags | thread->library_flags |
		      (thread->uninterruptible ? STALL_UNINTERRUPTIBLE : syscall_stall_flags(regs));
	note->history = history;
	note_send(note);
	return true;
}

static __noinline __u32 current_rank_plus_one(void)
{
	struct sluice_label label;

	if (!read_label(bpf_get_current_task_btf(), &label) || label.kind != SITE_COLLECTIVE)
		return 0;
	return label.id + 1;
}

/* If @by_current, the current thread is the waker. */
static __always_inline void block_end(struct cpu *cpu, struct task_struct *task,
				      struct thread *thread, bool by_current)
{
	__u32 rank;

	if (!thread->blocked)
		return;
	thread->blocked = false;
	if ((__s64)(cpu->now - thread->blocked_since) < MIN_REMEMBERED_WAIT)
		return;
	rank = by_current && thread->library_flags & STALL_FOR_RANK ? current_rank_plus_one() : 0;
	if (!block_report(task, thread, cpu->now, cpu->inside[IN_HRTIMER] ? STALL_TIMED_OUT : 0,
			  rank))
		return;
	thread->wants_stack = true;
	if (by_current)
		send_current_stack(thread, STACK_OF_WAKER);
}

static __always_inline void cpu_wait_begin(struct task_struct *task, struct thread *thread,
					   __u64 now, bool may_be_throttled)
{
	thread->runnable_since = now;
	thread->throttled = 0;
	thread->run_queue = 0;
	if (may_be_throttled)
		quota_wait_begin(task, thread);
}

/* Returns the site of the cgroup whose quota is the cause, or 0. */
static __always_inline __u32 preemption_begin(struct task_struct *task, struct thread *thread,
					      __u64 now)
{
	bool throttled = is_throttled(task);

	thread->blocked = false;
	thread->waits_for_cpu = true;
	cpu_wait_begin(task, thread, now, throttled || !THREADS_THROTTLE_THEMSELVES);
	return throttled ? quota_site(task) : 0;
}

static __noinline void cpu_wait_report(struct task_struct *task, struct thread *thread, __u64 now)
{
	struct note *note = thread->throttled ? note_begin(NOTE_THROTTLED) : NULL;

	if (note) {
		note->time = now; /* just before the switch */
		note->tid = thread->tid;
		note->other = thread->throttled;
		note->id = quota_site(task);
		note_send(note);
	}
	note = (__s64)(now - thread->runnable_since) >= min_stall ? note_begin(NOTE_STALL) : NULL;
	if (note) {
		note->time = now;
		note->tid = thread->tid;
		note->other = thread->runnable_since;
		note->flags = STALL_FOR_CPU;
		note_send(note);
	}
}

/* @task is about to run. */
static __always_inline void wait_end(struct cpu *cpu, struct task_struct *task,
				     struct thread *thread)
{
	/* With no waking, the kernel has not reported it. */
	if (!thread->runnable_since)
		block_end(cpu, task, thread, false);
	else if (quota_wait_end(task, thread) ||
		 (__s64)(cpu->now - thread->runnable_since) >= min_stall)
		cpu_wait_report(task, thread, cpu->now);
	thread->runnable_since = 0;
	thread->blocked = false;
	thread->waits_for_cpu = false;
	if (thread->wants_stack) {
		thread->wants_stack = false;
		cpu->wants_stack = true;
		interrupt_this_cpu();
	}
}

SEC(SELF_INTERRUPT_SECTION)
int after_switch(void *ctx)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct cpu *cpu = this_cpu();
	struct thread *thread;

	if (!cpu || !cpu->wants_stack)
		return 0;
	cpu->wants_stack = false;
	thread = thread_find(current);
	/* An interrupt that is late finds the thread somewhere else. */
	if (thread && thread->call_site_key == call_site_key(user_regs(current)))
		send_current_stack(thread, 0);
	return 0;
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(sched_migrate_task, struct task_struct *task, int cpu)
{
	struct thread *thread = thread_find(task);

	if (thread && thread->runnable_since)
		quota_wait_moves(task, thread, cpu);
	return 0;
}

/* The tracer runs this for the stalls that have not ended, such as those of a deadlock. */
SEC("iter.s/task")
int report_blocked(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *thread = task ? thread_find(task) : NULL;
	__u64 now = bpf_ktime_get_ns();

	if (!thread || !thread->blocked || task->on_cpu ||
	    (__s64)(now - thread->blocked_since) < min_stall)
		return 0;
	/* This asks to be run again for the same thread, once the tracer has made room. */
	if (bpf_ringbuf_query(&stacks, BPF_RB_AVAIL_DATA) > STACK_BUFFER_SIZE / 2)
		return 1;
	if (block_report(task, thread, now, STALL_UNFINISHED, 0) && task->mm)
		send_stack(task, thread, 0, true);
	return 0;
}

#endif
