// SPDX-License-Identifier: MIT
/*
 * A service that finds each number's least factor. Start any number of workers and clients, in any
 * order, and kill any of them at any time: no job is lost.
 *
 *	service work &			does jobs, logs each, and answers whoever waits
 *	seq 100 | service ask		a client: waits for each answer
 *	seq 100 | service feed		the producer: queues jobs, and ends the service after them
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sluice.h>

static sluice_chan *jobs;

static void must(long result)
{
	if (result >= 0)
		return;
	fprintf(stderr, "service: %s\n", sluice_strerror(result));
	exit(1);
}

static long least_factor(long number)
{
	for (long factor = 2; factor <= number / factor; factor++)
		if (number % factor == 0)
			return factor;
	return number;
}

static bool read_number(long *number)
{
	char line[32];

	if (!fgets(line, sizeof(line), stdin))
		return false;
	*number = atol(line);
	return true;
}

/* A job stays in the channel until the reply, so if this worker dies, another gets it. */
static void work(void)
{
	struct sluice_message job;
	int error;

	while ((error = sluice_chan_acquire(jobs, &job, SLUICE_FOREVER)) == 0) {
		long number = *(long *)job.data, factor = least_factor(number);

		printf("%ld: %ld\n", number, factor);
		must(sluice_chan_reply(jobs, &job, &factor, sizeof(factor)));
	}
	must(error == -EPIPE ? 0 : error);
}

static void ask(void)
{
	for (long number, factor; read_number(&number);) {
		must(sluice_chan_call(jobs, &number, sizeof(number), &factor, sizeof(factor),
				      SLUICE_FOREVER));
		printf("%ld: %ld\n", number, factor);
	}
}

/* It prints what it has queued. If it dies, the next producer goes on from there. */
static void feed(void)
{
	must(sluice_chan_bind(jobs));
	for (long number; read_number(&number); printf("%ld\n", number))
		must(sluice_chan_put(jobs, &number, sizeof(number), SLUICE_FOREVER));
	must(sluice_chan_close(jobs, NULL));
}

int main(int argc, char **argv)
{
	const char *role = argc == 2 ? argv[1] : "";
	void (*run)(void) = !strcmp(role, "work") ? work :
			    !strcmp(role, "ask")  ? ask :
			    !strcmp(role, "feed") ? feed :
						    NULL;

	if (!run) {
		fputs("usage: service work|ask|feed\n", stderr);
		return 2;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	must(sluice_chan_create("factors", 64, sizeof(long), SLUICE_CHAN_OPEN | SLUICE_CHAN_FOLLOW,
				&jobs));
	run();
	sluice_chan_free(jobs);
	return 0;
}
