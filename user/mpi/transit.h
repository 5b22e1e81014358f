/* SPDX-License-Identifier: MIT */
/* The MPI executor: runs a plan by point-to-point calls, without blocking. */
#ifndef SLUICE_MPI_TRANSIT_H
#define SLUICE_MPI_TRANSIT_H

#include <sluice.h>

#include "abi.h"

/* Who takes part in a plan. The communicator must be one that the program cannot use. */
struct route {
	mpi_handle comm;
	unsigned int size, rank;
};

struct route route_over(mpi_handle comm);

struct reduction {
	const void *send; /* may be @recv */
	void *recv;
	size_t count;
	enum sluice_type type;
	enum sluice_op op;
};

/* One plan under way. It starts as zeros, and keeps its buffers for the next. */
struct transit {
	const struct route *route;
	int tag;
	struct reduction reduction;
	struct sluice_plan plan;
	unsigned int round, rounds;
	struct sluice_step *steps;
	unsigned int nr_steps;
	mpi_handle *requests;
	int nr_requests;
	char *scratch;
	size_t steps_room, requests_room, scratch_room; /* in bytes */
};

/* Each returns 0 or -errno. Plans that are under way together need different tags. */
int transit_start(struct transit *transit, const struct route *route, int tag,
		  enum sluice_algo algo, const struct reduction *reduction);
/* Ends the current round if its messages have arrived or, with @wait, once they have. */
int transit_advance(struct transit *transit, bool wait);
int transit_finish(struct transit *transit);
void transit_free(struct transit *transit);

static inline bool transit_done(const struct transit *transit)
{
	return transit->round == transit->rounds;
}

/* The algorithms that are best at some size, with their costs for one number of ranks. */
struct contenders {
	struct sluice_cost costs[3];
};

int contenders_init(struct contenders *contenders, unsigned int ranks);
enum sluice_algo contenders_best(const struct contenders *contenders, size_t bytes);

#endif
