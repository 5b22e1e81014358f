// SPDX-License-Identifier: MIT
#include <poll.h>

#include "helpers.h"

#define LARGEST 20000

static sluice_chan *new_broadcast(size_t capacity)
{
	sluice_chan *chan;

	CHECK(!sluice_chan_create(NULL, capacity, LARGEST, SLUICE_CHAN_BROADCAST, &chan));
	may_leak(chan);
	return chan;
}

static sluice_chan *subscribed(sluice_chan *chan, unsigned int flags)
{
	sluice_chan *subscriber;

	CHECK(!sluice_chan_subscribe(chan, flags, &subscriber));
	may_leak(subscriber);
	return subscriber;
}

static size_t size_of(long number)
{
	return number % 10 ? 8 + number % 200 : LARGEST;
}

static void put_all_of(sluice_chan *chan, long count)
{
	for (long number = 0; number < count; number++)
		CHECK(!put_sized(chan, number, size_of(number), LONG));
}

static void take_all_of(sluice_chan *subscriber, long count)
{
	for (long number = 0; number < count; number++)
		CHECK(take_any(subscriber, LONG) == number);
	CHECK(take_any(subscriber, LONG) == -EPIPE);
}

TEST(each_subscriber_gets_every_message_in_order)
{
	static const size_t capacities[] = { 1, 5, 1000 };

	for (int i = 0; i < ARRAY_SIZE(capacities); i++) {
		sluice_chan *chan = new_broadcast(capacities[i]);
		long count = capacities[i] > 100 ? 5000 : 300;
		pid_t readers[3];

		for (int j = 0; j < 3; j++) {
			sluice_chan *subscriber = subscribed(chan, 0);

			readers[j] = CHILD(take_all_of(subscriber, count));
		}
		for (long number = 0; number < count; number++)
			ASSERT_EQ(0, put_sized(chan, number, size_of(number), LONG));
		sluice_chan_close(chan, NULL);
		for (int j = 0; j < 3; j++)
			EXPECT_TRUE(succeeds(readers[j]));
		EXPECT_EQ(count, counters_of(chan).taken);
		EXPECT_EQ(0, buffers_in_use(chan));
	}
}

TEST(subscribers_come_and_go)
{
	sluice_chan *chan = new_broadcast(2), *first, *second;

	for (int i = 0; i < 10; i++)
		ASSERT_EQ(0, put(chan, i, 0));
	EXPECT_EQ(-EINVAL, take(chan, 0));
	ASSERT_EQ(0, sluice_chan_subscribe(chan, 0, &first));
	EXPECT_EQ(-EAGAIN, take(first, 0));
	EXPECT_EQ(-EACCES, put(first, 0, 0));
	put(chan, 10, 0);
	second = subscribed(chan, 0);
	put(chan, 11, 0);
	EXPECT_EQ(11, take(second, 0));
	EXPECT_EQ(-EAGAIN, put(chan, 12, 0));
	EXPECT_EQ(2, counters_of(chan).subscribers);
	sluice_chan_free(first);
	EXPECT_EQ(0, put(chan, 12, 0));
	sluice_chan_free(chan);
	EXPECT_EQ(12, take(second, 0));
}

TEST(a_killed_subscriber_stops_holding_back)
{
	sluice_chan *chan = new_broadcast(2);
	pid_t idler = asleep(CHILD(subscribed(chan, 0); sleep_for_ever())), putter;
	struct sluice_participant all[4] = { { sizeof(*all) } };

	ASSERT_TRUE(EVENTUALLY(counters_of(chan).subscribers == 1));
	putter = asleep(CHILD(put_all_of(chan, 10)));
	ASSERT_TRUE(EVENTUALLY(counters_of(chan).length == 2));
	ASSERT_LE(2, sluice_chan_participants(chan, all, 4));
	EXPECT_EQ(idler, all[0].pid);
	EXPECT_EQ(2, all[0].lag);
	slay(idler);
	EXPECT_TRUE(succeeds(putter));
}

TEST(one_that_lags_is_told_how_many_it_missed)
{
	sluice_chan *chan = new_broadcast(16), *lagger = subscribed(chan, SLUICE_CHAN_LAG);
	struct sluice_message message;
	long got = 0, last = -1, number;

	for (long sent = 0; sent < 1000; sent++) {
		ASSERT_EQ(0, put_sized(chan, sent, size_of(sent), 0));
		/* A hole is no message. */
		if (sent % 9 == 0 && !sluice_chan_reserve(chan, 8, &message, 0))
			sluice_chan_abandon(chan, &message);
		while (sent % 100 == 99 && (number = take_any(lagger, 0)) >= 0) {
			ASSERT_GT(number, last);
			last = number;
			got++;
		}
	}
	EXPECT_EQ(999, last);
	EXPECT_GE(got, 100);
	EXPECT_EQ(1000 - got, sluice_chan_missed(lagger));
	EXPECT_EQ(-EINVAL, sluice_chan_acquire(lagger, &message, 0));
}

TEST(one_that_lags_never_gets_a_torn_message)
{
	sluice_chan *chan = new_broadcast(4), *lagger = subscribed(chan, SLUICE_CHAN_LAG);
	long count = 20000 / slowness, got = 0;
	pid_t putters[2];

	for (int i = 0; i < 2; i++)
		putters[i] = CHILD(put_all_of(chan, count));
	while (counters_of(chan).put < count)
		got += take_any(lagger, MS) >= 0;
	for (int i = 0; i < 2; i++)
		EXPECT_TRUE(succeeds(putters[i]));
	while (take_any(lagger, 0) >= 0)
		got++;
	EXPECT_EQ(2 * count - got, sluice_chan_missed(lagger));
}

TEST(a_subscriber_reads_in_place_and_polls)
{
	sluice_chan *chan = new_broadcast(1), *subscriber = subscribed(chan, 0);
	struct pollfd poller = { sluice_chan_fd(subscriber), POLLIN };
	struct sluice_message message;

	EXPECT_EQ(0, poll(&poller, 1, 0));
	EXPECT_TRUE(succeeds(CHILD(put_sized(chan, 1, LARGEST, 0))));
	EXPECT_EQ(1, poll(&poller, 1, LONG / MS));
	ASSERT_EQ(0, sluice_chan_acquire(subscriber, &message, 0));
	EXPECT_EQ(-EAGAIN, put(chan, 2, 0));
	EXPECT_EQ(-EBUSY, take(subscriber, 0));
	EXPECT_EQ(1, verified(message.data, message.size));
	EXPECT_EQ(0, sluice_chan_release(subscriber, &message));
	EXPECT_EQ(0, poll(&poller, 1, 0));
	EXPECT_EQ(0, put(chan, 2, 0));
}

TEST(a_subscription_ends_with_its_last_user)
{
	sluice_chan *chan = new_broadcast(1), *subscriber = subscribed(chan, 0);

	put(chan, 1, 0);
	EXPECT_TRUE(succeeds(CHILD(CHECK(take(subscriber, 0) == 1))));
	EXPECT_EQ(0, counters_of(chan).subscribers);
	EXPECT_EQ(-ESTALE, take(subscriber, 0));
}

static void follow(sluice_chan *chan)
{
	sluice_chan *subscriber = subscribed(chan, 0);
	long last = take_any(subscriber, LONG), number;

	while ((number = take_any(subscriber, LONG)) >= 0) {
		/* A putter that is killed may have put its last message, and puts it again. */
		CHECK(number == last + 1 || number == last);
		last = number;
	}
	CHECK(number == -EPIPE);
}

static void publish(sluice_chan *chan, long *next)
{
	for (;; (*next)++)
		CHECK(!put_sized(chan, *next, size_of(*next), LONG));
}

static pid_t start(int index, sluice_chan *chan, long *next)
{
	return WORKER(index ? follow(chan) : publish(chan, next));
}

TEST(random_kills_cost_the_others_nothing)
{
	sluice_chan *chan = new_broadcast(64);
	long *next = shared(sizeof(long));
	unsigned int seed = 1;
	pid_t workers[4];

	for (int i = 0; i < 4; i++)
		workers[i] = start(i, chan, next);
	for (int kills = repeats(300); kills--;) {
		int victim = kill_one(workers, 3, 500, &seed);

		stat_of(chan);
		workers[victim] = start(victim, chan, next);
	}
	slay(workers[0]);
	sluice_chan_close(chan, NULL);
	for (int i = 1; i < 4; i++)
		EXPECT_TRUE(succeeds(workers[i]));
	EXPECT_GT(*next, 64);
	EXPECT_EQ(0, buffers_in_use(chan));
}

TEST_HARNESS_MAIN
