/* SPDX-License-Identifier: MIT */
/* Finds out, without starting MPI, whether mpirun or srun started this process. */
#ifndef SLUICE_POOL_LAUNCH_H
#define SLUICE_POOL_LAUNCH_H

struct launch {
	int rank, ranks;
	const char *mpi; /* "openmpi" or "mpich" */
};

/* Rank 0 of 1 unless there is a job that a pool may span. */
struct launch launch_detect(void);
/* MPI starts once in a job: later pools, and those of programs run from here, stay in the rank. */
void launch_claim(void);

#endif
