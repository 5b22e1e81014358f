/* SPDX-License-Identifier: MIT */
/* The table of the MPI calls that the drop-in defines. */
#ifndef SLUICE_MPI_ENTRIES_H
#define SLUICE_MPI_ENTRIES_H

#include "abi.h"

/*
 * X(role, C name, Fortran name, number of parameters, parameters...). The role is one of:
 *   COLLECTIVE  sluice may take it
 *   COUNTED     likewise, and MPI 4 gives it a form with 64-bit counts
 *   OBSERVED    always passed on; defined so that it can be timed, or for its effect on handles
 * A reduction's count and type are listed as those of its result.
 */
/* clang-format off */
#define MPI_ENTRIES(X) \
	X(COLLECTIVE, Barrier, barrier, 1, COMM) \
	X(COUNTED, Allreduce, allreduce, 6, SEND, RECV, RECV_COUNT, RECV_TYPE, OP, COMM) \
	X(COUNTED, Reduce, reduce, 7, SEND, RECV, RECV_COUNT, RECV_TYPE, OP, ROOT, COMM) \
	X(COUNTED, Reduce_scatter, reduce_scatter, 6, \
	  SEND, RECV, RECV_COUNTS, RECV_TYPE, OP, COMM) \
	X(COUNTED, Reduce_scatter_block, reduce_scatter_block, 6, \
	  SEND, RECV, RECV_COUNT, RECV_TYPE, OP, COMM) \
	X(COUNTED, Scan, scan, 6, SEND, RECV, RECV_COUNT, RECV_TYPE, OP, COMM) \
	X(COUNTED, Exscan, exscan, 6, SEND, RECV, RECV_COUNT, RECV_TYPE, OP, COMM) \
	X(COUNTED, Bcast, bcast, 5, RECV, RECV_COUNT, RECV_TYPE, ROOT, COMM) \
	X(COUNTED, Allgather, allgather, 7, SEND_ALIKE, RECV_ALIKE, COMM) \
	X(COUNTED, Allgatherv, allgatherv, 8, SEND_ALIKE, RECV_VARIED, RECV_TYPE, COMM) \
	X(COUNTED, Gather, gather, 8, SEND_ALIKE, RECV_ALIKE, ROOT, COMM) \
	X(COUNTED, Gatherv, gatherv, 9, SEND_ALIKE, RECV_VARIED, RECV_TYPE, ROOT, COMM) \
	X(COUNTED, Scatter, scatter, 8, SEND_ALIKE, RECV_ALIKE, ROOT, COMM) \
	X(COUNTED, Scatterv, scatterv, 9, SEND_VARIED, SEND_TYPE, RECV_ALIKE, ROOT, COMM) \
	X(COUNTED, Alltoall, alltoall, 7, SEND_ALIKE, RECV_ALIKE, COMM) \
	X(COUNTED, Alltoallv, alltoallv, 9, SEND_VARIED, SEND_TYPE, RECV_VARIED, RECV_TYPE, COMM) \
	X(COUNTED, Alltoallw, alltoallw, 9, SEND_VARIED, SEND_TYPES, RECV_VARIED, RECV_TYPES, COMM) \
	X(OBSERVED, Send, send, 6) \
	X(OBSERVED, Ssend, ssend, 6) \
	X(OBSERVED, Rsend, rsend, 6) \
	X(OBSERVED, Recv, recv, 7) \
	X(OBSERVED, Sendrecv, sendrecv, 12) \
	X(OBSERVED, Sendrecv_replace, sendrecv_replace, 9) \
	X(OBSERVED, Isend, isend, 7) \
	X(OBSERVED, Issend, issend, 7) \
	X(OBSERVED, Irecv, irecv, 7) \
	X(OBSERVED, Start, start, 1) \
	X(OBSERVED, Startall, startall, 2) \
	X(OBSERVED, Probe, probe, 4) \
	X(OBSERVED, Iprobe, iprobe, 5) \
	X(OBSERVED, Mprobe, mprobe, 5) \
	X(OBSERVED, Mrecv, mrecv, 5) \
	X(OBSERVED, Wait, wait, 2) \
	X(OBSERVED, Waitall, waitall, 3) \
	X(OBSERVED, Waitany, waitany, 4) \
	X(OBSERVED, Waitsome, waitsome, 5) \
	X(OBSERVED, Test, test, 3) \
	X(OBSERVED, Testall, testall, 4) \
	X(OBSERVED, Testany, testany, 5) \
	X(OBSERVED, Testsome, testsome, 5) \
	X(OBSERVED, Ibarrier, ibarrier, 2) \
	X(OBSERVED, Ibcast, ibcast, 6) \
	X(OBSERVED, Iallreduce, iallreduce, 7) \
	X(OBSERVED, Ialltoall, ialltoall, 8) \
	X(OBSERVED, Ialltoallv, ialltoallv, 10) \
	X(OBSERVED, Neighbor_alltoallv, neighbor_alltoallv, 9) \
	X(OBSERVED, Win_fence, win_fence, 2) \
	X(OBSERVED, Win_flush, win_flush, 2) \
	X(OBSERVED, Win_unlock, win_unlock, 2) \
	X(OBSERVED, Comm_dup, comm_dup, 2) \
	X(OBSERVED, Comm_split, comm_split, 4) \
	X(OBSERVED, Session_init, session_init, 3) \
	X(OBSERVED, Session_finalize, session_finalize, 1)

#define SEND_ALIKE SEND, SEND_COUNT, SEND_TYPE
#define RECV_ALIKE RECV, RECV_COUNT, RECV_TYPE
#define SEND_VARIED SEND, SEND_COUNTS, SEND_DISPLS
#define RECV_VARIED RECV, RECV_COUNTS, RECV_DISPLS
/* clang-format on */

#define MAX_PARAMETERS 13

enum parameter {
	SEND,
	SEND_COUNT,
	SEND_COUNTS,
	SEND_DISPLS,
	SEND_TYPE,
	SEND_TYPES,
	RECV,
	RECV_COUNT,
	RECV_COUNTS,
	RECV_DISPLS,
	RECV_TYPE,
	RECV_TYPES,
	OP,
	ROOT,
	COMM,
	NR_PARAMETERS
};

enum role {
	COLLECTIVE,
	COUNTED,
	OBSERVED
};

/* MPI_Name(), MPI_Name_c(), mpi_name_() of mpif.h and the mpi module, and mpi_name_f08_(). */
enum form {
	FORM_C,
	FORM_LARGE,
	FORM_FORTRAN,
	FORM_F08,
	NR_FORMS
};

#define ENTRY_ID(role, Name, ...) ENTRY_##Name,
enum entry {
	MPI_ENTRIES(ENTRY_ID) NR_ENTRIES
};

struct signature {
	enum role role;
	const char *names[NR_FORMS];
	unsigned int count;
	enum parameter parameters[MAX_PARAMETERS];
};

extern const struct signature signatures[NR_ENTRIES];

/* Calls any function of the table. On every 64-bit Linux a callee ignores extra arguments. */
static __always_inline int entry_call(void *function, const mpi_word *arguments, unsigned int count)
{
#define AT(i) ((i) < count ? arguments[i] : 0)
	int (*few)(mpi_word, mpi_word, mpi_word, mpi_word, mpi_word, mpi_word) = function;
	int (*many)(mpi_word, mpi_word, mpi_word, mpi_word, mpi_word, mpi_word, mpi_word, mpi_word,
		    mpi_word, mpi_word, mpi_word, mpi_word, mpi_word) = function;

	if (count <= 6)
		return few(AT(0), AT(1), AT(2), AT(3), AT(4), AT(5));
	return many(AT(0), AT(1), AT(2), AT(3), AT(4), AT(5), AT(6), AT(7), AT(8), AT(9), AT(10),
		    AT(11), AT(12));
#undef AT
}

#endif
