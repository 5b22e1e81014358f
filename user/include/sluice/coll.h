/* SPDX-License-Identifier: MIT */
/* A part of <sluice.h>. */
#ifndef SLUICE_API_COLL_H
#define SLUICE_API_COLL_H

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

/* Gives the caller's rank in the group, from 0. */
unsigned int sluice_group_rank(const sluice_group *group);

/* Counts the group's ranks. */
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

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
