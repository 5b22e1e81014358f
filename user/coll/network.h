/* SPDX-License-Identifier: MIT */
/* Runs a plan between machines, over the caller's network, without blocking. */
#ifndef SLUICE_COLL_NETWORK_H
#define SLUICE_COLL_NETWORK_H

#include <sluice.h>

#include "loops.h"

/* At first a machine's input, and at last the result. */
struct vector {
	char *values;
	size_t count;
	unsigned int element;
	sluice_reduce_fn *combine;
};

/* The plan that is under way on one stream. It keeps its buffers for the next. */
struct network_plan {
	const struct sluice_network *network;
	unsigned int stream;

	/* Zero to begin with. */
	struct vector vector;
	struct sluice_plan plan;
	unsigned int round, rounds;
	struct sluice_step *steps;
	unsigned int nr_steps;
	char *scratch;
	size_t scratch_room;
};

int coll_network_start(struct network_plan *run, enum sluice_algo algo,
		       const struct vector *vector);
/* Ends the current round if its messages have arrived or, with @wait, once they have. */
int coll_network_advance(struct network_plan *run, bool wait);
void coll_network_free(struct network_plan *run);

#endif
