// SPDX-License-Identifier: MIT
/* Ranks on this machine, forked from the command, which is rank 0. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allreduce.h"
#include "common/command.h"

#define JOIN_NS 60000000000

/* An error reaches every rank, and one message is enough. */
static void check(const struct world *world, int error)
{
	if (error && world->rank)
		_exit(EXIT_FAILURE);
	if (error)
		die(EXIT_FAILURE, "%s",
		    error == -EOWNERDEAD ? "a rank has died" : sluice_strerror(error));
}

static cpu_set_t allowed_cpus(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		die_errno(EXIT_FAILURE, errno, "cannot tell which CPUs to use");
	return allowed;
}

static void fork_ranks(struct world *world)
{
	char *name = must_format("bench-%d-%lld", getpid(), (long long)sluice_now());
	cpu_set_t allowed = allowed_cpus();
	sluice_group *group = NULL;

	if (!world->ranks)
		world->ranks = MIN(MAX(CPU_COUNT(&allowed), 2), SLUICE_MAX_RANKS);
	fflush(NULL);
	for (unsigned int rank = 1; rank < world->ranks && !world->rank; rank++) {
		pid_t pid = fork();

		if (pid < 0)
			die_errno(EXIT_FAILURE, errno, "cannot start rank %u", rank);
		if (!pid) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			world->rank = rank;
		}
	}
	check(world, sluice_group_join(name, world->ranks, world->rank, JOIN_NS, &group));
	world->state = group;
	free(name);
}

/* The ranks are dealt out over the CPUs, so that one run is like the next. */
static void start_pinned(struct world *world)
{
	cpu_set_t allowed = allowed_cpus(), one;
	int cpu = -1;

	fork_ranks(world);
	for (int skip = world->rank % CPU_COUNT(&allowed); skip >= 0;)
		skip -= CPU_ISSET(++cpu, &allowed) ? 1 : 0;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

/* Not pinned, as a kernel task may use only its submitter's CPUs. */
static void start_with_module(struct world *world)
{
	need_module(EXIT_FAILURE);
	fork_ranks(world);
}

static void allreduce(struct world *world, const struct job *job)
{
	sluice_group_set_algo(world->state, job->algo);
	check(world, sluice_allreduce(world->state, job->send, job->recv, job->count, job->type,
				      job->op, SLUICE_FOREVER));
}

static void begin(struct world *world, const struct job *job)
{
	sluice_group_set_algo(world->state, job->algo);
	check(world, sluice_allreduce_start(world->state, job->send, job->recv, job->count,
					    job->type, job->op));
}

static void end(struct world *world)
{
	check(world, sluice_allreduce_wait(world->state, SLUICE_FOREVER));
}

static void begin_and_end(struct world *world, const struct job *job)
{
	begin(world, job);
	end(world);
}

static double combine(struct world *world, double figure, enum sluice_op op)
{
	allreduce(world, &(struct job){ SLUICE_ALGO_AUTO, &figure, &figure, 1, SLUICE_F64, op });
	return figure;
}

static void stop(struct world *world)
{
	sluice_group_free(world->state);
	if (world->rank)
		_exit(EXIT_SUCCESS);
	while (wait(NULL) > 0)
		;
}

const struct via via_shm = {
	.name = "shm",
	.start = start_pinned,
	.allreduce = allreduce,
	.combine = combine,
	.stop = stop,
};

const struct via via_uring = {
	.name = "uring",
	.start = start_with_module,
	.allreduce = begin_and_end,
	.begin = begin,
	.end = end,
	.combine = combine,
	.stop = stop,
};
