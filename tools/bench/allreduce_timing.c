// SPDX-License-Identifier: MIT
/* Timing across ranks. Every figure that steers a loop is combined first, so all ranks agree. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "allreduce.h"
#include "common/command.h"
#include "common/spread.h"

#define FEWEST_ROUNDS 3
#define MOST_ROUNDS 15
#define SECONDS_PER_FIGURE 0.01
/* A batch of calls lasts about this long, which makes the clock and the start's skew negligible. */
#define BATCH_SECONDS 0.0002
#define MOST_CALLS 1000
#define PROBE_BYTES (256UL << 10)

typedef void action_fn(struct world *world, const struct job *job);

static double now(void)
{
	return (double)sluice_now() / 1e9;
}

static double slowest(struct world *world, double seconds)
{
	return world->via->combine(world, seconds, SLUICE_MAX);
}

static double time_batch(struct world *world, const struct job *job, action_fn *action,
			 unsigned int calls)
{
	double start;

	slowest(world, 0);
	start = now();
	for (unsigned int i = 0; i < calls; i++)
		action(world, job);
	return slowest(world, (now() - start) / calls);
}

/* Each round has fresh inputs. The first two warm up, and size the batches. */
static struct timing time_rounds(struct world *world, const struct job *job, action_fn *action)
{
	static unsigned int salt;
	bool checked = action == world->via->allreduce;
	double times[MOST_ROUNDS], spent = 0, wrong = 0;
	unsigned int calls = 1;
	int round = -2;

	for (; round < FEWEST_ROUNDS || (round < MOST_ROUNDS && spent < SECONDS_PER_FIGURE);
	     round++) {
		double seconds;

		job_fill(world, job, ++salt);
		seconds = time_batch(world, job, action, calls);
		if (checked)
			wrong += (double)job_count_wrong(world, job, salt);
		times[MAX(round, 0)] = seconds;
		spent += round < 0 ? 0 : seconds * calls;
		calls = 1 + (unsigned int)MIN(BATCH_SECONDS / seconds, MOST_CALLS);
	}
	return (struct timing){ median_of(times, round),
				(size_t)world->via->combine(world, wrong, SLUICE_SUM) };
}

struct timing time_allreduce(struct world *world, const struct job *job)
{
	return time_rounds(world, job, world->via->allreduce);
}

static void copy(struct world *world, const struct job *job)
{
	memcpy(job->recv, job->send, job->count * sluice_type_size(job->type));
}

double time_copy(struct world *world, const struct job *job)
{
	return time_rounds(world, job, copy).seconds;
}

/* A fixed amount of arithmetic, which takes longer if kernel tasks take its CPU; or a sleep. */
static double be_busy(double amount, bool asleep)
{
	double start = now();
	uint64_t state = 1;

	if (asleep)
		nanosleep(&(struct timespec){ (time_t)amount, (long)(amount * 1e9) % 1000000000 },
			  NULL);
	for (uint64_t i = asleep ? 0 : (uint64_t)amount; i; i--) {
		state = state * 3 + 1;
		__asm__ volatile("" : "+r"(state));
	}
	return now() - start;
}

struct overlap time_overlap(struct world *world, const struct job *job, double alone, bool asleep)
{
	double amount = asleep ? 2 * alone : 2 * alone * 1e6 / be_busy(1e6, false);
	double advanced[MOST_ROUNDS], hidden[MOST_ROUNDS];

	for (unsigned int round = 0; round < MOST_ROUNDS; round++) {
		double busy = slowest(world, be_busy(amount, asleep)), start = now(), back, end;

		world->via->begin(world, job);
		be_busy(amount, asleep);
		back = now();
		world->via->end(world);
		end = now();
		advanced[round] = 1 - slowest(world, end - back) / alone;
		hidden[round] = (alone + busy - slowest(world, end - start)) / alone;
	}
	return (struct overlap){ median_of(advanced, MOST_ROUNDS), median_of(hidden, MOST_ROUNDS) };
}

static void reduce_locally(struct world *world, const struct job *job)
{
	sluice_reduce_local(job->recv, job->send, job->send, job->count, job->type, job->op);
}

/*
 * C is that of the reduction loop alone. a and B are solved from two timings of the ring: one with
 * an element for each rank, and a large one.
 */
struct machine measure_machine(struct world *world, enum sluice_type type, enum sluice_op op)
{
	struct job job = { SLUICE_ALGO_RING,
			   must(malloc(PROBE_BYTES)),
			   must(malloc(PROBE_BYTES)),
			   PROBE_BYTES / sluice_type_size(type),
			   type,
			   op };
	double large = time_allreduce(world, &job).seconds, moving;
	struct sluice_cost ring = {};
	struct machine machine;

	sluice_plan_cost(SLUICE_ALGO_RING, world->ranks, &ring);
	machine.compute = PROBE_BYTES / time_rounds(world, &job, reduce_locally).seconds;
	job.count = MIN(world->ranks, job.count);
	machine.latency = time_allreduce(world, &job).seconds / MAX(ring.messages, 1);
	moving = large - ring.messages * machine.latency -
		 ring.reduced * PROBE_BYTES / machine.compute;
	/* Where latency dwarfs the rest, noise can leave nothing: give the bytes a hundredth. */
	machine.bandwidth = MAX(ring.moved, 1) * PROBE_BYTES / MAX(moving, large / 100);
	free(job.send);
	free(job.recv);
	return machine;
}
