// SPDX-License-Identifier: MIT
/*
 * The collectives that the drop-in stands in for. Each decides by what MPI requires to be alike on
 * every rank. The one thing that need not be, the layout of data that is only moved, is settled in
 * the group.
 */
#include <stdio.h>
#include <unistd.h>

#include "coll/group.h"
#include "comm.h"
#include "types.h"

/* In place of an MPI error code, which is never negative. */
#define PASS_ON (-1)

/* One call, as far as it has been judged. */
struct attempt {
	enum collective collective;
	struct comm *comm;
	enum verdict verdict;
	size_t bytes;
	struct arithmetic arithmetic;
};

/*
 * With a root, MPI lets a sender of little data go on without waiting, which a meeting cannot beat.
 * These are the sizes from which sluice was measured to be the faster: on two ranks, and on more.
 */
static const size_t least_bytes[NR_COLLECTIVES][2] = {
	[REDUCE] = { 512, 4096 },
	[BCAST] = { 512, 32768 },
};

static inline void reject_if(struct attempt *attempt, bool condition, enum verdict reason)
{
	if (unlikely(condition) && attempt->verdict == TAKEN)
		attempt->verdict = reason;
}

static inline struct attempt begin(enum collective collective, MPI_Comm handle)
{
	struct attempt attempt = { .collective = collective, .comm = comm_of(handle) };

	if (unlikely(!attempt.comm))
		attempt.verdict = PASS_ARGUMENTS;
	else if (!attempt.comm->patience)
		attempt.verdict = comm_standing(attempt.comm, collective);
	return attempt;
}

static inline void judge_reduction(struct attempt *attempt, MPI_Count count, MPI_Datatype datatype,
				   MPI_Op op)
{
	if (attempt->verdict == TAKEN)
		attempt->verdict = types_arithmetic(datatype, op, &attempt->arithmetic);
	reject_if(attempt, count <= 0, PASS_ARGUMENTS);
	attempt->bytes = count * attempt->arithmetic.size;
}

static inline void judge_root(struct attempt *attempt, int root)
{
	reject_if(attempt, attempt->comm && (root < 0 || root >= attempt->comm->size),
		  PASS_ARGUMENTS);
}

/* Returns whether this rank's data is plain bytes. */
static inline bool judge_data(struct attempt *attempt, MPI_Count count, MPI_Datatype datatype)
{
	bool plain = false;

	if (attempt->verdict == TAKEN && count > 0)
		attempt->bytes = count * types_size(datatype, &plain);
	reject_if(attempt, !attempt->bytes, PASS_ARGUMENTS);
	return plain;
}

/* The last word, after which every rank calls sluice or none does. */
static inline bool taken(struct attempt *attempt)
{
	if (likely(attempt->verdict == TAKEN) &&
	    attempt->bytes < least_bytes[attempt->collective][attempt->comm->size > 2])
		attempt->verdict = PASS_SIZE;
	if (likely(attempt->verdict == TAKEN))
		attempt->verdict = comm_verdict(attempt->comm, attempt->collective);
	return attempt->verdict == TAKEN;
}

static int report(enum collective collective, MPI_Comm handle, int error)
{
	int code = error == -EINVAL ? MPI_ERR_ARG : MPI_ERR_OTHER;

	dprintf(STDERR_FILENO, "sluice: %s: %s\n", collective_names[collective],
		error == -EINVAL ?
			"the ranks disagree on the call, count, type, operation or root, "
			"or a buffer is null" :
		error == -EOWNERDEAD ? "a rank has died, or has freed the communicator" :
				       strerror(-error));
	PMPI_Comm_call_errhandler(handle, code);
	return code;
}

/* @error is that of sluice's call, if it was made. */
static inline int end(struct attempt *attempt, int error)
{
	reject_if(attempt, error == -ENOTSUP, PASS_TYPE);
	if (unlikely(stats_wanted))
		stats_count(attempt->collective, attempt->verdict, attempt->bytes);
	if (attempt->verdict != TAKEN)
		return PASS_ON;
	return unlikely(error) ? report(attempt->collective, attempt->comm->handle, error) :
				 MPI_SUCCESS;
}

static inline int allreduce(const void *send, void *recv, MPI_Count count, MPI_Datatype datatype,
			    MPI_Op op, MPI_Comm handle)
{
	struct attempt attempt = begin(ALLREDUCE, handle);
	const struct arithmetic *how = &attempt.arithmetic;
	int error;

	judge_reduction(&attempt, count, datatype, op);
	if (!taken(&attempt))
		return end(&attempt, 0);
	send = send == MPI_IN_PLACE ? recv : send;
	count *= how->parts;
	if (unlikely(attempt.comm->span))
		error = span_allreduce(
			attempt.comm->span,
			&(struct reduction){ send, recv, count, how->type, how->op });
	else
		error = sluice_allreduce(attempt.comm->group, send, recv, count, how->type, how->op,
					 SLUICE_FOREVER);
	return end(&attempt, error);
}

static int reduce(const void *send, void *recv, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
		  int root, MPI_Comm handle)
{
	struct attempt attempt = begin(REDUCE, handle);
	const struct arithmetic *how = &attempt.arithmetic;
	int error = 0;

	judge_reduction(&attempt, count, datatype, op);
	judge_root(&attempt, root);
	if (taken(&attempt))
		error = sluice_reduce(attempt.comm->group, send == MPI_IN_PLACE ? recv : send, recv,
				      count * how->parts, how->type, how->op, root, SLUICE_FOREVER);
	return end(&attempt, error);
}

static int scatter_blocks(struct attempt *attempt, const void *send, void *recv, MPI_Count count,
			  MPI_Datatype datatype, MPI_Op op)
{
	const struct arithmetic *how = &attempt->arithmetic;
	int error = 0;

	judge_reduction(attempt, count, datatype, op);
	if (taken(attempt))
		error = sluice_reduce_scatter(
			attempt->comm->group, send == MPI_IN_PLACE ? recv : send, recv,
			count * how->parts, how->type, how->op, SLUICE_FOREVER);
	return end(attempt, error);
}

static int reduce_scatter_block(const void *send, void *recv, MPI_Count count,
				MPI_Datatype datatype, MPI_Op op, MPI_Comm handle)
{
	struct attempt attempt = begin(REDUCE_SCATTER, handle);

	return scatter_blocks(&attempt, send, recv, count, datatype, op);
}

static int bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm handle)
{
	struct attempt attempt = begin(BCAST, handle);
	bool plain = judge_data(&attempt, count, datatype);
	int error = 0;

	judge_root(&attempt, root);
	if (taken(&attempt))
		error = plain ? sluice_broadcast(attempt.comm->group, buffer, attempt.bytes, root,
						 SLUICE_FOREVER) :
				coll_decline(attempt.comm->group);
	return end(&attempt, error);
}

static int allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		     MPI_Count count, MPI_Datatype datatype, MPI_Comm handle)
{
	struct attempt attempt = begin(ALLGATHER, handle);
	bool plain = judge_data(&attempt, count, datatype);
	int error;

	if (!taken(&attempt))
		return end(&attempt, 0);
	if (send == MPI_IN_PLACE)
		send = (char *)recv + attempt.comm->rank * attempt.bytes;
	else if (plain && send_count * types_size(send_type, &plain) != attempt.bytes)
		plain = false;
	error = plain ? sluice_allgather(attempt.comm->group, send, recv, attempt.bytes,
					 SLUICE_FOREVER) :
			coll_decline(attempt.comm->group);
	return end(&attempt, error);
}

static int barrier(MPI_Comm handle)
{
	struct attempt attempt = begin(BARRIER, handle);

	return end(&attempt,
		   taken(&attempt) ? sluice_barrier(attempt.comm->group, SLUICE_FOREVER) : 0);
}

/* Defines MPI_@name, which tries @function and otherwise makes the same call on PMPI_@name. */
#define WRAP(name, function, parameters, arguments)                      \
	__attribute__((visibility("default"))) int MPI_##name parameters \
	{                                                                \
		int code = function arguments;                           \
                                                                         \
		return code == PASS_ON ? PMPI_##name arguments : code;   \
	}

/* MPI 4 has each call twice: with int counts, and with MPI_Count under a @suffix. */
#define WRAP_ALL(suffix, count_t)                                                                  \
	static int reduce_scatter##suffix(const void *send, void *recv, const count_t *counts,     \
					  MPI_Datatype type, MPI_Op op, MPI_Comm comm)             \
	{                                                                                          \
		struct attempt attempt = begin(REDUCE_SCATTER, comm);                              \
                                                                                                   \
		reject_if(&attempt, !counts, PASS_ARGUMENTS);                                      \
		for (int i = 1; attempt.verdict == TAKEN && i < attempt.comm->size; i++)           \
			reject_if(&attempt, counts[i] != counts[0], PASS_UNEVEN);                  \
		return scatter_blocks(&attempt, send, recv, counts ? counts[0] : 0, type, op);     \
	}                                                                                          \
	WRAP(Reduce_scatter##suffix, reduce_scatter##suffix,                                       \
	     (const void *send, void *recv, const count_t counts[], MPI_Datatype type, MPI_Op op,  \
	      MPI_Comm comm),                                                                      \
	     (send, recv, counts, type, op, comm))                                                 \
	WRAP(Reduce_scatter_block##suffix, reduce_scatter_block,                                   \
	     (const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op,           \
	      MPI_Comm comm),                                                                      \
	     (send, recv, count, type, op, comm))                                                  \
	WRAP(Allreduce##suffix, allreduce,                                                         \
	     (const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op,           \
	      MPI_Comm comm),                                                                      \
	     (send, recv, count, type, op, comm))                                                  \
	WRAP(Reduce##suffix, reduce,                                                               \
	     (const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op, int root, \
	      MPI_Comm comm),                                                                      \
	     (send, recv, count, type, op, root, comm))                                            \
	WRAP(Bcast##suffix, bcast,                                                                 \
	     (void *buffer, count_t count, MPI_Datatype type, int root, MPI_Comm comm),            \
	     (buffer, count, type, root, comm))                                                    \
	WRAP(Allgather##suffix, allgather,                                                         \
	     (const void *send, count_t send_count, MPI_Datatype send_type, void *recv,            \
	      count_t count, MPI_Datatype type, MPI_Comm comm),                                    \
	     (send, send_count, send_type, recv, count, type, comm))

/* clang-format off */
WRAP(Barrier, barrier, (MPI_Comm comm), (comm))
WRAP_ALL(, int)
#if MPI_VERSION >= 4
WRAP_ALL(_c, MPI_Count)
#endif
/* clang-format on */
