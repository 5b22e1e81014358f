// SPDX-License-Identifier: MIT
#include <sluice.h>

#include "launch.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/util.h"

#define CHOICE "SLUICE_MPI"
#define LIBRARY "libsluice-mpi.so"

static const struct launcher {
	const char *rank, *ranks; /* the variables that it sets */
	const char *mpi;
} launchers[] = {
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "openmpi" },
	{ "PMI_RANK", "PMI_SIZE", "mpich" }, /* Hydra, and srun --mpi=pmi2 */
	/* Every Slurm step has a size, but only one of srun --mpi=pmix has this rank. */
	{ "PMIX_RANK", "SLURM_STEP_NUM_TASKS", "openmpi" },
};

/* A program that links MPI has its own use for the ranks. */
extern int PMPI_Init(int *argc, char ***argv) __attribute__((weak, visibility("default")));

static int number_in(const char *variable)
{
	const char *text = getenv(variable) ?: "";
	char *end;
	long number = strtol(text, &end, 10);

	return end == text || *end || number < 0 || number > INT_MAX ? -1 : number;
}

static struct launch read_environment(void)
{
	const char *choice = secure_getenv(CHOICE) ?: "";

	if (!strcmp(choice, "off"))
		return (struct launch){ .ranks = 1 };
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++) {
		struct launch launch = { number_in(launchers[i].rank),
					 number_in(launchers[i].ranks),
					 *choice ? choice : launchers[i].mpi };

		if (launch.rank >= 0 && launch.rank < launch.ranks)
			return launch;
	}
	return (struct launch){ .ranks = 1 };
}

const char *sluice_launcher(void)
{
	return read_environment().mpi;
}

struct launch launch_detect(void)
{
	return PMPI_Init ? (struct launch){ .ranks = 1 } : read_environment();
}

void launch_claim(void)
{
	setenv(CHOICE, "off", 1);
}

/* Beside libsluice itself, or wherever the program finds its libraries. */
static void *open_library(void)
{
	return dlopen("$ORIGIN/" LIBRARY, RTLD_LAZY) ?: dlopen(LIBRARY, RTLD_LAZY);
}

const struct sluice_mpi *sluice_mpi_load(void)
{
	const struct sluice_mpi *(*open_table)(const char *family), *table;
	const char *family = sluice_launcher();
	void *library;

	if (!family || (strcmp(family, "openmpi") && strcmp(family, "mpich"))) {
		fputs(family ? "sluice: " CHOICE " must be openmpi, mpich or off\n" :
			       "sluice: neither mpirun nor srun started this process\n",
		      stderr);
		return NULL;
	}
	library = open_library();
	open_table = library ? dlsym(library, "sluice_mpi_open") : NULL;
	table = open_table ? open_table(family) : NULL;
	if (table && table->size >= sizeof(*table))
		return table;
	fprintf(stderr, "sluice: a job of several ranks needs " LIBRARY " and %s: %s\n", family,
		table	  ? "the library is from an older release" :
		dlerror() ?:
			    "that is not a known MPI");
	return NULL;
}
