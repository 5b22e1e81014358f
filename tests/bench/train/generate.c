// SPDX-License-Identifier: MIT
/*
 * generate ROWS FEATURES ENTRIES [CLASSES]: a LIBSVM file whose labels come from a logistic model.
 *
 * With fewer entries a row than features it is like text: the features follow Zipf's law, and each
 * row has length 1. Otherwise it is like measurements, with each feature correlated with the last.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct entry {
	long index;
	double value;
};

static double normal(void)
{
	return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static int by_index(const void *a, const void *b)
{
	return ((const struct entry *)a)->index - ((const struct entry *)b)->index;
}

static long sparse_row(struct entry *row, long features, long entries)
{
	long drawn = 1 + entries / 2 + lrand48() % entries, count = 0;
	double squares = 0;

	for (long i = 0; i < drawn; i++) {
		long rank = 20 * pow(features / 20.0 + 1, drand48()) - 20;

		/* A vocabulary is in no order of frequency. */
		row[i] = (struct entry){ rank * 7919 % features, log(2 + rank) * (1 + drand48()) };
	}
	qsort(row, drawn, sizeof(*row), by_index);
	for (long i = 0; i < drawn; i++)
		if (!count || row[i].index != row[count - 1].index) {
			squares += row[i].value * row[i].value;
			row[count++] = row[i];
		}
	for (long i = 0; i < count; i++)
		row[i].value /= sqrt(squares);
	return count;
}

static long dense_row(struct entry *row, long features)
{
	double value = normal();

	for (long i = 0; i < features; i++) {
		value = 0.8 * value + 0.6 * normal();
		row[i] = (struct entry){ i, value };
	}
	return features;
}

static double dot(const double *weights, const struct entry *row, long count)
{
	double sum = 0;

	for (long i = 0; i < count; i++)
		sum += weights[row[i].index] * row[i].value;
	return sum;
}

/* The highest margin after Gumbel noise, which draws from their softmax. */
static long draw_class(const double *weights, long classes, long features, const struct entry *row,
		       long count)
{
	double best = -INFINITY;
	long choice = 0;

	for (long i = 0; i < classes; i++) {
		double margin = dot(weights + i * features, row, count) - log(-log(drand48()));

		choice = margin > best ? i : choice;
		best = fmax(best, margin);
	}
	return choice;
}

int main(int argc, char **argv)
{
	long rows, features, entries, vectors;
	struct entry *row;
	double *weights;

	if (argc != 4 && argc != 5)
		return 2;
	rows = strtol(argv[1], NULL, 10);
	features = strtol(argv[2], NULL, 10);
	entries = strtol(argv[3], NULL, 10);
	vectors = argc == 5 ? strtol(argv[4], NULL, 10) : 1;
	row = calloc(2 * entries, sizeof(*row));
	weights = calloc(vectors * features, sizeof(*weights));
	srand48(1);
	for (long i = 0; i < vectors * features; i++)
		weights[i] = 3 * normal() / (entries < features ? 1 : sqrt(features));
	while (rows--) {
		long count = entries < features ? sparse_row(row, features, entries) :
						  dense_row(row, features);

		if (vectors > 1)
			printf("%ld", draw_class(weights, vectors, features, row, count));
		else
			fputs(drand48() * (1 + exp(-dot(weights, row, count))) < 1 ? "+1" : "-1",
			      stdout);
		for (long i = 0; i < count; i++)
			printf(" %ld:%.6g", row[i].index + 1, row[i].value);
		putchar('\n');
	}
	free(row);
	free(weights);
	return fclose(stdout) != 0;
}
