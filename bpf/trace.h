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

/* The first three are bits, as in the module's tracepoint, and agree with sluice_label_kind. */
enum site_kind {
	SITE_FUNCTION,
	SITE_MESSAGE,
	SITE_ROOM,
	SITE_MESSAGE_OR_ROOM,
	SITE_FUTURE,
	SITE_COLLECTIVE,
	SITE_CGROUP, /* its name is its path from the leaf upwards */
	SITE_FREEZER,
	NR_SITE_KINDS
};

enum note_kind {
	NOTE_THREAD, /* @tid of process @other has @names; @value is its state, @id its site */
	NOTE_FORK,   /* @other made @tid */
	NOTE_SITE,   /* site @id is of kind @value and named @text; @other is a channel's number */
	NOTE_SUBMIT, /* @tid submitted the task, of kind @value and labelled @text */
	NOTE_DEPEND, /* the task waits for task @other */
	NOTE_READY,
	NOTE_START,	/* @tid began the task, or fetched it */
	NOTE_END,	/* in state @other, with the result @value */
	NOTE_JOIN,	/* @tid already works for the task when the recording begins */
	NOTE_EXIT,	/* @tid, which is not followed, is gone */
	NOTE_THROTTLED, /* the cgroup at site @id was throttled for @other ns of @tid's wait */
	/* @tid has waited at site @id since the time @other. @value is its waker's rank + 1, or 0. */
	NOTE_STALL,
	/* The tracer makes these two from stack copies. */
	NOTE_FRAME, /* frame @id is @text, "FUNCTION\tOBJECT\tLINE", and called frame @other, if any */
	/* @tid's stall of @other ns has the stack that frame @id is outermost in. @text: its futex. */
	NOTE_STACK,
	NR_NOTE_KINDS
};

/* Whether a note comes with most long waits. Any other may be the start of a short-lived program. */
#define NOTE_IS_ROUTINE(kind) ((kind) == NOTE_STALL || (kind) == NOTE_THROTTLED)

/* Tasks are numbered within their queue. */
struct task_key {
	__u64 queue, id;
};

/* The flags of NOTE_THREAD. */
#define NOTE_FOLLOWED 1
#define NOTE_ON_CPU 2

/* Of NOTE_STALL. */
#define STALL_FOR_CPU 0x01
#define STALL_UNINTERRUPTIBLE 0x02
#define STALL_LOCK 0x04
#define STALL_SLEEP 0x08      /* for a time, a signal or a child */
#define STALL_IN_LIBRARY 0x10 /* a later note with the same start continues it */
#define STALL_TIMED_OUT 0x20
#define STALL_UNFINISHED 0x40
#define STALL_FOR_RANK 0x80

/* Of NOTE_STACK. */
#define STACK_OF_WAKER 1
#define STACK_TAKES_LOCK 2

/* A thread's earlier waits at a call site, and for how long it has been followed. */
struct wait_history {
	__u64 waits, time, age;
};

/* The rarer events, from any context. All CPUs share one buffer of them. */
struct note {
	__u64 time;
	union {
		__u64 queue;
		__u64 futex; /* NOTE_STALL: its address, or 0 */
		struct {     /* NOTE_THREAD */
			__u32 cgroup_site, parent;
		};
	};
	__u64 id;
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
		struct wait_history history;
		struct {
			char thread[TRACE_COMM_SIZE], program[TRACE_COMM_SIZE];
		} names;
	};
};

#define STACK_CHUNK 4096ULL /* no page is smaller */
#define STACK_COPY_SIZE (8 * STACK_CHUNK)
#define STACK_BUFFER_SIZE (16 << 20)
#define INTERRUPTER_SIZE (1 << 16) /* no page is larger */

/* The top of a user stack. It never leaves the tracer's memory. */
struct stack_copy {
	__u64 time;
	__u64 length; /* of the stall */
	__u64 futex;
	__u64 start; /* the address of @bytes */
	__u32 size;
	__u32 waiter;
	__u32 pid; /* the process whose stack it is */
	__u32 flags;
	__u64 regs[34]; /* begins as a struct user_regs_struct */
	char bytes[STACK_COPY_SIZE];
};

#endif
