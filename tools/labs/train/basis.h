/* SPDX-License-Identifier: MIT */
/*
 * Coordinates in which features are as good as standardised, while the rows stay sparse and the
 * objective stays the same.
 *
 * If features were uncorrelated, the objective's curvature would be a diagonal matrix, from their
 * variances and l2, plus the outer product of their means. The basis is the inverse square root of
 * that: it shrinks a point along one axis, that of the means, and then scales each coordinate.
 */
#ifndef TRAIN_BASIS_H
#define TRAIN_BASIS_H

#include "shard.h"

struct basis {
	double *scales;
	double *axis; /* of length 1, or 0 */
	double shrink;
};

/* Fills in the vectors. @curvature is the loss's. */
void basis_choose(struct basis *basis, size_t size, const struct moments *moments, uint64_t rows,
		  double curvature, double l2);

void basis_weights(const struct basis *basis, size_t size, const double *point, double *weights);
/* Turns a gradient by the weights into one by the point. */
void basis_gradient(const struct basis *basis, size_t size, double *gradient);
/* The squared length of what that was given. */
double basis_slope_squared(const struct basis *basis, size_t size, const double *gradient);

#endif
