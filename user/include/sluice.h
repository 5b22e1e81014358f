/* SPDX-License-Identifier: MIT */
/*
 * sluice: channels, tasks and allreduce between Linux processes.
 *
 * Calls return 0 or a size, or a negative errno. A timeout is in nanoseconds: 0 tries once
 * (-EAGAIN), SLUICE_FOREVER never ends, and any other ends in -ETIMEDOUT. Handles are safe across
 * threads, and work in a child after fork(), except where their part says otherwise.
 *
 * In order: channels, conditions, timers and select; coroutines; pools; collectives; task queues.
 */
#ifndef SLUICE_H
#define SLUICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "sluice/task.h" /* the part of the module's ABI that users of task queues see */

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define SLUICE_FOREVER ((int64_t)-1)

/* A sentence for an error of any call here, of either sign. */
const char *sluice_strerror(int error);

/* 0 if this process uses the module. -ENODEV if not: sluice_strerror() then says why. */
int sluice_module_status(void);

/* The clock of all timeouts, CLOCK_MONOTONIC, in nanoseconds. */
int64_t sluice_now(void);

/* How many CPUs the calling thread may run on. */
unsigned int sluice_cpus(void);

/*
 * Channels: first-in, first-out queues of messages, for any number of putters and takers.
 *
 * After a close, put fails and take first drains what is buffered. Both then give -EPIPE for a
 * clean end, -ECONNABORTED for a close with an error, and -EOWNERDEAD where a bound process died.
 * A signal handler that interrupts a sleep gives -EINTR. A call that fails has changed nothing.
 */
typedef struct sluice_chan sluice_chan;

#define SLUICE_MAX_CAPACITY (1U << 24)
#define SLUICE_MAX_MESSAGE (64U << 20)
#define SLUICE_MAX_REASON 511

/* For create: bytes flow as in a pipe, so a take or a read() may have part of a message. */
#define SLUICE_CHAN_STREAM 0x1U
/* For create: open the channel if it exists. -EEXIST then means that it has another shape. */
#define SLUICE_CHAN_OPEN 0x2U
/* For create: for this process's threads and coroutines only, and so made with no system call. */
#define SLUICE_CHAN_LOCAL 0x4U
/* For create: the permissions of a named channel, 0600 if not given. */
#define SLUICE_CHAN_MODE(mode) (0x8U | (mode) << 16)
/* For open: only to take, or only to put. Every call then goes through the kernel. */
#define SLUICE_CHAN_RDONLY 0x10U
#define SLUICE_CHAN_WRONLY 0x20U

/*
 * A @name makes the device /dev/sluice/NAME, which needs the module and stays until unlinked; NULL
 * makes an anonymous channel. With @capacity 0, a put waits until its message is taken.
 */
int sluice_chan_create(const char *name, size_t capacity, size_t max_size, unsigned int flags,
		       sluice_chan **out);
int sluice_chan_open(const char *name, unsigned int flags, sluice_chan **out);
/* Removes the name. Those who have the channel open keep it. */
int sluice_chan_unlink(const char *name);
/* Frees the handle, and does not close the channel. */
void sluice_chan_free(sluice_chan *chan);

/* Pass a channel over a Unix socket. The sender keeps its handle. */
int sluice_chan_send(sluice_chan *chan, int socket);
int sluice_chan_receive(int socket, sluice_chan **out);

int sluice_chan_put(sluice_chan *chan, const void *message, size_t size, int64_t timeout);
/* Returns the message's size. If that is over @size, gives -EMSGSIZE and leaves the message. */
ssize_t sluice_chan_take(sluice_chan *chan, void *buffer, size_t size, int64_t timeout);
/* As take, but leaves the message. -EINVAL on a rendezvous. */
ssize_t sluice_chan_peek(sluice_chan *chan, void *buffer, size_t size, int64_t timeout);
/* Waits until there is a message, and returns its size. */
ssize_t sluice_chan_wait(sluice_chan *chan, int64_t timeout);

/* Loops over the messages; @size, an ssize_t, is left with the error that ended them. */
#define sluice_chan_for_each(size, chan, buffer, room) \
	for (; ((size) = sluice_chan_take(chan, buffer, room, SLUICE_FOREVER)) >= 0;)

/*
 * Batches wait for the first message only, and return how many they moved. Take sets the iov_len of
 * each buffer that it fills to the message's size.
 */
ssize_t sluice_chan_put_many(sluice_chan *chan, const struct iovec *messages, size_t count,
			     int64_t timeout);
ssize_t sluice_chan_take_many(sluice_chan *chan, struct iovec *buffers, size_t count,
			      int64_t timeout);

/*
 * Messages written and read where they lie in the ring. Later messages wait behind a reserved one
 * until it is committed or abandoned, or its process dies. Not for a rendezvous.
 */
struct sluice_message {
	void *data; /* aligned to 16 bytes */
	size_t size;
	uint64_t claim[3]; /* private */
};

int sluice_chan_reserve(sluice_chan *chan, size_t size, struct sluice_message *out,
			int64_t timeout);
/* Delivers the first @message->size bytes, which may have been lowered since the reserve. */
int sluice_chan_commit(sluice_chan *chan, struct sluice_message *message);
int sluice_chan_abandon(sluice_chan *chan, struct sluice_message *message);
int sluice_chan_acquire(sluice_chan *chan, struct sluice_message *out, int64_t timeout);
int sluice_chan_release(sluice_chan *chan, struct sluice_message *message);

/* @error is NULL for a clean end. The first close wins; a later one does nothing, and gives 0. */
int sluice_chan_close(sluice_chan *chan, const char *error);
/* If this process ends before the channel is closed, the channel fails. A child is not bound. */
int sluice_chan_bind(sluice_chan *chan);

/*
 * A descriptor for poll and epoll, level- or edge-triggered: POLLIN if take would not wait, POLLOUT
 * if put would not. It belongs to the handle. After fork(), the child must ask again.
 */
int sluice_chan_fd(sluice_chan *chan);

struct sluice_chan_stat {
	size_t capacity;
	size_t max_size;
	size_t length;			    /* messages buffered */
	unsigned int flags;		    /* SLUICE_CHAN_STREAM */
	unsigned int participants;	    /* handles that have used the shared ring */
	int closed;			    /* 0, or the error that takers get at the end */
	char reason[SLUICE_MAX_REASON + 1]; /* the text that it was closed with */
};

int sluice_chan_stat(sluice_chan *chan, struct sluice_chan_stat *out);

/* Conditions. A notify reaches those who wait at that moment, and is not remembered. */
typedef struct sluice_cond sluice_cond;

#define SLUICE_MAX_WAITERS 65536
#define SLUICE_COND_ALL 0x1U

/* @flags may have SLUICE_CHAN_LOCAL. Otherwise children share the condition. */
int sluice_cond_create(unsigned int flags, sluice_cond **out);
/* Returns the notifier's @error, and stores its value unless @value is NULL. */
int sluice_cond_wait(sluice_cond *cond, int64_t *value, int64_t timeout);
/* Wakes the longest waiter or, with SLUICE_COND_ALL, all; returns how many. @error: 0 or -errno. */
int sluice_cond_notify(sluice_cond *cond, int64_t value, int error, unsigned int flags);
void sluice_cond_free(sluice_cond *cond);

/* Timers. One fires after @delay, and then every @interval; if that is 0, it closes instead. */
typedef struct sluice_timer sluice_timer;

int sluice_timer_create(int64_t delay, int64_t interval, unsigned int flags, sluice_timer **out);
/* All waiters wake. Returns how often it has fired since a wait last returned; -EPIPE once closed. */
ssize_t sluice_timer_wait(sluice_timer *timer, int64_t timeout);
void sluice_timer_close(sluice_timer *timer);
void sluice_timer_free(sluice_timer *timer);

/* Select: wait for several things, and do exactly one. Make each case with a call below. */
struct sluice_case {
	ssize_t result; /* what the plain call would have returned, if this case was taken */
	/* private */
	const struct sluice_case_ops *ops;
	void *object;
	void *data;
	size_t size;
	uint64_t state[2];
};

#define SLUICE_MAX_CASES 128

struct sluice_case sluice_case_put(sluice_chan *chan, const void *message, size_t size);
struct sluice_case sluice_case_take(sluice_chan *chan, void *buffer, size_t size);
struct sluice_case sluice_case_cond(sluice_cond *cond, int64_t *value);
struct sluice_case sluice_case_timer(sluice_timer *timer);

/*
 * Returns the index of the case taken, chosen at random among those that are ready. A closed
 * channel is ready, with its error as the result. A case that is all zeros is never ready.
 */
int sluice_select(struct sluice_case *cases, size_t count, int64_t timeout);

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

/*
 * Pools: a master, whose id is 1, and worker processes that run its registered functions.
 *
 * A worker starts as a copy of the program as it was in sluice_pool_create(), and runs one call at
 * a time, in the order they came. Under mpirun or srun every rank must get there: rank 0 returns
 * as the master, and the others house workers until the pool ends, then exit. A process that ends
 * or is removed fails its futures and channels with -EOWNERDEAD. A child of fork() has no id, so
 * there the handles of a pool give -ECHILD.
 */
typedef struct sluice_pool sluice_pool;
typedef struct sluice_future sluice_future;
typedef struct sluice_rchan sluice_rchan;

#define SLUICE_ANY 0 /* the worker with the fewest of this process's calls */
#define SLUICE_MASTER 1
#define SLUICE_MAX_WORKERS 1024 /* at one time, in one rank */
#define SLUICE_MAX_VALUE 2000000000U
#define SLUICE_MAX_PASSED 4096 /* futures and channels in one call */

/* What a function is given. The caller may reuse or free all of it once the call is made. */
struct sluice_args {
	const void *data;
	size_t size;
	sluice_future *const *futures;
	size_t nr_futures;
	sluice_rchan *const *chans;
	size_t nr_chans;
};

/* Arguments that are only bytes. NULL stands for none at all. */
#define SLUICE_BYTES(data_, size_) (&(const struct sluice_args){ .data = (data_), .size = (size_) })

/* @args last until the function returns. Their data, like every value, is aligned to 16 bytes. */
struct sluice_call {
	sluice_pool *pool;
	struct sluice_args args;
	int caller;
};

/* @run returns 0, or a negative errno that fails the call. A table ends with a row of zeros. */
struct sluice_function {
	const char *name;
	int (*run)(struct sluice_call *call);
};

/* Sets the call's value, which is otherwise empty. */
int sluice_return(struct sluice_call *call, const void *value, size_t size);
/* The same without a copy: gives room for the value, to be filled in. NULL and errno on failure. */
void *sluice_return_space(struct sluice_call *call, size_t size);
/* Gives the reason for a failure, and returns @error for the function to return. */
int sluice_fail(struct sluice_call *call, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* For create: stay within this process's rank, even under mpirun. */
#define SLUICE_POOL_LOCAL 0x1U

/* The pool starts with no workers. @functions must outlive it. */
int sluice_pool_create(const struct sluice_function *functions, unsigned int flags,
		       sluice_pool **out);
/* Removes every worker, as below, and frees the pool. Its futures and channels fail. */
void sluice_pool_destroy(sluice_pool *pool, int64_t timeout);

/*
 * The MPI whose mpirun or srun started this process: "openmpi" or "mpich", or instead what
 * $SLUICE_MPI says. NULL if none did, or if that says "off".
 */
const char *sluice_launcher(void);
/* How many ranks @pool spans or, for NULL, the next pool would: 1 unless under mpirun or srun. */
int sluice_pool_ranks(const sluice_pool *pool);
/* The rank that houses the process @id: they take turns, so it is (@id - 1) % ranks. */
int sluice_pool_rank_of(const sluice_pool *pool, int id);
int sluice_pool_self(const sluice_pool *pool);

/*
 * Only the master adds, removes and signals. Add returns the first new id: the others follow it,
 * and none is used twice. A @count of 0 means one a CPU or, under mpirun, one a rank.
 */
int sluice_pool_add(sluice_pool *pool, unsigned int count);
/* Lets the worker finish the calls that it has, but kills it after @timeout. */
int sluice_pool_remove(sluice_pool *pool, int id, int64_t timeout);
int sluice_pool_signal(sluice_pool *pool, int id, int signal);
/* Returns how many workers there are, and stores up to @room of their ids, in rising order. */
int sluice_pool_workers(sluice_pool *pool, int *ids, size_t room);

/* Never waits. -ENOENT: no such function; -ESRCH: no such process, or no worker at all. */
int sluice_remotecall(sluice_pool *pool, int where, const char *function,
		      const struct sluice_args *args, sluice_future **out);
/* Call and fetch: returns the value's size, or -EMSGSIZE if that is over @size. */
ssize_t sluice_remotecall_fetch(sluice_pool *pool, int where, const char *function,
				const struct sluice_args *args, void *buffer, size_t size,
				int64_t timeout);
/* Call and forget. If the function fails, the worker says so on its standard error. */
int sluice_remote_do(sluice_pool *pool, int where, const char *function,
		     const struct sluice_args *args);
/* Calls every worker and waits for all. Returns the first error, in the order of their ids. */
int sluice_pool_everywhere(sluice_pool *pool, const char *function, const struct sluice_args *args,
			   int64_t timeout);

/*
 * Calls @function on each input, giving the next to whichever worker is idle, and waits for all.
 * @results gets a future for each, to be freed, even if some failed: the first such error is
 * returned. If a call could not be made, its future and the later ones are NULL.
 */
int sluice_pool_map(sluice_pool *pool, const char *function, const struct iovec *inputs,
		    size_t count, sluice_future **results);
/*
 * Maps, and has the workers join the values with @reduce, which gets two neighbours as its futures
 * and need only be associative. *@out, to be freed, is the result, or the call that failed, or NULL.
 */
int sluice_pool_mapreduce(sluice_pool *pool, const char *map, const char *reduce,
			  const struct iovec *inputs, size_t count, sluice_future **out);

/* Waits until the call has ended, and returns 0 or its error. A timeout of 0 tests it. */
int sluice_future_wait(sluice_future *future, int64_t timeout);
/* Returns the value's size or the call's error. *@value is there until the future is freed. */
ssize_t sluice_future_fetch(sluice_future *future, const void **value, int64_t timeout);
/* Keeps an argument past the end of its call: one more free is then due. Returns @future. */
sluice_future *sluice_future_keep(sluice_future *future);
/* Lets go, and does not stop the call. The value is freed when its last holder lets go or dies. */
void sluice_future_free(sluice_future *future);

/* For select. The first has the result of a wait; the second, the index of one that has ended. */
struct sluice_case sluice_case_future(sluice_future *future);
/* @futures are of one pool, or NULL. */
struct sluice_case sluice_case_futures(sluice_future *const *futures, size_t count);

struct sluice_future_stat {
	int where;   /* the process that runs the call and keeps the value */
	int whence;  /* the process that made the call */
	uint64_t id; /* unique among those of @whence */
	bool ended;
	int error;
	int signal;			    /* that killed the worker, or 0 */
	char reason[SLUICE_MAX_REASON + 1]; /* a sentence, if it failed */
};

void sluice_future_stat(sluice_future *future, struct sluice_future_stat *out);

/*
 * A remote channel lives in the process @where, which serves it even while it runs a call. Any
 * process that it is passed to may use it as a channel, with messages up to SLUICE_MAX_VALUE.
 * Calls are quickest in the process where it lives, so put it with its taker.
 */
int sluice_rchan_create(sluice_pool *pool, int where, size_t capacity, sluice_rchan **out);
int sluice_rchan_put(sluice_rchan *chan, const void *message, size_t size, int64_t timeout);
ssize_t sluice_rchan_take(sluice_rchan *chan, void *buffer, size_t size, int64_t timeout);
/* Waits until there is a message, and returns its size. */
ssize_t sluice_rchan_wait(sluice_rchan *chan, int64_t timeout);
int sluice_rchan_close(sluice_rchan *chan, const char *error);
/* If this process ends while it holds the channel, the channel fails. */
int sluice_rchan_bind(sluice_rchan *chan);
/* Why the channel failed, once a call on this handle has said that it did; otherwise "". */
const char *sluice_rchan_reason(sluice_rchan *chan);
int sluice_rchan_where(const sluice_rchan *chan);
sluice_rchan *sluice_rchan_keep(sluice_rchan *chan);
void sluice_rchan_free(sluice_rchan *chan);

/* What this process has in the pool now, and has sent and received so far. */
struct sluice_pool_stat {
	size_t kept;	       /* futures and channels that live here */
	size_t held;	       /* handles, and requests that await an answer */
	uint64_t shared_bytes; /* of large values, in the whole rank */
	uint64_t sent_bytes;
	uint64_t received_bytes;
};

void sluice_pool_stat(sluice_pool *pool, struct sluice_pool_stat *out);

/* Shared buffers, groups of processes, and the collective operations between them. */

enum sluice_type {
	SLUICE_I8,
	SLUICE_U8,
	SLUICE_I16,
	SLUICE_U16,
	SLUICE_I32,
	SLUICE_U32,
	SLUICE_I64,
	SLUICE_U64,
	SLUICE_F16,
	SLUICE_BF16,
	SLUICE_F32,
	SLUICE_F64,
	SLUICE_NR_TYPES
};

/*
 * Integer sums and products wrap. Floating-point minimum and maximum are those of IEEE 754-2019:
 * -0 is below +0, and any NaN gives the one positive quiet NaN. The bitwise operations take
 * integers only.
 */
enum sluice_op {
	SLUICE_SUM,
	SLUICE_PROD,
	SLUICE_MIN,
	SLUICE_MAX,
	SLUICE_AND,
	SLUICE_OR,
	SLUICE_XOR,
	SLUICE_NR_OPS
};

/*
 * Allocates zeroed, page-aligned memory that peers and kernel tasks can reach.
 *
 * Collectives reduce such buffers where they lie. Each takes a descriptor and whole pages, so
 * allocate a few large ones. As with MAP_SHARED, a child made by fork() shares the bytes.
 */
int sluice_alloc(size_t size, void **out);

/* Frees what sluice_alloc() gave; NULL is allowed. */
void sluice_free(void *buffer);

#define SLUICE_MAX_RANKS 256

/* One rank's handle on a group. Its calls must not overlap, and fail in a forked child (-EPERM). */
typedef struct sluice_group sluice_group;

/*
 * Becomes @rank of the @ranks processes that meet under @name.
 * That has up to 64 bytes, is private to the calling user, and is free again once the group is
 * complete. Waits until every rank has joined. The processes need not be related.
 *
 * Returns 0; -EINVAL if the joiners disagree on @ranks; -EADDRINUSE if @rank is taken; -EACCES if
 * another user poses as rank 0; -EOWNERDEAD if a joiner died meanwhile; -ETIMEDOUT.
 */
int sluice_group_join(const char *name, unsigned int ranks, unsigned int rank, int64_t timeout,
		      sluice_group **out);

/* Leaves the group; peers that still need this rank get -EOWNERDEAD. */
void sluice_group_free(sluice_group *group);

unsigned int sluice_group_rank(const sluice_group *group);
unsigned int sluice_group_size(const sluice_group *group);

enum sluice_algo {
	SLUICE_ALGO_AUTO,
	SLUICE_ALGO_DIRECT,
	SLUICE_ALGO_RING,
	SLUICE_ALGO_BUTTERFLY,
	SLUICE_ALGO_TREE,
	SLUICE_ALGO_RABENSEIFNER,
	SLUICE_ALGO_REDUCE_BCAST,
	SLUICE_NR_ALGOS
};

/* Chooses how sluice_allreduce() works; every rank must choose alike. */
int sluice_group_set_algo(sluice_group *group, enum sluice_algo algo);

/*
 * The collectives. Every rank makes the same calls in the same order. @send and @recv are any
 * memory, of any alignment, and overlap only as each call says. Every rank gets the same bits, and
 * so does every run with the same ranks, count and algorithm.
 *
 * Each returns 0, or:
 *   -EINVAL      an argument is wrong, or the ranks disagree on the call, count, type, operation,
 *                root or algorithm
 *   -EOWNERDEAD  a rank died or left
 *   -ETIMEDOUT   a rank's @timeout ran out, even one of 0
 * An error ends the group: each later call on every rank returns it too.
 */

/* Gives every rank the reduction of all ranks' @send; @recv may be @send. */
int sluice_allreduce(sluice_group *group, const void *send, void *recv, size_t count,
		     enum sluice_type type, enum sluice_op op, int64_t timeout);

/*
 * Begins an allreduce whose steps run as kernel tasks, and returns.
 *
 * It advances with no help from the caller, as far as the first 256 MiB. Until it has been waited
 * for, leave the buffers alone; other calls on the group give -EBUSY. Only a group's first start
 * waits for the other ranks. @recv may not be a mapped disk file (-EFAULT).
 *
 * Returns as sluice_allreduce(); or -ENODEV, which leaves the group as it was, unless every rank
 * may use the module.
 */
int sluice_allreduce_start(sluice_group *group, const void *send, void *recv, size_t count,
			   enum sluice_type type, enum sluice_op op);

/* Waits for its result; after -EAGAIN or -ETIMEDOUT, it still goes on. */
int sluice_allreduce_wait(sluice_group *group, int64_t timeout);

/* As sluice_allreduce(), but only the @recv of @root is used. */
int sluice_reduce(sluice_group *group, const void *send, void *recv, size_t count,
		  enum sluice_type type, enum sluice_op op, unsigned int root, int64_t timeout);

/* Copies the @size bytes in the @buffer of @root to every other rank's. */
int sluice_broadcast(sluice_group *group, void *buffer, size_t size, unsigned int root,
		     int64_t timeout);

/*
 * Reduces one block of @count elements for each rank.
 *
 * @send holds a block for each rank, and rank r receives the reduction of every block r. @recv may
 * be @send, or the caller's own block in it.
 */
int sluice_reduce_scatter(sluice_group *group, const void *send, void *recv, size_t count,
			  enum sluice_type type, enum sluice_op op, int64_t timeout);

/*
 * Gives every rank each rank's @size bytes, in the order of the ranks.
 *
 * @send may be the caller's own block in @recv.
 */
int sluice_allgather(sluice_group *group, const void *send, void *recv, size_t size,
		     int64_t timeout);

/* Waits until every rank has made this call. */
int sluice_barrier(sluice_group *group, int64_t timeout);

/* @dst[i] = @a[i] op @b[i], in this process; @dst may be @a or @b. */
int sluice_reduce_local(void *dst, const void *a, const void *b, size_t count,
			enum sluice_type type, enum sluice_op op);

/*
 * The reduction loops in use: "avx512", "avx2" or "portable".
 *
 * They are the widest that the CPU has, unless $SLUICE_ISA names a narrower one.
 */
const char *sluice_vector_isa(void);

/*
 * Plans. An algorithm is a pure function from ranks and a count to rounds of steps. Each rank has a
 * vector, at first its input and at last the result. In a round it sends ranges of the vector as it
 * was when the round began, then takes in what it was sent, in the order of the steps. A reduction
 * puts the lower rank's operand first. A rank sends a peer at most one range a round.
 */
enum sluice_step_kind {
	SLUICE_STEP_SEND,
	SLUICE_STEP_COPY,
	SLUICE_STEP_REDUCE
};

struct sluice_step {
	enum sluice_step_kind kind;
	unsigned int peer;
	size_t offset, count; /* in elements, the same at both ends; the count is never 0 */
};

struct sluice_plan {
	enum sluice_algo algo; /* not SLUICE_ALGO_AUTO */
	unsigned int ranks;    /* any number from 1 */
	size_t count;
};

/* "auto", "ring" and so on; NULL if @algo is no algorithm. */
const char *sluice_algo_name(enum sluice_algo algo);

unsigned int sluice_plan_rounds(const struct sluice_plan *plan);

/*
 * Lists what @rank does in @round, sends first, and returns how many steps that is. @steps has
 * room for twice the plan's ranks.
 */
unsigned int sluice_plan_steps(const struct sluice_plan *plan, unsigned int rank,
			       unsigned int round, struct sluice_step *steps);

/* A plan on S bytes takes messages * a + moved * S / B + reduced * S * C seconds. */
struct sluice_cost {
	double messages, moved, reduced;
};

/*
 * Costs @algo on @ranks that each send one message and receive one at a time.
 *
 * a is the latency of a message, B the bandwidth of a link, and C the time to reduce one byte.
 */
int sluice_plan_cost(enum sluice_algo algo, unsigned int ranks, struct sluice_cost *cost);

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
