/* SPDX-License-Identifier: MIT */
/* MPI's predefined types and operations, in sluice's terms. */
#ifndef SLUICE_MPI_TYPES_H
#define SLUICE_MPI_TYPES_H

#include <mpi.h>
#include <sluice.h>

#include "stats.h"

struct arithmetic {
	enum sluice_type type;
	enum sluice_op op;
	unsigned int size;  /* of one MPI element */
	unsigned int parts; /* sluice's elements in one of MPI's: 2 for a complex number */
};

extern const MPI_Op types_ops[SLUICE_NR_OPS];

/* TAKEN if sluice computes exactly what MPI defines for @op on @datatype. */
enum verdict types_arithmetic(MPI_Datatype datatype, MPI_Op op, struct arithmetic *out);

/* The bytes of data in one @datatype. It is @plain if they follow each other with no gaps. */
size_t types_size(MPI_Datatype datatype, bool *plain);

#endif
