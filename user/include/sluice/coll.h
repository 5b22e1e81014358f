/* SPDX-License-Identifier: MIT */
/* A part of <sluice.h>. */
#ifndef SLUICE_API_COLL_H
#define SLUICE_API_COLL_H

#include <sys/uio.h>

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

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
 * -0 is below +0, and any NaN gives the one positive quiet NaN. The bitwise and the logical
 * operations take integers only. A lone operand is copied as it is.
 */
enum sluice_op {
	SLUICE_SUM,
	SLUICE_PROD,
	SLUICE_MIN,
	SLUICE_MAX,
	SLUICE_AND,
	SLUICE_OR,
	SLUICE_XOR,
	/* Logical: any value but 0 is true, and the result is 0 or 1. */
	SLUICE_LAND,
	SLUICE_LOR,
	SLUICE_LXOR,
	/* The sum, divided by the number of ranks. Integers round toward 0. */
	SLUICE_AVG,
	/*
	 * An element is a `struct { TYPE value; int32_t index; }`. The least or greatest value wins,
	 * or any NaN. Among equals the lowest index does, and -0 equals +0.
	 */
	SLUICE_MINLOC,
	SLUICE_MAXLOC,
	SLUICE_NR_OPS
};

/* Gives the bytes in a value of @type, or 0 if that is no type. */
unsigned int sluice_type_size(enum sluice_type type);

/* Gives the bytes in an element that @op reduces, or 0 if @op is not defined on @type. */
unsigned int sluice_element_size(enum sluice_type type, enum sluice_op op);

/* Names a type: "i8", "bf16" and so on, or NULL if @type is none. */
const char *sluice_type_name(enum sluice_type type);

/* Names an operation: "sum", "minloc" and so on, or NULL if @op is none. */
const char *sluice_op_name(enum sluice_op op);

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

/* One rank's handle on a group. Any thread may use it, but no forked child (-EPERM). */
typedef struct sluice_group sluice_group;

/*
 * Becomes @rank of the @ranks processes that meet under @name.
 *
 * That has up to 64 bytes, is private to the calling user, and is free again once the group is
 * complete. Waits until every rank has joined. The processes need not be related.
 *
 * Returns 0; -EINVAL if the joiners disagree on @ranks; -EADDRINUSE if @rank is taken; -EACCES if
 * another user poses as rank 0; -EOWNERDEAD if a joiner died meanwhile; -ETIMEDOUT.
 */
int sluice_group_join(const char *name, unsigned int ranks, unsigned int rank, int64_t timeout,
		      sluice_group **out);

/*
 * A rank waits only for the data that it needs, as in MPI. So one that only sends a little may run
 * over 100 calls or 170 KiB ahead, and learns of a disagreement at a later call. The receiver of a
 * broadcast, gather, scatter or uneven all-to-all may have more room than is sent. Every rank
 * must choose alike.
 */
#define SLUICE_GROUP_EAGER (1U << 0)
/* A wait sleeps after 50 us, not 1 ms, which leaves the CPU to the program's other threads. */
#define SLUICE_GROUP_SLEEP (1U << 1)

/* Both functions are optional, and are called only on a thread that waits in a call of its own. */
struct sluice_group_options {
	size_t size; /* of this struct */
	unsigned int flags;
	/* Called again and again during a wait, which then never sleeps. */
	void (*progress)(void *context);
	/* Asked after a signal handler, and every 50 ms of a wait. True ends the wait with -EINTR. */
	bool (*interrupted)(void *context);
	void *context;
};

/* As sluice_group_join(), with @options for the join and for the group. */
int sluice_group_join_with(const char *name, unsigned int ranks, unsigned int rank, int64_t timeout,
			   const struct sluice_group_options *options, sluice_group **out);

/* Replaces a group's options, while this rank has no call in progress. */
int sluice_group_configure(sluice_group *group, const struct sluice_group_options *options);

/*
 * Lets sluice_group_probe() find this process under @name.
 *
 * Returns a descriptor, to close when that is no longer wanted; or -EADDRINUSE.
 */
int sluice_group_announce(const char *name);

/* Gives 1 if the process that announced @name can join a group with this one, and else 0. */
int sluice_group_probe(const char *name);

/*
 * Leaves the group; peers that still need this rank get -EOWNERDEAD.
 *
 * No other thread may be in a call on it. Started calls that are pending end with -ECANCELED, and
 * so does the group.
 */
void sluice_group_free(sluice_group *group);

/* Ends the group, from any thread: the calls of every rank give -ECANCELED. */
void sluice_group_abort(sluice_group *group);

/*
 * Says why the group has ended, or gives NULL if it has not.
 *
 * Every rank gets the same sentence, such as "rank 2 died". It lasts as long as the handle.
 */
const char *sluice_group_error(sluice_group *group);

/* Gives the caller's rank. */
unsigned int sluice_group_rank(const sluice_group *group);

/* Gives the number of ranks. */
unsigned int sluice_group_size(const sluice_group *group);

/* Gives the nanoseconds that collectives have waited for other ranks, beyond about 1 us each. */
int64_t sluice_group_waited(const sluice_group *group);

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
 * so does every run with the same ranks and algorithm; a plan's depend on the count too.
 *
 * Each returns 0, or:
 * - -EINVAL if an argument is wrong, or the ranks disagree on the call, count, type, operation,
 *   root or algorithm
 * - -EOWNERDEAD if a rank died or left
 * - -ETIMEDOUT if a rank's @timeout ran out, even one of 0
 * - -ECANCELED or -EINTR if a rank gave up
 *
 * An error ends the group: each later call on every rank returns it too, and sluice_group_error()
 * says more.
 */

/* Gives every rank the reduction of all ranks' @send; @recv may be @send. */
int sluice_allreduce(sluice_group *group, const void *send, void *recv, size_t count,
		     enum sluice_type type, enum sluice_op op, int64_t timeout);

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

/* As sluice_allgather(), but only the @recv of @root is used. */
int sluice_gather(sluice_group *group, const void *send, void *recv, size_t size, unsigned int root,
		  int64_t timeout);

/*
 * Gives rank r block r of the @send of @root. Each block has @size bytes.
 *
 * The root's @recv may be its own block in @send.
 */
int sluice_scatter(sluice_group *group, const void *send, void *recv, size_t size,
		   unsigned int root, int64_t timeout);

/*
 * Sends block r of @send to rank r, and receives block r of @recv from it.
 *
 * Each block has @size bytes. @recv may be @send.
 */
int sluice_alltoall(sluice_group *group, const void *send, void *recv, size_t size,
		    int64_t timeout);

/* Gives rank r the reduction of the @send of ranks 0 to r; @recv may be @send. */
int sluice_scan(sluice_group *group, const void *send, void *recv, size_t count,
		enum sluice_type type, enum sluice_op op, int64_t timeout);

/* As sluice_scan(), but without the caller's own @send. The @recv of rank 0 is not used. */
int sluice_exscan(sluice_group *group, const void *send, void *recv, size_t count,
		  enum sluice_type type, enum sluice_op op, int64_t timeout);

/* Waits until every rank has made this call. */
int sluice_barrier(sluice_group *group, int64_t timeout);

/*
 * Messages between two ranks are independent of the collectives, and fail as those do. A receive
 * takes the earliest message that has its sender and its tag. A rank may send to itself.
 */

#define SLUICE_ANY_RANK (~0U)
#define SLUICE_ANY_TAG (-1)

struct sluice_received {
	unsigned int rank;
	int tag;
	size_t size; /* in bytes */
};

/*
 * Sends @size bytes to @rank, with a @tag of 0 or more.
 *
 * Returns once @data may be changed. For a short message that is usually at once, and for a long
 * one only after a receive has matched it.
 */
int sluice_group_send(sluice_group *group, const void *data, size_t size, unsigned int rank,
		      int tag, int64_t timeout);

/*
 * Receives a message of up to @room bytes from @rank, with @tag; a longer one gives -EMSGSIZE.
 *
 * @received may be NULL. With SLUICE_ANY_RANK it fails once any rank has died, or all have left.
 */
int sluice_group_recv(sluice_group *group, void *buffer, size_t room, unsigned int rank, int tag,
		      struct sluice_received *received, int64_t timeout);

enum sluice_call_kind {
	SLUICE_CALL_BARRIER,
	SLUICE_CALL_ALLREDUCE,
	SLUICE_CALL_REDUCE,
	SLUICE_CALL_REDUCE_SCATTER,
	SLUICE_CALL_SCAN,
	SLUICE_CALL_EXSCAN,
	SLUICE_CALL_BROADCAST,
	SLUICE_CALL_ALLGATHER,
	SLUICE_CALL_GATHER,
	SLUICE_CALL_SCATTER,
	SLUICE_CALL_ALLTOALL,
	SLUICE_CALL_SEND,
	SLUICE_CALL_RECV,
	SLUICE_NR_CALLS
};

/* Names a kind of call: "allreduce" and so on, or NULL if @kind is none. */
const char *sluice_call_name(enum sluice_call_kind kind);

/* The blocks differ in size, which their lists give. Every rank sets this. */
#define SLUICE_CALL_UNEVEN (1U << 0)
/* The block that the caller sends to itself is already where it belongs. */
#define SLUICE_CALL_KEEP_OWN (1U << 1)

/* Any call on a group. Fields that it has no use for may be 0. */
struct sluice_group_call {
	size_t size; /* of this struct */
	enum sluice_call_kind kind;
	unsigned int flags;
	const void *send; /* a broadcast's root reads this, and the others write @recv */
	void *recv;
	size_t count; /* elements in the vector or in a block; if uneven, in the caller's own */
	enum sluice_type type; /* 0 counts bytes */
	enum sluice_op op;
	unsigned int root; /* or the peer of a send or receive */
	int tag;
	/* In place of a buffer with a block for each rank: where each lies, and its bytes. */
	const struct iovec *send_blocks, *recv_blocks;
	/*
	 * In place of addresses, in a collective that does not reduce: these copy @bytes, at @offset
	 * in the block for or from @rank. A single block has the caller's rank. The offsets of a block
	 * rise, and are multiples of 16. Each rank chooses for itself.
	 */
	void (*pack)(void *context, unsigned int rank, size_t offset, void *to, size_t bytes);
	void (*unpack)(void *context, unsigned int rank, size_t offset, const void *from,
		       size_t bytes);
	/*
	 * Called once when a started call ends, on any thread, and before a wait for it returns. It
	 * may start calls, but must neither wait for one nor free the group.
	 */
	void (*done)(void *context, int error);
	void *context;
	struct sluice_received *received;
};

/* Makes the collective, send or receive that @call describes. */
int sluice_group_run(sluice_group *group, const struct sluice_group_call *call, int64_t timeout);

typedef struct sluice_request sluice_request;

/*
 * Begins a call, which a thread of the library then advances.
 *
 * Any number may be pending. Collectives run in the order in which they were started or made. @call
 * and its lists are copied; leave its buffers alone until it ends. @timeout bounds the call itself.
 * @out may be NULL. After an error, `done` is not called.
 */
int sluice_group_start(sluice_group *group, const struct sluice_group_call *call, int64_t timeout,
		       sluice_request **out);

/*
 * Waits for a started call, and gives its result.
 *
 * Gives -EINPROGRESS if @timeout runs out first, and -EINTR if the group's options interrupt it.
 * The call then goes on.
 */
int sluice_request_wait(sluice_request *request, int64_t timeout);

/* Frees the handle, at any time. A call that is pending goes on. NULL is allowed. */
void sluice_request_free(sluice_request *request);

/*
 * Begins an allreduce, whose steps run as kernel tasks if every rank may use the module.
 *
 * Otherwise it is as sluice_group_start(). Tasks advance with no help from the caller, as far as
 * the first 256 MiB, and their @recv may not be a mapped disk file (-EFAULT). Until it has been
 * waited for, leave the buffers alone; other collectives may give -EBUSY. Only a group's first
 * start waits for the other ranks.
 */
int sluice_allreduce_start(sluice_group *group, const void *send, void *recv, size_t count,
			   enum sluice_type type, enum sluice_op op);

/* Waits for the result of sluice_allreduce_start(); after -EAGAIN or -ETIMEDOUT, it goes on. */
int sluice_allreduce_wait(sluice_group *group, int64_t timeout);

/* Reduces two vectors in this process: `dst[i] = a[i] op b[i]`. @dst may be @a or @b. */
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

/* Counts the rounds of a plan. */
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

#define SLUICE_MAX_STREAMS 4

/* The caller's way between machines. Its functions return 0 or -errno, unless they say otherwise. */
struct sluice_network {
	size_t size; /* of this struct */
	unsigned int machines, machine;
	/* Each rank below @lanes has a link to the same rank of every other machine. */
	unsigned int lanes;
	/* How many series of messages a link keeps apart, as by tags: 1 to SLUICE_MAX_STREAMS. */
	unsigned int streams;
	/* These begin a transfer of up to 1 GiB. In each round the sends come first. */
	int (*send)(void *context, unsigned int stream, unsigned int machine, const void *data,
		    size_t bytes);
	int (*recv)(void *context, unsigned int stream, unsigned int machine, void *data,
		    size_t bytes);
	/* 1 if all that was begun on @stream has ended, or with @wait once it has; else 0. */
	int (*complete)(void *context, unsigned int stream, bool wait);
	void *context;
};

/* A group on each of several machines, and a network between them. For one thread at a time. */
typedef struct sluice_cluster sluice_cluster;

/*
 * Makes this rank's handle on a cluster, and waits for nobody.
 *
 * @group has this machine's ranks; or it is NULL on every machine, if each has one. All ranks give
 * the same machines, lanes and streams.
 */
int sluice_cluster_create(sluice_group *group, const struct sluice_network *network,
			  sluice_cluster **out);

/*
 * As sluice_allreduce(), over all machines, with @algo between them.
 *
 * @op may not be SLUICE_AVG. @timeout bounds only the waits inside the machine. An error ends the
 * machine's group.
 */
int sluice_cluster_allreduce(sluice_cluster *cluster, const void *send, void *recv, size_t count,
			     enum sluice_type type, enum sluice_op op, enum sluice_algo algo,
			     int64_t timeout);

/* Frees the handle, and leaves the group to the caller. NULL is allowed. */
void sluice_cluster_free(sluice_cluster *cluster);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
