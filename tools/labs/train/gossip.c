// SPDX-License-Identifier: MIT
/*
 * Each worker steps down its own rows' gradient, then averages its point with its neighbours'.
 *
 * That alone would settle where each worker's pull towards its own optimum balances the averaging.
 * So, as in exact diffusion (Yuan, Ying, Zhao and Sayed, 2019), each learns a correction from what
 * the averaging takes back. The corrections sum to zero, and in the end cancel those pulls.
 */
#include <math.h>

#include "job.h"
#include "vector.h"

/* With momentum, learning is stable only while this is below what a round leaves of disagreement. */
#define CORRECTION_RATE 0.25
#define DISAGREEMENT_LEFT 0.5

struct gossip {
	struct worker *worker;
	struct allreduce allreduce;
	struct descent descent;
	struct momentum momentum;
	size_t size;
	unsigned int neighbours[32], nr_neighbours;
	double weight;		/* of each neighbour in an average */
	unsigned int exchanges; /* in a round */
	double *point, *previous, *correction, *gradient, *scratch;
};

static bool are_neighbours(const struct job *job, unsigned int a, unsigned int b)
{
	if (job->topology == TOPOLOGY_HYPERCUBE)
		return __builtin_popcount(a ^ b) == 1;
	return a != b && ((a + 1) % job->workers == b || (b + 1) % job->workers == a);
}

bool gossip_linked(const struct job *job, unsigned int a, unsigned int b)
{
	return are_neighbours(job, a, b) || allreduce_linked(job, a, b);
}

/* The second eigenvalue of the graph's Laplacian: how fast the slowest disagreement fades. */
static double connectivity(const struct job *job)
{
	double angle = 2 * M_PI / job->workers;

	if (job->workers <= 2)
		return 2;
	/* 2 - 2 cos(angle), from below, in arithmetic that every machine rounds alike. */
	if (job->topology == TOPOLOGY_RING)
		return angle * angle * (1 - angle * angle / 12);
	return job->workers & (job->workers - 1) ? 0.75 : 2;
}

static void find_neighbours(struct gossip *gossip)
{
	const struct job *job = gossip->worker->job;
	unsigned int most = 0; /* worker 0 has the most neighbours */

	for (unsigned int i = 0; i < job->workers; i++) {
		most += are_neighbours(job, 0, i);
		if (are_neighbours(job, gossip->worker->index, i))
			gossip->neighbours[gossip->nr_neighbours++] = i;
	}
	if (!most)
		return;
	gossip->weight = 0.5 / most;
	for (double left = 1; left > DISAGREEMENT_LEFT; gossip->exchanges++)
		left *= 1 - gossip->weight * connectivity(job);
}

static int exchange(struct gossip *gossip)
{
	struct worker *worker = gossip->worker;
	size_t size = gossip->size;
	int error = 0;

	for (unsigned int i = 0; i < gossip->nr_neighbours && !error; i++)
		error = metered_put(worker->to[gossip->neighbours[i]], gossip->point, size);
	vector_scale(gossip->point, 1 - gossip->weight * gossip->nr_neighbours, size);
	for (unsigned int i = 0; i < gossip->nr_neighbours && !error; i++) {
		error = metered_take(worker->from[gossip->neighbours[i]], gossip->scratch, size,
				     SLUICE_FOREVER);
		vector_add(gossip->point, gossip->point, gossip->weight, gossip->scratch, size);
	}
	return error;
}

static int run_round(struct gossip *gossip)
{
	double *point = gossip->point, *correction = gossip->correction;
	double step = gossip->momentum.step, age = gossip->momentum.age++;
	size_t size = gossip->size;
	int error = 0;

	vector_add(gossip->scratch, point, -1, gossip->previous, size);
	vector_copy(gossip->previous, point, size);
	vector_add(point, point, age / (age + 3), gossip->scratch, size);
	worker_gradient(gossip->worker, point, gossip->gradient);
	gossip->descent.outcome.passes++;
	vector_add(point, point, -step * gossip->worker->job->workers, gossip->gradient, size);
	vector_add(point, point, -step, correction, size);

	vector_copy(gossip->gradient, point, size);
	for (unsigned int i = 0; i < gossip->exchanges && !error; i++)
		error = exchange(gossip);
	vector_add(gossip->gradient, gossip->gradient, -1, point, size);
	vector_add(correction, correction, CORRECTION_RATE / step, gossip->gradient, size);
	return error;
}

/* Starts from rest at the best point, with the correction that is exact there. */
static void restart(struct gossip *gossip)
{
	struct descent *descent = &gossip->descent;

	vector_copy(gossip->point, descent->point, gossip->size);
	vector_copy(gossip->previous, descent->point, gossip->size);
	worker_gradient(gossip->worker, descent->point, gossip->gradient);
	vector_add(gossip->correction, descent->gradient, -(double)gossip->worker->job->workers,
		   gossip->gradient, gossip->size);
}

/* Puts the workers' mean point in @scratch, and the whole gradient there in @gradient. */
static int measure(struct gossip *gossip)
{
	int error;

	vector_copy(gossip->scratch, gossip->point, gossip->size);
	error = allreduce_sum(&gossip->allreduce, gossip->scratch, gossip->size);
	vector_scale(gossip->scratch, 1.0 / gossip->worker->job->workers, gossip->size);
	worker_gradient(gossip->worker, gossip->scratch, gossip->gradient);
	gossip->descent.outcome.passes++;
	return error ?: allreduce_sum(&gossip->allreduce, gossip->gradient, gossip->size + 1);
}

static int descend(struct gossip *gossip)
{
	struct descent *descent = &gossip->descent;
	int error = measure(gossip);
	bool onward = false;

	descent_offer(descent, gossip->scratch, gossip->gradient);
	while (!error && !descent->done) {
		if (!onward)
			restart(gossip);
		for (uint64_t i = rounds_to_check(descent); i && !error; i--)
			error = run_round(gossip);
		error = error ?: measure(gossip);
		onward = momentum_check(&gossip->momentum, descent, gossip->scratch,
					gossip->gradient);
	}
	return error;
}

int gossip_work(struct worker *worker)
{
	size_t size = worker->problem->size;
	g_autofree double *vectors = vector_new(5 * size + 1);
	struct gossip gossip = {
		.worker = worker,
		.size = size,
		.point = vectors,
		.previous = vectors + size,
		.correction = vectors + 2 * size,
		.scratch = vectors + 3 * size,
		.gradient = vectors + 4 * size,
	};
	int error = allreduce_join(&gossip.allreduce, worker);

	if (error)
		return error;
	find_neighbours(&gossip);
	momentum_init(&gossip.momentum, worker->problem);
	worker_begin(worker, &gossip.descent);
	error = descend(&gossip);
	allreduce_leave(&gossip.allreduce);
	return worker_finish(worker, &gossip.descent, error);
}
