// SPDX-License-Identifier: MIT
/* Spinning and yielding, for as long as either can help. */
#include <errno.h>
#include <sched.h>
#include <sys/sysinfo.h>

#include "spin.h"

#define LOOKS_PER_CLOCK_READ 32
#define CPUS_REVIEW_NS 100000000

/* Beside a busy stranger each yield loses a time slice. A few of those ban yielding for a while. */
#define SLOW_YIELD_NS 1000000
#define SLOW_YIELD_WEIGHT 8
#define SLOW_YIELD_LIMIT (4 * SLOW_YIELD_WEIGHT)
#define SHORTEST_BAN 200 /* in waits; it doubles for as long as yields stay slow */
#define MAX_BAN_DOUBLINGS 9
#define YIELDS_TO_PEER 2
/* A progress function that takes this long has probably yielded, but it may only be slow. */
#define PROGRESS_YIELDED_NS 1000
#define MAX_YIELDS_SKIPPED 7

/* A stream is fast if its messages come closer than this, measured over so many. */
#define FAST_GAP_NS 400
#define GAPS_MEASURED 32
#define HOLD_OFF_PER_SLOT_NS 8
#define MIN_HOLD_OFF_SLOTS 16
#define MAX_HOLD_OFF_SLOTS 1000

static FAST_THREAD_LOCAL struct {
	unsigned int slow_yields; /* weighted, and lowered by each quick one */
	unsigned int ban;	  /* waits left */
	unsigned int doublings;
	unsigned int cpus;
	int64_t review_cpus;
} this_thread;

unsigned int sluice_own_cpus(int64_t now)
{
	if (now >= this_thread.review_cpus) {
		this_thread.review_cpus = now + CPUS_REVIEW_NS;
		this_thread.cpus = sluice_cpus();
	}
	return this_thread.cpus;
}

/* A thread that is pinned to one CPU learns nothing from that about where its peers run. */
static unsigned int cpus_for_all(int64_t now)
{
	static unsigned int online;

	if (sluice_own_cpus(now) > 1)
		return sluice_own_cpus(now);
	if (!sluice_load(&online))
		sluice_store(&online, get_nprocs());
	return online;
}

/*
 * If one end of a fast stream catches up with the other, to look again at once would steal the very
 * cache lines that its peer is working on, message after message. It does better to let a few score
 * of them gather. In a slow stream that would only add latency.
 */
void sluice_wait_in_stream(struct sluice_wait *wait, struct sluice_event *event, uint32_t position,
			   uint64_t capacity, unsigned int processes)
{
	int64_t now, elapsed, messages;

	if (capacity < MIN_HOLD_OFF_SLOTS)
		return;
	now = sluice_now();
	elapsed = now - sluice_load(&event->stream.since);
	messages = (uint32_t)(position - sluice_load(&event->stream.position));
	if (messages >= GAPS_MEASURED || elapsed > GAPS_MEASURED * FAST_GAP_NS) {
		sluice_store(&event->stream.fast, elapsed < messages * FAST_GAP_NS);
		sluice_store(&event->stream.since, now);
		sluice_store(&event->stream.position, position);
	}
	if (!sluice_load(&event->stream.fast))
		return;
	wait->hold_off = HOLD_OFF_PER_SLOT_NS *
			 (capacity < MAX_HOLD_OFF_SLOTS ? capacity : MAX_HOLD_OFF_SLOTS);
	wait->crowded = processes > cpus_for_all(now);
}

/* A peer on this CPU cannot run while we spin. */
static bool shares_cpu(const struct sluice_wait *wait, const struct sluice_wait_policy *policy)
{
	uint32_t here;

	if (policy->shares_cpu)
		return policy->shares_cpu(wait->context);
	here = sched_getcpu() + 1;
	for (unsigned int i = 0; i < wait->count; i++)
		if (sluice_load(&wait->events[i]->eventcount->cpu) != here)
			return false;
	return wait->count;
}

static bool look_repeatedly(const struct sluice_wait *wait)
{
	for (int i = 0; i < LOOKS_PER_CLOCK_READ; i++) {
		if (wait->ready(wait->context))
			return true;
		sluice_relax();
	}
	return false;
}

static bool spin(struct sluice_wait *wait, const struct sluice_wait_policy *policy)
{
	int64_t end = 0;

	if (wait->hold_off) {
		for (end = sluice_now() + wait->hold_off; sluice_now() < end;)
			sluice_relax();
		/* With more peers than CPUs, one that is silent for so long is not running. */
		end += wait->crowded ? 0 : policy->spin;
	}
	while (!look_repeatedly(wait)) {
		int64_t now = sluice_now();

		sluice_wait_set_deadline(wait);
		end = end ?: now + policy->spin;
		if (now >= end || now >= wait->deadline ||
		    (policy->shares_cpu && policy->shares_cpu(wait->context)))
			return false;
	}
	return true;
}

static bool spin_if_worthwhile(struct sluice_wait *wait, const struct sluice_wait_policy *policy)
{
	uint16_t *record = &wait->events[0]->failed_spins, failed = sluice_load(record);
	bool ready = sluice_spin_worthwhile(failed) && spin(wait, policy);

	if (failed || !ready)
		sluice_store(record, ready ? 0 : failed + 1);
	return ready;
}

/* Returns the time afterwards. */
static int64_t timed_yield(int64_t before)
{
	int64_t now;

	sched_yield();
	now = sluice_now();
	if (now - before < SLOW_YIELD_NS) {
		if (this_thread.slow_yields && --this_thread.slow_yields < SLOW_YIELD_LIMIT)
			this_thread.doublings = 0;
		return now;
	}
	if (this_thread.slow_yields < 2 * SLOW_YIELD_LIMIT)
		this_thread.slow_yields += SLOW_YIELD_WEIGHT;
	if (this_thread.slow_yields >= SLOW_YIELD_LIMIT && !this_thread.ban) {
		this_thread.ban = SHORTEST_BAN << this_thread.doublings;
		this_thread.doublings += this_thread.doublings < MAX_BAN_DOUBLINGS;
	}
	return now;
}

/*
 * To yield to a peer on this CPU costs half of what a sleep and a wake-up do. With other CPUs it is
 * better to sleep: a wake-up is what moves a thread to an idle one.
 */
static bool yield_to_peer(const struct sluice_wait *wait)
{
	int64_t now = sluice_now();

	for (int i = 0; i < YIELDS_TO_PEER && sluice_own_cpus(now) == 1 && !this_thread.ban; i++) {
		int64_t before = now;

		now = timed_yield(before);
		/* So little is gained that one lost time slice outweighs hundreds of yields. */
		if (now - before >= SLOW_YIELD_NS / 2)
			this_thread.ban = SHORTEST_BAN << MAX_BAN_DOUBLINGS;
		if (wait->ready(wait->context))
			return true;
	}
	return false;
}

static int yield_and_spin(struct sluice_wait *wait, const struct sluice_wait_policy *policy)
{
	int64_t start = sluice_now(), now = start, tick = start + SLUICE_TICK_NS;
	bool for_good = policy->yield == SLUICE_NEVER;
	int skipped = 0;

	sluice_wait_set_deadline(wait);
	while (now - start < policy->yield && now < wait->deadline &&
	       (for_good || !this_thread.ban)) {
		bool shared = shares_cpu(wait, policy);
		bool busy = policy->progress && now - start >= policy->progress_after;
		bool yield = shared || (!this_thread.ban && policy->spin != SLUICE_NEVER);

		skipped %= MAX_YIELDS_SKIPPED + 1;
		now = yield && !skipped ? timed_yield(now) : sluice_now();
		if (shared || busy ? wait->ready(wait->context) : look_repeatedly(wait))
			return 0;
		if (busy) {
			policy->progress(wait->context);
			skipped = shared && sluice_now() - now > PROGRESS_YIELDED_NS ? skipped + 1 :
										       0;
		}
		if (now >= tick && wait->check_peers) {
			int error = wait->check_peers(wait->context);

			if (error)
				return error;
			tick = now + SLUICE_TICK_NS;
		}
	}
	return -EAGAIN;
}

int sluice_spin(struct sluice_wait *wait, const struct sluice_wait_policy *policy)
{
	bool shared = shares_cpu(wait, policy);

	if (policy->yield) {
		if (!shared &&
		    (policy->spin == SLUICE_NEVER ? look_repeatedly(wait) : spin(wait, policy)))
			return 0;
		this_thread.ban -= this_thread.ban > 0;
		return yield_and_spin(wait, policy);
	}
	if (!policy->spin || !wait->count)
		return -EAGAIN;
	if (!shared)
		return spin_if_worthwhile(wait, policy) ? 0 : -EAGAIN;
	this_thread.ban -= this_thread.ban > 0;
	return yield_to_peer(wait) ? 0 : -EAGAIN;
}
