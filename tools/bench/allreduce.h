/* SPDX-License-Identifier: MIT */
/* The parts of `sluice bench allreduce`. `sluice model` measures this machine with them too. */
#ifndef SLUICE_TOOLS_BENCH_ALLREDUCE_H
#define SLUICE_TOOLS_BENCH_ALLREDUCE_H

#include <sluice.h>

/* In place of an algorithm of sluice's: the allreduce that the transport itself offers. */
#define ALGO_NATIVE SLUICE_NR_ALGOS

/* One rank's view of the processes that are being timed. */
struct world {
	const struct via *via;
	unsigned int rank, ranks;
	void *state; /* the via's */
};

struct job {
	enum sluice_algo algo;
	void *send, *recv;
	size_t count;
	enum sluice_type type;
	enum sluice_op op;
};

/* A way to run allreduces. Every rank makes each call, which ends the process if it fails. */
struct via {
	const char *name;
	const char *native; /* the name of ALGO_NATIVE, if there is one */
	/* Returns in each rank. @world->ranks is the number that the user asked for, or 0. */
	void (*start)(struct world *world);
	void (*allreduce)(struct world *world, const struct job *job);
	/* Optional: the same in two halves, between which the caller is free. */
	void (*begin)(struct world *world, const struct job *job);
	void (*end)(struct world *world);
	/* Reduces one figure over the ranks, and so is a barrier too. */
	double (*combine)(struct world *world, double figure, enum sluice_op op);
	/* Returns only in rank 0. */
	void (*stop)(struct world *world);
};

/* allreduce_local.c: ranks that are forked here. */

extern const struct via via_shm, via_uring;

/* allreduce_mpi.c: ranks that a launcher started. */

extern const struct via via_mpi;

/* allreduce_data.c: inputs whose result is exact in every type, whatever the order. */

void job_fill(const struct world *world, const struct job *job, unsigned int salt);
size_t job_count_wrong(const struct world *world, const struct job *job, unsigned int salt);

/* allreduce_timing.c. Times are seconds for the slowest rank, and medians over rounds. */

struct timing {
	double seconds;
	size_t wrong; /* elements, over all ranks and rounds */
};

struct timing time_allreduce(struct world *world, const struct job *job);
/* Of a memcpy() of the job's input to its result, on all ranks at once. */
double time_copy(struct world *world, const struct job *job);

/* Shares of an allreduce's time, when the caller does something else for twice as long. */
struct overlap {
	double advanced; /* that it did not have to wait for afterwards */
	double hidden;	 /* that was saved, against doing one and then the other */
};

struct overlap time_overlap(struct world *world, const struct job *job, double alone, bool asleep);

/* The cost model's a, B and 1/C: seconds, and bytes a second. */
struct machine {
	double latency, bandwidth, compute;
};

struct machine measure_machine(struct world *world, enum sluice_type type, enum sluice_op op);

static inline double predict(const struct machine *machine, const struct sluice_cost *cost,
			     double bytes)
{
	return cost->messages * machine->latency + cost->moved * bytes / machine->bandwidth +
	       cost->reduced * bytes / machine->compute;
}

#endif
