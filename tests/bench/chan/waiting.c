// SPDX-License-Identifier: MIT
/* Scenes in which most of the time goes to waiting. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "scene.h"

#define PACED_MESSAGES 10000
#define WARM_UP 2048
#define CROWD_MESSAGES 500
#define CROWD_GAP_US 1000
#define SETTLE_US 100000
#define IDLE_US 800000
#define LOCK_USERS 3
#define LOCK_NS (100 * MS)

struct line {
	_Alignas(64) int64_t sent;
};

static int64_t await_line(struct line *line)
{
	while (!LOAD(line->sent))
		;
	return line->sent;
}

/* The one-way time, in us, of a message every @gap ns: through "chan", or each in a "line". */
double paced(const char *via, long gap, double percentile)
{
	const int count = WARM_UP + PACED_MESSAGES;
	struct line *lines = shared(count * sizeof(*lines));
	int64_t *delays = shared((count + 2) * sizeof(*delays)), *state = delays + count;
	sluice_chan *chan = strcmp(via, "line") ? new_chan(1024, 40) : NULL;
	int64_t message[5] = {}, next;

	if (!start_child()) {
		traffic_pin(1);
		for (int i = 0; i < count; i++)
			delays[i] = LOAD(lines[i].sent);
		ADD(state[0], 1);
		for (int i = 0; i < count; i++) {
			if (chan)
				check(sluice_chan_take(chan, message, 40, SLUICE_FOREVER) == 40);
			else
				message[0] = await_line(&lines[i]);
			delays[i] = sluice_now() - message[0];
		}
		ADD(state[1], 1);
		pause();
	}
	traffic_pin(0);
	while (!LOAD(state[0]))
		;
	next = sluice_now();
	for (int i = 0; i < count; i++) {
		while ((message[0] = sluice_now()) < next)
			;
		next = message[0] + gap;
		if (chan)
			check(!sluice_chan_put(chan, message, 40, SLUICE_FOREVER));
		else
			__atomic_store_n(&lines[i].sent, message[0], __ATOMIC_RELEASE);
	}
	while (!LOAD(state[1]))
		;
	return percentile_of(delays + WARM_UP, PACED_MESSAGES, percentile) / 1e3;
}

static void await_count(long *count, long wanted)
{
	while (LOAD(*count) < wanted)
		usleep(200);
}

/*
 * A message each millisecond for idle @takers, through "chan" or "pipe". Gives the CPU time of all
 * for each message or, with a @percentile, its delay; in us.
 */
double crowd(const char *via, long takers, double percentile)
{
	struct {
		long started, taken;
		int64_t delays[2 * CROWD_MESSAGES];
	} *state = shared(sizeof(*state));
	sluice_chan *chan = strcmp(via, "pipe") ? new_chan(1024, 64) : NULL;
	int64_t sent, before = 0;
	int ends[2];

	check(!pipe(ends));
	for (long i = 0; i < takers; i++) {
		if (start_child())
			continue;
		ADD(state->started, 1);
		while ((chan ? sluice_chan_take(chan, &sent, 8, SLUICE_FOREVER) :
			       read(ends[0], &sent, 8)) == 8)
			state->delays[ADD(state->taken, 1) - 1] = sluice_now() - sent;
		_exit(1);
	}
	await_count(&state->started, takers);
	usleep(SETTLE_US);
	/* The first half is faster, and only brings each taker's pages in. */
	for (int i = 0; i < 2 * CROWD_MESSAGES; i++) {
		if (i == CROWD_MESSAGES)
			before = cpu_time();
		sent = sluice_now();
		check(chan ? !sluice_chan_put(chan, &sent, 8, SLUICE_FOREVER) :
			     write(ends[1], &sent, 8) == 8);
		usleep(i < CROWD_MESSAGES ? CROWD_GAP_US / 10 : CROWD_GAP_US);
	}
	await_count(&state->taken, 2 * CROWD_MESSAGES);
	if (percentile)
		return percentile_of(state->delays + CROWD_MESSAGES, CROWD_MESSAGES, percentile) /
		       1e3;
	return (cpu_time() - before) / 1e3 / CROWD_MESSAGES;
}

struct waiters {
	long started, failed;
	int64_t last_failure;
	pid_t awaited;
};

static void wait_as(struct waiters *state, sluice_chan *chan, const char *name, long ranks,
		    long rank)
{
	sluice_group *group;
	char byte;

	if (chan)
		check(rank || !sluice_chan_bind(chan));
	else
		check(!sluice_group_join(name, ranks, rank, SLUICE_FOREVER, &group));
	ADD(state->started, 1);
	if (rank) {
		check((chan ? sluice_chan_take(chan, &byte, 1, SLUICE_FOREVER) :
			      sluice_barrier(group, SLUICE_FOREVER)) == -EOWNERDEAD);
		if (ADD(state->failed, 1) == ranks - 1)
			state->last_failure = sluice_now();
	}
	pause();
}

/* "takers" wait for a bound producer, or "ranks" for the first of them. */
static struct waiters *start_waiters(const char *who, long count)
{
	sluice_chan *chan = strcmp(who, "ranks") ? new_chan(1024, 64) : NULL;
	struct waiters *state = shared(sizeof(*state));
	char name[32];

	snprintf(name, sizeof(name), "sluice-bench-%d", getpid());
	count += !!chan;
	for (long i = 0; i < count; i++) {
		pid_t pid = start_child();

		if (!pid)
			wait_as(state, chan, name, count, i);
		state->awaited = state->awaited ?: pid;
	}
	await_count(&state->started, count);
	usleep(2 * SETTLE_US);
	return state;
}

/* The percentage of one CPU that they use. */
double idle(const char *who, long count, double unused)
{
	int64_t overhead, before, start;

	start_waiters(who, count);
	overhead = cpu_time();
	before = cpu_time();
	overhead = before - overhead;
	start = sluice_now();
	usleep(IDLE_US);
	return 100.0 * (cpu_time() - before - overhead) / (sluice_now() - start);
}

/* The ms from the death of the one that they wait for, until the last of them knows. */
double death(const char *who, long count, double unused)
{
	struct waiters *state = start_waiters(who, count);
	int64_t start;

	usleep(sluice_now() % 50000);
	start = sluice_now();
	end_child(state->awaited);
	while (!LOAD(state->last_failure))
		usleep(1000);
	return (state->last_failure - start) / 1e6;
}

static struct {
	sluice_chan *chan;
	int64_t hold, end;
	long arrived, finished, turns[LOCK_USERS];
} * locking;

static void *use_lock(void *index)
{
	char byte = 0;

	ADD(locking->arrived, 1);
	while (LOAD(locking->arrived) < LOCK_USERS)
		sluice_co_yield();
	for (int64_t end = sluice_now() + LOCK_NS; sluice_now() < end;) {
		check(!sluice_chan_put(locking->chan, &byte, 1, SLUICE_FOREVER));
		locking->turns[(long)index]++;
		if (locking->hold)
			sluice_co_sleep(locking->hold);
		else
			sluice_co_yield();
		check(sluice_chan_take(locking->chan, &byte, 1, SLUICE_FOREVER) == 1);
	}
	ADD(locking->finished, 1);
	return NULL;
}

static void *spawn_users(void *unused)
{
	for (long i = 0; i < LOCK_USERS; i++)
		check(!sluice_co_spawn(use_lock, (void *)i, NULL));
	return NULL;
}

/*
 * Three "coroutines", "threads" or "processes" hold a lock for @hold ns, or over a yield. Gives the
 * smallest share of the turns, in percent.
 */
double lock(const char *who, long hold, double unused)
{
	long total = 0, least;
	pthread_t thread;

	locking = shared(sizeof(*locking));
	locking->chan = new_chan(1, 1);
	locking->hold = hold;
	if (!strcmp(who, "coroutines"))
		check(!sluice_co_run(0, spawn_users, NULL));
	for (long i = 0; i < LOCK_USERS; i++) {
		if (!strcmp(who, "threads"))
			check(!pthread_create(&thread, NULL, use_lock, (void *)i));
		if (!strcmp(who, "processes") && !start_child())
			_exit(!!use_lock((void *)i));
	}
	usleep(LOCK_NS / 1000);
	await_count(&locking->finished, LOCK_USERS);
	least = locking->turns[0];
	for (int i = 0; i < LOCK_USERS; i++) {
		total += locking->turns[i];
		least = locking->turns[i] < least ? locking->turns[i] : least;
	}
	return 100.0 * least / total;
}

static struct {
	sluice_chan *meeting, *silent;
	bool putting;
	long count;
	int64_t took;
} selecting;

static void *select_once(void *unused)
{
	long number = 0;
	struct sluice_case cases[] = {
		selecting.putting ? sluice_case_put(selecting.meeting, &number, sizeof(number)) :
				    sluice_case_take(selecting.meeting, &number, sizeof(number)),
		sluice_case_take(selecting.silent, &number, sizeof(number)),
	};

	check(!sluice_select(cases, 2, SLUICE_FOREVER) && cases[0].result >= 0);
	return NULL;
}

static void *meet_each(void *unused)
{
	int64_t start;

	for (long i = 0; i < selecting.count; i++)
		check(!sluice_co_spawn(select_once, NULL, NULL));
	sluice_co_yield();
	start = sluice_now();
	for (long i = 0, number = 0; i < selecting.count; i++)
		check((selecting.putting ?
			       sluice_chan_take(selecting.meeting, &number, 8, SLUICE_FOREVER) :
			       sluice_chan_put(selecting.meeting, &number, 8, SLUICE_FOREVER)) >=
		      0);
	selecting.took = sluice_now() - start;
	return NULL;
}

/* The us for each of @count coroutines that select to "put", or to "take", at capacity 0. */
double rendezvous(const char *side, long count, double unused)
{
	selecting.meeting = new_chan(0, 8);
	selecting.silent = new_chan(16, 8);
	selecting.putting = !strcmp(side, "put");
	selecting.count = count;
	check(!sluice_co_run(1, meet_each, NULL));
	return selecting.took / 1e3 / count;
}
