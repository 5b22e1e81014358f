/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Copies of user stacks, for the tracer to unwind.
 *
 * A program can read only the current thread's memory, and sched_switch runs before the new thread
 * is current. So it sends its own CPU an interrupt, which arrives as soon as the switch is over.
 * That costs the other switches nothing, as a tracepoint on the way back to user space would.
 */
#ifndef BPF_STACKS_H
#define BPF_STACKS_H

#include "syscalls.bpf.h"
#include "threads.bpf.h"

#ifdef __TARGET_ARCH_x86
#define SELF_INTERRUPT_SECTION "raw_tp/irq_work_entry"
#else
#define SELF_INTERRUPT_SECTION "raw_tp/ipi_entry"
#endif

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} stacks SEC(".maps");

/* Waking a ring buffer's reader raises an irq_work. One can be pending on only one CPU at once. */
struct interrupter {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, INTERRUPTER_SIZE);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__type(key, __u32);
	__array(values, struct interrupter);
} interrupters SEC(".maps");

__u64 stacks_lost;

static __always_inline void interrupt_this_cpu(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	void *ring = bpf_map_lookup_elem(&interrupters, &cpu);

	if (!ring || !wake_reader(ring))
		__sync_fetch_and_add(&stacks_lost, 1);
}

/* Sends the stack of @task for the stall of @waiter. Only a program that @may_sleep can name any. */
static __always_inline bool send_stack(struct task_struct *task, const struct thread *waiter,
				       __u32 flags, bool may_sleep)
{
	struct stack_copy *copy = bpf_ringbuf_reserve(&stacks, sizeof(*copy), 0);
	struct pt_regs *regs = user_regs(task);
	__u32 size;

	if (!copy)
		return false;
	copy->time = bpf_ktime_get_ns();
	copy->length = waiter->counted;
	copy->futex = flags & STACK_OF_WAKER ? 0 : futex_address(regs);
	copy->start = regs->sp & -STACK_CHUNK;
	copy->waiter = waiter->tid;
	copy->pid = tid_of(task->group_leader);
	copy->flags = flags;
	bpf_probe_read_kernel(copy->regs, USER_REGS_SIZE, regs);
	for (size = 0; size < STACK_COPY_SIZE; size += STACK_CHUNK) {
		void *to = copy->bytes + size, *from = (void *)copy->start + size;

		if (may_sleep ? bpf_copy_from_user_task(to, STACK_CHUNK, from, task, 0) :
				bpf_probe_read_user(to, STACK_CHUNK, from))
			break;
	}
	copy->size = size;
	bpf_ringbuf_submit(copy, BPF_RB_NO_WAKEUP);
	return true;
}

static __noinline void send_current_stack(const struct thread *waiter, __u32 flags)
{
	struct task_struct *current = bpf_get_current_task_btf();

	if (bpf_ringbuf_query(&stacks, BPF_RB_AVAIL_DATA) > STACK_BUFFER_SIZE / 4)
		wake_tracer();
	if (current->mm && !send_stack(current, waiter, flags, false))
		__sync_fetch_and_add(&stacks_lost, 1);
}

#endif
