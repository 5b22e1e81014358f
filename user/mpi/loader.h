/* SPDX-License-Identifier: MIT */
/* Finds the function that each caller would have reached without the drop-in. */
#ifndef SLUICE_MPI_LOADER_H
#define SLUICE_MPI_LOADER_H

#include <sluice.h>

#include "entries.h"
#include "os/util.h"
#include "shared/eventcount.h"

struct target {
	void *function; /* NULL until the first call; stored last */
	bool known;	/* it belongs to the MPI that @mpi describes */
};

/*
 * An executable or library that calls MPI. Python loads each extension privately, so one may use
 * a real MPI while another has serial stubs with the same names. Callers are never freed.
 */
struct caller {
	struct caller *next;
	mpi_word start, size; /* of its addresses */
	void *library;
	mpi_word fortran_in_place,
		fortran_bottom; /* the addresses that stand for these constants */
	struct target targets[NR_ENTRIES][NR_FORMS];
};

extern struct caller *loader_callers;

struct caller *loader_add_caller(const void *address);
void loader_resolve(struct caller *caller, enum entry entry, enum form form);

static inline struct caller *loader_caller(const void *address)
{
	for (struct caller *caller = sluice_load(&loader_callers); caller; caller = caller->next)
		if (likely((mpi_word)address - caller->start < caller->size))
			return caller;
	return loader_add_caller(address);
}

static inline const struct target *loader_target(struct caller *caller, enum entry entry,
						 enum form form)
{
	if (unlikely(!sluice_load(&caller->targets[entry][form].function)))
		loader_resolve(caller, entry, form);
	return &caller->targets[entry][form];
}

/* For a program with no MPI of its own: loads and binds "openmpi" or "mpich". */
bool loader_load(const char *family);

/* Whether the program has loaded a GPU's driver, and so may pass pointers that a CPU cannot use. */
bool loader_has_gpu(void);

#endif
