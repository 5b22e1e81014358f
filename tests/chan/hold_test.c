// SPDX-License-Identifier: MIT
/* Held messages: what comes back, how often, and that nobody waits for a holder. */
#include <poll.h>
#include <pthread.h>
#include <sys/param.h>

#include "helpers.h"

/* Inline, in a slot's area, and in a buffer. */
static const size_t sizes[] = { 8, 1000, 70000 };
#define LARGEST 70000

static struct sluice_message acquired(sluice_chan *chan, long number)
{
	struct sluice_message message;

	CHECK(!sluice_chan_acquire(chan, &message, LONG));
	CHECK(verified(message.data, message.size) == number);
	return message;
}

static pid_t holding(sluice_chan *chan, long number)
{
	bool *holds = shared(sizeof(bool));
	pid_t pid = CHILD(acquired(chan, number); *holds = true; sleep_for_ever());

	CHECK(EVENTUALLY(__atomic_load_n(holds, __ATOMIC_ACQUIRE)));
	munmap(holds, sizeof(bool));
	return pid;
}

TEST(a_dead_holders_message_goes_to_another_once)
{
	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		sluice_chan *chan = new_chan(1, LARGEST);
		struct sluice_message message;
		pid_t holder, next_taker;

		put_sized(chan, 1, sizes[i], 0);
		holder = holding(chan, 1);
		next_taker = asleep(CHILD(message = acquired(chan, 1);
					  CHECK(message.size == sizes[i]);
					  CHECK(sluice_chan_deliveries(&message) == 2);
					  CHECK(!sluice_chan_release(chan, &message))));
		slay(holder);
		EXPECT_TRUE(succeeds(next_taker));
		EXPECT_EQ(1, counters_of(chan).taken);
		EXPECT_EQ(1, counters_of(chan).redelivered);
		EXPECT_EQ(-EAGAIN, take(chan, 0));
	}
}

TEST(a_taker_that_never_waits_gets_it_too)
{
	sluice_chan *chan = new_chan(4, 8);
	pid_t holder;

	put(chan, 1, 0);
	holder = holding(chan, 1);
	put(chan, 2, 0);
	slay(holder);
	EXPECT_TRUE(EVENTUALLY(!put(chan, 2, 0) && take(chan, 0) == 1));
}

TEST(a_holder_delays_nobody)
{
	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		sluice_chan *chan = new_chan(2, LARGEST);
		struct sluice_message message;

		put_sized(chan, 0, sizes[i], 0);
		message = acquired(chan, 0);
		for (int number = 1; number < 100; number++) {
			ASSERT_EQ(0, put_sized(chan, number, sizes[i], 0));
			ASSERT_EQ(number, take_any(chan, 0));
		}
		EXPECT_EQ(0, verified(message.data, message.size));
		EXPECT_EQ(0, sluice_chan_release(chan, &message));
		EXPECT_EQ(-EINVAL, sluice_chan_release(chan, &message));
	}
}

TEST(returned_messages_come_first_and_in_order)
{
	sluice_chan *chan = new_chan(8, 8);
	struct sluice_message held[3];
	long number;

	for (int i = 0; i < 5; i++)
		put(chan, i, 0);
	for (int i = 0; i < 3; i++)
		held[i] = acquired(chan, i);
	EXPECT_TRUE(succeeds(CHILD(CHECK(sluice_chan_release(chan, held) == -EINVAL))));
	for (int i = 3; i--;)
		EXPECT_EQ(0, sluice_chan_requeue(chan, &held[i]));
	EXPECT_EQ(5, stat_of(chan).length);
	EXPECT_EQ(8, sluice_chan_peek(chan, &number, 8, 0));
	for (int i = 0; i < 5; i++)
		EXPECT_EQ(i, take(chan, 0));
}

TEST(the_fifth_return_sets_aside)
{
	sluice_chan *chan = new_chan(1, 8);
	struct sluice_message message;

	put(chan, 7, 0);
	for (int i = 0; i < 20; i++) {
		message = acquired(chan, 7);
		EXPECT_EQ(0, sluice_chan_put_back(chan, &message));
	}
	slay(holding(chan, 7));
	for (int delivery = 2; delivery <= 5; delivery++) {
		EXPECT_EQ(-EAGAIN, sluice_chan_acquire_aside(chan, &message));
		message = acquired(chan, 7);
		EXPECT_EQ(delivery, sluice_chan_deliveries(&message));
		EXPECT_EQ(0, sluice_chan_requeue(chan, &message));
	}
	EXPECT_EQ(-EAGAIN, take(chan, 0));
	EXPECT_EQ(1, counters_of(chan).aside);

	sluice_chan_close(chan, NULL);
	EXPECT_EQ(-EPIPE, sluice_chan_acquire(chan, &message, 0));
	EXPECT_TRUE(succeeds(CHILD(CHECK(!sluice_chan_acquire_aside(chan, &message)))));
	EXPECT_EQ(1, counters_of(chan).aside);
	ASSERT_EQ(0, sluice_chan_acquire_aside(chan, &message));
	EXPECT_EQ(7, verified(message.data, message.size));
	EXPECT_EQ(0, sluice_chan_release(chan, &message));
	EXPECT_EQ(0, counters_of(chan).aside);
}

TEST(the_creator_sets_the_limits)
{
	struct sluice_chan_options options = { sizeof(options), 8, 8, .max_returns = 1,
					       .max_held = 2 };
	struct sluice_message held[3];
	sluice_chan *chan;

	ASSERT_EQ(0, sluice_chan_create_with(NULL, &options, &chan));
	for (int i = 0; i < 3; i++)
		put(chan, i, 0);
	held[0] = acquired(chan, 0);
	held[1] = acquired(chan, 1);
	EXPECT_EQ(-ENOBUFS, sluice_chan_acquire(chan, &held[2], LONG));
	sluice_chan_requeue(chan, &held[0]);
	EXPECT_EQ(1, counters_of(chan).aside);
	sluice_chan_release(chan, &held[1]);
	acquired(chan, 2);
	sluice_chan_free(chan);

	options.size--;
	EXPECT_EQ(-EINVAL, sluice_chan_create_with(NULL, &options, &chan));
}

static void hold_all(sluice_chan *chan, long count)
{
	struct sluice_message message;

	for (long i = 0; i < count; i++)
		CHECK(!put(chan, i, 0) && !sluice_chan_acquire(chan, &message, 0));
}

TEST(the_most_that_can_be_held_all_come_back)
{
	sluice_chan *chan = new_chan(1, 8);
	long most = counters_of(chan).max_held, sum = 0;

	EXPECT_TRUE(succeeds(CHILD(hold_all(chan, most))));
	for (long i = 0; i < most; i++)
		sum += take(chan, LONG);
	EXPECT_EQ(most * (most - 1) / 2, sum);
}

TEST(the_end_waits_for_holders)
{
	sluice_chan *chan = new_chan(2, 8);
	struct pollfd poller = { sluice_chan_fd(chan), POLLIN };
	struct sluice_message message, other;
	pid_t holder, waiter;

	put(chan, 1, 0);
	holder = holding(chan, 1);
	sluice_chan_close(chan, NULL);
	EXPECT_EQ(-EPIPE, take(chan, 0));
	EXPECT_EQ(-EAGAIN, sluice_chan_acquire(chan, &message, 0));
	EXPECT_EQ(0, poll(&poller, 1, 0));
	slay(holder);
	message = acquired(chan, 1);
	EXPECT_EQ(-EPIPE, sluice_chan_acquire(chan, &other, 0));

	waiter = asleep(CHILD(CHECK(sluice_chan_acquire(chan, &other, LONG) == -EPIPE)));
	sluice_chan_release(chan, &message);
	EXPECT_TRUE(succeeds(waiter));
	EXPECT_EQ(1, poll(&poller, 1, LONG / MS));
}

TEST(a_stream_is_held_from_where_it_was_left)
{
	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		static char sent[LARGEST], got[LARGEST];
		struct sluice_message message;
		sluice_chan *chan;

		fill(sent, sizes[i], 5);
		ASSERT_EQ(0, sluice_chan_create(NULL, 2, LARGEST, SLUICE_CHAN_STREAM, &chan));
		sluice_chan_put(chan, sent, sizes[i], 0);
		EXPECT_EQ(3, sluice_chan_take(chan, got, 3, 0));
		ASSERT_EQ(0, sluice_chan_acquire(chan, &message, 0));
		EXPECT_EQ(0, memcmp(message.data, sent + 3, sizes[i] - 3));
		sluice_chan_requeue(chan, &message);
		EXPECT_EQ(2, sluice_chan_take(chan, got + 3, 2, 0));
		EXPECT_EQ(sizes[i] - 5, sluice_chan_take(chan, got + 5, LARGEST - 5, 0));
		EXPECT_EQ(5, verified(got, sizes[i]));
		sluice_chan_free(chan);
	}
}

TEST(participants_show_who_holds_and_who_waits)
{
	sluice_chan *chan = new_chan(2, 8);
	struct sluice_participant all[4] = { { sizeof(*all) } };
	pid_t holder, waiter;

	EXPECT_TRUE(succeeds(CHILD(put(chan, 1, 0))));
	holder = holding(chan, 1);
	waiter = asleep(CHILD(prctl(PR_SET_NAME, "waiter"); take(chan, LONG)));
	ASSERT_EQ(2, sluice_chan_participants(chan, all, 4));
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(all[i].held ? holder : waiter, all[i].pid);
		EXPECT_EQ(all[i].held ? 0 : SLUICE_PARTICIPANT_TAKING, all[i].flags);
		EXPECT_EQ(!all[i].held, !strcmp(all[i].name, "waiter"));
		EXPECT_EQ(all[i].held, all[i].held_for > 0);
	}
	slay(holder);
	slay(waiter);
}

#define WORKERS 5
#define MAX_JOBS (1 << 24)

/* By a job's number: whether its put returned, and how often it was done. */
struct ledger {
	long next;
	char put[MAX_JOBS], done[MAX_JOBS];
};

static void keep_putting(sluice_chan *chan, struct ledger *ledger)
{
	long number;

	while ((number = __atomic_fetch_add(&ledger->next, 1, __ATOMIC_RELAXED)) < MAX_JOBS) {
		CHECK(!put_sized(chan, number, number % 16 ? 8 + number % 300 : 5000,
				 SLUICE_FOREVER));
		ledger->put[number] = 1;
	}
	sleep_for_ever();
}

static void keep_working(sluice_chan *chan, struct ledger *ledger)
{
	struct sluice_message job;
	int error;

	while (!(error = sluice_chan_acquire(chan, &job, SLUICE_FOREVER))) {
		long number = verified(job.data, job.size);

		if (number % 7 == 0 && sluice_chan_deliveries(&job) == 1) {
			CHECK(!sluice_chan_requeue(chan, &job));
			continue;
		}
		__atomic_fetch_add(&ledger->done[number], 1, __ATOMIC_RELAXED);
		CHECK(!sluice_chan_release(chan, &job));
	}
	CHECK(error == -EPIPE);
}

static pid_t start_worker(int index, sluice_chan *chan, struct ledger *ledger)
{
	return WORKER((index < 2 ? keep_putting : keep_working)(chan, ledger));
}

/* A job is done twice only if its worker died between the work and the release. */
static void kill_at_random(struct __test_metadata *_metadata, size_t capacity, int kills)
{
	struct sluice_chan_options options = { sizeof(options), capacity, 5000,
					       .max_returns = SLUICE_NEVER_ASIDE };
	struct ledger *ledger = shared(sizeof(*ledger));
	long killed = 0, lost = 0, again = 0;
	unsigned int seed = capacity;
	pid_t workers[WORKERS];
	sluice_chan *chan;

	ASSERT_EQ(0, sluice_chan_create_with(NULL, &options, &chan));
	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_worker(i, chan, ledger);
	while (kills--) {
		int victim = kill_one(workers, WORKERS, 200, &seed);

		killed += victim >= 2;
		workers[victim] = start_worker(victim, chan, ledger);
	}
	slay(workers[0]);
	slay(workers[1]);
	sluice_chan_close(chan, NULL);
	for (int i = 2; i < WORKERS; i++)
		EXPECT_TRUE(succeeds(workers[i]));
	for (long number = 0; number < MIN(ledger->next, MAX_JOBS); number++) {
		lost += ledger->put[number] && !ledger->done[number];
		again += MAX(ledger->done[number] - 1, 0);
	}
	TH_LOG("%ld jobs, %ld done again after %ld deaths", ledger->next, again, killed);
	EXPECT_EQ(0, lost);
	EXPECT_LE(again, killed);
	EXPECT_EQ(0, buffers_in_use(chan));
	munmap(ledger, sizeof(*ledger));
	sluice_chan_free(chan);
}

TEST(random_kills_lose_no_job)
{
	int kills = repeats(1000);

	kill_at_random(_metadata, 1, kills);
	kill_at_random(_metadata, 7, kills);
	kill_at_random(_metadata, SLUICE_UNBOUNDED, kills / 4);
}

TEST_HARNESS_MAIN
