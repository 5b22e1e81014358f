/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Each CPU's ring of events, and its counters. The scheduler's tracepoints run with interrupts
 * off, so a ring has one writer and needs no lock, no atomic operation and no helper call.
 *
 * A switch names only the thread that comes in. So where switches are left out, the ring says so
 * (PRIO_UNTRACED, PRIO_LOST), and it names the current thread again before it goes on.
 */
#ifndef BPF_CPUS_H
#define BPF_CPUS_H

#include "threads.bpf.h"

/* The most that one tracepoint writes, and room to say that the next one was lost. */
#define MAX_BATCH (TRACE_MAX_COUNTERS + 3)

#define NVCSW_UNKNOWN (~0ULL)

enum interrupt_source {
	IN_HARDIRQ,
	IN_SOFTIRQ,
	IN_HRTIMER
};

struct cpu {
	__u64 now;     /* of the latest event; no two are equal */
	__u64 current; /* the task_struct that came in last; 0 before the first switch */
	__u64 since;   /* when it came in */
	__u64 nvcsw;   /* its voluntary switches until then, or NVCSW_UNKNOWN */
	__u64 counts[TRACE_MAX_COUNTERS];
	union {
		bool inside[4]; /* by interrupt_source */
		__u32 in_interrupt;
	};
	__u32 nr_preempted;  /* followed threads */
	__u32 switches_left; /* switches between other threads that are still worth recording */
	bool recording;	     /* the ring's last switch names a thread */
	bool missed;	     /* but the kernel has not reported a later one */
	bool wants_stack;    /* of the thread that came in last */
	bool finished;
	bool overflowed; /* the ring's last switch is PRIO_LOST */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct ring);
} rings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct event);
} events SEC(".maps");

/* Counter i of CPU c is at c * TRACE_MAX_COUNTERS + i. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} counters SEC(".maps");

const volatile __u32 ring_slots; /* a power of two */
const volatile __u32 nr_counters;

__u64 start_time; /* 0 while the tracer is not listening */
bool counter_failed[TRACE_MAX_COUNTERS], counter_moved[TRACE_MAX_COUNTERS];

struct counts {
	__u64 of[TRACE_MAX_COUNTERS];
};

struct batch {
	struct cpu *cpu;
	struct ring *ring;
	__u64 head;
	__u32 index;
};

static __always_inline struct cpu *this_cpu(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpus, &zero);
}

/*
 * Reads the clock. Some kernels run no program while certain threads are current, so a switch
 * from one of those goes unseen. The scheduler's own accounts then say when @current came in.
 */
static __always_inline void read_clock(struct cpu *cpu, struct task_struct *current)
{
	__u64 now = bpf_ktime_get_ns();

	if (now < cpu->now + 2)
		now = cpu->now + 2;
	if (cpu->current != (__u64)current) {
		__u64 ran = current->se.sum_exec_runtime - current->se.prev_sum_exec_runtime;

		if (cpu->current)
			cpu->since = ran + 2 < now - cpu->now ? now - ran - 2 : cpu->now;
		cpu->current = (__u64)current;
		cpu->nvcsw = NVCSW_UNKNOWN;
		cpu->missed = true;
	}
	cpu->now = now;
}

static __always_inline __u8 prio_of(const struct task_struct *task)
{
	int prio = task->prio;

	return prio < 0 ? 0 : prio;
}

/* Stores in @advance what each counter has counted on this CPU since the last call. */
static __always_inline void read_counters(struct cpu *cpu, __u64 *advance)
{
	for (__u32 i = 0; i < TRACE_MAX_COUNTERS && i < nr_counters; i++) {
		__u32 index = bpf_get_smp_processor_id() * TRACE_MAX_COUNTERS + i;
		__s64 count = bpf_perf_event_read(&counters, index);

		if (count < 0) {
			counter_failed[i] = true;
			count = cpu->counts[i];
		}
		if (count && !counter_moved[i])
			counter_moved[i] = true;
		advance[i] = count - cpu->counts[i];
		cpu->counts[i] = count;
	}
}

static __always_inline void put(struct batch *batch, struct event event)
{
	__u32 index = batch->index * ring_slots + (batch->head++ & (ring_slots - 1));
	struct event *slot = bpf_map_lookup_elem(&events, &index);

	if (slot)
		*slot = event;
}

static __always_inline void put_counts(struct batch *batch, const __u64 *advance)
{
	for (__u32 i = 0; i < TRACE_MAX_COUNTERS && i < nr_counters; i++) {
		if (advance[i])
			put(batch, (struct event){ .time = batch->cpu->now,
						   .kind = EVENT_COUNT,
						   .prio = i,
						   .tid = advance[i],
						   .count_high = advance[i] >> 32 });
	}
}

static __always_inline void put_pause(struct batch *batch, __u8 reason, enum thread_state state)
{
	put(batch, (struct event){ .time = batch->cpu->now, .prio = reason, .state = state });
	batch->cpu->recording = false;
}

/* Pairs with the acquire in drain_ring(). */
static __always_inline void batch_end(struct batch *batch)
{
#ifdef __TARGET_ARCH_x86
	barrier();
	*(volatile __u64 *)&batch->ring->head = batch->head;
#else
	__sync_lock_test_and_set(&batch->ring->head, batch->head);
#endif
}

/* Makes room for one tracepoint's events, or counts it as lost. */
static __always_inline bool batch_begin(struct batch *batch, struct cpu *cpu)
{
	__u32 index = bpf_get_smp_processor_id();
	struct ring *ring = bpf_map_lookup_elem(&rings, &index);
	__u64 used;

	if (!ring)
		return false;
	*batch = (struct batch){ .cpu = cpu, .ring = ring, .head = ring->head, .index = index };
	used = batch->head - *(volatile __u64 *)&ring->tail;
	if (used > ring_slots / 16)
		wake_tracer();
	/* This branch orders the stores to the slots; pairs with the release in drain_ring(). */
	if (used <= ring_slots - MAX_BATCH)
		return true;
	ring->lost++;
	if (!cpu->overflowed) {
		cpu->overflowed = true;
		put_pause(batch, PRIO_LOST, STATE_RUNNABLE);
		batch_end(batch);
	}
	return false;
}

/* Names the current thread, if the ring does not. */
static __always_inline void batch_resume(struct batch *batch)
{
	struct cpu *cpu = batch->cpu;
	struct task_struct *current;
	__u64 since;

	if (cpu->recording && !cpu->missed)
		return;
	/* Perfetto draws nothing for a CPU's first switch. */
	if (!batch->head)
		put(batch, (struct event){ .time = start_time, .prio = PRIO_UNTRACED });
	current = bpf_get_current_task_btf();
	since = cpu->since > start_time ? cpu->since : start_time;
	put(batch, (struct event){ .time = cpu->overflowed ? cpu->now - 1 : since + 1,
				   .tid = identify(current, thread_find(current), since),
				   .prio = prio_of(current) });
	cpu->recording = true;
	cpu->missed = false;
	cpu->overflowed = false;
}

__noinline int resume_and_send(struct cpu *cpu, struct event *event, struct counts *counts)
{
	struct batch batch;

	if (!cpu || !event || !batch_begin(&batch, cpu))
		return 0;
	batch_resume(&batch);
	if (counts)
		put_counts(&batch, counts->of);
	put(&batch, *event);
	batch_end(&batch);
	return 0;
}

/* @counts may be NULL. The usual case is inline, as a call would add a tenth to a switch's cost. */
static __always_inline void send_event(struct cpu *cpu, struct event event, struct counts *counts)
{
	struct batch batch;

	if (!cpu->recording || cpu->missed || (counts && nr_counters)) {
		struct event copy = event;

		resume_and_send(cpu, &copy, counts);
	} else if (batch_begin(&batch, cpu)) {
		put(&batch, event);
		batch_end(&batch);
	}
}

#endif
