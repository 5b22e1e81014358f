// SPDX-License-Identifier: MIT
/*
 * types BYTES...: for each size, type and operation on two ranks, print its bytes a second as a
 * share of those of the f32 sum, which is timed before and after it. The figure is a median.
 */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/allreduce_options.h"

#define ROUNDS 5
#define BATCH_BYTES (2 << 20)

static double time_calls(struct world *world, struct job job, size_t bytes)
{
	size_t calls = CLAMP(BATCH_BYTES / bytes, 1, 200);
	int64_t start;

	job.count = bytes / sluice_type_size(job.type);
	job_fill(world, &job, 1);
	world->via->combine(world, 0, SLUICE_MAX);
	start = sluice_now();
	for (size_t i = 0; i < calls; i++)
		world->via->allreduce(world, &job);
	return world->via->combine(world, (double)(sluice_now() - start), SLUICE_MAX);
}

static gint compare(gconstpointer a, gconstpointer b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double share(struct world *world, struct job job, size_t bytes)
{
	struct job sum = job;
	double shares[ROUNDS];

	sum.type = SLUICE_F32;
	sum.op = SLUICE_SUM;
	for (int i = 0; i < ROUNDS; i++) {
		double before = time_calls(world, sum, bytes), took = time_calls(world, job, bytes);

		shares[i] = (before + time_calls(world, sum, bytes)) / 2 / took;
	}
	qsort(shares, ROUNDS, sizeof(*shares), compare);
	return shares[ROUNDS / 2];
}

int main(int argc, char **argv)
{
	struct world world = { .via = &via_shm, .ranks = 2 };

	world.via->start(&world);
	for (int i = 1; i < argc; i++) {
		size_t bytes = MAX(strtoul(argv[i], NULL, 10), 8);
		struct job job = { .send = g_malloc(bytes), .recv = g_malloc(bytes) };

		for (job.type = 0; job.type < SLUICE_NR_TYPES; job.type++) {
			for (job.op = 0;
			     job.op <= (job.type < SLUICE_F16 ? SLUICE_XOR : SLUICE_MAX);
			     job.op++) {
				double figure = share(&world, job, bytes);

				if (!world.rank)
					printf("%zu %s %s %.2f\n", bytes,
					       sluice_type_name(job.type), sluice_op_name(job.op),
					       figure);
			}
		}
		g_free(job.send);
		g_free(job.recv);
	}
	world.via->stop(&world);
	return 0;
}
