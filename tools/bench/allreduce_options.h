/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_TOOLS_BENCH_ALLREDUCE_OPTIONS_H
#define SLUICE_TOOLS_BENCH_ALLREDUCE_OPTIONS_H

#include "allreduce.h"

enum meanwhile {
	NOTHING,
	COMPUTE,
	SLEEP
};

/* What the user asked `sluice bench allreduce` for. */
struct request {
	const struct via *via;
	unsigned int ranks;   /* 0: the via's choice */
	uint64_t least, most; /* bytes */
	double factor;
	enum sluice_type type;
	enum sluice_op op;
	unsigned int first_algo, last_algo;
	bool shared; /* buffers from sluice_alloc() */
	enum meanwhile meanwhile;
};

/* Ends the program on wrong usage. */
struct request allreduce_parse(int argc, char **argv);

#endif
