// SPDX-License-Identifier: MIT
/* Limited-memory BFGS (Liu and Nocedal, 1989), with a backtracking line search. */
#include <math.h>

#include "descent.h"
#include "vector.h"

#define MIN_MEMORY 4
#define MAX_MEMORY 128
#define SUFFICIENT_DECREASE 1e-4
#define MAX_BACKTRACKS 20

/* A past step, and how the gradient changed over it. */
struct pair {
	double *step, *change;
	double product, weight;
};

struct lbfgs {
	struct descent *descent;
	size_t size;
	gradient_fn *evaluate;
	void *context;
	int error;			   /* from @evaluate */
	struct pair pairs[MAX_MEMORY + 1]; /* newest first; the one after the last is spare */
	unsigned int count, memory;
	double length; /* of a step down the gradient: the inverse of the last curvature seen */
	double *direction;
	double *point, *gradient; /* on trial */
};

/* The pairs may take a sixth of the room that the rows do, or a megabyte. */
unsigned int lbfgs_memory(const struct problem *problem, unsigned int workers)
{
	uint64_t memory = MAX(problem->entries / workers / 8, 65536) / problem->size;

	return CLAMP(memory, MIN_MEMORY, MAX_MEMORY);
}

static void find_direction(struct lbfgs *state)
{
	double *direction = state->direction;
	size_t size = state->size;
	struct pair *pair;

	vector_copy(direction, state->descent->gradient, size);
	for (pair = state->pairs; pair < state->pairs + state->count; pair++) {
		pair->weight = vector_dot(pair->step, direction, size) / pair->product;
		vector_add(direction, direction, -pair->weight, pair->change, size);
	}
	vector_scale(direction, state->length, size);
	while (pair-- > state->pairs) {
		double excess = vector_dot(pair->change, direction, size) / pair->product;

		vector_add(direction, direction, pair->weight - excess, pair->step, size);
	}
	vector_scale(direction, -1, size);
}

static bool evaluate_trial(struct lbfgs *state)
{
	struct descent *descent = state->descent;

	if (descent->outcome.passes < descent->goal.max_passes) {
		state->error = state->evaluate(state->context, state->point, state->gradient);
		descent->outcome.passes++;
		if (!state->error)
			return true;
	}
	descent->done = true;
	return false;
}

/* Looks along the direction for a point that is sufficiently lower. */
static bool search_line(struct lbfgs *state)
{
	struct descent *descent = state->descent;
	size_t size = state->size;
	double slope = vector_dot(descent->gradient, state->direction, size), rise, least;
	double *point = state->point, *gradient = state->gradient, length = 1;

	for (int i = 0; i < MAX_BACKTRACKS && slope < 0; i++) {
		vector_add(point, descent->point, length, state->direction, size);
		if (!evaluate_trial(state))
			break;
		rise = gradient[size] - descent->gradient[size];
		if (rise < SUFFICIENT_DECREASE * length * slope)
			return true;
		/* The bottom of the parabola through what is known, as a fraction of this step. */
		least = 0.5 / (1 - rise / (length * slope));
		length *= least > 0.01 ? MIN(least, 0.5) : 0.01;
	}
	return false;
}

static void remember(struct lbfgs *state)
{
	struct pair pair = state->pairs[state->count];

	pair.product = vector_dot(pair.step, pair.change, state->size);
	if (!(pair.product > 0))
		return;
	state->length = pair.product / vector_dot(pair.change, pair.change, state->size);
	memmove(state->pairs + 1, state->pairs, state->count * sizeof(pair));
	state->pairs[0] = pair;
	state->count = MIN(state->count + 1, state->memory);
}

static bool take_step(struct lbfgs *state)
{
	struct pair *spare = &state->pairs[state->count];
	struct descent *descent = state->descent;
	size_t size = state->size;

	find_direction(state);
	if (!search_line(state))
		return false;
	spare->step = spare->step ?: vector_new(size);
	spare->change = spare->change ?: vector_new(size);
	vector_add(spare->step, state->point, -1, descent->point, size);
	vector_add(spare->change, state->gradient, -1, descent->gradient, size);
	remember(state);
	return descent_offer(descent, state->point, state->gradient);
}

int lbfgs(struct descent *descent, unsigned int memory, gradient_fn *evaluate, void *context)
{
	size_t size = descent->problem->size;
	g_autofree double *vectors = vector_new(3 * size + 1);
	struct lbfgs state = {
		.descent = descent,
		.size = size,
		.evaluate = evaluate,
		.context = context,
		.memory = memory,
		.length = loss_first_step(descent->problem),
		.direction = vectors,
		.point = vectors + size,
		.gradient = vectors + 2 * size,
	};

	if (evaluate_trial(&state))
		descent_offer(descent, state.point, state.gradient);
	while (!descent->done) {
		if (take_step(&state) || descent->done)
			continue;
		/* Rounding may have spoiled the pairs; without them, it has spoiled the gradient. */
		if (!state.count)
			descent_stall(descent);
		state.count = 0;
		state.length = 1;
	}
	for (unsigned int i = 0; i <= memory; i++) {
		g_free(state.pairs[i].step);
		g_free(state.pairs[i].change);
	}
	return state.error;
}
