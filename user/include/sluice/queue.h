/* SPDX-License-Identifier: MIT */
/* Task queues: commands and kernel tasks, scheduled on chosen CPUs by the module. */

/* The part of the module's ABI that callers see. */
#ifndef SLUICE_UAPI_TASK_H
#define SLUICE_UAPI_TASK_H

#include <linux/types.h>

#define SLUICE_MAX_BATCH (1 << 16) /* tasks in one submit */
#define SLUICE_MAX_IDS (1 << 20)   /* ids in one call, and dependencies of one task */
#define SLUICE_MAX_RETRIES 1000
#define SLUICE_MAX_COMMAND (4 << 20) /* bytes in a command's text and context together */
#define SLUICE_MAX_BUFFERS 4096	     /* on one descriptor */
#define SLUICE_MAX_SLOTS 4096	     /* of one worker */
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

/* Each step reads the offset of the next, in place of adding the stride. */
#define SLUICE_WALK_CHASE 0x1
/* Each step stores its word back, and so dirties the line. */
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
	SLUICE_REASON_WORKER, /* its worker died */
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
	__s32 pid;    /* a command's process and process group, else 0 */
	__s32 worker; /* the process that took a command, else 0 */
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
	__u32 workers;	    /* processes that serve the queue, with those that are leaving */
	__u32 busy_workers; /* those of them that have a command */
	__u32 slots;	    /* commands that those who stay can run at once */
};

#endif /* SLUICE_UAPI_TASK_H */

typedef struct sluice_queue sluice_queue;

/* A new, empty queue, which lives as long as a descriptor of it does. */
#define SLUICE_QUEUE_PRIVATE 0x1

/**
 * sluice_queue_open() - open the calling user's queue, the one that `sluice task` shows
 *
 * Return: 0; -ENODEV without the module; -EDQUOT if the user has too many queues.
 */
int sluice_queue_open(unsigned int flags, sluice_queue **out);

/** sluice_queue_fd() - the descriptor, for the caller's own io_uring or for another process */
int sluice_queue_fd(sluice_queue *queue);

/**
 * sluice_queue_from_fd() - make a handle from a copy of a queue's descriptor, and own that copy
 *
 * All copies share their buffers, and a bound task lasts until the last of them is closed.
 */
int sluice_queue_from_fd(int fd, sluice_queue **out);

/** sluice_queue_free() - close the handle; tasks that are not bound go on; NULL is allowed */
void sluice_queue_free(sluice_queue *queue);

/**
 * sluice_queue_add_buffer() - let kernel tasks reach the @size bytes at @address
 *
 * Any writable memory that is not a mapped disk file will do, such as sluice_alloc() gives. Its
 * pages stay pinned until the buffer is removed and its last task has ended.
 *
 * Return: the buffer's number, above 0; -EFAULT; -EDQUOT past the user's limit on bytes.
 */
int sluice_queue_add_buffer(sluice_queue *queue, void *address, size_t size);
int sluice_queue_remove_buffer(sluice_queue *queue, int buffer);

struct sluice_place {
	int buffer;
	size_t offset;
};

/* A task to submit. Zero is the default of every field. */
struct sluice_task {
	enum sluice_task_kind kind;
	unsigned int flags;    /* SLUICE_TASK_PINNED, _BOUND, _TRANSIENT */
	unsigned int cpu;      /* if it is pinned */
	int priority;	       /* higher starts first; equals start in the order of their submits */
	unsigned int retries;  /* further attempts after a failure */
	int64_t delay;	       /* from the submit to the earliest start */
	int64_t timeout;       /* of each attempt; 0: none */
	const char *label;     /* NULL: for a command, its words */
	const uint64_t *after; /* ids or SLUICE_IN_BATCH(): it runs once all of them are done */
	size_t nr_after;
	/*
	 * 0, or in a private queue SLUICE_CHOSEN_ID + any number below that. Others may depend on
	 * a chosen id before it is submitted, so each process can submit its own part of a graph.
	 */
	uint64_t id;
	union {
		/* Runs with the caller's folder, environment, umask, limits, nice and CPUs. */
		struct {
			char *const *argv;
		} command;
		/* The ranges may not overlap. */
		struct {
			struct sluice_place to, from;
			size_t size;
		} copy;
		/* to = a op b. @to may be @a or @b, but may not overlap them otherwise. */
		struct {
			struct sluice_place to, a, b;
			size_t count;
			enum sluice_type type;
			enum sluice_op op;
		} reduce;
		/*
		 * Reads @steps 8-byte words among the first @size bytes, from the offset @start, and
		 * wraps at the end. A chase that meets a bad offset fails with EFAULT.
		 */
		struct {
			int buffer;
			unsigned int flags;	    /* SLUICE_WALK_CHASE, _WRITE */
			size_t size, start, stride; /* multiples of 8 */
			uint64_t steps;
		} walk;
		struct {
			int64_t time;
		} sleep;
	};
};

/**
 * sluice_queue_submit() - add @count tasks, all or none, and store their @ids unless that is NULL
 *
 * Commands wait for a worker: see sluice_queue_start_worker().
 *
 * Return: 0; -ENOENT if a dependency is unknown; -ENXIO if a task is pinned to a CPU that the
 * caller may not use; -EBADF for an unknown buffer; -ERANGE for bytes outside one; -EEXIST if a
 * chosen id is taken; -ENAMETOOLONG for a label; -E2BIG for a command or a batch; -EDQUOT past
 * the user's limits; -ESTALE if the current folder was deleted; -EINVAL;
 * or for a command what sluice_queue_spool() gives.
 */
int sluice_queue_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			uint64_t *ids);

/**
 * sluice_queue_run() - submit kernel tasks, wait for them and clear them, in one system call
 * @results: NULL, or room for @count
 *
 * The tasks are transient. Signals do not end the wait. A timeout cancels what is left.
 *
 * Return: how many are not done; -ETIMEDOUT; or an error of sluice_queue_submit().
 */
int sluice_queue_run(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
		     struct sluice_task_result *results, int64_t timeout);

/** sluice_queue_wait() - wait until all of @ids have finished; -ENOENT if one is unknown; -EINTR */
int sluice_queue_wait(sluice_queue *queue, const uint64_t *ids, size_t count, int64_t timeout);

/**
 * sluice_queue_results() - say how the tasks stand now
 * @results: NULL, or room for @count
 *
 * Return: how many are not done; -ENOENT.
 */
int sluice_queue_results(sluice_queue *queue, const uint64_t *ids, size_t count,
			 struct sluice_task_result *results);

/** sluice_queue_clear() - forget those of @ids that have finished, and delete their output */
int sluice_queue_clear(sluice_queue *queue, const uint64_t *ids, size_t count);

/**
 * sluice_queue_cancel() - end a task, and skip its dependants
 *
 * A running task ends soon afterwards: wait for it. A command's process group gets SIGTERM, and
 * SIGKILL once its leader has ended or two seconds have passed.
 *
 * Return: 0; -EALREADY if it had finished; -ENOENT.
 */
int sluice_queue_cancel(sluice_queue *queue, uint64_t id);

/** sluice_queue_list() - give up to @count tasks, by id from @first; returns how many */
int sluice_queue_list(sluice_queue *queue, uint64_t first, struct sluice_task_entry *entries,
		      size_t count);

/** sluice_queue_stats() - count the queue's tasks, in all and on the first @count CPUs */
int sluice_queue_stats(sluice_queue *queue, struct sluice_queue_stats *stats,
		       struct sluice_cpu_stats *cpus, size_t count);

/**
 * sluice_queue_fetch() - write a finished command's standard output to @out, and its error to @err
 *
 * Return: 0; -EBUSY if it has not finished; -ENOENT; -ENODATA if some of the output is missing
 * from the spool; or the error of a write.
 */
int sluice_queue_fetch(sluice_queue *queue, uint64_t id, int out, int err);

/**
 * sluice_queue_spool() - make the private folder for commands' output, and store its @path
 *
 * It is $SLUICE_SPOOL, or /var/tmp/sluice-UID. @path is stored even if that fails.
 *
 * Return: 0; -EPERM if the folder is another user's or others may write in it; or mkdir's error.
 */
int sluice_queue_spool(sluice_queue *queue, char *path, size_t size);

/**
 * sluice_queue_stream() - submit a bound command that has @fds as its standard streams
 * @program: as for sluice_queue_start_worker(), which this calls while it waits
 *
 * Returns once a worker holds the descriptors, or the task has ended. It cannot have retries.
 */
int sluice_queue_stream(sluice_queue *queue, const struct sluice_task *task, const int fds[3],
			const char *program, uint64_t *id);

/**
 * sluice_queue_start_worker() - see that a worker takes the commands that the caller has submitted
 * @program: the sluice command, or NULL to find it in PATH
 *
 * If there is none, starts one on the user's queue, which leaves when it is idle.
 *
 * Return: 0; -ECHILD if it failed; -EPERM if it is not in the caller's sandbox; or exec's error.
 */
int sluice_queue_start_worker(sluice_queue *queue, const char *program);

/** sluice_queue_dismiss() - tell every worker to finish the commands that it has, and leave */
int sluice_queue_dismiss(sluice_queue *queue);

/**
 * sluice_queue_serve() - make this handle a worker that runs up to @slots commands at once
 * @idle: 0, or leave after this long without work, and give way to any other worker (-EBUSY)
 *
 * It gets the commands of submitters with its own credentials and sandbox. When the handle is
 * closed, its commands are killed, and fail or are retried.
 */
int sluice_queue_serve(sluice_queue *queue, unsigned int slots, int64_t idle);

/* A command in a worker's hands. */
struct sluice_job {
	uint64_t id;
	char **argv;
	char **envp;
	const char *folder;
	int fds[3]; /* its standard streams */
};

/** sluice_job_take() - wait for a command; -ESHUTDOWN when the worker is to leave; -EINTR */
int sluice_job_take(sluice_queue *queue, struct sluice_job **out);

/**
 * sluice_job_enter() - give the calling process the submitter's folder, umask, limits and CPUs
 *
 * For the child that will execute the command, once it leads a process group. Safe after vfork().
 */
int sluice_job_enter(const struct sluice_job *job);

/** sluice_job_spool() - store the output until the process behind @pidfd (-1: none) has ended */
void sluice_job_spool(struct sluice_job *job, int pidfd);

/** sluice_job_finish() - report the command's wait status, or a negative errno, and free @job */
int sluice_job_finish(struct sluice_job *job, int status);
