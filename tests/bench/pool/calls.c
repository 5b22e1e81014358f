// SPDX-License-Identifier: MIT
/* calls CASE: prints one figure. Each round has new inputs, and every answer is checked. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice.h>

#define LARGE (64 << 20)
#define STRIDE 4096
#define RUN_NS 200000000
#define WORKER 2

static sluice_pool *pool;
static char *source, *target;
static int requests[2], replies[2];

static int increment(struct sluice_call *call)
{
	uint64_t next = *(const uint64_t *)call->args.data + 1;

	return sluice_return(call, &next, sizeof(next));
}

static void stamp(uint64_t round)
{
	for (size_t i = 0; i < LARGE; i += STRIDE)
		source[i] = round;
}

static bool is_stamped(const char *bytes, uint64_t round)
{
	for (size_t i = 0; i < LARGE; i += STRIDE)
		if (bytes[i] != (char)round)
			return false;
	return true;
}

static int give_large(struct sluice_call *call)
{
	stamp(*(const uint64_t *)call->args.data);
	return sluice_return(call, source, LARGE);
}

static bool call_fetch(uint64_t round)
{
	uint64_t next = 0;

	sluice_remotecall_fetch(pool, WORKER, "increment", SLUICE_BYTES(&round, sizeof(round)),
				&next, sizeof(next), SLUICE_FOREVER);
	return next == round + 1;
}

static bool is_next(const char *value, uint64_t round)
{
	return *(const uint64_t *)value == round + 1;
}

static bool through_future(const char *function, uint64_t round,
			   bool (*check)(const char *, uint64_t))
{
	sluice_future *future;
	const void *value;
	bool right;

	if (sluice_remotecall(pool, WORKER, function, SLUICE_BYTES(&round, sizeof(round)), &future))
		return false;
	right = sluice_future_fetch(future, &value, SLUICE_FOREVER) > 0 && check(value, round);
	sluice_future_free(future);
	return right;
}

static bool small_future(uint64_t round)
{
	return through_future("increment", round, is_next);
}

static bool large_future(uint64_t round)
{
	return through_future("large", round, is_stamped);
}

static bool large_call_fetch(uint64_t round)
{
	return sluice_remotecall_fetch(pool, WORKER, "large", SLUICE_BYTES(&round, sizeof(round)),
				       target, LARGE, SLUICE_FOREVER) == LARGE &&
	       is_stamped(target, round);
}

static bool large_memcpy(uint64_t round)
{
	stamp(round);
	return is_stamped(memcpy(target, source, LARGE), round);
}

static bool over_pipes(uint64_t round)
{
	uint64_t next;

	return write(requests[1], &round, sizeof(round)) > 0 &&
	       read(replies[0], &next, sizeof(next)) > 0 && next == round + 1;
}

static void start_pipes(void)
{
	uint64_t number;

	if (pipe(requests) || pipe(replies))
		err(1, "pipe");
	if (fork())
		return;
	close(requests[1]);
	while (read(requests[0], &number, sizeof(number)) > 0 &&
	       write(replies[1], &(uint64_t){ number + 1 }, sizeof(number)) > 0)
		;
	_exit(0);
}

static void start_pool(void)
{
	static const struct sluice_function functions[] = { { "increment", increment },
							    { "large", give_large },
							    {} };

	if (sluice_pool_create(functions, 0, &pool) || sluice_pool_add(pool, 1) != WORKER)
		errx(1, "no pool");
}

static const struct experiment {
	const char *name;
	void (*start)(void);
	bool (*round)(uint64_t round);
	bool large; /* the figure is in GB/s, and not in us */
} experiments[] = {
	{ "call-fetch", start_pool, call_fetch, false },
	{ "future", start_pool, small_future, false },
	{ "pipes", start_pipes, over_pipes, false },
	{ "large-future", start_pool, large_future, true },
	{ "large-call-fetch", start_pool, large_call_fetch, true },
	{ "memcpy", NULL, large_memcpy, true },
};

/* Returns the nanoseconds that a round takes. */
static double measure(const struct experiment *experiment, int64_t duration)
{
	static uint64_t round;
	uint64_t first = round;
	int64_t start = sluice_now();

	do {
		for (int i = experiment->large ? 3 : 100; i; i--)
			if (!experiment->round(++round))
				errx(1, "%s: a wrong answer", experiment->name);
	} while (sluice_now() - start < duration);
	return (double)(sluice_now() - start) / (round - first);
}

int main(int argc, char **argv)
{
	const struct experiment *experiment = experiments;
	double ns;

	while (argc != 2 || strcmp(argv[1], experiment->name))
		if (++experiment == experiments + sizeof(experiments) / sizeof(*experiments))
			errx(2, "no such case");
	source = calloc(1, LARGE);
	target = calloc(1, LARGE);
	if (experiment->start)
		experiment->start();
	measure(experiment, 0); /* so that every page is there, for memcpy as for the pool */
	ns = measure(experiment, RUN_NS);
	printf("%g\n", experiment->large ? LARGE / ns : ns / 1000);
	sluice_pool_destroy(pool, 0);
	return 0;
}
