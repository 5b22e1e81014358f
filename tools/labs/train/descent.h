/* SPDX-License-Identifier: MIT */
/* The optimisers. They know nothing of workers: a mode gives them the whole gradient. */
#ifndef TRAIN_DESCENT_H
#define TRAIN_DESCENT_H

#include "loss.h"

struct goal {
	double tolerance; /* relative to the objective */
	uint64_t max_passes;
};

struct outcome {
	double objective, gap;
	uint64_t passes;
	bool converged;
};

/* Keeps the best point so far, and says when to stop. */
struct descent {
	const struct problem *problem;
	struct goal goal;
	void (*report)(const struct outcome *outcome);
	double *point, *gradient;
	struct outcome outcome;
	bool done;
	GArray *history; /* of struct outcome */
};

/* The point starts at zero. */
void descent_init(struct descent *descent, const struct problem *problem, struct goal goal,
		  void (*report)(const struct outcome *outcome));
void descent_free(struct descent *descent);
/* Takes @point as the best if it is. The caller counts the passes, in descent->outcome. */
bool descent_offer(struct descent *descent, const double *point, const double *gradient);
/* Ends a descent that finds no step down. */
void descent_stall(struct descent *descent);

/* Returns 0 or -errno. */
typedef int gradient_fn(void *context, const double *point, double *gradient);

/* The number of past steps that is worth its time and memory to each of @workers. */
unsigned int lbfgs_memory(const struct problem *problem, unsigned int workers);
/* Runs @descent to its end. With a @memory of 0 this is plain gradient descent. */
int lbfgs(struct descent *descent, unsigned int memory, gradient_fn *evaluate, void *context);

/*
 * Nesterov's method, for the modes in which nobody sees the whole gradient at each step. Every few
 * rounds they compute one true gradient, and that sets the step and the momentum.
 */
struct momentum {
	double step;
	double age;		/* rounds since it was last at rest; the caller advances it */
	unsigned int successes; /* since then */
	bool probing;		/* no step has yet been too long */
};

void momentum_init(struct momentum *momentum, const struct problem *problem);
/* Leaves room for the check itself under the limit on passes. */
uint64_t rounds_to_check(const struct descent *descent);
/* Returns false if the caller must go back to the descent's best point, and start from rest. */
bool momentum_check(struct momentum *momentum, struct descent *descent, const double *point,
		    const double *gradient);

#endif
