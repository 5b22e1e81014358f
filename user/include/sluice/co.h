/* SPDX-License-Identifier: MIT */
/* A part of <sluice.h>. */
#ifndef SLUICE_API_CO_H
#define SLUICE_API_CO_H

#include <sys/socket.h>

#include "chan.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * Coroutines: functions with stacks of their own, which take turns on a few threads.
 *
 * In a coroutine, a call of this library that would block suspends only the coroutine, which may
 * then resume on another thread. Once it has been cancelled, such a call gives -ECANCELED instead.
 * Calls that need a coroutine give -EPERM outside one. A child after fork() has no coroutines.
 */
typedef struct sluice_co sluice_co;
typedef void *sluice_co_fn(void *arg);

#define SLUICE_MAX_THREADS 1024

/*
 * Runs coroutines until all have ended.
 *
 * It begins with @first, and includes all that is scheduled from there. @threads counts the
 * caller's; 0 means one for each CPU. Returns the error that @first failed with, if any.
 */
int sluice_co_run(unsigned int threads, sluice_co_fn *first, void *arg);

/*
 * Sets the size of each coroutine's stack in later runs.
 *
 * It may be 16 KiB to 1 GiB, and is 256 KiB to begin with. Only pages in use take memory.
 */
int sluice_co_set_stack_size(size_t size);

/* Makes a coroutine that waits to be scheduled. */
int sluice_co_create(sluice_co_fn *fn, void *arg, sluice_co **out);

/*
 * Makes a coroutine and schedules it.
 *
 * The caller must be a coroutine. With a NULL @out there is no handle to free.
 */
int sluice_co_spawn(sluice_co_fn *fn, void *arg, sluice_co **out);

/*
 * Frees a coroutine's handle.
 *
 * Nobody may be waiting on it. A coroutine that has been scheduled carries on.
 */
void sluice_co_free(sluice_co *co);

/*
 * Starts or resumes a coroutine, with a value or an error.
 *
 * A new @co goes to the back of the run queue, and the caller must then be a coroutine. A @value
 * other than NULL replaces its argument, and an @error (0 or -errno) fails it unstarted.
 *
 * For any other @co, these are the outcome of its present or next sluice_co_suspend(). Gives -EBUSY
 * if an earlier value or error is still waiting there, and -ESRCH if @co has ended.
 */
int sluice_co_schedule(sluice_co *co, void *value, int error);

/*
 * Suspends the calling coroutine until it is scheduled.
 *
 * Returns the error given to sluice_co_schedule(), and stores the value unless @value is NULL.
 */
int sluice_co_suspend(void **value, int64_t timeout);

/*
 * Sends the calling coroutine to the back of the run queue.
 *
 * Outside a coroutine, it yields the CPU.
 */
void sluice_co_yield(void);

/*
 * Yields to a given coroutine.
 *
 * Schedules @co with @value, and runs it at once if this thread can. The caller goes to the back of
 * the run queue. It returns as sluice_co_suspend() does, but receives NULL if nobody has scheduled
 * it meanwhile.
 */
int sluice_co_yield_to(sluice_co *co, void *value, void **received);

/*
 * Runs a given coroutine, and suspends the caller.
 *
 * As sluice_co_yield_to(), but the caller then waits as in sluice_co_suspend().
 */
int sluice_co_transfer(sluice_co *co, void *value, void **received);

/*
 * Suspends the calling coroutine for a time.
 *
 * Outside a coroutine, the thread sleeps.
 */
int sluice_co_sleep(int64_t duration);

/*
 * Waits for a coroutine's end.
 *
 * Any number of coroutines and threads may do so, any number of times.
 */
int sluice_co_wait(sluice_co *co, int64_t timeout);

/*
 * Waits for a coroutine's end, and gets its result.
 *
 * Stores what its function returned, unless @result is NULL. If it failed, returns its error.
 */
int sluice_co_fetch(sluice_co *co, void **result, int64_t timeout);

/* Makes a case for sluice_select() that is ready when a coroutine has ended. */
struct sluice_case sluice_case_co(sluice_co *co);

/*
 * Cancels a coroutine.
 *
 * One that has not started never will. One that has gets -ECANCELED from every wait, the present
 * one included. Once it has had that error, or true from sluice_co_cancelled(), it ends as failed
 * with -ECANCELED. Any thread may cancel.
 */
void sluice_co_cancel(sluice_co *co);

/*
 * Says whether the calling coroutine has been cancelled.
 *
 * This is for loops that never wait.
 */
bool sluice_co_cancelled(void);

/*
 * Returns the calling coroutine, or NULL outside one.
 *
 * This is no handle of its own: do not free it.
 */
sluice_co *sluice_co_current(void);

/* Says whether a coroutine's function has been called. */
bool sluice_co_started(sluice_co *co);

/* Says whether a coroutine has ended. */
bool sluice_co_done(sluice_co *co);

/* Says whether a coroutine has ended with an error. */
bool sluice_co_failed(sluice_co *co);

/* sluice_co_fail_at(), with the place of the call. */
#define sluice_co_fail(error, ...) \
	sluice_co_fail_at(error, __FILE__, __LINE__, __func__, __VA_ARGS__)

/*
 * Marks the calling coroutine as failed.
 *
 * Use it through its macro: `return sluice_co_fail(-EIO, "cannot read %s", path);`. The call only
 * notes the error and its place, and returns NULL. The first failure wins.
 */
void *sluice_co_fail_at(int error, const char *file, int line, const char *function,
			const char *format, ...) __attribute__((format(printf, 5, 6)));

struct sluice_co_failure {
	int error;
	int line; /* 0, with empty names, for an error that came from outside */
	const char *file;
	const char *function;
	char message[SLUICE_MAX_REASON + 1];
};

/*
 * Describes a coroutine's failure.
 *
 * That counts as fetching it. Returns false unless @co has failed.
 */
bool sluice_co_why(sluice_co *co, struct sluice_co_failure *out);

/*
 * Says where to report the failures that nobody has fetched.
 *
 * Such a failure is reported when its handle is freed, or else at exit: to @report, or on standard
 * error if that is NULL. @report must not wait.
 */
void sluice_co_set_reporter(void (*report)(const struct sluice_co_failure *failure));

/*
 * Stores a value that is local to the calling coroutine.
 *
 * Any address may be the @key. @destroy, unless NULL, gets the value when it is replaced or the
 * coroutine ends.
 */
int sluice_co_set_local(const void *key, void *value, void (*destroy)(void *value));

/* Returns what the calling coroutine has stored under a key, or NULL. */
void *sluice_co_local(const void *key);

/*
 * Makes a coroutine's end close a channel.
 *
 * It closes cleanly, or with the coroutine's failure. Either handle may be freed first.
 */
int sluice_co_bind(sluice_co *co, sluice_chan *chan);

typedef void *sluice_co_producer(sluice_chan *chan, void *arg);

/*
 * Makes an anonymous channel, and spawns a producer that is bound to it.
 *
 * Close the channel to stop the producer early. @co may be NULL, as for sluice_co_spawn().
 */
int sluice_co_chan(sluice_co_producer *produce, void *arg, size_t capacity, size_t max_size,
		   unsigned int flags, sluice_chan **chan, sluice_co **co);

/*
 * Input and output go through io_uring, and give -ENOSYS where that is missing or forbidden. The
 * caller must be a coroutine.
 */

/* Reads as read() does, and suspends only the calling coroutine. */
ssize_t sluice_co_read(int fd, void *buffer, size_t size, int64_t timeout);

/*
 * Writes a whole buffer, and suspends only the calling coroutine.
 *
 * Returns less than @size only if an error or the timeout stops it partway. On a socket it raises
 * no SIGPIPE.
 */
ssize_t sluice_co_write(int fd, const void *buffer, size_t size, int64_t timeout);

/*
 * Accepts a connection, and suspends only the calling coroutine.
 *
 * The new socket is close-on-exec.
 */
int sluice_co_accept(int fd, struct sockaddr *address, socklen_t *size, int64_t timeout);

/* Connects a socket, and suspends only the calling coroutine. */
int sluice_co_connect(int fd, const struct sockaddr *address, socklen_t size, int64_t timeout);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
