// SPDX-License-Identifier: MIT
/* Scenes in which a peer is killed or stopped, and a channel's memory. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "scene.h"

#define LONGEST_STOP (1000 * MS)
#define MESSAGES_FOR_MEMORY 2048
#define QUIET_US 3500000

static pid_t start_holder(sluice_chan *chan)
{
	struct sluice_message held;
	long *holding = shared(sizeof(*holding));
	pid_t pid;

	check(!sluice_chan_put(chan, "job", 3, 0));
	pid = start_child();
	if (!pid) {
		check(!sluice_chan_acquire(chan, &held, 0));
		ADD(*holding, 1);
		pause();
	}
	while (!LOAD(*holding))
		usleep(100);
	return pid;
}

/* The ms from a holder's death until another taker has its message. */
double redelivery(const char *unused, long kills, double percentile)
{
	sluice_chan *chan = new_chan(1024, 64);
	int64_t delays[kills];
	char job[3];

	for (long i = 0; i < kills; i++) {
		pid_t holder = start_holder(chan);
		int64_t start;

		check(sluice_chan_take(chan, job, sizeof(job), 1 + random() % (20 * MS)) ==
		      -ETIMEDOUT);
		start = sluice_now();
		end_child(holder);
		check(sluice_chan_take(chan, job, sizeof(job), SLUICE_FOREVER) == sizeof(job));
		delays[i] = sluice_now() - start;
	}
	return percentile_of(delays, kills, percentile) / 1e6;
}

/* Keeps in *@last when it last moved a message. */
static pid_t start_mover(sluice_chan *chan, bool putter, int64_t *last)
{
	pid_t pid = start_child();
	char message[256] = {};

	while (!pid) {
		check((putter ? sluice_chan_put(chan, message, sizeof(message), SLUICE_FOREVER) :
				sluice_chan_take(chan, message, sizeof(message), SLUICE_FOREVER)) >=
		      0);
		__atomic_store_n(last, sluice_now(), __ATOMIC_RELAXED);
	}
	return pid;
}

/* One "putter" or "taker" of two is stopped. Gives the longest ms for which the other stood still. */
double stall(const char *who, long stops, double percentile)
{
	int64_t *last = shared(4096), *ignored = last + 256, stalls[stops];
	sluice_chan *chan = new_chan(64, 256);
	bool putter = !strcmp(who, "putter");
	pid_t victim = start_mover(chan, putter, ignored);

	start_mover(chan, putter, last);
	start_mover(chan, !putter, ignored + 64);
	for (long i = 0; i < stops; i++) {
		int64_t start, now;

		usleep(5000);
		kill(victim, SIGSTOP);
		start = sluice_now();
		stalls[i] = 0;
		do {
			int64_t moved;

			usleep(500);
			moved = LOAD(*last);
			now = sluice_now();
			moved = moved > start ? moved : start;
			stalls[i] = now - moved > stalls[i] ? now - moved : stalls[i];
		} while (now - start < 10 * MS ||
			 (now - LOAD(*last) > MS && now - start < LONGEST_STOP));
		kill(victim, SIGCONT);
	}
	return percentile_of(stalls, stops, percentile) / 1e6;
}

/*
 * The MiB that 1,024 slots for messages of @size take: "during" traffic with one in flight, or
 * "after" a burst of 64 is over.
 */
double memory(const char *when, long size, double unused)
{
	sluice_chan *chan = new_chan(1024, size);
	int burst = strcmp(when, "after") ? 1 : 64;
	char *message = calloc(1, size);
	struct stat file;

	check(message);
	for (int i = 0; i < MESSAGES_FOR_MEMORY / burst; i++) {
		for (int j = 0; j < burst; j++)
			check(!sluice_chan_put(chan, message, size, 0));
		for (int j = 0; j < burst; j++)
			check(sluice_chan_take(chan, message, size, 0) == size);
	}
	free(message);
	if (burst > 1)
		usleep(QUIET_US);
	check(!fstat(sluice_chan_export(chan), &file));
	return file.st_blocks * 512.0 / (1 << 20);
}

/* The us of CPU time that it takes to get a dead holder's message, once @slots have been used. */
double repair(const char *unused, long slots, double also_unused)
{
	sluice_chan *chan = new_chan(slots, 8);
	int64_t before;
	char job[8];

	for (long i = 0; i < slots; i++)
		check(!sluice_chan_put(chan, "", 1, 0) && sluice_chan_take(chan, job, 8, 0) == 1);
	end_child(start_holder(chan));
	before = cpu_time();
	check(sluice_chan_take(chan, job, sizeof(job), SLUICE_FOREVER) == 3);
	return (cpu_time() - before) / 1e3;
}
