// SPDX-License-Identifier: MIT
#include "map.h"

#include <errno.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "commands.h"
#include "late.h"
#include "stop.h"
#include "worker.h"

/* A static program cannot load MPI, so it has a twin that is not. */
static void hand_over_if_spanning(char **argv)
{
	char *path;

	if (getauxval(AT_BASE) || sluice_pool_ranks(NULL) == 1)
		return;
	path = libexec_path("sluice-map");
	execv(path, argv);
	die_errno(EXIT_FAILURE, errno, "cannot run %s", path);
}

static int run(int argc, char **argv)
{
	sluice_pool *pool;
	sigset_t blocked;
	int result;

	hand_over_if_spanning(argv);
	map_parse_options(argc, argv);
	late_init();
	/* Every thread of a worker inherits this, as its supervisor needs. */
	stop_signals(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	result = sluice_pool_create(worker_functions, 0, &pool);
	if (result)
		die(EXIT_FAILURE, "cannot start a pool: %s", sluice_strerror(result));
	result = map_schedule(pool);
	sluice_pool_destroy(pool, 0);
	return result;
}

const struct command map_command = { "map", "run a command for each line of input, in parallel",
				     run };
