/* SPDX-License-Identifier: MIT */
/* A part of <sluice.h>. */
#ifndef SLUICE_API_QUEUE_H
#define SLUICE_API_QUEUE_H

#include "chan.h"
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

/* In a command's flags: it has `command.options`. */
#define SLUICE_TASK_OPTIONS 0x80

/* What only a command can ask for. Zero is the default of every field but the first. */
struct sluice_command_options {
	size_t size;	    /* sizeof(struct sluice_command_options) */
	unsigned int slots; /* how many of the queue's it fills; 0: one */
	int64_t backoff;    /* before the first retry; it doubles each time, up to an hour */
	const void *cpus;   /* a cpu_set_t among the caller's CPUs, for one that is not pinned */
	size_t cpus_size;
	const char *folder; /* in place of the caller's */
	char *const *envp;  /* in place of the caller's */
};

/* A task to submit. Zero is the default of every field. */
struct sluice_task {
	enum sluice_task_kind kind;
	unsigned int flags;    /* SLUICE_TASK_PINNED, _BOUND, _TRANSIENT, _OPTIONS */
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
		/* Runs as a descendant of the caller, and inherits what a child would. */
		struct {
			char *const *argv;
			const struct sluice_command_options *options;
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
 * For a batch with commands it starts a worker, a descendant of the caller that outlives it. That is
 * the program `sluice`, from PATH. If it is not there, call sluice_queue_start_worker() next.
 *
 * Returns 0; -ENOENT if a dependency is unknown; -ENXIO if a task is pinned to a CPU that the
 * caller may not use; -EBADF for an unknown buffer; -ERANGE for bytes outside one; -EEXIST if a
 * chosen id is taken; -ENAMETOOLONG for a label; -E2BIG for a command or a batch; -EDQUOT past
 * the user's limits; -EINVAL; or, for commands, what
 * sluice_queue_spool() and sluice_queue_start_worker() give, or the error of writing their record.
 */
int sluice_queue_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			uint64_t *ids);

/*
 * Submits kernel tasks, waits for them and clears them, in one system call.
 *
 * The tasks are transient. Signals do not end the wait. A timeout cancels what is left. @results
 * is NULL, or has room for @count.
 *
 * Returns how many are not done; -ETIMEDOUT; or an error of sluice_queue_submit().
 */
int sluice_queue_run(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
		     struct sluice_task_result *results, int64_t timeout);

/* Waits until all of @ids have finished; -ENOENT if one is unknown; -EINTR. */
int sluice_queue_wait(sluice_queue *queue, const uint64_t *ids, size_t count, int64_t timeout);

/*
 * Makes a descriptor that polls as readable once all of @ids have finished.
 *
 * It is for the caller's own event loop. To cancel the wait, close it.
 *
 * Returns the descriptor, which is close-on-exec; -ENOENT if an id is unknown.
 */
int sluice_queue_watch(sluice_queue *queue, const uint64_t *ids, size_t count);

/* For select: ready when all of @ids have finished. Its result is that of sluice_queue_wait(). */
struct sluice_case sluice_case_tasks(sluice_queue *queue, const uint64_t *ids, size_t count);

/* Stores how the tasks stand now, unless @results is NULL. Returns how many are not done; -ENOENT. */
int sluice_queue_results(sluice_queue *queue, const uint64_t *ids, size_t count,
			 struct sluice_task_result *results);

/* Forgets those of @ids that have finished, and deletes their records and output. */
int sluice_queue_clear(sluice_queue *queue, const uint64_t *ids, size_t count);

/*
 * Ends a task, and skips its dependants.
 *
 * A running task ends soon afterwards: wait for it. A command and all that it started get SIGTERM,
 * and SIGKILL two seconds later.
 *
 * Returns 0; -EALREADY if it had finished; -ENOENT.
 */
int sluice_queue_cancel(sluice_queue *queue, uint64_t id);

/*
 * Changes the priority of a task that has not started.
 *
 * Returns 0; -EBUSY if it is running; -EALREADY if it has finished; -ENOENT.
 */
int sluice_queue_set_priority(sluice_queue *queue, uint64_t id, int priority);

/* Sets how many slots the queue's commands may fill at once; 0 means one for each CPU. */
int sluice_queue_set_slots(sluice_queue *queue, unsigned int slots);

/* Keeps tasks from starting, or lets them start again. Those that are running go on. */
int sluice_queue_pause(sluice_queue *queue, bool paused);

/*
 * Gives up to @count of the tasks that the module holds, by id from @first.
 *
 * Returns how many. sluice_queue_visit() also finds those from before the module was loaded.
 */
int sluice_queue_list(sluice_queue *queue, uint64_t first, struct sluice_task_entry *entries,
		      size_t count);

/* All that is known of a task. The library may add fields at the end. */
struct sluice_task_info {
	struct sluice_task_entry entry;
	int64_t submitted, started, ended; /* on CLOCK_REALTIME, or 0 */
	int64_t cpu_time;		   /* of a command's last attempt, once that has ended */
	uint64_t peak_memory;		   /* the resident bytes of its largest process */
	/*
	 * With SLUICE_VISIT_TASKS, if it has a record: the task as it was submitted. Its dependencies
	 * are ids, and a command has options with its folder and environment.
	 */
	const struct sluice_task *task;
};

#define SLUICE_VISIT_TASKS 0x1

/*
 * Calls @visit for each task from the id @first to @last, in order.
 *
 * That includes those that have only a record. @info lasts until @visit returns, and a negative
 * result ends the walk and is returned.
 *
 * Returns how many record files it could not read, as they are damaged or of a later version.
 */
int sluice_queue_visit(sluice_queue *queue, uint64_t first, uint64_t last, unsigned int flags,
		       int (*visit)(const struct sluice_task_info *info, void *context),
		       void *context);

struct sluice_queue_state {
	size_t size;	  /* the caller sets this to sizeof(struct sluice_queue_state) */
	uint64_t next_id; /* every id that has been given is below it */
	unsigned int slots;
	unsigned int used_slots;
	bool paused;
};

/* Tells whether the queue is paused, and how many of its slots are in use. */
int sluice_queue_state(sluice_queue *queue, struct sluice_queue_state *state);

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

#define SLUICE_LOG_FOLLOW 0x1

/*
 * Writes what a command has printed so far to @out and @err.
 *
 * With SLUICE_LOG_FOLLOW it goes on, through any retries, until the task has finished. Returns as
 * sluice_queue_fetch(), but never -EBUSY.
 */
int sluice_queue_log(sluice_queue *queue, uint64_t id, int out, int err, unsigned int flags);

/*
 * Makes the private folder for commands' records and output, and stores its @path.
 *
 * It is $SLUICE_SPOOL, or /var/tmp/sluice-UID. @path is stored even if that fails.
 *
 * Returns 0; -EPERM if the folder is another user's or others may write in it; or mkdir's error.
 */
int sluice_queue_spool(sluice_queue *queue, char *path, size_t size);

/*
 * Submits a bound command that has @fds as its standard streams.
 *
 * It cannot have retries. @program is as for sluice_queue_start_worker(). Returns as
 * sluice_queue_submit(), once the worker holds the descriptors.
 */
int sluice_queue_stream(sluice_queue *queue, const struct sluice_task *task, const int fds[3],
			const char *program, uint64_t *id);

/*
 * Starts the workers that sluice_queue_submit() could not, as `sluice` is not in PATH.
 *
 * @program is that command, or NULL to search PATH again. Commands that have no worker when the
 * handle is freed fail.
 *
 * Returns 0, also if there was none to start; -ECHILD if the worker failed; or exec's error.
 */
int sluice_queue_start_worker(sluice_queue *queue, const char *program);

/*
 * Restores the default number of slots, and waits for the workers that have finished to leave.
 *
 * Returns 0, or -ETIMEDOUT if one stays for ten seconds.
 */
int sluice_queue_dismiss(sluice_queue *queue);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
