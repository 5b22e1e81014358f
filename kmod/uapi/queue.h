/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The ABI of task queues.
 *
 * Each command on a queue's descriptor is an ioctl. All but a worker's are io_uring commands too:
 * IORING_OP_URING_CMD with the ioctl's number as cmd_op and a struct sluice_uring_cmd in the SQE.
 * A command reads its arrays when it starts, so a linked SUBMIT, WAIT and COLLECT can share one
 * array of ids, and run a whole graph in one system call.
 *
 * Addresses are __u64. Times are nanoseconds. Reserved and unused bytes must be zero.
 */
#ifndef SLUICE_UAPI_QUEUE_H
#define SLUICE_UAPI_QUEUE_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "control.h"
#include "task.h"

/* A new, empty queue in place of the user's own. Only its descriptor reaches it. */
#define SLUICE_OPEN_PRIVATE 0x1

struct sluice_identity {
	__u64 epoch;  /* random, and the same until the module is unloaded */
	__u64 serial; /* no other queue of this epoch has it */
	__u32 uid;    /* the owner, as the initial user namespace knows it */
	__u32 flags;  /* with which it was opened */
};

struct sluice_uring_cmd {
	__u64 arg;
	__u64 reserved;
};

/* Both parts are opaque to the module, which stores equal contexts once. */
struct sluice_command_spec {
	__u64 text;
	__u64 context;
	__u32 text_size;
	__u32 context_size;
};

/* A copy has one source and a reduce has two. */
struct sluice_move_spec {
	__u64 size;
	__u64 offsets[3]; /* the destination, then the sources */
	__u16 buffers[3];
	__u8 type;
	__u8 op;
};

struct sluice_walk_spec {
	__u64 size; /* of the part of the buffer to walk, from its beginning */
	__u64 start;
	__u64 stride;
	__u64 steps;
	__u32 buffer;
	__u32 flags;
};

struct sluice_task_spec {
	__u8 kind;
	__u8 flags;
	__u16 retries;
	__u32 cpu;
	__s32 priority;
	__u32 nr_after;
	__u64 after;
	__u64 id;    /* 0, or a chosen one */
	__u64 label; /* a string, or 0 */
	__u64 delay;
	__u64 timeout; /* of each attempt, or 0 */
	union {
		struct sluice_command_spec command;
		struct sluice_move_spec move;
		struct sluice_walk_spec walk;
		__u64 sleep;
	};
};

/* The caller is about to wait, so its own CPU is the best one to begin on. */
#define SLUICE_SUBMIT_SYNC 0x1

/* All of the tasks are accepted, or none. */
struct sluice_submit {
	__u64 specs;
	__u64 ids; /* out */
	__u32 count;
	__u32 flags;
};

struct sluice_wait_tasks {
	__u64 ids;
	__s64 timeout; /* negative: none. -ETIMEDOUT after it, also if it is 0 */
	__u32 count;
	__u32 reserved;
};

/* Forget each task that has finished. One that is gone already is no error: its result is zeros. */
#define SLUICE_COLLECT_CLEAR 0x1

/* Returns how many of the tasks are not done. */
struct sluice_collect {
	__u64 ids;
	__u64 results; /* out: struct sluice_task_result, or 0 */
	__u32 count;
	__u32 flags;
};

/* Returns how many entries it gave, in the order of their ids. */
struct sluice_list {
	__u64 first;   /* the lowest id wanted */
	__u64 entries; /* out: struct sluice_task_entry */
	__u32 count;
	__u32 reserved;
};

struct sluice_stats {
	struct sluice_queue_stats queue; /* out */
	__u64 cpus;			 /* out: struct sluice_cpu_stats */
	__u32 count;
	__u32 unserved; /* out: the caller's sandbox has unfinished commands and no worker */
};

/* Pins writable memory. Returns the buffer's number on this descriptor, which is never 0. */
struct sluice_add_buffer {
	__u64 address;
	__u64 size;
};

/*
 * Makes the descriptor a worker for the caller's sandbox. A worker with an idle time stands in: it
 * is refused with -EBUSY if there is another, and leaves when another comes.
 */
struct sluice_serve {
	__u64 idle; /* leave after this long without an unfinished command, or 0 */
	__u32 slots;
	__u32 reserved;
};

/* Waits for a command. -ESHUTDOWN tells the worker to leave. */
struct sluice_take {
	__u64 buffer; /* out: text, then context; SLUICE_MAX_COMMAND bytes of room */
	__u64 id;     /* out, as is the rest */
	__u32 text_size;
	__u32 context_size;
	__s32 cpu; /* to pin it to, or -1 */
	__u32 reserved;
};

struct sluice_finish {
	__u64 id;
	__u64 value;
	__u32 reason; /* up to SLUICE_REASON_SPOOL */
	__s32 code;
};

/* On the control device. Takes flags, and returns a queue's descriptor. */
#define SLUICE_QUEUE_OPEN _IOW(SLUICE_IOC_TYPE, 0x40, __u64)

#define SLUICE_QUEUE_SUBMIT _IOW(SLUICE_IOC_TYPE, 0x41, struct sluice_submit)
#define SLUICE_QUEUE_WAIT _IOW(SLUICE_IOC_TYPE, 0x42, struct sluice_wait_tasks)
#define SLUICE_QUEUE_COLLECT _IOW(SLUICE_IOC_TYPE, 0x43, struct sluice_collect)
#define SLUICE_QUEUE_CANCEL _IOW(SLUICE_IOC_TYPE, 0x44, __u64)
#define SLUICE_QUEUE_LIST _IOW(SLUICE_IOC_TYPE, 0x45, struct sluice_list)
#define SLUICE_QUEUE_STATS _IOWR(SLUICE_IOC_TYPE, 0x46, struct sluice_stats)
#define SLUICE_QUEUE_ADD_BUFFER _IOW(SLUICE_IOC_TYPE, 0x47, struct sluice_add_buffer)
#define SLUICE_QUEUE_REMOVE_BUFFER _IOW(SLUICE_IOC_TYPE, 0x48, __u64)
#define SLUICE_QUEUE_DISMISS _IO(SLUICE_IOC_TYPE, 0x49) /* tells every worker to leave */
#define SLUICE_QUEUE_IDENTIFY _IOR(SLUICE_IOC_TYPE, 0x4a, struct sluice_identity)

#define SLUICE_QUEUE_SERVE _IOW(SLUICE_IOC_TYPE, 0x50, struct sluice_serve)
#define SLUICE_QUEUE_TAKE _IOWR(SLUICE_IOC_TYPE, 0x51, struct sluice_take)
/* The caller leads the process group of the command with this id. The module may kill the group. */
#define SLUICE_QUEUE_ENTER _IOW(SLUICE_IOC_TYPE, 0x52, __u64)
#define SLUICE_QUEUE_FINISH _IOW(SLUICE_IOC_TYPE, 0x53, struct sluice_finish)

#endif
