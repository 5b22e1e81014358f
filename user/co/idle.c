// SPDX-License-Identifier: MIT
/*
 * A worker with nothing to run: it searches for a moment, and then sleeps.
 *
 * To move a coroutine to another CPU costs more than many a coroutine runs for. So a thief takes
 * only work that it has seen wait for STEAL_AFTER_NS, and busy workers do not wake a thief each
 * time that they queue something. Instead one sleeping worker, the monitor, wakes by itself to
 * search: often while the others keep switching; otherwise seldom, but a busy worker may then wake
 * it; and not at all once every worker sleeps.
 */
#include <errno.h>
#include <sys/param.h>

#include "waitqueue.h"
#include "os/sleep.h"
#include "os/spin.h"
#include "uring.h"
#include "worker.h"

#define STEAL_AFTER_NS 4000
#define SHORT_NAP_NS 150000
#define LONG_NAP_NS 4000000
#define MAX_STOLEN 256
#define PARK_SPINNER_EVERY 8

/* A worker that had work waiting, as it was then. */
struct candidate {
	struct worker *worker;
	uint32_t tail;
	uint32_t switches;
};

static struct candidate find_candidate(struct worker *thief)
{
	struct run *run = thief->run;

	for (unsigned int i = 0; i < run->count; i++) {
		struct worker *other = &run->workers[++thief->victim % run->count];

		if (other != thief && (runq_length(&other->queue) || sluice_load(&other->spinner)))
			return (struct candidate){ other, sluice_load(&other->queue.tail),
						   sluice_load(&other->switches) };
	}
	return (struct candidate){};
}

static void steal(struct worker *thief, const struct candidate *candidate)
{
	struct worker *victim = candidate->worker;
	struct sluice_co *stolen[MAX_STOLEN];
	struct parking *spinner;

	if ((int32_t)(candidate->tail - sluice_load(&victim->queue.head)) > 0) {
		unsigned int count = sluice_runq_steal(&victim->queue, stolen, MAX_STOLEN);

		for (unsigned int i = 0; i < count; i++)
			enqueue(thief, stolen[i]);
	} else if (sluice_load(&victim->switches) == candidate->switches) {
		spinner = __atomic_exchange_n(&victim->spinner, NULL, __ATOMIC_SEQ_CST);
		if (spinner)
			sluice_parking_settle(thief, spinner);
	}
}

/*
 * Two coroutines that answer each other from two threads could go on so for ever, each spinning as
 * its worker's spinner. Once one is fully parked, the other's notification moves it to that thread.
 */
static struct parking *take_spinner(struct worker *worker)
{
	if (worker->queue.shared && ++worker->searches % PARK_SPINNER_EVERY == 0)
		settle_spinner(worker);
	return swap_spinner(worker, NULL);
}

/* Looks for work for @spin_ns, but at least once, and long enough to steal. */
static bool search(struct worker *worker, int64_t spin_ns)
{
	struct parking *spinner = take_spinner(worker);
	int64_t now = sluice_now(), end = now + spin_ns;
	int64_t look_at = now + (spinner ? spinner->wait->hold_off : 0);
	int64_t steal_at = worker->queue.shared ? now : SLUICE_NEVER;
	struct candidate candidate = {};

	for (;; now = sluice_now()) {
		if (spinner && now >= look_at && sluice_parking_ready(spinner))
			break;
		sluice_worker_poll(worker, now);
		if (now >= steal_at && !runq_length(&worker->queue)) {
			if (candidate.worker)
				steal(worker, &candidate);
			candidate = now <= end ? find_candidate(worker) : (struct candidate){};
			steal_at = now + STEAL_AFTER_NS;
		}
		if (runq_length(&worker->queue) || (now >= end && !candidate.worker))
			break;
		sluice_relax();
	}
	if (spinner)
		sluice_parking_settle(worker, spinner);
	worker->polled = now;
	return runq_length(&worker->queue);
}

static bool search_at_first(struct worker *worker)
{
	unsigned int failed = worker->failed_spins;
	bool found = search(worker, sluice_spin_worthwhile(failed) ? SLUICE_SPIN_NS : 0);

	worker->failed_spins = found ? 0 : failed + 1;
	return found;
}

/* Under the run's lock, as are the next five. */
static bool kick(struct worker *worker)
{
	if (!worker->sleeping || worker->kicked)
		return false;
	worker->kicked = true;
	if (worker->sleeps_in_uring)
		sluice_uring_kick(worker->uring);
	else
		sluice_notify_one(&worker->event);
	return true;
}

static void kick_monitor(struct run *run, bool polls_often)
{
	sluice_store(&run->wanted, false);
	run->polls_often = polls_often;
	run->dormant = false;
	if (run->monitor)
		kick(run->monitor);
}

/* Any but the monitor, which would have to wake a successor. */
static struct worker *other_sleeper(struct run *run)
{
	for (struct worker *worker = run->workers; worker < run->workers + run->count; worker++)
		if (worker->sleeping && worker != run->monitor)
			return worker;
	return NULL;
}

/* Every credit for a stack that is not in a worker's cache stands for a live coroutine. */
static void end_if_done(struct run *run)
{
	size_t live = run->stacks.credits;

	for (struct worker *worker = run->workers; worker < run->workers + run->count; worker++)
		live -= worker->stacks.credits;
	if (live)
		return;
	run->over = true;
	for (struct worker *worker = run->workers; worker < run->workers + run->count; worker++)
		kick(worker);
}

static int64_t plan_nap(struct run *run, int64_t now)
{
	bool moved = false, busy = run->sleeping < run->count, polled_often = run->polls_often;

	for (struct worker *other = run->workers; other < run->workers + run->count; other++) {
		uint32_t switches = sluice_load(&other->switches);

		moved |= other != run->monitor && switches != other->switches_seen;
		other->switches_seen = switches;
	}
	run->polls_often = polled_often && moved;
	run->dormant = !busy && !moved;
	if (busy && (polled_often || sluice_waitqueues_unwatched()))
		return now + SHORT_NAP_NS;
	sluice_store(&run->wanted, run->count > 1);
	return run->dormant ? SLUICE_NEVER : now + LONG_NAP_NS;
}

static int64_t plan_sleep(struct worker *worker, int64_t now)
{
	struct run *run = worker->run;
	int64_t deadline = SLUICE_NEVER, alarm = sluice_load(&run->alarms.earliest);

	if (!run->monitor) {
		sluice_store(&run->monitor, worker);
		run->polls_often = true;
	}
	if (run->monitor == worker)
		deadline = plan_nap(run, now);
	if (alarm < run->wake_at) {
		run->timekeeper = worker;
		run->wake_at = alarm;
		deadline = MIN(deadline, alarm);
	}
	return deadline;
}

/* A worker that is stuck in one coroutine does not submit or collect the I/O of its others. */
static void help_with_io(struct run *run)
{
	for (struct worker *other = run->workers; other < run->workers + run->count; other++)
		if (sluice_uring_busy(sluice_load(&other->uring)) && !sluice_load(&other->idle) &&
		    sluice_load(&other->switches) == other->switches_seen)
			sluice_uring_help(other->uring, &other->idle);
}

static void end_sleep(struct worker *worker)
{
	struct run *run = worker->run;

	pthread_mutex_lock(&run->lock);
	worker->sleeping = false;
	run->sleeping--;
	if (run->timekeeper == worker) {
		run->timekeeper = NULL;
		run->wake_at = SLUICE_NEVER;
	}
	if (run->monitor == worker)
		run->dormant = false;
	else if (run->dormant)
		kick_monitor(run, false);
	pthread_mutex_unlock(&run->lock);
}

/* The last to sleep leaves nobody to poll shared eventcounts, and has time to tidy up. */
static int64_t before_last_sleep(struct run *run, int64_t now)
{
	int64_t retry = sluice_waitqueues_watch_all() ? SLUICE_NEVER : now + LONG_NAP_NS;

	return MIN(retry, sluice_stacks_trim(&run->stacks, now));
}

/* False if the run is over. */
static bool sleep_once(struct worker *worker)
{
	struct sluice_event *event = &worker->event;
	struct run *run = worker->run;
	int64_t now = sluice_now(), deadline;
	bool last, awake;
	uint32_t seen;

	pthread_mutex_lock(&run->lock);
	worker->sleeping = true;
	worker->kicked = false;
	worker->sleeps_in_uring = sluice_uring_busy(worker->uring);
	seen = sluice_eventcount_arm(event->eventcount);
	last = ++run->sleeping == run->count;
	if (last)
		end_if_done(run);
	deadline = plan_sleep(worker, now);
	awake = run->over || run->must_poll || run->inbox.first;
	run->must_poll = false;
	pthread_mutex_unlock(&run->lock);

	if (last)
		deadline = MIN(deadline, before_last_sleep(run, now));
	if (!awake && !runq_length(&worker->queue)) {
		if (worker->sleeps_in_uring)
			sluice_uring_sleep(worker->uring, deadline);
		else
			sluice_sleep(&event, &seen, 1, deadline);
	}
	end_sleep(worker);
	if (sluice_load(&run->monitor) == worker && !awake)
		help_with_io(run);
	return !sluice_load(&run->over);
}

static void pass_on_monitor(struct worker *worker)
{
	struct run *run = worker->run;

	pthread_mutex_lock(&run->lock);
	sluice_store(&run->monitor, other_sleeper(run));
	kick_monitor(run, true);
	pthread_mutex_unlock(&run->lock);
}

bool sluice_idle(struct worker *worker)
{
	struct run *run = worker->run;

	sluice_store(&worker->idle, true);
	if (!search_at_first(worker)) {
		do {
			if (!sleep_once(worker))
				return false;
		} while (!runq_length(&worker->queue) && !search(worker, 0));
		if (sluice_load(&run->monitor) == worker)
			pass_on_monitor(worker);
	}
	sluice_store(&worker->idle, false);
	if (runq_length(&worker->queue) > 1 ||
	    sluice_load(&run->alarms.earliest) < worker->polled + LONG_NAP_NS)
		offer_work(worker);
	return true;
}

void sluice_idle_wake_monitor(struct run *run)
{
	pthread_mutex_lock(&run->lock);
	kick_monitor(run, true);
	pthread_mutex_unlock(&run->lock);
}

/* All under the lock: once @co can be seen, the run may end, and it takes the lock to do so. */
void sluice_idle_wake_worker(struct run *run, struct sluice_co *co)
{
	struct worker *worker;

	pthread_mutex_lock(&run->lock);
	if (co)
		co_list_add(&run->inbox, co);
	worker = other_sleeper(run) ?: run->monitor;
	if (worker && worker->sleeping)
		kick(worker);
	else if (!co)
		run->must_poll = true;
	pthread_mutex_unlock(&run->lock);
}
