// SPDX-License-Identifier: MIT
/* objective FILE C MODEL...: each model's logistic objective, with l2 = 1 / (C * rows). */
#include <math.h>
#include <stdlib.h>

#include "labs/train/model.h"

struct total {
	struct model model;
	double *margins, loss, rows;
};

static bool add_loss(void *context, const struct row *row, struct fault *fault)
{
	struct total *total = context;

	model_margins(&total->model, row, total->margins);
	for (size_t i = 0; i < total->model.vectors; i++) {
		double sign = row->label.key == total->model.labels[i] ? 1 : -1;

		total->loss += log1p(exp(-sign * total->margins[i]));
	}
	total->rows++;
	return true;
}

static double objective(const struct reader *reader, double cost, const char *path)
{
	FILE *file = fopen(path, "re");
	struct schema schema = {};
	struct total total = {};
	struct fault fault;
	double squares = 0;

	if (!file || !model_read(&total.model, &schema, file, &fault))
		exit(2);
	fclose(file);
	for (size_t i = 0; i < total.model.features * total.model.vectors; i++)
		squares += total.model.weights[i] * total.model.weights[i];
	total.margins = g_new(double, total.model.vectors);
	if (!reader_scan(reader, &(struct scan){ 0, 1, add_loss, &total, NULL }, &fault))
		total.loss = NAN;
	g_free(total.margins);
	model_clear(&total.model);
	return (total.loss + squares / (2 * cost)) / total.rows;
}

int main(int argc, char **argv)
{
	static const struct csv_options none;
	struct reader reader = {};
	struct fault fault;

	if (argc < 4 || !source_open(&reader.source, argv[1], &fault) ||
	    !reader_start(&reader, argv[1], &none, NULL, &fault))
		return 2;
	for (int i = 3; i < argc; i++)
		printf("%.10f\n", objective(&reader, strtod(argv[2], NULL), argv[i]));
	return 0;
}
