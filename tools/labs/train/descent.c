// SPDX-License-Identifier: MIT
#include <math.h>

#include "descent.h"
#include "vector.h"

/* An objective this far below the first one is as good as zero. */
#define NEGLIGIBLE 1e-12
/* Rounding in the sum of the losses hides smaller changes than this. */
#define RESOLUTION 1e-13
#define MIN_WINDOW 10
#define LEVEL_MARGIN 10
#define ROUNDS_PER_CHECK 12

void descent_init(struct descent *descent, const struct problem *problem, struct goal goal,
		  void (*report)(const struct outcome *outcome))
{
	*descent = (struct descent){
		.problem = problem,
		.goal = goal,
		.report = report,
		.point = vector_new(problem->size),
		.gradient = vector_new(problem->size + 1),
		.outcome.objective = INFINITY,
		.history = g_array_new(false, false, sizeof(struct outcome)),
	};
}

void descent_free(struct descent *descent)
{
	g_free(descent->point);
	g_free(descent->gradient);
	g_array_unref(descent->history);
}

/* What the last third of the run has gained, if that is long enough to tell. */
static double recent_gain(const struct descent *descent)
{
	const struct outcome *history = (void *)descent->history->data;
	size_t count = descent->history->len, window = MAX(count / 3, MIN_WINDOW);

	if (count <= window)
		return INFINITY;
	return history[count - 1 - window].objective - history[count - 1].objective;
}

/*
 * The gap is a proof, but is far too cautious with large features, and says little without l2. So
 * a run that has long been level ends too.
 */
static bool converged(const struct descent *descent)
{
	double first = g_array_index(descent->history, struct outcome, 0).objective;
	double allowed = descent->goal.tolerance *
			 (descent->outcome.objective + NEGLIGIBLE * first);

	return descent->outcome.gap <= allowed || recent_gain(descent) * LEVEL_MARGIN < allowed;
}

bool descent_offer(struct descent *descent, const double *point, const double *gradient)
{
	struct outcome *outcome = &descent->outcome;
	size_t size = descent->problem->size;
	bool better = gradient[size] < outcome->objective;

	if (better) {
		vector_copy(descent->point, point, size);
		vector_copy(descent->gradient, gradient, size + 1);
		outcome->objective = gradient[size];
		outcome->gap = loss_gap(descent->problem, gradient);
		g_array_append_val(descent->history, *outcome);
		outcome->converged = converged(descent);
		if (descent->report)
			descent->report(outcome);
	}
	descent->done = outcome->converged || outcome->passes >= descent->goal.max_passes;
	return better;
}

void descent_stall(struct descent *descent)
{
	descent->outcome.converged = descent->goal.tolerance >= RESOLUTION;
	descent->done = true;
}

void momentum_init(struct momentum *momentum, const struct problem *problem)
{
	*momentum = (struct momentum){ .step = loss_first_step(problem), .probing = true };
}

uint64_t rounds_to_check(const struct descent *descent)
{
	return MIN(descent->goal.max_passes - descent->outcome.passes - 1, ROUNDS_PER_CHECK);
}

/* Between the best point and @point. It leans to the steepest directions that the move has. */
static double curvature_seen(const struct descent *descent, const double *point,
			     const double *gradient)
{
	double change_squared = 0, along = 0;

	for (size_t i = 0; i < descent->problem->size; i++) {
		double change = gradient[i] - descent->gradient[i];

		change_squared += change * change;
		along += change * (point[i] - descent->point[i]);
	}
	return change_squared / along;
}

/*
 * The objective rises for one of two reasons. Too long a step sets the steep directions swinging.
 * Or momentum has carried the point past the bottom of a shallow one, and then a longer step may
 * be tried at no cost, since the momentum is lost anyway.
 */
bool momentum_check(struct momentum *momentum, struct descent *descent, const double *point,
		    const double *gradient)
{
	if (descent_offer(descent, point, gradient)) {
		momentum->successes++;
		momentum->step *= momentum->probing ? 1.5 : 1;
		return true;
	}
	if (momentum->successes > 1 &&
	    curvature_seen(descent, point, gradient) * momentum->step < 0.1) {
		momentum->step *= 1.4;
	} else {
		momentum->step /= 2;
		momentum->probing = false;
	}
	momentum->age = 0;
	momentum->successes = 0;
	if (momentum->step < RESOLUTION)
		descent_stall(descent);
	return false;
}
