/* SPDX-License-Identifier: MIT */
/* A part of <sluice.h>. */
#ifndef SLUICE_API_QUEUE_H
#define SLUICE_API_QUEUE_H

#include "coll.h"
#include "task.h" /* the part of the module's ABI that users of task queues see */

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Task queues: commands and kernel tasks, scheduled on chosen CPUs by the module. */

typedef struct sluice_queue sluice_queue;

/* A new, empty queue, which lives as long as a descriptor of it does. */
#define SLUICE_QUEUE_PRIVATE 0x1

/*
 * Opens the calling user's queue, the one that `sluice task` shows.
 *
 * Returns 0; -ENODEV without the module; -EDQUOT if the user has too many queues.
 */
int sluice_queue_open(unsigned int flags, sluice_queue **out);

/* The descriptor, for the caller's own io_uring or for another process. */
int sluice_queue_fd(sluice_queue *queue);

/*
 * Makes a handle from a copy of a queue's descriptor, and owns that copy.
 *
 * All copies share their buffers, and a bound task lasts until the last of them is closed.
 */
int sluice_queue_from_fd(int fd, sluice_queue **out);

/* Closes the handle; tasks that are not bound go on; NULL is allowed. */
void sluice_queue_free(sluice_queue *queue);

/*
 * Lets kernel tasks reach the @size bytes at @address.
 *
 * Any writable memory that is not a mapped disk file will do, such as sluice_alloc() gives. Its
 * pages stay pinned until the buffer is removed and its last task has ended.
 *
 * Returns the buffer's number, above 0; -EFAULT; -EDQUOT past the user's limit on bytes.
 */
int sluice_queue_add_buffer(sluice_queue *queue, void *address, size_t size);

/* Gives up a buffer's number. Tasks that were submitted with it keep its memory. */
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

/*
 * Adds @count tasks, all or none, and stores their @ids unless that is NULL.
 *
 * Commands wait for a worker: see sluice_queue_start_worker().
 *
 * Returns 0; -ENOENT if a dependency is unknown; -ENXIO if a task is pinned to a CPU that the
 * caller may not use; -EBADF for an unknown buffer; -ERANGE for bytes outside one; -EEXIST if a
 * chosen id is taken; -ENAMETOOLONG for a label; -E2BIG for a command or a batch; -EDQUOT past
 * the user's limits; -ESTALE if the current folder was deleted; -EINVAL;
 * or for a command what sluice_queue_spool() gives.
 */
int sluice_queue_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			uint64_t *ids);

/*
 * Submits kernel tasks, waits for them and clears them, in one system call.
 * The tasks are transient. Signals do not end the wait. A timeout cancels what is left. @results
 * is NULL, or has room for @count.
 *
 * Returns how many are not done; -ETIMEDOUT; or an error of sluice_queue_submit().
 */
int sluice_queue_run(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
		     struct sluice_task_result *results, int64_t timeout);

/* Waits until all of @ids have finished; -ENOENT if one is unknown; -EINTR. */
int sluice_queue_wait(sluice_queue *queue, const uint64_t *ids, size_t count, int64_t timeout);

/* Stores how the tasks stand now, unless @results is NULL. Returns how many are not done; -ENOENT. */
int sluice_queue_results(sluice_queue *queue, const uint64_t *ids, size_t count,
			 struct sluice_task_result *results);

/* Forgets those of @ids that have finished, and deletes their output. */
int sluice_queue_clear(sluice_queue *queue, const uint64_t *ids, size_t count);

/*
 * Ends a task, and skips its dependants.
 *
 * A running task ends soon afterwards: wait for it. A command's process group gets SIGTERM, and
 * SIGKILL once its leader has ended or two seconds have passed.
 *
 * Returns 0; -EALREADY if it had finished; -ENOENT.
 */
int sluice_queue_cancel(sluice_queue *queue, uint64_t id);

/* Gives up to @count tasks, by id from @first; returns how many. */
int sluice_queue_list(sluice_queue *queue, uint64_t first, struct sluice_task_entry *entries,
		      size_t count);

/* Counts the queue's tasks, in all and on the first @count CPUs. */
int sluice_queue_stats(sluice_queue *queue, struct sluice_queue_stats *stats,
		       struct sluice_cpu_stats *cpus, size_t count);

/*
 * Writes a finished command's standard output to @out, and its error to @err.
 *
 * Returns 0; -EBUSY if it has not finished; -ENOENT; -ENODATA if some of the output is missing
 * from the spool; or the error of a write.
 */
int sluice_queue_fetch(sluice_queue *queue, uint64_t id, int out, int err);

/*
 * Makes the private folder for commands' output, and stores its @path.
 *
 * It is $SLUICE_SPOOL, or /var/tmp/sluice-UID. @path is stored even if that fails.
 *
 * Returns 0; -EPERM if the folder is another user's or others may write in it; or mkdir's error.
 */
int sluice_queue_spool(sluice_queue *queue, char *path, size_t size);

/*
 * Submits a bound command that has @fds as its standard streams.
 * While it waits, it calls sluice_queue_start_worker() with @program.
 *
 * Returns once a worker holds the descriptors, or the task has ended. It cannot have retries.
 */
int sluice_queue_stream(sluice_queue *queue, const struct sluice_task *task, const int fds[3],
			const char *program, uint64_t *id);

/*
 * Sees that a worker takes the commands that the caller has submitted.
 * If there is none, starts one on the user's queue, which leaves when it is idle. @program is the
 * sluice command, or NULL to find it in PATH.
 *
 * Returns 0; -ECHILD if it failed; -EPERM if it is not in the caller's sandbox; or exec's error.
 */
int sluice_queue_start_worker(sluice_queue *queue, const char *program);

/* Tells every worker to finish the commands that it has, and leave. */
int sluice_queue_dismiss(sluice_queue *queue);

/*
 * Makes this handle a worker that runs up to @slots commands at once.
 * Unless @idle is 0, it leaves after that long without work, and gives way to any other (-EBUSY).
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

/* Waits for a command; -ESHUTDOWN when the worker is to leave; -EINTR. */
int sluice_job_take(sluice_queue *queue, struct sluice_job **out);

/*
 * Gives the calling process the submitter's folder, umask, limits and CPUs.
 *
 * For the child that will execute the command, once it leads a process group. Safe after vfork().
 */
int sluice_job_enter(const struct sluice_job *job);

/* Stores the output until the process behind @pidfd (-1: none) has ended. */
void sluice_job_spool(struct sluice_job *job, int pidfd);

/* Reports the command's wait status, or a negative errno, and frees @job. */
int sluice_job_finish(struct sluice_job *job, int status);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
