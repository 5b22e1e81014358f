// SPDX-License-Identifier: MIT
#include "network.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* So that a network may count bytes in an int. */
#define MAX_MESSAGE (1UL << 30)

static size_t bytes_of(const struct network_plan *run, const struct sluice_step *step)
{
	return step->count * run->vector.element;
}

static char *range_of(const struct network_plan *run, const struct sluice_step *step)
{
	return run->vector.values + step->offset * run->vector.element;
}

/* A copy goes straight to its place, unless another step of the round uses those bytes. */
static bool is_staged(const struct network_plan *run, const struct sluice_step *step)
{
	if (step->kind != SLUICE_STEP_COPY)
		return step->kind == SLUICE_STEP_REDUCE;
	for (const struct sluice_step *other = run->steps; other < run->steps + run->nr_steps;
	     other++)
		if (other != step && other->offset < step->offset + step->count &&
		    step->offset < other->offset + other->count)
			return true;
	return false;
}

static int post(const struct network_plan *run, const struct sluice_step *step, char *bytes)
{
	const struct sluice_network *network = run->network;
	int error = 0;

	for (size_t left = bytes_of(run, step), size; left && !error; left -= size, bytes += size) {
		size = MIN(left, MAX_MESSAGE);
		if (step->kind == SLUICE_STEP_SEND)
			error = network->send(network->context, run->stream, step->peer, bytes,
					      size);
		else
			error = network->recv(network->context, run->stream, step->peer, bytes,
					      size);
	}
	return error;
}

static int make_room(struct network_plan *run)
{
	size_t staged = 1;

	for (unsigned int i = 0; i < run->nr_steps; i++)
		staged += is_staged(run, &run->steps[i]) ? bytes_of(run, &run->steps[i]) : 0;
	if (staged <= run->scratch_room)
		return 0;
	free(run->scratch);
	run->scratch = malloc(staged);
	run->scratch_room = run->scratch ? staged : 0;
	return run->scratch ? 0 : -ENOMEM;
}

static int begin_round(struct network_plan *run)
{
	char *scratch;
	int error;

	if (run->round == run->rounds)
		return 0;
	run->nr_steps = sluice_plan_steps(&run->plan, run->network->machine, run->round,
					  run->steps);
	error = make_room(run);
	scratch = run->scratch;
	for (unsigned int i = 0; i < run->nr_steps && !error; i++) {
		const struct sluice_step *step = &run->steps[i];
		bool staged = is_staged(run, step);

		error = post(run, step, staged ? scratch : range_of(run, step));
		scratch += staged ? bytes_of(run, step) : 0;
	}
	return error;
}

static void end_round(struct network_plan *run)
{
	const char *theirs = run->scratch;

	for (unsigned int i = 0; i < run->nr_steps; i++) {
		const struct sluice_step *step = &run->steps[i];
		size_t bytes = bytes_of(run, step);
		char *ours = range_of(run, step);

		if (!is_staged(run, step))
			continue;
		if (step->kind == SLUICE_STEP_COPY)
			memcpy(ours, theirs, bytes);
		else if (run->network->machine < step->peer)
			run->vector.combine(ours, ours, theirs, bytes);
		else
			run->vector.combine(ours, theirs, ours, bytes);
		theirs += bytes;
	}
	run->round++;
}

int coll_network_start(struct network_plan *run, enum sluice_algo algo, const struct vector *vector)
{
	unsigned int machines = run->network->machines;

	run->steps = run->steps ?: calloc(2 * (size_t)machines, sizeof(*run->steps));
	if (!run->steps)
		return -ENOMEM;
	run->vector = *vector;
	run->plan = (struct sluice_plan){ algo, machines, vector->count };
	run->round = 0;
	run->rounds = sluice_plan_rounds(&run->plan);
	return begin_round(run);
}

int coll_network_advance(struct network_plan *run, bool wait)
{
	int complete = run->network->complete(run->network->context, run->stream, wait);

	if (complete <= 0)
		return complete;
	end_round(run);
	return begin_round(run);
}

void coll_network_free(struct network_plan *run)
{
	free(run->steps);
	free(run->scratch);
}
