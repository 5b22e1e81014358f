// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sluice.h>

#include "commands.h"

static int execute(int argc, char **argv)
{
	char *path = libexec_path(must_format("sluice-%s", strrchr(argv[0], ' ') + 1));

	execv(path, argv);
	if (errno == ENOENT)
		die(EXIT_INTERNAL, "this build left it out: `make` says what it needs (no %s)",
		    path);
	die_errno(EXIT_INTERNAL, errno, "cannot run %s", path);
}

#define LIBEXEC(name, summary) (&(const struct command){ name, summary, execute })

static const struct command *const commands[] = {
	&chan_command,
	&task_command,
	&run_command,
	&worker_command,
	&map_command,
	&mpi_command,
	LIBEXEC("trace", "show where the time went, switch by switch"),
	LIBEXEC("bench", "time allreduce, channels, tasks and tracing"),
	LIBEXEC("model", "predict what each allreduce algorithm costs"),
	LIBEXEC("cache", "measure this machine's memory, or simulate another's"),
	LIBEXEC("train", "fit a linear model with parallel workers"),
	LIBEXEC("predict", "apply such a model to new rows"),
	LIBEXEC("doctor", "say what works on this machine, and how to mend the rest"),
};

static int run(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--version")) {
		puts("sluice " SLUICE_VERSION);
		return EXIT_SUCCESS;
	}
	return command_dispatch(commands, ARRAY_SIZE(commands),
				"Channels, tasks and allreduce between Linux processes.\v"
				"Example:\n  sluice bench allreduce -n 2",
				argc, argv);
}

int main(int argc, char **argv)
{
	return command_main(&(const struct command){ .run = run }, "sluice", argc, argv);
}
