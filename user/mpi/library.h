/* SPDX-License-Identifier: MIT */
/* Which MPI this build of the drop-in calls. */
#ifndef SLUICE_MPI_LIBRARY_H
#define SLUICE_MPI_LIBRARY_H

#include <stdbool.h>

/*
 * Makes the PMPI_ calls usable: it must precede the first. It takes the MPI that the program has
 * loaded, or else loads one. Returns false if there is none of this build's family.
 */
bool library_bind(void);

/* Whether the program has loaded an MPI of the other family, whose handles mean other things. */
bool library_is_foreign(void);

/* Whether the program has loaded a GPU's driver, and so may pass pointers that a CPU cannot use. */
bool library_has_gpu(void);

#endif
