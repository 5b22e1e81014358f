// SPDX-License-Identifier: MIT
/* The cost model: what a plan takes on ranks that each have one full-duplex link. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include <sluice.h>

static void add_round(struct sluice_cost *cost, const struct sluice_step *steps,
		      unsigned int nr_steps, double whole)
{
	struct sluice_cost out = { 0 }, in = { 0 };

	for (const struct sluice_step *step = steps; step < steps + nr_steps; step++) {
		struct sluice_cost *way = step->kind == SLUICE_STEP_SEND ? &out : &in;

		way->messages++;
		way->moved += step->count / whole;
		if (step->kind == SLUICE_STEP_REDUCE)
			cost->reduced += step->count / whole;
	}
	cost->messages += MAX(out.messages, in.messages);
	cost->moved += MAX(out.moved, in.moved);
}

int sluice_plan_cost(enum sluice_algo algo, unsigned int ranks, struct sluice_cost *cost)
{
	/* Both the ranks and any power of two below them divide this count into equal blocks. */
	struct sluice_plan plan = { algo, ranks, (size_t)ranks << 31 };
	struct sluice_step *steps;

	if (!sluice_algo_name(algo) || algo == SLUICE_ALGO_AUTO || !ranks || ranks > 1U << 30)
		return -EINVAL;
	steps = calloc(2 * (size_t)ranks, sizeof(*steps));
	if (!steps)
		return -ENOMEM;
	*cost = (struct sluice_cost){ 0 };
	/* A round lasts as long as its busiest rank, which is always rank 0. */
	for (unsigned int round = 0; round < sluice_plan_rounds(&plan); round++)
		add_round(cost, steps, sluice_plan_steps(&plan, 0, round, steps), plan.count);
	free(steps);
	return 0;
}
