/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What the eBPF programs and `sluice trace` share. Recordings store the values of these enums:
 * add to them, but never renumber.
 */
#ifndef BPF_TRACE_H
#define BPF_TRACE_H

#include <linux/types.h>

#define TRACE_MAX_COUNTERS 4
#define TRACE_MAX_SITES 16384
#define TRACE_MAX_TASKS (1 << 20) /* submitted and not yet ended */
#define TRACE_TEXT_SIZE 128
#define TRACE_COMM_SIZE 16

/* Thread ids are those of the tracer's pid namespace. A thread outside it has this bit set. */
#define TID_FOREIGN (1 << 22)

/* Why a thread left its CPU. Up to STATE_IDLE, this is the kernel's task_state_index(). */
enum thread_state {
	STATE_RUNNABLE,
	STATE_SLEEPING,
	STATE_UNINTERRUPTIBLE,
	STATE_STOPPED,
	STATE_TRACED,
	STATE_DEAD,
	STATE_ZOMBIE,
	STATE_PARKED,
	STATE_IDLE,
	STATE_PREEMPTED,
	NR_STATES
};

enum event_kind {
	EVENT_SWITCH, /* @tid takes the CPU from the thread of the switch before */
	EVENT_WAKING, /* the CPU's current thread, or an interrupt, wakes @tid */
	EVENT_COUNT,  /* a counter's advance since it was last read; precedes its switch */
};

/* A switch to thread 0 with one of these priorities says that the CPU's record stops here. */
#define PRIO_UNTRACED 250
#define PRIO_LOST 251

/* The frequent events. Each CPU has a ring of them, in order of time. */
struct event {
	__u64 time;
	__u32 tid; /* EVENT_COUNT: the count's low bits */
	union {
		__u16 site; /* where the thread that leaves is blocked; 0 if unknown */
		__u16 target_cpu;
		__u16 count_high;
	};
	__u8 prio; /* EVENT_COUNT: which counter */
	__u8 kind : 2;
	__u8 voluntary : 1; /* as getrusage() counts it */
	__u8 interrupt : 1; /* the waker is no thread */
	__u8 state : 4;
};

/*
 * A ring's positions, which only grow. Its CPU writes the first cache line with interrupts off,
 * and the tracer writes the second.
 */
struct ring {
	__u64 head;
	__u64 lost;
	__u64 unused[6];
	__u64 tail;
	__u64 padding[7];
};

enum note_kind {
	NOTE_THREAD, /* @tid of process @other is named @text; @value is its state, @id its site */
	NOTE_FORK,   /* @other made @tid */
	NOTE_SITE,   /* site @id is the function @text, or the sides @value of channel @other */
	NOTE_SUBMIT, /* @tid submitted the task, of kind @value and labelled @text */
	NOTE_DEPEND, /* the task waits for task @other */
	NOTE_READY,
	NOTE_START, /* @tid began the task, or fetched it */
	NOTE_END,   /* in state @other, with the result @value */
	NR_NOTE_KINDS
};

/* Tasks are numbered within their queue. */
struct task_key {
	__u64 queue, id;
};

#define NOTE_FOLLOWED 1
#define NOTE_ON_CPU 2

/* The rarer events, from any context. All CPUs share one buffer of them. */
struct note {
	__u64 time;
	__u64 queue, id;
	__u64 other;
	__u32 tid;
	__s32 value;
	__u32 cpu;
	__u16 kind;
	__u16 flags;
	union {
		char text[TRACE_TEXT_SIZE];
		/* NOTE_START, NOTE_END: what @tid counted since the CPU last read the counters */
		__u64 counts[TRACE_MAX_COUNTERS];
	};
};

#endif
