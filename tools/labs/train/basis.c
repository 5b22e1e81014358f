// SPDX-License-Identifier: MIT
#include <math.h>

#include "basis.h"
#include "vector.h"

/* A variance that is less than this part of the mean square is lost in rounding. */
#define LEAST_VARIANCE 1e-13
#define LEAST_CURVATURE 1e-250

void basis_choose(struct basis *basis, size_t size, const struct moments *moments, uint64_t rows,
		  double curvature, double l2)
{
	double length_squared;

	for (size_t i = 0; i < size; i++) {
		double mean = moments[i].sum / rows, mean_square = moments[i].squares / rows;
		double variance = fmax(mean_square - mean * mean, mean_square * LEAST_VARIANCE);
		double diagonal = curvature * variance + l2;

		basis->scales[i] = diagonal > LEAST_CURVATURE ? 1 / sqrt(diagonal) : 0;
		basis->axis[i] = sqrt(curvature) * mean * basis->scales[i];
	}
	length_squared = vector_dot(basis->axis, basis->axis, size);
	basis->shrink = 1 / sqrt(1 + length_squared);
	if (length_squared > LEAST_CURVATURE)
		vector_scale(basis->axis, 1 / sqrt(length_squared), size);
}

void basis_weights(const struct basis *basis, size_t size, const double *point, double *weights)
{
	double along = (basis->shrink - 1) * vector_dot(basis->axis, point, size);

	for (size_t i = 0; i < size; i++)
		weights[i] = (point[i] + along * basis->axis[i]) * basis->scales[i];
}

void basis_gradient(const struct basis *basis, size_t size, double *gradient)
{
	for (size_t i = 0; i < size; i++)
		gradient[i] *= basis->scales[i];
	vector_add(gradient, gradient,
		   (basis->shrink - 1) * vector_dot(basis->axis, gradient, size), basis->axis,
		   size);
}

double basis_slope_squared(const struct basis *basis, size_t size, const double *gradient)
{
	double along = (1 / basis->shrink - 1) * vector_dot(basis->axis, gradient, size), sum = 0;

	for (size_t i = 0; i < size; i++)
		if (basis->scales[i]) {
			double slope = (gradient[i] + along * basis->axis[i]) / basis->scales[i];

			sum += slope * slope;
		}
	return sum;
}
