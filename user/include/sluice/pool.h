/* SPDX-License-Identifier: MIT */
/* A part of <sluice.h>. */
#ifndef SLUICE_API_POOL_H
#define SLUICE_API_POOL_H

#include "chan.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * Pools: a master, whose id is 1, and worker processes that run its registered functions.
 *
 * A worker starts as a copy of the program as it was in sluice_pool_create(), and runs one call at
 * a time, in the order they came. Under mpirun or srun every rank must get there: rank 0 returns
 * as the master, and the others run workers until the pool ends, then exit. A process that ends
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
#ifdef __cplusplus
#define SLUICE_BYTES(data_, size_)                 \
	(&static_cast<const struct sluice_args &>( \
		sluice_args{ (data_), static_cast<size_t>(size_), nullptr, 0, nullptr, 0 }))
#else
#define SLUICE_BYTES(data_, size_) (&(const struct sluice_args){ .data = (data_), .size = (size_) })
#endif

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

/* Sets the value of a call, which is otherwise empty. */
int sluice_return(struct sluice_call *call, const void *value, size_t size);

/*
 * Gives room for the value of a call, to be filled in.
 *
 * This saves the copy that sluice_return() makes. Returns NULL and sets errno on failure.
 */
void *sluice_return_space(struct sluice_call *call, size_t size);

/* Sets the reason for the failure of a call. Returns @error, for the function to return. */
int sluice_fail(struct sluice_call *call, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* For create: stay within this process's rank, even under mpirun. */
#define SLUICE_POOL_LOCAL 0x1U

/*
 * Makes a pool with no workers.
 *
 * @functions must outlive it. Each worker gets its own stream from random(), rand() and drand48(),
 * which depends only on their state now, on its id, and on how many pools this process has made.
 * The idle threads of GNU's OpenMP are ended first, as by omp_pause_resource(), so that workers can
 * use OpenMP too.
 */
int sluice_pool_create(const struct sluice_function *functions, unsigned int flags,
		       sluice_pool **out);

/*
 * Removes every worker and frees the pool.
 *
 * @timeout is as for sluice_pool_remove(). Futures that were not fetched, and channels, fail.
 */
void sluice_pool_destroy(sluice_pool *pool, int64_t timeout);

/*
 * Names the MPI whose mpirun or srun started this process.
 *
 * That is "openmpi" or "mpich", or instead what $SLUICE_MPI says. NULL if none did, or if that says
 * "off".
 */
const char *sluice_launcher(void);

/*
 * Returns how many ranks a pool spans.
 *
 * That is 1 unless under mpirun or srun. With a NULL @pool, it is how many the next pool would.
 */
int sluice_pool_ranks(const sluice_pool *pool);

/* Returns the rank that a process runs in. Ranks take turns, so it is (@id - 1) % ranks. */
int sluice_pool_rank_of(const sluice_pool *pool, int id);

/* Returns the id of the calling process. */
int sluice_pool_self(const sluice_pool *pool);

/*
 * Starts @count workers.
 *
 * Returns the first new id: the others follow it, and none is used twice. A @count of 0 means one a
 * CPU or, under mpirun, one a rank. Only the master may add, remove and signal.
 */
int sluice_pool_add(sluice_pool *pool, unsigned int count);

/* Ends a worker. It may finish the calls that it has, but is killed after @timeout. */
int sluice_pool_remove(sluice_pool *pool, int id, int64_t timeout);

/* Sends a signal to a worker, in whichever rank. */
int sluice_pool_signal(sluice_pool *pool, int id, int signal);

/* Lists the workers. Returns how many there are, and stores up to @room ids, in rising order. */
int sluice_pool_workers(sluice_pool *pool, int *ids, size_t room);

/*
 * Calls a function in the process @where, and gives a future for its value.
 *
 * Never waits. -ENOENT: no such function; -ESRCH: no such process, or no worker at all.
 */
int sluice_remotecall(sluice_pool *pool, int where, const char *function,
		      const struct sluice_args *args, sluice_future **out);

/*
 * Calls a function, and waits for its value.
 *
 * Returns the value's size, or -EMSGSIZE if that is over @size.
 */
ssize_t sluice_remotecall_fetch(sluice_pool *pool, int where, const char *function,
				const struct sluice_args *args, void *buffer, size_t size,
				int64_t timeout);

/* Calls a function, and forgets the call. A failure is printed on the worker's standard error. */
int sluice_remote_do(sluice_pool *pool, int where, const char *function,
		     const struct sluice_args *args);

/*
 * Calls a function on every worker, and waits for all.
 *
 * Returns the first error, in the order of their ids. The master's calls are repeated on a worker
 * that a map starts in place of a dead one.
 */
int sluice_pool_everywhere(sluice_pool *pool, const char *function, const struct sluice_args *args,
			   int64_t timeout);

/*
 * Calls a function on each input, and waits for all.
 *
 * The next input goes to whichever worker is idle. @results gets a future for each, to be freed,
 * even if some failed: the first such error is returned. If a call could not be made, its future
 * and the later ones are NULL.
 *
 * A worker that dies fails only the input that it had. The values of the others are already in the
 * caller's process, and a new worker takes its place, once it has run the calls of
 * sluice_pool_everywhere() that the dead one ran. If those cannot be repeated, the remaining
 * workers go on without it.
 */
int sluice_pool_map(sluice_pool *pool, const char *function, const struct iovec *inputs,
		    size_t count, sluice_future **results);

/*
 * Maps, and has the workers join the values.
 *
 * @reduce gets two neighbours as its futures, and need only be associative. *@out, to be freed, is
 * the result, or the call that failed, or NULL. A dead worker is replaced as in sluice_pool_map().
 */
int sluice_pool_mapreduce(sluice_pool *pool, const char *map, const char *reduce,
			  const struct iovec *inputs, size_t count, sluice_future **out);

/* Waits until a call has ended. Returns 0 or its error. A timeout of 0 tests it. */
int sluice_future_wait(sluice_future *future, int64_t timeout);

/*
 * Waits for the value of a call.
 *
 * Returns the value's size or the call's error. *@value is valid until the future is freed.
 */
ssize_t sluice_future_fetch(sluice_future *future, const void **value, int64_t timeout);

/*
 * Keeps a future past the end of the call that it was passed to.
 *
 * One more sluice_future_free() is then due. Returns @future.
 */
sluice_future *sluice_future_keep(sluice_future *future);

/*
 * Frees a future, and does not stop its call.
 *
 * The value is freed when its last holder frees it or dies.
 */
void sluice_future_free(sluice_future *future);

/* Makes a select case that waits for a call. Its result is that of sluice_future_wait(). */
struct sluice_case sluice_case_future(sluice_future *future);

/*
 * Makes a select case that waits for any of several calls.
 *
 * Its result is the index of one that has ended. Each of @futures is NULL or of the same pool.
 */
struct sluice_case sluice_case_futures(sluice_future *const *futures, size_t count);

struct sluice_future_stat {
	int where;   /* the process that runs the call */
	int whence;  /* the process that made the call */
	uint64_t id; /* unique among those of @whence */
	bool ended;
	int error;
	int signal;			    /* that killed the worker, or 0 */
	char reason[SLUICE_MAX_REASON + 1]; /* a sentence, if it failed */
};

/* Describes a future, without waiting. */
void sluice_future_stat(sluice_future *future, struct sluice_future_stat *out);

/*
 * Makes a remote channel in the process @where.
 *
 * That process serves it even while it runs a call. Any process that it is passed to may use it as
 * a channel, with messages up to SLUICE_MAX_VALUE. Operations are quickest in the process where it
 * lives, so put it with its taker. Only that process knows whether an operation has happened, so
 * one that times out still waits for its word, even while it is stopped.
 */
int sluice_rchan_create(sluice_pool *pool, int where, size_t capacity, sluice_rchan **out);

/* Puts a message in a remote channel, as sluice_chan_put() does. */
int sluice_rchan_put(sluice_rchan *chan, const void *message, size_t size, int64_t timeout);

/* Takes the oldest message of a remote channel, as sluice_chan_take() does. */
ssize_t sluice_rchan_take(sluice_rchan *chan, void *buffer, size_t size, int64_t timeout);

/* Waits until a remote channel has a message, and returns its size. */
ssize_t sluice_rchan_wait(sluice_rchan *chan, int64_t timeout);

/* Closes a remote channel, as sluice_chan_close() does. */
int sluice_rchan_close(sluice_rchan *chan, const char *error);

/* Makes a remote channel fail if this process ends while it holds the channel. */
int sluice_rchan_bind(sluice_rchan *chan);

/*
 * Returns why a remote channel failed.
 *
 * That is "" until a call on this handle has said that it did.
 */
const char *sluice_rchan_reason(sluice_rchan *chan);

/* Returns the id of the process where a remote channel lives. */
int sluice_rchan_where(const sluice_rchan *chan);

/*
 * Keeps a remote channel past the end of the call that it was passed to.
 *
 * One more sluice_rchan_free() is then due. Returns @chan.
 */
sluice_rchan *sluice_rchan_keep(sluice_rchan *chan);

/* Frees a handle. The channel is freed with its last one. */
void sluice_rchan_free(sluice_rchan *chan);

/* Makes a select case that takes from a remote channel. */
struct sluice_case sluice_case_rchan_take(sluice_rchan *chan, void *buffer, size_t size);

/* Makes a select case that puts in a remote channel. Its result is -EINVAL at capacity 0. */
struct sluice_case sluice_case_rchan_put(sluice_rchan *chan, const void *message, size_t size);

/* What this process has in the pool now, and has sent and received so far. */
struct sluice_pool_stat {
	size_t kept;	       /* futures and channels that live here */
	size_t held;	       /* handles, and requests that await an answer */
	uint64_t shared_bytes; /* of large values, in the whole rank */
	uint64_t sent_bytes;
	uint64_t received_bytes;
};

/* Describes this process's part in a pool. */
void sluice_pool_stat(sluice_pool *pool, struct sluice_pool_stat *out);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
