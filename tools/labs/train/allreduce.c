// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "job.h"
#include "vector.h"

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

int allreduce_join(struct allreduce *allreduce, struct worker *worker)
{
	const struct job *job = worker->job;
	unsigned int machine = job->machine_of[worker->index];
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
	if (!error)
		allreduce->scratch = vector_new(worker->problem->size + 1);
	return error;
}

void allreduce_leave(struct allreduce *allreduce)
{
	sluice_group_free(allreduce->group);
	g_free(allreduce->scratch);
}

static int take_step(struct allreduce *allreduce, const struct sluice_step *step, double *values)
{
	struct worker *worker = allreduce->worker;
	unsigned int peer = allreduce->leaders[step->peer];
	double *range = values + step->offset;
	int error;

	if (step->kind == SLUICE_STEP_SEND)
		return metered_put(worker->to[peer], range, step->count);
	if (step->kind == SLUICE_STEP_COPY)
		return metered_take(worker->from[peer], range, step->count, SLUICE_FOREVER);
	error = metered_take(worker->from[peer], allreduce->scratch, step->count, SLUICE_FOREVER);
	vector_add(range, range, 1, allreduce->scratch, step->count);
	return error;
}

static int sum_machines(struct allreduce *allreduce, double *values, size_t count)
{
	const struct job *job = allreduce->worker->job;
	unsigned int machine = job->machine_of[allreduce->worker->index];
	struct sluice_plan plan = plan_for(job, count);
	struct sluice_step steps[2 * MAX_WORKERS];
	int error = 0;

	for (unsigned int round = 0; round < sluice_plan_rounds(&plan); round++) {
		unsigned int nr_steps = sluice_plan_steps(&plan, machine, round, steps);

		for (unsigned int i = 0; i < nr_steps && !error; i++)
			error = take_step(allreduce, &steps[i], values);
	}
	return error;
}

/* The barrier keeps the wait for the slowest out of the time that the sum itself takes. */
static int barrier(struct allreduce *allreduce)
{
	int error;

	meter_enter(WAITING);
	error = sluice_barrier(allreduce->group, SLUICE_FOREVER);
	meter_enter(COMMUNICATING);
	return error;
}

static int sum_in_two_levels(struct allreduce *allreduce, double *values, size_t count)
{
	sluice_group *group = allreduce->group;
	int error = sluice_reduce(group, values, values, count, SLUICE_F64, SLUICE_SUM, 0,
				  SLUICE_FOREVER);

	if (!error && !sluice_group_rank(group))
		error = sum_machines(allreduce, values, count);
	error = error ?: barrier(allreduce);
	return error ?: sluice_broadcast(group, values, count * sizeof(*values), 0, SLUICE_FOREVER);
}

int allreduce_sum(struct allreduce *allreduce, double *values, size_t count)
{
	int error = barrier(allreduce);

	if (!error && allreduce->worker->job->machines > 1)
		error = sum_in_two_levels(allreduce, values, count);
	else if (!error)
		error = sluice_allreduce(allreduce->group, values, values, count, SLUICE_F64,
					 SLUICE_SUM, SLUICE_FOREVER);
	if (sluice_group_size(allreduce->group) > 1)
		meter_sent(count * sizeof(*values));
	meter_enter(COMPUTING);
	return error;
}
