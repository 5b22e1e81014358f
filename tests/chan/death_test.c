// SPDX-License-Identifier: MIT
/* What a channel does when those who use it are killed or stopped. */
#include <linux/seccomp.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "chan/chan.h"
#include "helpers.h"

static pid_t holding_a_reservation(sluice_chan *chan)
{
	struct sluice_message message;

	return asleep(CHILD(CHECK(!sluice_chan_reserve(chan, 8, &message, 0)); sleep_for_ever()));
}

static pid_t bound_to(sluice_chan *chan)
{
	return asleep(CHILD(CHECK(!sluice_chan_bind(chan)); sleep_for_ever()));
}

TEST(killed_between_reserve_and_commit)
{
	sluice_chan *chan = new_chan(3, 8);
	pid_t first = holding_a_reservation(chan), second = holding_a_reservation(chan), taker;

	put(chan, 1, 0);
	taker = asleep(CHILD(CHECK(take(chan, SLUICE_FOREVER) == 1)));
	slay(second);
	slay(first);
	EXPECT_TRUE(succeeds(taker));
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(0, put(chan, i, 0));
}

TEST(those_who_never_wait_notice_a_death_too)
{
	sluice_chan *chan = new_chan(1, 8);

	slay(holding_a_reservation(chan));
	EXPECT_TRUE(EVENTUALLY(!put(chan, 1, 0)));
	EXPECT_EQ(1, take(chan, 0));
}

TEST(killed_asleep_or_just_woken)
{
	for (int woken = 0; woken < 2; woken++) {
		sluice_chan *chan = new_chan(1, 8);
		pid_t victim = asleep(CHILD(take(chan, SLUICE_FOREVER)));
		pid_t next_taker = asleep(CHILD(CHECK(take(chan, SLUICE_FOREVER) == 1)));

		kill(victim, woken ? SIGSTOP : SIGKILL);
		waitpid(victim, NULL, WUNTRACED);
		put(chan, 1, 0);
		if (woken)
			slay(victim);
		EXPECT_TRUE(succeeds(next_taker));
	}
}

TEST(a_dead_putters_offer_is_withdrawn)
{
	sluice_chan *chan = new_chan(0, 8);
	pid_t putter;

	slay(asleep(CHILD(put(chan, 1, SLUICE_FOREVER))));
	EXPECT_EQ(0, stat_of(chan).participants);
	putter = CHILD(CHECK(!put(chan, 2, LONG)));
	EXPECT_EQ(2, take(chan, LONG));
	EXPECT_TRUE(succeeds(putter));

	slay(asleep(CHILD(take(chan, SLUICE_FOREVER))));
	EXPECT_EQ(-EAGAIN, put(chan, 3, 0));
	EXPECT_EQ(-EAGAIN, take(chan, 0));
}

TEST(a_stop_is_not_death)
{
	sluice_chan *chan = new_chan(2, 8);
	struct sluice_message message;
	pid_t putter = CHILD(sluice_chan_bind(chan); sluice_chan_reserve(chan, 8, &message, 0);
			     raise(SIGSTOP); fill(message.data, 8, 1);
			     CHECK(!sluice_chan_commit(chan, &message)));

	waitpid(putter, NULL, WUNTRACED);
	EXPECT_EQ(0, put(chan, 2, 0));
	EXPECT_EQ(-ETIMEDOUT, take(chan, soak() > 1 ? 60000 * MS : 1000 * MS));
	kill(putter, SIGCONT);
	EXPECT_EQ(1, take(chan, LONG));
	EXPECT_EQ(2, take(chan, 0));
	EXPECT_TRUE(succeeds(putter));
}

TEST(a_stop_does_not_interrupt_a_wait)
{
	sluice_chan *chan = new_chan(1, 8);
	pid_t taker = asleep(CHILD(CHECK(take(chan, LONG) == 1)));

	kill(taker, SIGSTOP);
	waitpid(taker, NULL, WUNTRACED);
	kill(taker, SIGCONT);
	asleep(taker);
	put(chan, 1, 0);
	EXPECT_TRUE(succeeds(taker));
}

TEST(the_first_bound_process_to_end_closes)
{
	sluice_chan *failed = new_chan(2, 8), *clean = new_chan(2, 8);
	pid_t first = bound_to(failed), second = bound_to(failed);
	pid_t taker = asleep(CHILD(CHECK(take(failed, SLUICE_FOREVER) == 1);
				   CHECK(take(failed, SLUICE_FOREVER) == -EOWNERDEAD)));

	put(failed, 1, 0);
	slay(second);
	EXPECT_TRUE(succeeds(taker));
	EXPECT_EQ(-EOWNERDEAD, put(failed, 2, 0));
	slay(first);

	first = bound_to(clean);
	EXPECT_TRUE(succeeds(CHILD(sluice_chan_bind(clean); sluice_chan_close(clean, NULL))));
	slay(first);
	EXPECT_EQ(-EPIPE, stat_of(clean).closed);
}

TEST(a_close_after_a_bound_death_is_not_the_first_reason)
{
	sluice_chan *chan = new_chan(1, 8);

	slay(bound_to(chan));
	sluice_chan_close(chan, NULL);
	EXPECT_EQ(-EOWNERDEAD, take(chan, 0));
}

static void bind_and_leave_a_child(sluice_chan *chan, pid_t *orphan)
{
	pid_t pid;

	sluice_chan_bind(chan);
	CHECK(succeeds(CHILD(put(chan, 1, 0))));
	CHECK(!stat_of(chan).closed);
	sluice_chan_free(chan);
	pid = fork();
	if (!pid)
		sleep_for_ever();
	*orphan = pid;
	execlp("sleep", "sleep", "1000", NULL);
}

TEST(a_binding_is_one_address_spaces)
{
	sluice_chan *chan = new_chan(2, 8);
	pid_t *orphan = shared(sizeof(pid_t));
	pid_t bound = CHILD(bind_and_leave_a_child(chan, orphan));

	EXPECT_EQ(1, take(chan, LONG));
	EXPECT_EQ(-EOWNERDEAD, take(chan, LONG));
	ASSERT_NE(0, *orphan);
	kill(*orphan, SIGKILL);
	slay(bound);
}

static void put_with_no_system_call(sluice_chan *chan)
{
	/* The first put finds the eventcount that the dead armed, and clears it. */
	CHECK(!put(chan, 0, 0) && !take(chan, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	for (int i = 0; i < 1000; i++)
		CHECK(!put(chan, i, SLUICE_FOREVER));
	syscall(SYS_exit, 0);
}

TEST(a_thousand_killed_takers_leave_nothing)
{
	sluice_chan *chan = new_chan(1000, 8);

	for (int i = 0; i < MIN(repeats(1000), 1000); i++)
		slay(asleep(CHILD(take(chan, SLUICE_FOREVER))));
	EXPECT_LT(sluice_participants_used(&chan->link.ring), 50);
	EXPECT_EQ(0, stat_of(chan).participants);
	if (UNDER_TSAN)
		SKIP(return, "ThreadSanitizer's own thread would outlive the child");
	if (prctl(PR_GET_SECCOMP))
		SKIP(return, "strict seccomp cannot be added to a filter");
	EXPECT_TRUE(succeeds(CHILD(put_with_no_system_call(chan))));
	EXPECT_EQ(1000, stat_of(chan).length);
}

TEST(an_idle_waiter_sleeps)
{
	sluice_chan *chan = new_chan(1, 8);
	struct rusage before, after;

	getrusage(RUSAGE_SELF, &before);
	EXPECT_EQ(-ETIMEDOUT, take(chan, 300 * MS));
	getrusage(RUSAGE_SELF, &after);
	EXPECT_GE(after.ru_nvcsw - before.ru_nvcsw, 1);
	EXPECT_LE(after.ru_nvcsw - before.ru_nvcsw, 300 * MS / SLUICE_TICK_NS + 20);
}

TEST(pages_are_touched_only_as_used)
{
	sluice_chan *chan = new_chan(1 << 20, 1 << 16);
	struct sluice_ring *ring = &chan->link.ring;
	size_t pages = ring->bytes / getpagesize(), resident = 0;
	unsigned char *map = calloc(pages + 1, 1);

	for (int i = 0; i < 100; i++)
		put(chan, i, 0);
	slay(holding_a_reservation(chan));
	EXPECT_EQ(1, stat_of(chan).participants);
	ASSERT_EQ(0, mincore(ring->header, ring->bytes, map));
	for (size_t i = 0; i < pages; i++)
		resident += map[i] & 1;
	EXPECT_LE(resident, 8);
	free(map);
}

TEST(laps_wrap)
{
	sluice_chan *chan = new_chan(3, 8);
	struct sluice_ring *ring = &chan->link.ring;
	uint64_t last_lap = ~0ULL >> ring->lap_shift;

	for (int i = 0; i < 3; i++)
		sluice_ring_slot(ring, i)->state = last_lap << ring->lap_shift;
	for (int side = SLUICE_MESSAGE; side <= SLUICE_ROOM; side++)
		*sluice_cursor(ring, 0, side) = last_lap << ring->index_bits;
	for (int i = 0; i < 10; i++) {
		ASSERT_EQ(0, put(chan, i, 0));
		if (i >= 2)
			EXPECT_EQ(i - 2, take(chan, 0));
	}
	EXPECT_EQ(2, stat_of(chan).length);

	/* Cursors that a stopped process sets back, over the wrap. */
	for (int side = SLUICE_MESSAGE; side <= SLUICE_ROOM; side++)
		*sluice_cursor(ring, 0, side) = last_lap << ring->index_bits;
	EXPECT_EQ(0, put(chan, 10, 0));
	EXPECT_EQ(-EAGAIN, put(chan, 11, 0));
	for (int i = 8; i <= 10; i++)
		EXPECT_EQ(i, take(chan, 0));
}

#define WORKERS 4
#define MAX_MESSAGES (1 << 26)
#define LARGEST 200

/* Each message's number indexes @put, set once its put has returned, and @taken. */
struct ledger {
	long next;
	char put[MAX_MESSAGES], taken[MAX_MESSAGES];
};

static size_t size_of(long number)
{
	return 8 + number * 7 % (LARGEST - 7);
}

static void keep_putting(sluice_chan *chan, struct ledger *ledger)
{
	char message[LARGEST];

	for (;;) {
		long number = __atomic_fetch_add(&ledger->next, 1, __ATOMIC_RELAXED);

		if (number >= MAX_MESSAGES)
			sleep_for_ever();
		fill(message, size_of(number), number);
		CHECK(!sluice_chan_put(chan, message, size_of(number), SLUICE_FOREVER));
		ledger->put[number] = 1;
	}
}

static void keep_taking(sluice_chan *chan, struct ledger *ledger)
{
	char message[LARGEST];
	ssize_t size;

	sluice_chan_for_each(size, chan, message, sizeof(message)) {
		long number = verified(message, size);

		CHECK(size == size_of(number));
		CHECK(!__atomic_exchange_n(&ledger->taken[number], 1, __ATOMIC_RELAXED));
	}
	CHECK(size == -EPIPE);
}

/* Workers with even numbers put. */
static pid_t start_worker(int index, sluice_chan *chan, struct ledger *ledger)
{
	return WORKER((index % 2 ? keep_taking : keep_putting)(chan, ledger));
}

static void kill_at_random(struct __test_metadata *_metadata, int capacity, int kills)
{
	struct ledger *ledger = shared(sizeof(*ledger));
	sluice_chan *chan = new_chan(capacity, LARGEST);
	long killed_takers = 0, lost = 0, delivered = 0, before;
	unsigned int seed = capacity;
	pid_t workers[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_worker(i, chan, ledger);
	while (kills--) {
		int victim = kill_one(workers, WORKERS, 200, &seed);

		killed_takers += victim % 2;
		workers[victim] = start_worker(victim, chan, ledger);
	}
	before = sluice_load(&ledger->next);
	EXPECT_TRUE(EVENTUALLY(sluice_load(&ledger->next) >= MIN(before + 100, MAX_MESSAGES)));

	for (int i = 0; i < WORKERS; i += 2)
		slay(workers[i]);
	sluice_chan_close(chan, NULL);
	for (int i = 1; i < WORKERS; i += 2)
		EXPECT_TRUE(succeeds(workers[i]));
	for (long number = 0; number < MIN(ledger->next, MAX_MESSAGES); number++) {
		lost += ledger->put[number] && !ledger->taken[number];
		delivered += ledger->taken[number];
	}
	TH_LOG("capacity %d: %ld delivered, %ld lost with %ld takers", capacity, delivered, lost,
	       killed_takers);
	EXPECT_LE(lost, killed_takers);
	munmap(ledger, sizeof(*ledger));
}

TEST(random_kills)
{
	int tenth = repeats(300);

	kill_at_random(_metadata, 0, 2 * tenth);
	kill_at_random(_metadata, 1, 3 * tenth);
	kill_at_random(_metadata, 5, 5 * tenth);
}

TEST_HARNESS_MAIN
