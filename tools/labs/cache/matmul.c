// SPDX-License-Identifier: MIT
/* The same multiplication, in eight orders of touching memory. */
#include <stdlib.h>

#include "cache.h"
#include "kernels.h"

#define TRIAL 10e-3

enum {
	IJK,
	IKJ,
	JIK,
	JKI,
	KIJ,
	KJI,
	BLOCKED,
	VECTORS,
	VARIANTS
};

/*
 * One pass of the outer loop is like the next, so a slow variant is timed on the first passes
 * alone, in multiples of its step. A step of 0 is the whole product.
 */
static const struct variant {
	const char *name;
	kernel_fn *run;
	char outer;
	size_t step;
} variants[VARIANTS] = {
	[IJK] = { "ijk", matmul_ijk, 'i', 1 },
	[IKJ] = { "ikj", matmul_ikj, 'i', 1 },
	[JIK] = { "jik", matmul_jik, 'j', 8 },
	[JKI] = { "jki", matmul_jki, 'j', 8 },
	[KIJ] = { "kij", matmul_kij, 'k', 8 },
	[KJI] = { "kji", matmul_kji, 'k', 8 },
	[BLOCKED] = { "blocked", matmul_blocked, 'i', MATMUL_BLOCK },
	[VECTORS] = { "vectors", NULL, 'i', 0 },
};

/* Small whole numbers, so that every order of summing gives exactly the same result. */
struct matrices {
	size_t n;
	double *a, *b, *c;
	double *x, *bx; /* for the check */
	const struct variant *variant;
};

static void matrices_init(struct matrices *m, size_t n, GRand *rand)
{
	m->n = n;
	m->a = pages_map(3 * n * n * sizeof(double), true);
	m->b = m->a + n * n;
	m->c = m->b + n * n;
	m->x = g_new(double, 2 * n);
	m->bx = m->x + n;
	for (size_t i = 0; i < 2 * n * n; i++)
		m->a[i] = 1 + g_rand_int(rand) % 8;
	for (size_t i = 0; i < n; i++)
		m->x[i] = 1 + g_rand_int(rand) % 1024;
}

static void matrices_destroy(struct matrices *m)
{
	pages_unmap(m->a, 3 * m->n * m->n * sizeof(double));
	g_free(m->x);
}

static double dot(const double *a, const double *b, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += a[i] * b[i];
	return sum;
}

/* Freivalds' check: if c = a b, then c x = a (b x) for a random x. */
static void check(const struct matrices *m, const struct product *p, uint64_t times)
{
	size_t n = m->n;

	for (size_t k = 0; k < p->end_k; k++)
		m->bx[k] = dot(m->b + k * n, m->x, p->end_j);
	for (size_t i = 0; i < n; i++)
		if (dot(m->c + i * n, m->x, n) !=
		    (i < p->end_i ? times * dot(m->a + i * n, m->bx, p->end_k) : 0))
			die(EXIT_FAILURE, "%s is wrong in row %zu at order %zu", m->variant->name,
			    i, n);
}

static double trial(struct lab *lab, void *context, uint64_t count)
{
	const struct matrices *m = context;
	const struct variant *variant = m->variant;
	kernel_fn *run = variant->run ?: vector_kernels()->run;
	size_t n = m->n, passes = count * (variant->step ?: n), ends[] = { n, n, n };
	uint64_t times = MAX(passes / n, 1);
	struct product product;

	ends[variant->outer - 'i'] = MIN(passes, n);
	product = (struct product){ m->a, m->b, m->c, n, ends[0], ends[1], ends[2] };
	memset(m->c, 0, n * n * sizeof(double));
	watch_start(lab);
	for (uint64_t i = 0; i < times; i++)
		run(&product);
	watch_stop(lab);
	check(m, &product, times);
	return (double)times * ends[0] * ends[1] * ends[2];
}

/* A multiply and an add for each operation. */
static double gflops(double seconds)
{
	return 2e-9 / seconds;
}

static void measure(struct lab *lab, struct report *report, size_t n, struct sample *samples)
{
	struct matrices m;

	matrices_init(&m, n, lab->rand);
	memset(samples, 0, VARIANTS * sizeof(*samples));
	for (unsigned int round = 0; round < lab->rounds; round++) {
		for (int i = 0; i < VARIANTS; i++) {
			m.variant = &variants[i];
			sample_take(lab, &samples[i], TRIAL, trial, &m);
		}
	}
	matrices_destroy(&m);
	for (int i = 0; i < VARIANTS; i++) {
		struct spread timing = sample_timing(&samples[i]);

		table_integer(report->rows, n);
		table_text(report->rows, variants[i].name);
		table_real(report->rows, timing.median);
		table_real(report->rows, gflops(timing.median));
		table_real(report->rows, sample_median(&samples[IJK]) / timing.median);
		report_end_row(report, &samples[i]);
		plot_point_spread(report->chart, variants[i].name, n,
				  (struct plot_value){ gflops(timing.median), gflops(timing.high),
						       gflops(timing.low) });
	}
}

static void read_result(struct report *report, size_t n, const struct sample *samples)
{
	double ijk = sample_median(&samples[IJK]);
	int worst = IJK;

	for (int i = IJK; i <= KJI; i++)
		if (sample_median(&samples[i]) > sample_median(&samples[worst]))
			worst = i;
	report_say(
		report,
		"At order %zu, ikj runs at %.1f times the speed of ijk, blocks at %.1f times, and "
		"blocks with %s vectors at %.0f times (%.3g GFLOP/s); the slowest order is %s; "
		"every result was right.",
		n, ijk / sample_median(&samples[IKJ]), ijk / sample_median(&samples[BLOCKED]),
		vector_kernels()->name, ijk / sample_median(&samples[VECTORS]),
		gflops(sample_median(&samples[VECTORS])), variants[worst].name);
}

void matmul_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "order", "ORDER", COLUMN_NUMBER, 0 },
		{ "variant", "LOOPS", COLUMN_TEXT, 0 },
		{ "seconds", "MULTIPLY-ADD", COLUMN_TIME, 0 },
		{ "gflops", "GFLOP/S", COLUMN_NUMBER, 2 },
		{ "speedup", "OVER IJK", COLUMN_NUMBER, 2 },
	};
	static const unsigned int usual[] = { 32, 64, 128, 256, 512, 1024 };
	const unsigned int *orders = lab->orders ? (unsigned int *)lab->orders->data : usual;
	/* An emulator takes minutes over the larger ones. */
	size_t nr_usual = lab->hardware.emulated ? 3 : ARRAY_SIZE(usual);
	size_t count = lab->orders ? lab->orders->len : nr_usual;
	struct sample samples[VARIANTS] = {};

	report_table(report, columns);
	report->chart = plot_lines("Matrix multiplication",
				   (struct plot_axis){ "order", PLOT_COUNT, true },
				   (struct plot_axis){ "GFLOP/s", PLOT_NUMBER, true });
	for (size_t i = 0; i < count; i++)
		measure(lab, report, orders[i], samples);
	read_result(report, orders[count - 1], samples);
}
