// SPDX-License-Identifier: MIT
/* When to spin, and when to sleep. */
#include <errno.h>
#include <time.h>

#include "os.h"

/* Long enough to ride out a peer's interrupt or its own wake-up, and so keep both awake. */
#define SPIN_NS 20000
#define LOOKS_PER_CLOCK_READ 32
/* After this many spins in a row came to nothing, only one wait in RETRY_SPIN_EVERY spins. */
#define MAX_FAILED_SPINS 8
#define RETRY_SPIN_EVERY 16

#define MAX_YIELDS 2
#define SLOW_YIELD_NS 500000
#define YIELD_BAN_NS 1000000000
#define YIELD_REVIEW_NS 100000000

__thread int (*sluice_park)(const struct sluice_wait *wait);
void (*sluice_unpark)(struct sluice_event *event);

int64_t sluice_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The call fails only where there are more than a cpu_set_t can hold. */
unsigned int sluice_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus);
}

/* A peer that last rang from this CPU cannot run while we spin on it. */
static bool peer_runs_elsewhere(const struct sluice_wait *wait)
{
	uint32_t here = sched_getcpu() + 1;

	for (unsigned int i = 0; i < wait->count; i++)
		if (sluice_load(&wait->events[i]->eventcount->cpu) != here)
			return true;
	return false;
}

static bool spin_until(const struct sluice_wait *wait)
{
	int64_t end = 0;

	if (wait->hold_off) {
		for (end = sluice_now() + wait->hold_off; sluice_now() < end;)
			sluice_relax();
		end += wait->crowded ? 0 : SPIN_NS;
	}
	for (;;) {
		int64_t now;

		for (int i = 0; i < LOOKS_PER_CLOCK_READ; i++) {
			if (wait->ready(wait->context))
				return true;
			sluice_relax();
		}
		now = sluice_now();
		end = end ?: now + SPIN_NS;
		if (now >= end || now >= wait->deadline)
			return false;
	}
}

/*
 * To yield to a peer on this CPU costs half of what a sleep and a wake-up do, unless a third
 * process takes the turn and keeps it for milliseconds. So a slow yield rules out more for a while.
 */
static bool yield_until(const struct sluice_wait *wait, int64_t now)
{
	static __thread __attribute__((tls_model("initial-exec"))) struct {
		int64_t review;
		bool allowed;
	} policy;

	if (now >= policy.review) {
		policy.review = now + YIELD_REVIEW_NS;
		/* With other CPUs it should sleep: a wake-up is what moves it to an idle one. */
		policy.allowed = sluice_cpus() == 1;
	}
	for (int i = 0; i < MAX_YIELDS && policy.allowed; i++) {
		sched_yield();
		if (sluice_now() - now > SLOW_YIELD_NS) {
			policy.review = now + YIELD_BAN_NS;
			policy.allowed = false;
		}
		if (wait->ready(wait->context))
			return true;
	}
	return false;
}

static bool spin(const struct sluice_wait *wait)
{
	uint16_t *record = &wait->events[0]->failed_spins, failed = sluice_load(record);
	bool ready = false;

	if (failed < MAX_FAILED_SPINS || failed % RETRY_SPIN_EVERY == 0)
		ready = spin_until(wait);
	if (failed || !ready)
		sluice_store(record, ready ? 0 : failed + 1);
	return ready;
}

int sluice_wait(const struct sluice_wait *wait)
{
	uint32_t seen[SLUICE_MAX_EVENTS];
	int64_t deadline = wait->deadline, now;
	int error;

	if (sluice_park)
		return sluice_park(wait);
	if (deadline != SLUICE_NEVER && sluice_now() >= deadline)
		return -ETIMEDOUT;
	if (peer_runs_elsewhere(wait)) {
		if (spin(wait))
			return 0;
		now = sluice_now();
	} else {
		now = sluice_now();
		if (wait->count && yield_until(wait, now))
			return 0;
	}

	for (unsigned int i = 0; i < wait->count; i++)
		seen[i] = sluice_eventcount_arm(wait->events[i]->eventcount);
	if (wait->ready(wait->context))
		return 0;
	if (wait->check_peers && now + SLUICE_PEER_CHECK_NS < deadline)
		deadline = now + SLUICE_PEER_CHECK_NS;
	error = sluice_sleep(wait->events, seen, wait->count, deadline);
	return error == -ETIMEDOUT && deadline != wait->deadline ? 0 : error;
}
