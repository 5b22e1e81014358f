// SPDX-License-Identifier: MIT
/* objective FILE C MODEL...: each LIBLINEAR model's logistic objective, with l2 = 1 / (C * rows). */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "labs/train/reader.h"

struct judged {
	double positive, *weights, loss, rows;
};

static bool add_loss(void *context, const struct row *row, struct fault *fault)
{
	struct judged *model = context;
	double margin = 0;

	for (size_t i = 0; i < row->count; i++)
		margin += model->weights[row->entries[i].index - 1] * row->entries[i].value;
	model->loss += log1p(exp(row->label.value == model->positive ? -margin : margin));
	model->rows++;
	return true;
}

static double objective(const struct reader *reader, double cost, const char *path)
{
	g_autofree char *text = NULL;
	g_auto(GStrv) lines = NULL;
	struct judged model = {};
	struct fault fault;
	double squares = 0;

	if (!g_file_get_contents(path, &text, NULL, NULL))
		return NAN;
	lines = g_strsplit(text, "\n", -1);
	model.positive = strtod(lines[2] + strlen("label"), NULL);
	model.weights = g_new(double, g_strv_length(lines));
	for (size_t i = 0; lines[6 + i]; i++) {
		model.weights[i] = strtod(lines[6 + i], NULL);
		squares += model.weights[i] * model.weights[i];
	}
	if (!reader_scan(reader, 0, 1, add_loss, &model, &fault))
		model.loss = NAN;
	g_free(model.weights);
	return (model.loss + squares / (2 * cost)) / model.rows;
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
