// SPDX-License-Identifier: MIT
#include <math.h>

#include "loss.h"
#include "model.h"
#include "vector.h"

/* Rows whose margins are found together, so that their latencies overlap. They stay in L1. */
#define BATCH 8

static double logistic(const struct problem *problem, const struct packed_row *const *rows,
		       double *margins, size_t count)
{
	static const double signs[] = { -1, 1 };
	double linear = 0, product = 0; /* of all the 1 + odds, less 1: one logarithm serves */

	for (size_t i = 0; i < count; i++) {
		double sign = signs[rows[i]->label == problem->positive];
		double margin = sign * margins[i], odds = exp(-fabs(margin));
		const double wrong[] = { odds, 1 };

		linear += (fabs(margin) - margin) / 2;
		product += odds + product * odds;
		margins[i] = -sign * wrong[margin < 0] / (1 + odds);
	}
	return linear + log1p(product);
}

static double squared(const struct problem *problem, const struct packed_row *const *rows,
		      double *margins, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++) {
		margins[i] -= rows[i]->label;
		sum += margins[i] * margins[i];
	}
	return sum / 2;
}

const struct loss losses[NR_LOSSES] = {
	[LOSS_LOGISTIC] = { "logistic", "L2R_LR", 0.25, logistic },
	[LOSS_SQUARED] = { "squared", "L2R_L2LOSS_SVR", 1, squared },
};

/* By Cauchy and Schwarz, no direction is more curved than the longest row has entries. */
double loss_first_step(const struct problem *problem)
{
	return 1 / (1 + (double)problem->entries / problem->rows);
}

static inline __attribute__((always_inline)) double row_dot(const struct packed_row *row,
							    const double *weights)
{
	const uint32_t *indices = row_indices(row);
	const double *values = row->values;
	size_t count = row->count, i;
	double even = 0, odd = 0;

	if (row->first < ROW_ONES)
		return dot_inline(values, weights + row->first, count);
	if (row->first == ROW_ONES) {
		for (i = 0; i + 1 < count; i += 2) {
			even += weights[indices[i]];
			odd += weights[indices[i + 1]];
		}
		return even + odd + (i < count ? weights[indices[i]] : 0);
	}
	for (i = 0; i + 1 < count; i += 2) {
		even += values[i] * weights[indices[i]];
		odd += values[i + 1] * weights[indices[i + 1]];
	}
	return even + odd + (i < count ? values[i] * weights[indices[i]] : 0);
}

static inline __attribute__((always_inline)) void row_add(const struct packed_row *row,
							  double factor, double *restrict sums)
{
	const uint32_t *indices = row_indices(row);
	const double *values = row->values;
	size_t count = row->count;

	if (row->first < ROW_ONES)
		for (size_t i = 0, first = row->first; i < count; i++)
			sums[first + i] += factor * values[i];
	else if (row->first == ROW_ONES)
		for (size_t i = 0; i < count; i++)
			sums[indices[i]] += factor;
	else
		for (size_t i = 0; i < count; i++)
			sums[indices[i]] += factor * values[i];
}

/* Returns the sum of the rows' losses, and adds its gradient to @sums. */
static FOR_EACH_ISA double pass(const struct problem *problem, const struct shard *shard,
				const double *weights, bool all_zero, double *sums)
{
	double offset = problem->bias * weights[problem->size - 1], loss = 0, slopes = 0;
	const struct packed_row *row = shard->rows, *rows[BATCH];
	double margins[BATCH];
	size_t count;

	while (row < shard->end) {
		for (count = 0; count < BATCH && row < shard->end; count++) {
			rows[count] = row;
			row = row_advance(row);
			margins[count] = all_zero ? 0 : offset + row_dot(rows[count], weights);
		}
		loss += losses[problem->loss].apply(problem, rows, margins, count);
		for (size_t i = 0; i < count; i++) {
			row_add(rows[i], margins[i], sums);
			slopes += margins[i];
		}
	}
	sums[problem->size - 1] += problem->bias * slopes;
	return loss;
}

void loss_gradient(const struct problem *problem, const struct shard *shard, const double *point,
		   double *gradient)
{
	size_t size = problem->size;
	g_autofree double *weights = g_new(double, size);
	double mean = 1.0 / problem->rows, l2 = problem->l2 * shard->summary.rows * mean, squares;

	basis_weights(&problem->basis, size, point, weights);
	memset(gradient, 0, size * sizeof(*gradient));
	/* Each fit starts from zero, and most take only a few passes. */
	squares = vector_dot(weights, weights, size);
	gradient[size] = pass(problem, shard, weights, !squares, gradient) * mean +
			 l2 / 2 * squares;
	vector_scale(gradient, mean, size);
	vector_add(gradient, gradient, l2, weights, size);
	basis_gradient(&problem->basis, size, gradient);
}

/* The objective is strongly convex by l2, and is never negative. */
double loss_gap(const struct problem *problem, const double *gradient)
{
	double objective = gradient[problem->size];

	if (!problem->l2)
		return objective;
	return fmin(basis_slope_squared(&problem->basis, problem->size, gradient) /
			    (2 * problem->l2),
		    objective);
}

void score_add(struct score *score, const struct values *classes, const double *margins,
	       double label)
{
	size_t count = values_count(classes),
	       choice = model_choose(margins, weight_vectors(classes));

	score->rows++;
	if (count)
		score->right += values_at(classes, class_in_other_order(choice, count))->key ==
				label;
	else
		score->squared_error += (*margins - label) * (*margins - label);
}

FOR_EACH_ISA void score_shard(struct score *score, const struct problem *problem,
			      const struct shard *shard, const struct values *classes,
			      const double *weights)
{
	size_t vectors = weight_vectors(classes), size = problem->size;
	g_autofree double *margins = vector_new(vectors);
	const struct packed_row *row;

	shard_for_each(row, shard) {
		for (size_t i = 0; i < vectors; i++)
			margins[i] = problem->bias * weights[i * size + size - 1] +
				     row_dot(row, weights + i * size);
		score_add(score, classes, margins, row->label);
	}
}
