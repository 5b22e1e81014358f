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
 * Runs @first, and all that is scheduled from there, until all have ended. @threads counts the
 * caller's; 0 means one for each CPU. Returns the error that @first failed with, if any.
 */
int sluice_co_run(unsigned int threads, sluice_co_fn *first, void *arg);
/* For later runs: 16 KiB to 1 GiB, and 256 KiB to begin with. Only pages in use take memory. */
int sluice_co_set_stack_size(size_t size);

/* Makes a coroutine that waits to be scheduled. */
int sluice_co_create(sluice_co_fn *fn, void *arg, sluice_co **out);
/* Creates and schedules. With a NULL @out there is no handle to free. Needs a coroutine. */
int sluice_co_spawn(sluice_co_fn *fn, void *arg, sluice_co **out);
/* Frees the handle, which nobody may be waiting on. A scheduled coroutine carries on. */
void sluice_co_free(sluice_co *co);

/*
 * Puts a new @co at the back of the run queue, which needs a coroutine: a @value other than NULL
 * replaces its argument, and an @error (0 or -errno) fails it unstarted. For any other @co, these
 * are the outcome of its present or next sluice_co_suspend(). Gives -EBUSY if an earlier value or
 * error is still waiting there, and -ESRCH if @co has ended.
 */
int sluice_co_schedule(sluice_co *co, void *value, int error);
/* Waits to be scheduled. Returns the error given there, and stores the value if @value is set. */
int sluice_co_suspend(void **value, int64_t timeout);
/* Goes to the back of the run queue. Outside a coroutine, yields the CPU. */
void sluice_co_yield(void);
/*
 * Schedule @co with @value, and run it at once if this thread can. Meanwhile yield_to goes to the
 * back of the run queue, and transfer is suspended. Both end as sluice_co_suspend() does; yield_to
 * receives NULL if nobody has scheduled it.
 */
int sluice_co_yield_to(sluice_co *co, void *value, void **received);
int sluice_co_transfer(sluice_co *co, void *value, void **received);
/* Outside a coroutine, the thread sleeps. */
int sluice_co_sleep(int64_t duration);

/* Any number of coroutines and threads may wait for the end, any number of times. */
int sluice_co_wait(sluice_co *co, int64_t timeout);
/* Waits, stores what the function returned if @result is set, and returns the failure's error. */
int sluice_co_fetch(sluice_co *co, void **result, int64_t timeout);
/* For select: ready when @co has ended. */
struct sluice_case sluice_case_co(sluice_co *co);

/*
 * A coroutine that has not started never will. One that has gets -ECANCELED from every wait, the
 * present one included, and fails with that error once it has been told. Any thread may cancel.
 */
void sluice_co_cancel(sluice_co *co);
/* Tells the caller whether it has been cancelled: for loops that never wait. */
bool sluice_co_cancelled(void);

/* The caller, or NULL outside a coroutine. This is no handle of its own: do not free it. */
sluice_co *sluice_co_current(void);
bool sluice_co_started(sluice_co *co);
bool sluice_co_done(sluice_co *co);
bool sluice_co_failed(sluice_co *co);

/*
 * `return sluice_co_fail(-EIO, "cannot read %s", path);` ends a coroutine as failed. The call only
 * notes the error and its place, and gives NULL. The first failure wins.
 */
#define sluice_co_fail(error, ...) \
	sluice_co_fail_at(error, __FILE__, __LINE__, __func__, __VA_ARGS__)
void *sluice_co_fail_at(int error, const char *file, int line, const char *function,
			const char *format, ...) __attribute__((format(printf, 5, 6)));

struct sluice_co_failure {
	int error;
	int line; /* 0, with empty names, for an error that came from outside */
	const char *file;
	const char *function;
	char message[SLUICE_MAX_REASON + 1];
};

/* Describes the failure, which counts as fetching it. False unless @co has failed. */
bool sluice_co_why(sluice_co *co, struct sluice_co_failure *out);
/*
 * A failure that nobody has fetched is reported when its handle is freed, or else at exit: on
 * standard error, or to @report if that is not NULL. @report must not wait.
 */
void sluice_co_set_reporter(void (*report)(const struct sluice_co_failure *failure));

/*
 * Storage local to the caller, under any address as @key. @destroy, unless NULL, gets the value
 * when it is replaced or the coroutine ends.
 */
int sluice_co_set_local(const void *key, void *value, void (*destroy)(void *value));
void *sluice_co_local(const void *key);

/* The end of @co closes @chan: cleanly, or with its failure. Either handle may be freed first. */
int sluice_co_bind(sluice_co *co, sluice_chan *chan);

/*
 * Makes an anonymous channel, and spawns @produce bound to it. Close the channel to stop the
 * producer early. @co may be NULL, as for spawn.
 */
typedef void *sluice_co_producer(sluice_chan *chan, void *arg);
int sluice_co_chan(sluice_co_producer *produce, void *arg, size_t capacity, size_t max_size,
		   unsigned int flags, sluice_chan **chan, sluice_co **co);

/*
 * The system calls of these names, through io_uring: -ENOSYS where that is forbidden. They need a
 * coroutine. Write goes on until all is written, and returns less only if an error or the timeout
 * stops it partway; on a socket it raises no SIGPIPE. Accepted sockets are close-on-exec.
 */
ssize_t sluice_co_read(int fd, void *buffer, size_t size, int64_t timeout);
ssize_t sluice_co_write(int fd, const void *buffer, size_t size, int64_t timeout);
int sluice_co_accept(int fd, struct sockaddr *address, socklen_t *size, int64_t timeout);
int sluice_co_connect(int fd, const struct sockaddr *address, socklen_t size, int64_t timeout);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
