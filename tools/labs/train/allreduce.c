// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "job.h"

/* From here on a network's bandwidth matters more than its latency. */
#define LONG_VECTOR 16384

static struct sluice_plan plan_for(const struct job *job, size_t count)
{
	return (struct sluice_plan){
		.algo = count < LONG_VECTOR ? SLUICE_ALGO_BUTTERFLY : SLUICE_ALGO_RABENSEIFNER,
		.ranks = job->machines,
		.count = count,
	};
}

/* How many of the first @workers are on @machine. */
static unsigned int workers_on(const struct job *job, unsigned int machine, unsigned int workers)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < workers; i++)
		count += job->machine_of[i] == machine;
	return count;
}

static bool plan_joins(struct sluice_plan plan, unsigned int a, unsigned int b)
{
	struct sluice_step steps[2 * MAX_WORKERS];

	for (unsigned int round = 0; round < sluice_plan_rounds(&plan); round++)
		for (unsigned int i = sluice_plan_steps(&plan, a, round, steps); i--;)
			if (steps[i].peer == b)
				return true;
	return false;
}

/* Each machine's first worker is its leader, and the only one that talks to other machines. */
bool allreduce_linked(const struct job *job, unsigned int a, unsigned int b)
{
	unsigned int here = job->machine_of[a], there = job->machine_of[b];

	return here != there && !workers_on(job, here, a) && !workers_on(job, there, b) &&
	       (plan_joins(plan_for(job, 1), here, there) ||
		plan_joins(plan_for(job, LONG_VECTOR), here, there));
}

static int send_values(void *context, unsigned int stream, unsigned int machine, const void *data,
		       size_t bytes)
{
	const struct allreduce *allreduce = context;
	int error = metered_put(allreduce->worker->to[allreduce->leaders[machine]], data,
				bytes / sizeof(double));

	meter_enter(COMMUNICATING);
	return error;
}

static int receive_values(void *context, unsigned int stream, unsigned int machine, void *data,
			  size_t bytes)
{
	const struct allreduce *allreduce = context;
	int error = metered_take(allreduce->worker->from[allreduce->leaders[machine]], data,
				 bytes / sizeof(double), SLUICE_FOREVER);

	meter_enter(COMMUNICATING);
	return error;
}

/* Both of those block. */
static int always_complete(void *context, unsigned int stream, bool wait)
{
	return 1;
}

int allreduce_join(struct allreduce *allreduce, struct worker *worker)
{
	const struct job *job = worker->job;
	unsigned int machine = job->machine_of[worker->index];
	struct sluice_network network = { .size = sizeof(network),
					  .machines = job->machines,
					  .machine = machine,
					  .lanes = 1,
					  .streams = 1,
					  .send = send_values,
					  .recv = receive_values,
					  .complete = always_complete,
					  .context = allreduce };
	char name[64];
	int error;

	*allreduce = (struct allreduce){ .worker = worker };
	for (unsigned int i = job->workers; i--;)
		allreduce->leaders[job->machine_of[i]] = i;
	snprintf(name, sizeof(name), "%s.%u", job->name, machine);
	meter_enter(WAITING);
	error = sluice_group_join(name, workers_on(job, machine, job->workers),
				  workers_on(job, machine, worker->index), SLUICE_FOREVER,
				  &allreduce->group);
	meter_enter(COMPUTING);
	return error ?: sluice_cluster_create(allreduce->group, &network, &allreduce->cluster);
}

void allreduce_leave(struct allreduce *allreduce)
{
	sluice_cluster_free(allreduce->cluster);
	sluice_group_free(allreduce->group);
}

int allreduce_sum(struct allreduce *allreduce, double *values, size_t count)
{
	const struct job *job = allreduce->worker->job;
	sluice_group *group = allreduce->group;
	int error;

	/* The barrier keeps the wait for the slowest out of the time that the sum itself takes. */
	meter_enter(WAITING);
	error = sluice_barrier(group, SLUICE_FOREVER);
	/* Between machines, all but the leader do little but wait for it. */
	if (job->machines == 1 || !sluice_group_rank(group))
		meter_enter(COMMUNICATING);
	if (!error && job->machines > 1)
		error = sluice_cluster_allreduce(allreduce->cluster, values, values, count,
						 SLUICE_F64, SLUICE_SUM, plan_for(job, count).algo,
						 SLUICE_FOREVER);
	else if (!error)
		error = sluice_allreduce(group, values, values, count, SLUICE_F64, SLUICE_SUM,
					 SLUICE_FOREVER);
	if (sluice_group_size(group) > 1)
		meter_sent(count * sizeof(*values));
	meter_enter(COMPUTING);
	return error;
}
