/* SPDX-License-Identifier: MIT */
/*
 * The MPI that the program has loaded. The drop-in includes no <mpi.h> and links no MPI. It knows
 * three binary interfaces, and fills in their constants and functions at run time.
 */
#ifndef SLUICE_MPI_ABI_H
#define SLUICE_MPI_ABI_H

#include <stdbool.h>
#include <stdint.h>

/* What one argument's register or stack slot holds. */
typedef uintptr_t mpi_word;
/*
 * A communicator, type, operation or request: a pointer, or in MPICH an int. Set a handle to 0
 * before MPI writes to it, since MPICH writes only the low half.
 */
typedef uintptr_t mpi_handle;

_Static_assert(sizeof(mpi_word) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "the drop-in needs a 64-bit, little-endian machine");

enum abi {
	ABI_OPEN_MPI,
	ABI_MPICH,
	ABI_STANDARD, /* of MPI 5 */
	NR_ABIS
};

/* A predefined handle. Open MPI's is the address of the symbol ompi_mpi_NAME. */
struct predefined {
	const char *open_mpi;
	uint32_t mpich, standard;
};

#define MPI_SUCCESS 0
#define MPI_UNDEFINED (-32766)

typedef int copy_attribute_fn(mpi_handle object, int key, void *state, void *in, void *out,
			      int *flag);
typedef int delete_attribute_fn(mpi_handle object, int key, void *attribute, void *state);

/* X(name, result, parameters) for each PMPI_ function that the drop-in calls. */
#define MPI_FUNCTIONS(X)                                                                          \
	X(Abort, int, (mpi_handle, int))                                                          \
	X(Allreduce, int, (const void *, void *, int, mpi_handle, mpi_handle, mpi_handle))        \
	X(Barrier, int, (mpi_handle))                                                             \
	X(Bcast, int, (void *, int, mpi_handle, int, mpi_handle))                                 \
	X(Comm_call_errhandler, int, (mpi_handle, int))                                           \
	X(Comm_create_group, int, (mpi_handle, mpi_handle, int, mpi_handle *))                    \
	X(Comm_create_keyval, int, (copy_attribute_fn *, delete_attribute_fn *, int *, void *))   \
	X(Comm_f2c, mpi_handle, (int))                                                            \
	X(Comm_free, int, (mpi_handle *))                                                         \
	X(Comm_get_attr, int, (mpi_handle, int, void *, int *))                                   \
	X(Comm_group, int, (mpi_handle, mpi_handle *))                                            \
	X(Comm_rank, int, (mpi_handle, int *))                                                    \
	X(Comm_set_attr, int, (mpi_handle, int, void *))                                          \
	X(Comm_set_errhandler, int, (mpi_handle, mpi_handle))                                     \
	X(Comm_size, int, (mpi_handle, int *))                                                    \
	X(Comm_split, int, (mpi_handle, int, int, mpi_handle *))                                  \
	X(Comm_split_type, int, (mpi_handle, int, int, mpi_handle, mpi_handle *))                 \
	X(Comm_test_inter, int, (mpi_handle, int *))                                              \
	X(Finalize, int, (void))                                                                  \
	X(Finalized, int, (int *))                                                                \
	X(Group_free, int, (mpi_handle *))                                                        \
	X(Group_from_session_pset, int, (mpi_handle, const char *, mpi_handle *))                 \
	X(Group_incl, int, (mpi_handle, int, const int *, mpi_handle *))                          \
	X(Group_translate_ranks, int, (mpi_handle, int, const int *, mpi_handle, int *))          \
	X(Init_thread, int, (int *, char ***, int, int *))                                        \
	X(Initialized, int, (int *))                                                              \
	X(Iprobe, int, (int, int, mpi_handle, int *, void *))                                     \
	X(Irecv, int, (void *, int, mpi_handle, int, int, mpi_handle, mpi_handle *))              \
	X(Isend, int, (const void *, int, mpi_handle, int, int, mpi_handle, mpi_handle *))        \
	X(Op_f2c, mpi_handle, (int))                                                              \
	X(Pack, int, (const void *, int, mpi_handle, void *, int, int *, mpi_handle))             \
	X(Session_finalize, int, (mpi_handle *))                                                  \
	X(Session_init, int, (mpi_handle, mpi_handle, mpi_handle *))                              \
	X(Test, int, (mpi_handle *, int *, void *))                                               \
	X(Type_commit, int, (mpi_handle *))                                                       \
	X(Type_create_hindexed_block, int, (int, int, const int64_t *, mpi_handle, mpi_handle *)) \
	X(Type_create_keyval, int, (copy_attribute_fn *, delete_attribute_fn *, int *, void *))   \
	X(Type_f2c, mpi_handle, (int))                                                            \
	X(Type_free, int, (mpi_handle *))                                                         \
	X(Type_get_attr, int, (mpi_handle, int, void *, int *))                                   \
	X(Type_get_contents, int, (mpi_handle, int, int, int, int *, int64_t *, void *))          \
	X(Type_get_envelope, int, (mpi_handle, int *, int *, int *, int *))                       \
	X(Type_get_envelope_c, int,                                                               \
	  (mpi_handle, int64_t *, int64_t *, int64_t *, int64_t *, int *))                        \
	X(Type_get_extent_x, int, (mpi_handle, int64_t *, int64_t *))                             \
	X(Type_get_true_extent_x, int, (mpi_handle, int64_t *, int64_t *))                        \
	X(Type_set_attr, int, (mpi_handle, int, void *))                                          \
	X(Type_size_x, int, (mpi_handle, int64_t *))                                              \
	X(Unpack, int, (const void *, int, int *, void *, int, mpi_handle, mpi_handle))           \
	X(Wait, int, (mpi_handle *, void *))

#define MPI_FUNCTION(name, result, parameters) result(*name) parameters;

struct mpi {
	enum abi abi;
	mpi_word handle_mask;
	void *in_place, *status_ignore;
	int any_source, comm_type_shared, thread_funneled, order_c, err_arg, err_other;

	void *library; /* from dlopen(); NULL until the rest is valid */
	mpi_handle comm_world, comm_null, info_null, errors_return;
	mpi_handle type_null, type_byte, type_int, type_integer, op_max;
	/* NULL where this MPI lacks one, such as the sessions of MPI 4. */
	MPI_FUNCTIONS(MPI_FUNCTION)
};

extern struct mpi mpi;

/* Makes @library the MPI to use. Returns false if it is unknown, or another is in use. */
bool abi_bind(void *library);
/* 0 if this MPI lacks it, or if @predefined is empty. */
mpi_handle abi_handle(const struct predefined *predefined);

/* An item of an array of handles. */
static inline mpi_handle abi_handle_at(const void *array, int index)
{
	return mpi.abi == ABI_MPICH ? ((const uint32_t *)array)[index] :
				      ((const mpi_handle *)array)[index];
}

/* Whether MPI_COMM_WORLD exists now. A program that uses only sessions has none. */
bool abi_has_world(void);
/* False if MPI was built for Fortran integers of 8 bytes. */
bool abi_fortran_is_int(void);
/* An attribute's copy function that copies nothing. */
int abi_copy_nothing(mpi_handle object, int key, void *state, void *in, void *out, int *flag);

#endif
