/* SPDX-License-Identifier: MIT */
/* What the command line of `sluice cache sim` asks for. */
#ifndef SIM_REQUEST_H
#define SIM_REQUEST_H

#include "format.h"
#include "generate.h"
#include "machine.h"

struct request {
	struct machine_config config;
	enum protocol protocol;
	const struct format *format;
	struct dialect dialect;
	bool instructions, emit;

	/* One of these three is the trace. */
	const char *path;
	char **command;
	const struct generator *generator;

	const char *variant; /* the generator's; NULL: each in turn */
	struct workload workload;
};

/* Ends the program if the request is wrong. */
void request_parse(struct request *request, int argc, char **argv);

#endif
