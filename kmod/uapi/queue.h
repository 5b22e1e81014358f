/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The ABI of task queues.
 *
 * Each request on a queue's descriptor is an ioctl, and an io_uring command too:
 * IORING_OP_URING_CMD with the ioctl's number as cmd_op and a struct sluice_uring_cmd in the SQE.
 * A request reads its arrays when it starts, so a linked SUBMIT, WAIT and COLLECT can share one
 * array of ids. On a ring, a request that has to wait occupies one of io_uring's threads.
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

/* The module only schedules a command. What it is, its worker alone knows. */
struct sluice_command_spec {
	__u64 cpus;    /* a mask as for sched_setaffinity(), or 0 for all of the submitter's */
	__u64 backoff; /* before the first retry; it doubles each time, up to an hour */
	__u32 cpus_size;
	__u32 slots; /* 1 to SLUICE_MAX_SLOTS */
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
		__u64 words[5]; /* all of the above */
	};
};

/* Return a worker's descriptor for the batch. A batch with commands needs one. */
#define SLUICE_SUBMIT_WORKER 0x1

/* All of the tasks are accepted, or none. The ids that the queue gives are consecutive. */
struct sluice_submit {
	__u64 specs;
	__u64 ids; /* out */
	__u32 count;
	__u32 flags;
	__u64 min_id; /* the queue skips the ids below this */
	__u64 end_id; /* 0, or -EOVERFLOW unless the new ids are all below this */
};

/*
 * Submits kernel tasks without chosen ids, waits, clears them, and returns how many are not done.
 * After a signal or the timeout it gives -EINPROGRESS and the ids: the tasks go on, as transient.
 */
struct sluice_run {
	struct sluice_submit submit;
	__u64 results; /* out: struct sluice_task_result, or 0 */
	__s64 timeout; /* negative: none */
};

struct sluice_wait_tasks {
	__u64 ids;
	__s64 timeout; /* negative: none. -ETIMEDOUT after it, also if it is 0 */
	__u32 count;
	__u32 reserved;
};

/* Returns a descriptor that polls as readable once all of the tasks have finished. */
struct sluice_watch_tasks {
	__u64 ids;
	__u32 count;
	__u32 reserved;
};

struct sluice_set_priority {
	__u64 id;
	__s32 priority;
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
	__u32 reserved;
	__u64 next_id; /* out, as is the rest */
	__u32 used_slots;
	__u32 paused;
};

/* Pins writable memory. Returns the buffer's number on this descriptor, which is never 0. */
struct sluice_add_buffer {
	__u64 address;
	__u64 size;
};

enum sluice_worker_event_type {
	SLUICE_WORKER_OFFER, /* the command may start, within two seconds; later it is offered again */
	SLUICE_WORKER_STOP,  /* end the command's processes, and then report */
	SLUICE_WORKER_ENDED, /* the task has finished; this comes for kernel tasks too */
};

struct sluice_worker_event {
	struct sluice_task_result result;
	__u32 type;
	__u32 index; /* of the task in its batch */
};

/* The calling thread's next child is to be the command. */
struct sluice_start {
	__u64 id;
	struct sluice_task_result result; /* out */
	__s32 cpu;			  /* out: the CPU to pin it to, or -1 */
	__u32 reserved;
};

struct sluice_started {
	__u64 id;
	__s32 pid; /* only to be shown */
	__u32 reserved;
};

/* Returns the pid that STARTED gave, or 0. */
struct sluice_finish {
	__u64 id;
	__u64 value;
	__u32 reason; /* up to SLUICE_REASON_SPOOL; or _WORKER, which is not retried */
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
#define SLUICE_QUEUE_IDENTIFY _IOR(SLUICE_IOC_TYPE, 0x4a, struct sluice_identity)
#define SLUICE_QUEUE_RUN _IOW(SLUICE_IOC_TYPE, 0x4b, struct sluice_run)
#define SLUICE_QUEUE_WATCH _IOW(SLUICE_IOC_TYPE, 0x4c, struct sluice_watch_tasks)
#define SLUICE_QUEUE_SET_PRIORITY _IOW(SLUICE_IOC_TYPE, 0x4d, struct sluice_set_priority)
/* How many slots commands may fill at once. 0: one for each online CPU. */
#define SLUICE_QUEUE_SET_SLOTS _IOW(SLUICE_IOC_TYPE, 0x4e, __u64)
/* While this is 1, no task starts. */
#define SLUICE_QUEUE_SET_PAUSED _IOW(SLUICE_IOC_TYPE, 0x4f, __u64)
/* Adds a task that finished under an earlier load of the module. -EEXIST if its id is in use. */
#define SLUICE_QUEUE_RESTORE _IOW(SLUICE_IOC_TYPE, 0x50, struct sluice_task_result)

/*
 * On a worker's descriptor, as ioctls only. It polls as readable when NEXT would not give -EAGAIN.
 * When it is closed, the batch's unfinished commands fail, and are not retried.
 */

/* Lists then name the caller as the batch's worker. */
#define SLUICE_WORKER_ATTACH _IO(SLUICE_IOC_TYPE, 0x58)
/* -EAGAIN if there is no event now; -ESHUTDOWN if there will be no more. */
#define SLUICE_WORKER_NEXT _IOR(SLUICE_IOC_TYPE, 0x59, struct sluice_worker_event)
/* -ENOENT unless the command is on offer. */
#define SLUICE_WORKER_START _IOWR(SLUICE_IOC_TYPE, 0x5a, struct sluice_start)
#define SLUICE_WORKER_STARTED _IOW(SLUICE_IOC_TYPE, 0x5b, struct sluice_started)
#define SLUICE_WORKER_FINISH _IOW(SLUICE_IOC_TYPE, 0x5c, struct sluice_finish)

#endif
