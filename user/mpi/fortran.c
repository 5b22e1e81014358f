// SPDX-License-Identifier: MIT
/*
 * The Fortran bindings that call PMPI_ directly, and so would bypass calls.c: all of Open MPI's,
 * and MPICH's barrier in mpi_f08. That module passes a handle as mpif.h does, by the address of an
 * integer, but lets the caller leave out the error code.
 */
#include <mpi.h>
#include <stddef.h>

/* The name in mpif.h and the mpi module. MPICH keeps its own. */
#ifdef OPEN_MPI
#define OLDER_NAME(name, parameters) \
	extern __attribute__((alias("mpi_" #name "_f08_"))) void mpi_##name##_ parameters
#else
#define OLDER_NAME(name, parameters) extern void mpi_##name##_ parameters
#endif

#define BINDING(name, parameters, call)    \
	void mpi_##name##_f08_ parameters; \
	OLDER_NAME(name, parameters);      \
	void mpi_##name##_f08_ parameters  \
	{                                  \
		set_error(error, call);    \
	}

typedef const MPI_Fint *in;

static void set_error(MPI_Fint *error, int code)
{
	if (error)
		*error = code;
}

#pragma GCC visibility push(default)

#ifdef OPEN_MPI
/* Fortran's MPI_IN_PLACE and MPI_BOTTOM are the addresses of these common blocks. */
extern int mpi_fortran_in_place_ __attribute__((weak)), mpi_fortran_bottom_ __attribute__((weak));

static void *buffer_of(void *buffer)
{
	if (buffer == &mpi_fortran_in_place_)
		return MPI_IN_PLACE;
	return buffer == &mpi_fortran_bottom_ ? MPI_BOTTOM : buffer;
}

/* clang-format off */
BINDING(barrier, (in comm, MPI_Fint *error), MPI_Barrier(PMPI_Comm_f2c(*comm)))

BINDING(allreduce, (void *send, void *recv, in count, in type, in op, in comm, MPI_Fint *error),
	MPI_Allreduce(buffer_of(send), buffer_of(recv), *count, PMPI_Type_f2c(*type),
		      PMPI_Op_f2c(*op), PMPI_Comm_f2c(*comm)))

BINDING(reduce,
	(void *send, void *recv, in count, in type, in op, in root, in comm, MPI_Fint *error),
	MPI_Reduce(buffer_of(send), buffer_of(recv), *count, PMPI_Type_f2c(*type),
		   PMPI_Op_f2c(*op), *root, PMPI_Comm_f2c(*comm)))

BINDING(reduce_scatter,
	(void *send, void *recv, in counts, in type, in op, in comm, MPI_Fint *error),
	MPI_Reduce_scatter(buffer_of(send), buffer_of(recv), counts, PMPI_Type_f2c(*type),
			   PMPI_Op_f2c(*op), PMPI_Comm_f2c(*comm)))

BINDING(reduce_scatter_block,
	(void *send, void *recv, in count, in type, in op, in comm, MPI_Fint *error),
	MPI_Reduce_scatter_block(buffer_of(send), buffer_of(recv), *count, PMPI_Type_f2c(*type),
				 PMPI_Op_f2c(*op), PMPI_Comm_f2c(*comm)))

BINDING(bcast, (void *buffer, in count, in type, in root, in comm, MPI_Fint *error),
	MPI_Bcast(buffer_of(buffer), *count, PMPI_Type_f2c(*type), *root, PMPI_Comm_f2c(*comm)))

BINDING(allgather,
	(void *send, in send_count, in send_type, void *recv, in count, in type, in comm,
	 MPI_Fint *error),
	MPI_Allgather(buffer_of(send), *send_count, PMPI_Type_f2c(*send_type), buffer_of(recv),
		      *count, PMPI_Type_f2c(*type), PMPI_Comm_f2c(*comm)))
#else
BINDING(barrier, (in comm, MPI_Fint *error), MPI_Barrier(MPI_Comm_f2c(*comm)))
#endif
/* clang-format on */
