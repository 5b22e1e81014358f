/* SPDX-License-Identifier: MIT */
/* A linear model, and its file: LIBLINEAR's format, then the schema in a line of its own. */
#ifndef TRAIN_MODEL_H
#define TRAIN_MODEL_H

#include <stdio.h>

#include "reader.h"

struct model {
	char solver[32]; /* LIBLINEAR's name for it */
	size_t classes;	 /* 0 for regression */
	int *labels;	 /* of the classes. Of two, a positive margin predicts the first */
	size_t vectors;	 /* of weights: one, or one for each class */
	uint32_t first_index, features;
	double bias;	 /* the value of one more feature; negative for none */
	double *weights; /* for each feature and then the bias, its weight in each vector */
};

/* Of two classes, a model lists the later first. This maps its order to a schema's, and back. */
static inline size_t class_in_other_order(size_t index, size_t classes)
{
	return classes == 2 ? 1 - index : index;
}

/* Gives a margin for each vector. Features that the model lacks count for nothing. */
void model_margins(const struct model *model, const struct row *row, double *margins);
/* The index of the class that the margins of @vectors predict. */
size_t model_choose(const double *margins, size_t vectors);

/* @schema is left out if LIBLINEAR's format says it all. */
GString *model_format(const struct model *model, const struct schema *schema);
/* Trusts nothing in @file. Both start as zeros, and must be cleared even after a failure. */
bool model_read(struct model *model, struct schema *schema, FILE *file, struct fault *fault);
void model_clear(struct model *model);

#endif
