/* SPDX-License-Identifier: MIT */
/* Not a part of <sluice.h>. */
#ifndef SLUICE_API_WORKER_H
#define SLUICE_API_WORKER_H

#include "queue.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * Workers: the side of a task queue that runs commands. The sluice command is built on these calls,
 * and a program that only submits needs none of them.
 *
 * A worker belongs to one batch. It holds the batch's commands in its own memory, and keeps their
 * record and output. Children share it after fork(). When the last of them has freed it or died,
 * the commands that are unfinished fail.
 */
typedef struct sluice_worker sluice_worker;

/* The commands get the worker's own standard streams, and so need no spool. */
#define SLUICE_WORKER_STREAMS 0x1U
/* From sluice_worker_flags(): the batch has no record, as under a small limit on file size. */
#define SLUICE_WORKER_UNRECORDED 0x2U

/* As sluice_queue_submit(), but gives the caller the worker, and starts no process. */
int sluice_worker_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			 unsigned int flags, uint64_t *ids, sluice_worker **out);

/*
 * Receives the worker that sluice_queue_submit() hands over on @socket.
 *
 * With SLUICE_WORKER_STREAMS, the submitter's streams take the place of the caller's.
 */
int sluice_worker_receive(int socket, sluice_worker **out);

/* Frees this process's hold on the worker; NULL is allowed. */
void sluice_worker_free(sluice_worker *worker);

/* The worker's SLUICE_WORKER_* flags. */
unsigned int sluice_worker_flags(const sluice_worker *worker);

/*
 * Names the calling process as the worker in lists.
 *
 * Returns a descriptor, which is the worker's, that polls as readable when there is an event. The
 * process lets go of the control device, so that the module can be unloaded once it frees the worker.
 */
int sluice_worker_attach(sluice_worker *worker);

enum sluice_worker_request {
	SLUICE_REQUEST_START, /* begin an attempt; if that takes seconds, the request comes again */
	SLUICE_REQUEST_STOP,  /* end the attempt's processes, and then the attempt */
};

/*
 * Tells what to do next, to the command at *@index of the batch.
 *
 * Meanwhile it records the tasks that have finished. Returns an enum sluice_worker_request;
 * -EAGAIN if there is nothing to do now; -ESHUTDOWN once all tasks have finished.
 */
int sluice_worker_next(sluice_worker *worker, size_t *index);

/*
 * Fails the running command at @index, as the process that had its attempt has died.
 *
 * Returns the command's pid, or 0 if it had none; -ENOENT if it is not running.
 */
int sluice_worker_abandon(sluice_worker *worker, size_t index);

/* One run of a command. The library allocates it, and may add fields at the end. */
struct sluice_attempt {
	char *const *argv;
	char *const *envp;
};

/*
 * Starts an attempt of the command at @index.
 *
 * Traces take the calling thread's next child for the command. Returns 0, or -ENOENT if the command
 * may no longer start.
 */
int sluice_attempt_begin(sluice_worker *worker, size_t index, struct sluice_attempt **out);

/* Moves the calling process to the command's CPUs and folder. It is safe after vfork(). */
int sluice_attempt_enter(const struct sluice_attempt *attempt);

/* Tells lists the command's process. */
void sluice_attempt_started(struct sluice_attempt *attempt, pid_t pid);

/* Stores output of @stream: 0 for standard output, 1 for error. An error fails the attempt. */
int sluice_attempt_write(struct sluice_attempt *attempt, int stream, const void *data, size_t size);

struct sluice_attempt_outcome {
	size_t size;  /* sizeof(struct sluice_attempt_outcome) */
	int status;   /* as from waitpid(), or a negative errno if the command could not start */
	bool stopped; /* on SLUICE_REQUEST_STOP */
	bool more_output; /* its children may write more */
	int64_t cpu_time;
	uint64_t peak_memory;
};

/* Reports how the command ended. After this, writes go on working without the worker. */
int sluice_attempt_end(struct sluice_attempt *attempt,
		       const struct sluice_attempt_outcome *outcome);

/* Frees an attempt, and closes its output. */
void sluice_attempt_free(struct sluice_attempt *attempt);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
