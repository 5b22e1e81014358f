/* SPDX-License-Identifier: MIT */
/*
 * The objective: the rows' mean loss, plus l2/2 * |w|^2.
 *
 * The optimisers do not see the weights, but a "point" in a basis that undoes each feature's units
 * and offset. A "gradient" is in that basis too, and has the objective after its last coordinate,
 * so that one sum or one message carries both.
 */
#ifndef TRAIN_LOSS_H
#define TRAIN_LOSS_H

#include "basis.h"

enum loss_kind {
	LOSS_LOGISTIC,
	LOSS_SQUARED,
	NR_LOSSES
};

struct problem {
	enum loss_kind loss;
	double l2;
	double bias;	 /* the value of the last feature in every row: 1 or 0 */
	double positive; /* the label of the class that a positive margin predicts */
	uint64_t rows, entries;
	size_t size; /* of the basis: the features in use, and the bias */
	struct basis basis;
};

extern const struct loss {
	const char *name;
	const char *liblinear_solver;
	double curvature; /* at a margin of 0, where it is greatest */
	/* Turns each margin into the loss's slope there, and returns the sum of the losses. */
	double (*apply)(const struct problem *problem, const struct packed_row *const *rows,
			double *margins, size_t count);
} losses[NR_LOSSES];

/* A step down the gradient that is unlikely to be too long. */
double loss_first_step(const struct problem *problem);

/* Gives this shard's part of the gradient: the parts of all the shards add up to the whole. */
void loss_gradient(const struct problem *problem, const struct shard *shard, const double *point,
		   double *gradient);

/* A proven bound on how far the objective is above its least, from the whole gradient. */
double loss_gap(const struct problem *problem, const double *gradient);

struct score {
	uint64_t rows, right;
	double squared_error;
};

/* @classes is empty for least squares. */
void score_add(struct score *score, const struct values *classes, const double *margins,
	       double label);
/* @weights has one vector of the problem's size after another. */
void score_shard(struct score *score, const struct problem *problem, const struct shard *shard,
		 const struct values *classes, const double *weights);

/* How many are fitted: one for each class against the rest, if there are more than two. */
static inline size_t weight_vectors(const struct values *classes)
{
	return values_count(classes) > 2 ? values_count(classes) : 1;
}

#endif
