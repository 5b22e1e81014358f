// SPDX-License-Identifier: MIT
/* sluice mpi: runs a program with the drop-in for its MPI. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "common/text.h"

static const struct family {
	const char *name;
	const char *libraries[2]; /* parts of their names */
	const char *launcher;	  /* a variable that its mpirun sets */
} families[] = {
	{ "openmpi", { "libmpi.so.40" }, "OMPI_COMM_WORLD_SIZE" },
	{ "mpich", { "libmpi.so.12", "libmpich.so.12" }, "MPI_LOCALNRANKS" },
};

struct request {
	const struct family *family;
	char **command;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case 'm':
		request->family = &families[option_choice("--mpi", arg, families)];
		return 0;
	case ARGP_KEY_ARGS:
		request->command = state->argv + state->next;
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
			{ "mpi", 'm', "FAMILY", 0,
			  "openmpi or mpich (that of PROGRAM, or else of mpirun)", 0 },
			{},
		},
	.parser = parse_option,
	.args_doc = "-- PROGRAM [ARGUMENT...]",
	.doc = "Run an unchanged MPI program with sluice's collectives. It needs no module and no "
	       "root.\v"
	       "With SLUICE_MPI_STATS=1, rank 0 says at its exit which calls were taken, which were "
	       "passed on to MPI, and why.\n\n"
	       "Example:\n  mpirun -n 8 sluice mpi -- ./app",
};

static const struct family *family_in(FILE *listing)
{
	const struct family *found = NULL;
	size_t room = 0;
	char *line = NULL;

	while (getline(&line, &room, listing) > 0)
		for (size_t i = 0; i < 2 * ARRAY_SIZE(families); i++) {
			const char *library = families[i / 2].libraries[i % 2];

			if (library && strstr(line, library))
				found = &families[i / 2];
		}
	free(line);
	return found;
}

/* ldd follows indirect dependencies too, such as through a Fortran binding or a solver. */
static const struct family *family_linked_to(const char *name)
{
	const struct family *family;
	FILE *listing;

	setenv("SLUICE_PROGRAM", name, 1);
	/* NOLINTNEXTLINE(cert-env33-c): the command is constant */
	listing = popen("ldd -- \"$(command -v -- \"$SLUICE_PROGRAM\")\" 2>/dev/null </dev/null",
			"r");
	unsetenv("SLUICE_PROGRAM");
	if (!listing)
		return NULL;
	family = family_in(listing);
	pclose(listing);
	return family;
}

/*
 * An interpreter loads its MPI later, and that will be the one of its launcher. Under srun
 * sluice_launcher() only guesses, and the wrong drop-in would crash the program.
 */
static const struct family *family_of_launcher(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (getenv(families[i].launcher))
			return &families[i];
	return NULL;
}

static void add_drop_in(const struct family *family)
{
	char *name = must_format("libsluice-%s.so", family->name);
	const char *path = realpath(libexec_path(name), NULL), *others = getenv("LD_PRELOAD");

	if (!path)
		die(EXIT_INTERNAL, "%s is missing: with that MPI's mpicc in PATH, run `make user`",
		    name);
	/* The loader splits its list at these, and has no way to quote them. */
	if (strpbrk(path, " :"))
		die(EXIT_INTERNAL, "cannot preload %s: its path has a space or a colon", path);
	setenv("LD_PRELOAD", others && *others ? must_format("%s:%s", others, path) : path, 1);
}

static int stand_in(int argc, char **argv)
{
	struct request request = {};
	const struct family *family;

	argp_err_exit_status = EXIT_INTERNAL;
	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &request);
	family = request.family ?: family_linked_to(request.command[0]) ?: family_of_launcher();
	if (family)
		add_drop_in(family);
	else
		complain(
			"cannot tell which MPI %s uses, so it runs without sluice: name one with --mpi",
			request.command[0]);
	execvp(request.command[0], request.command);
	die_errno(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, errno, "cannot run %s",
		  request.command[0]);
}

const struct command mpi_command = { "mpi", "speed up an MPI program's collectives", stand_in };
