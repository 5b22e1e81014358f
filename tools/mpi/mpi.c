// SPDX-License-Identifier: MIT
/* sluice mpi: runs a program with the MPI drop-in preloaded. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "common/text.h"

#define DROP_IN "libsluice-mpi.so"

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	char ***command = state->input;

	switch (key) {
	case 'm':
		return 0;
	case 's':
		setenv("SLUICE_MPI_STATS", arg ?: "1", 1);
		return 0;
	case 'p':
		setenv("SLUICE_MPI_TAKE", "0", 1);
		return 0;
	case ARGP_KEY_ARGS:
		*command = state->argv + state->next;
		return 0;
	case ARGP_KEY_NO_ARGS:
		die(EXIT_INTERNAL, "which program? Try: mpirun -n 2 sluice mpi -- ./app");
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "stats", 's', "all", OPTION_ARG_OPTIONAL,
			  "At its exit, rank 0 (or every rank) gives the time in each kind of MPI call",
			  0 },
			{ "pass-on", 'p', NULL, 0, "Take no call, so that --stats times MPI itself",
			  0 },
			/* Scripts may still name the MPI, which the drop-in finds by itself. */
			{ "mpi", 'm', "FAMILY", OPTION_HIDDEN, NULL, 0 },
			{},
		},
	.parser = parse_option,
	.args_doc = "-- PROGRAM [ARGUMENT...]",
	.doc = "Run an unchanged MPI program with sluice's collectives. It needs no module and no "
	       "root.\v"
	       "Example:\n  mpirun -n 8 sluice mpi --stats -- ./app",
};

static void preload_drop_in(void)
{
	const char *path = realpath(libexec_path(DROP_IN), NULL), *others = getenv("LD_PRELOAD");

	if (!path)
		die(EXIT_INTERNAL, DROP_IN " is missing: install sluice-mpi, or run `make user`");
	/* The loader splits its list at these, and has no way to quote them. */
	if (strpbrk(path, " :"))
		die(EXIT_INTERNAL, "cannot preload %s: its path has a space or a colon", path);
	setenv("LD_PRELOAD", others && *others ? must_format("%s:%s", others, path) : path, 1);
}

static int run_program(int argc, char **argv)
{
	char **command = NULL;

	argp_err_exit_status = EXIT_INTERNAL;
	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &command);
	preload_drop_in();
	execvp(command[0], command);
	die_errno(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, errno, "cannot run %s",
		  command[0]);
}

const struct command mpi_command = { "mpi", "speed up an MPI program's collectives", run_program };
