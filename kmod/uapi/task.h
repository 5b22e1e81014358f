/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the module and sluice.h both say about tasks. The numbers are part of the ABI. */
#ifndef SLUICE_UAPI_TASK_H
#define SLUICE_UAPI_TASK_H

#include <linux/types.h>

#define SLUICE_MAX_BATCH (1 << 16) /* tasks in one submit, or SLUICE_MAX_IDS if it has commands */
#define SLUICE_MAX_IDS (1 << 20)   /* ids in one call, and dependencies of one task */
#define SLUICE_MAX_RETRIES 1000
#define SLUICE_MAX_COMMAND (4 << 20) /* bytes in a command's words and environment */
#define SLUICE_MAX_BUFFERS 4096	     /* on one descriptor */
#define SLUICE_MAX_SLOTS 4096	     /* of a queue, or of one command */
#define SLUICE_LABEL_SIZE 128	     /* with its NUL */

/* As a dependency: the task at @index of the same batch, which must be an earlier one. */
#define SLUICE_IN_BATCH(index) (1ULL << 63 | (index))

/* In a private queue, the ids from this one to twice as much are the submitters' to choose. */
#define SLUICE_CHOSEN_ID (1ULL << 47)

enum sluice_task_kind {
	SLUICE_TASK_COMMAND,
	SLUICE_TASK_COPY,
	SLUICE_TASK_REDUCE,
	SLUICE_TASK_WALK,
	SLUICE_TASK_SLEEP,
	SLUICE_TASK_NOP, /* does nothing: joins the branches of a graph */
	SLUICE_NR_TASK_KINDS
};

/* Runs on the CPU that it names, and on another only while that one is offline. */
#define SLUICE_TASK_PINNED 0x1
/* Is cancelled when the queue descriptor that submitted it is closed. */
#define SLUICE_TASK_BOUND 0x2
/* Is bound, is cleared at that close too, and is left out of lists. */
#define SLUICE_TASK_TRANSIENT 0x4
/* Only in lists: it is queued, but its worker does not answer, so other tasks pass it. */
#define SLUICE_TASK_STALLED 0x8

/* Each step reads the offset of the next, in place of adding the stride. */
#define SLUICE_WALK_CHASE 0x1
/* Each step stores its word back, and so dirties the cache line. */
#define SLUICE_WALK_WRITE 0x2

enum sluice_task_state {
	SLUICE_TASK_WAITING, /* for earlier tasks, or for its delay */
	SLUICE_TASK_QUEUED,
	SLUICE_TASK_RUNNING,
	SLUICE_TASK_DONE, /* this state and those below are final */
	SLUICE_TASK_FAILED,
	SLUICE_TASK_CANCELLED,
	SLUICE_NR_TASK_STATES
};

/* Why a task is not done. The first six fail it, and the rest cancel it. */
enum sluice_task_reason {
	SLUICE_REASON_NONE,
	SLUICE_REASON_EXIT,   /* the command exited with the status in code */
	SLUICE_REASON_SIGNAL, /* the signal in code killed the command */
	SLUICE_REASON_ERROR,  /* it could not be run: code is an errno */
	SLUICE_REASON_SPOOL,  /* its output could not be stored: code is an errno */
	SLUICE_REASON_TIMEOUT,
	SLUICE_REASON_WORKER, /* its worker died: code is ESHUTDOWN if a reboot came since */
	SLUICE_REASON_CANCEL,
	SLUICE_REASON_ORPHAN,  /* it was bound, and its submitter left */
	SLUICE_REASON_SKIPPED, /* the dependency in value was not done */
	SLUICE_NR_REASONS
};

/* Times are CLOCK_MONOTONIC nanoseconds, or 0 if yet to come, and describe the last attempt. */
struct sluice_task_result {
	__u64 id;
	__u64 submitted;
	__u64 started;
	__u64 ended;
	/* A command: its bytes of output. A walk: the nanoseconds in its loop. */
	__u64 value;
	__u64 position; /* where a walk ended */
	__s32 code;
	__s32 cpu;    /* where it started, else where it is pinned, else -1 */
	__s32 pid;    /* a command's process, else 0 */
	__s32 worker; /* the process that runs a command, else 0 */
	__s32 priority;
	__u16 attempts;
	__u8 kind;
	__u8 state;
	__u8 reason; /* set early in a running task that has been told to stop */
	__u8 flags;
	__u8 reserved[6];
};

struct sluice_task_entry {
	struct sluice_task_result result;
	__u64 blocker; /* a dependency that it still waits for, or 0 */
	char label[SLUICE_LABEL_SIZE];
};

/* One CPU's share of a queue. The last three count since the queue was made. */
struct sluice_cpu_stats {
	__u32 online;
	__u32 running;
	__u64 queued; /* pinned to this CPU */
	__u64 done;
	__u64 failed; /* attempts that started here and were not done */
	__u64 busy;   /* nanoseconds that the ended attempts took */
};

struct sluice_queue_stats {
	__u64 tasks[SLUICE_NR_TASK_STATES];
	__u64 user_tasks; /* what the user holds in all queues, and may hold */
	__u64 max_tasks;
	__u64 user_bytes;
	__u64 max_bytes;
	__u32 nr_cpus;	    /* one more than the highest possible CPU */
	__u32 workers;	    /* one for each submit of commands, until it has left */
	__u32 busy_workers; /* those of them that have an unfinished task */
	__u32 slots;	    /* how many slots commands may fill at once */
};

#endif
