// SPDX-License-Identifier: MIT
/*
 * A worker with nothing to run: it searches for a moment, and then rests.
 *
 * To move a coroutine to another CPU costs more than many a coroutine runs for. So a thief takes
 * only work that it has seen wait for PATIENCE_NS, and busy workers do not wake a thief each time
 * that they queue something. Instead one resting worker, the lookout, wakes by itself to search:
 * briskly while the others keep switching, otherwise slowly but open to a summons, and not at all
 * once everyone rests.
 */
#include <errno.h>

#include "lot.h"
#include "os/spin.h"
#include "ring.h"
#include "worker.h"

#define PATIENCE_NS 4000
#define BRISK_NAP_NS 150000
#define SLOW_NAP_NS 4000000
#define MAX_LOOT 256
#define REUNITE_EVERY 8

/* A worker that had work waiting, as it was then. */
struct suspect {
	struct worker *worker;
	uint32_t tail;
	uint32_t switches;
};

static struct suspect find_suspect(struct worker *thief)
{
	struct run *run = thief->run;

	for (unsigned int i = 0; i < run->count; i++) {
		struct worker *other = &run->workers[++thief->victim % run->count];

		if (other != thief && (runq_length(&other->queue) || sluice_load(&other->dozer)))
			return (struct suspect){ other, sluice_load(&other->queue.tail),
						 sluice_load(&other->switches) };
	}
	return (struct suspect){};
}

static void steal(struct worker *thief, const struct suspect *suspect)
{
	struct worker *victim = suspect->worker;
	struct sluice_co *loot[MAX_LOOT];
	struct parking *dozer;

	if ((int32_t)(suspect->tail - sluice_load(&victim->queue.head)) > 0) {
		unsigned int count = sluice_runq_steal(&victim->queue, loot, MAX_LOOT);

		for (unsigned int i = 0; i < count; i++)
			enqueue(thief, loot[i]);
	} else if (sluice_load(&victim->switches) == suspect->switches) {
		dozer = __atomic_exchange_n(&victim->dozer, NULL, __ATOMIC_SEQ_CST);
		if (dozer)
			sluice_parking_settle(thief, dozer);
	}
}

/*
 * Two coroutines that answer each other from two threads could go on so for ever, each spinning as
 * its worker's dozer. Once one is parked in earnest, the other's ring brings it over.
 */
static struct parking *dozer_to_spin_for(struct worker *worker)
{
	if (worker->queue.shared && ++worker->searches % REUNITE_EVERY == 0)
		settle_dozer(worker);
	return swap_dozer(worker, NULL);
}

/* Looks for work for @spin_ns, but at least once, and long enough to steal. */
static bool search(struct worker *worker, int64_t spin_ns)
{
	struct parking *dozer = dozer_to_spin_for(worker);
	int64_t now = sluice_now(), end = now + spin_ns;
	int64_t look_at = now + (dozer ? dozer->wait->hold_off : 0);
	int64_t steal_at = worker->queue.shared ? now : SLUICE_NEVER;
	struct suspect suspect = {};

	for (;; now = sluice_now()) {
		if (dozer && now >= look_at && sluice_parking_ready(dozer))
			break;
		sluice_worker_poll(worker, now);
		if (now >= steal_at && !runq_length(&worker->queue)) {
			if (suspect.worker)
				steal(worker, &suspect);
			suspect = now <= end ? find_suspect(worker) : (struct suspect){};
			steal_at = now + PATIENCE_NS;
		}
		if (runq_length(&worker->queue) || (now >= end && !suspect.worker))
			break;
		sluice_relax();
	}
	if (dozer)
		sluice_parking_settle(worker, dozer);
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
	if (!worker->resting || worker->kicked)
		return false;
	worker->kicked = true;
	if (worker->rests_in_ring)
		sluice_ring_kick(worker->ring);
	else
		sluice_notify_one(&worker->event);
	return true;
}

static void kick_lookout(struct run *run, bool brisk)
{
	sluice_store(&run->wanted, false);
	run->brisk = brisk;
	run->dormant = false;
	if (run->lookout)
		kick(run->lookout);
}

/* Any but the lookout, which would have to wake a successor. */
static struct worker *plain_rester(struct run *run)
{
	for (struct worker *worker = run->workers; worker < run->workers + run->count; worker++)
		if (worker->resting && worker != run->lookout)
			return worker;
	return NULL;
}

/* Every credit for a stack that is not in a worker's hand stands for a live coroutine. */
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
	bool moved = false, busy = run->resting < run->count, was_brisk = run->brisk;

	for (struct worker *other = run->workers; other < run->workers + run->count; other++) {
		uint32_t switches = sluice_load(&other->switches);

		moved |= other != run->lookout && switches != other->switches_seen;
		other->switches_seen = switches;
	}
	run->brisk = was_brisk && moved;
	run->dormant = !busy && !moved;
	if (busy && (was_brisk || sluice_lots_unwatched()))
		return now + BRISK_NAP_NS;
	sluice_store(&run->wanted, run->count > 1);
	return run->dormant ? SLUICE_NEVER : now + SLOW_NAP_NS;
}

static int64_t plan_rest(struct worker *worker, int64_t now)
{
	struct run *run = worker->run;
	int64_t deadline = SLUICE_NEVER, alarm = sluice_load(&run->alarms.earliest);

	if (!run->lookout) {
		sluice_store(&run->lookout, worker);
		run->brisk = true;
	}
	if (run->lookout == worker)
		deadline = plan_nap(run, now);
	if (alarm < run->wake_at) {
		run->timekeeper = worker;
		run->wake_at = alarm;
		deadline = least(deadline, alarm);
	}
	return deadline;
}

/* A worker that has stuck in one coroutine does not submit or collect the I/O of its others. */
static void help_with_io(struct run *run)
{
	for (struct worker *other = run->workers; other < run->workers + run->count; other++)
		if (sluice_ring_busy(sluice_load(&other->ring)) && !sluice_load(&other->idle) &&
		    sluice_load(&other->switches) == other->switches_seen)
			sluice_ring_help(other->ring, &other->idle);
}

static void get_up(struct worker *worker)
{
	struct run *run = worker->run;

	pthread_mutex_lock(&run->lock);
	worker->resting = false;
	run->resting--;
	if (run->timekeeper == worker) {
		run->timekeeper = NULL;
		run->wake_at = SLUICE_NEVER;
	}
	if (run->lookout == worker)
		run->dormant = false;
	else if (run->dormant)
		kick_lookout(run, false);
	pthread_mutex_unlock(&run->lock);
}

/* The last to rest leaves nobody to look at shared eventcounts, and has time to tidy up. */
static int64_t lock_up(struct run *run, int64_t now)
{
	int64_t retry = sluice_lots_watch_all() ? SLUICE_NEVER : now + SLOW_NAP_NS;

	return least(retry, sluice_stacks_trim(&run->stacks, now));
}

/* False if the run is over. */
static bool rest(struct worker *worker)
{
	struct sluice_event *event = &worker->event;
	struct run *run = worker->run;
	int64_t now = sluice_now(), deadline;
	bool last, awake;
	uint32_t seen;

	pthread_mutex_lock(&run->lock);
	worker->resting = true;
	worker->kicked = false;
	worker->rests_in_ring = sluice_ring_busy(worker->ring);
	seen = sluice_eventcount_arm(event->eventcount);
	last = ++run->resting == run->count;
	if (last)
		end_if_done(run);
	deadline = plan_rest(worker, now);
	awake = run->over || run->poked || run->inbox.first;
	run->poked = false;
	pthread_mutex_unlock(&run->lock);

	if (last)
		deadline = least(deadline, lock_up(run, now));
	if (!awake && !runq_length(&worker->queue)) {
		if (worker->rests_in_ring)
			sluice_ring_sleep(worker->ring, deadline);
		else
			sluice_sleep(&event, &seen, 1, deadline);
	}
	get_up(worker);
	if (sluice_load(&run->lookout) == worker && !awake)
		help_with_io(run);
	return !sluice_load(&run->over);
}

static void hand_over(struct worker *worker)
{
	struct run *run = worker->run;

	pthread_mutex_lock(&run->lock);
	sluice_store(&run->lookout, plain_rester(run));
	kick_lookout(run, true);
	pthread_mutex_unlock(&run->lock);
}

bool sluice_idle(struct worker *worker)
{
	struct run *run = worker->run;

	sluice_store(&worker->idle, true);
	if (!search_at_first(worker)) {
		do {
			if (!rest(worker))
				return false;
		} while (!runq_length(&worker->queue) && !search(worker, 0));
		if (sluice_load(&run->lookout) == worker)
			hand_over(worker);
	}
	sluice_store(&worker->idle, false);
	if (runq_length(&worker->queue) > 1 ||
	    sluice_load(&run->alarms.earliest) < worker->polled + SLOW_NAP_NS)
		offer_work(worker);
	return true;
}

void sluice_idle_summon(struct run *run)
{
	pthread_mutex_lock(&run->lock);
	kick_lookout(run, true);
	pthread_mutex_unlock(&run->lock);
}

/* All under the lock: once @co can be seen, the run may end, and it takes the lock to do so. */
void sluice_idle_poke(struct run *run, struct sluice_co *co)
{
	struct worker *worker;

	pthread_mutex_lock(&run->lock);
	if (co)
		co_list_add(&run->inbox, co);
	worker = plain_rester(run) ?: run->lookout;
	if (worker && worker->resting)
		kick(worker);
	else if (!co)
		run->poked = true;
	pthread_mutex_unlock(&run->lock);
}
