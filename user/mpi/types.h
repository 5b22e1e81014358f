/* SPDX-License-Identifier: MIT */
/* MPI's predefined types and operations, in sluice's terms. */
#ifndef SLUICE_MPI_TYPES_H
#define SLUICE_MPI_TYPES_H

#include <sluice.h>

#include "stats.h"

struct arithmetic {
	enum sluice_type type;
	unsigned int size;  /* of one MPI element, with any padding */
	unsigned int parts; /* sluice's elements in one of MPI's: 2 for a complex number */
	enum sluice_op op;
	bool padded; /* a value and an index, with bytes that belong to neither */
};

/* Part of abi_bind(). */
void types_init(void);

/* TAKEN if sluice computes exactly what MPI defines for @op on @type. */
enum verdict types_arithmetic(mpi_handle type, mpi_handle op, struct arithmetic *out);
/* The size of a predefined @type that has no gaps; 0 for any other. */
unsigned int types_plain_size(mpi_handle type);

/* MPI's names for sluice's, or 0. */
mpi_handle types_mpi_type(enum sluice_type type);
mpi_handle types_mpi_op(enum sluice_op op);

#endif
