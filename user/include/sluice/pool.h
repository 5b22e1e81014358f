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

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
