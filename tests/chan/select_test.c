// SPDX-License-Identifier: MIT
/* Select, conditions, timers and sluice_chan_fd(). */
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>

#include "helpers.h"

static sluice_cond *new_cond(void)
{
	sluice_cond *cond;

	CHECK(!sluice_cond_create(0, &cond));
	may_leak(cond);
	return cond;
}

static sluice_timer *new_timer(int64_t delay, int64_t interval)
{
	sluice_timer *timer;

	CHECK(!sluice_timer_create(delay, interval, 0, &timer));
	may_leak(timer);
	return timer;
}

TEST(select_takes_one_case_and_is_fair)
{
	sluice_chan *a = new_chan(3000, 8), *b = new_chan(3000, 8), *idle = new_chan(1, 8);
	struct sluice_case cases[12] = {};
	int chosen[12] = {};
	long number = 0;

	for (int i = 0; i < 3000; i++)
		put(a, i, 0);
	for (int i = 3; i < 11; i++)
		cases[i] = sluice_case_take(idle, &number, 8);
	cases[0] = sluice_case_take(a, &number, 8);
	cases[1] = sluice_case_put(b, &number, 8);
	for (int i = 0; i < 3000; i++)
		chosen[sluice_select(cases, 12, 0)]++;

	EXPECT_EQ(3000, chosen[0] + chosen[1]);
	EXPECT_EQ(3000 - chosen[0], stat_of(a).length);
	EXPECT_EQ(chosen[1], stat_of(b).length);
	/* Eleven standard deviations. */
	EXPECT_LT(abs(chosen[0] - 1500), 300);
}

TEST(select_waits_and_reports)
{
	sluice_chan *a = new_chan(1, 8), *b = new_chan(0, 8);
	long number;
	struct sluice_case cases[] = { sluice_case_take(a, &number, 8),
				       sluice_case_take(b, &number, 8) };
	pid_t parent = getpid(), peer;

	EXPECT_EQ(-EAGAIN, sluice_select(cases, 2, 0));
	EXPECT_EQ(-ETIMEDOUT, sluice_select(cases, 2, MS));
	EXPECT_EQ(-ETIMEDOUT, sluice_select(cases, 0, MS));
	EXPECT_EQ(-E2BIG, sluice_select(cases, SLUICE_MAX_CASES + 1, 0));

	peer = CHILD(asleep(parent); CHECK(!put(b, 5, LONG)); asleep(parent);
		     sluice_chan_close(a, "stop"));
	EXPECT_EQ(1, sluice_select(cases, 2, LONG));
	EXPECT_EQ(8, cases[1].result);
	EXPECT_EQ(5, number);
	EXPECT_EQ(0, sluice_select(cases, 2, LONG));
	EXPECT_EQ(-ECONNABORTED, cases[0].result);
	EXPECT_TRUE(succeeds(peer));
}

TEST(select_over_the_most_cases)
{
	struct sluice_case cases[SLUICE_MAX_CASES];
	sluice_chan *chan = NULL;
	pid_t parent = getpid(), peer;
	long number;

	for (int i = 0; i < SLUICE_MAX_CASES; i++) {
		chan = new_chan(1, 8);
		cases[i] = sluice_case_take(chan, &number, 8);
	}
	peer = CHILD(asleep(parent); put(chan, 1, 0));
	EXPECT_EQ(SLUICE_MAX_CASES - 1, sluice_select(cases, SLUICE_MAX_CASES, LONG));
	EXPECT_TRUE(succeeds(peer));
}

static void *put_when_asleep(void *chan)
{
	asleep(getpid());
	put(chan, 1, LONG);
	return NULL;
}

TEST(select_mixes_kinds_of_channel)
{
	sluice_chan *chans[2] = { new_chan(1, 8) };
	struct sluice_case cases[2];
	long number;

	ASSERT_EQ(0, sluice_chan_create(NULL, 1, 8, SLUICE_CHAN_LOCAL, &chans[1]));
	for (int i = 0; i < 2; i++)
		cases[i] = sluice_case_take(chans[i], &number, 8);
	for (int i = 0; i < 10; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, put_when_asleep, chans[i % 2]);
		EXPECT_EQ(i % 2, sluice_select(cases, 2, LONG));
		pthread_join(thread, NULL);
	}
}

/* Returns how many of @rounds were takes, each of which must have come from the other process. */
static int meet(sluice_chan *chan, int rounds)
{
	long mine = getpid(), theirs;
	struct sluice_case cases[] = { sluice_case_put(chan, &mine, 8),
				       sluice_case_take(chan, &theirs, 8) };
	int takes = 0;

	while (rounds--) {
		int chosen = sluice_select(cases, 2, LONG);

		CHECK(chosen == 0 || (chosen == 1 && theirs != mine));
		takes += chosen;
	}
	return takes;
}

TEST(select_never_pairs_with_itself)
{
	sluice_chan *chan = new_chan(0, 8);
	long number = 1, *theirs = shared(sizeof(long));
	struct sluice_case cases[] = { sluice_case_put(chan, &number, 8),
				       sluice_case_take(chan, &number, 8) };
	pid_t peer;
	int mine;

	EXPECT_EQ(-ETIMEDOUT, sluice_select(cases, 2, 20 * MS));
	peer = CHILD(*theirs = meet(chan, 300));
	mine = meet(chan, 300);
	EXPECT_TRUE(succeeds(peer));
	EXPECT_EQ(300, mine + *theirs);
}

static pid_t waiter(sluice_cond *cond, int64_t expected, int error)
{
	int64_t value;

	return asleep(CHILD(CHECK(sluice_cond_wait(cond, &value, LONG) == error);
			    CHECK(value == expected)));
}

TEST(notify_one_or_all)
{
	sluice_cond *cond = new_cond();
	pid_t first, second, third;

	EXPECT_EQ(0, sluice_cond_notify(cond, 1, 0, SLUICE_COND_ALL));
	EXPECT_EQ(-ETIMEDOUT, sluice_cond_wait(cond, NULL, MS));
	EXPECT_EQ(0, sluice_cond_notify(cond, 1, 0, 0));

	first = waiter(cond, INT64_MIN, 0);
	second = waiter(cond, 3, -EIO);
	third = waiter(cond, 3, -EIO);
	EXPECT_EQ(1, sluice_cond_notify(cond, INT64_MIN, 0, 0));
	EXPECT_EQ(2, sluice_cond_notify(cond, 3, -EIO, SLUICE_COND_ALL));
	EXPECT_EQ(0, sluice_cond_notify(cond, 4, 0, SLUICE_COND_ALL));
	EXPECT_TRUE(succeeds(first) && succeeds(second) && succeeds(third));
	sluice_cond_free(cond);
}

TEST(a_dead_waiter_swallows_no_notify)
{
	sluice_cond *cond = new_cond();
	pid_t dead = waiter(cond, 0, 0), living = waiter(cond, 8, 0);

	slay(dead);
	EXPECT_EQ(1, sluice_cond_notify(cond, 8, 0, 0));
	EXPECT_EQ(0, sluice_cond_notify(cond, 9, 0, SLUICE_COND_ALL));
	EXPECT_TRUE(succeeds(living));
}

TEST(select_passes_on_a_notify_that_it_cannot_use)
{
	sluice_cond *a = new_cond(), *b = new_cond();
	struct sluice_case cases[] = { sluice_case_cond(a, NULL), sluice_case_cond(b, NULL) };
	pid_t both = asleep(CHILD(_exit(sluice_select(cases, 2, LONG))));
	pid_t behind[] = { waiter(a, 1, 0), waiter(b, 1, 0) };
	int status;

	kill(both, SIGSTOP);
	waitpid(both, NULL, WUNTRACED);
	EXPECT_EQ(1, sluice_cond_notify(a, 1, 0, 0));
	EXPECT_EQ(1, sluice_cond_notify(b, 1, 0, 0));
	kill(both, SIGCONT);
	waitpid(both, &status, 0);
	ASSERT_LT(WEXITSTATUS(status), 2);
	EXPECT_TRUE(succeeds(behind[!WEXITSTATUS(status)]));
	EXPECT_EQ(1, sluice_cond_notify(WEXITSTATUS(status) ? b : a, 1, 0, SLUICE_COND_ALL));
}

TEST(a_timer_fires_once)
{
	int64_t start = sluice_now();
	sluice_timer *timer = new_timer(20 * MS, 0);

	EXPECT_EQ(1, sluice_timer_wait(timer, LONG));
	EXPECT_GE(sluice_now() - start, 20 * MS);
	EXPECT_EQ(-EPIPE, sluice_timer_wait(timer, LONG));
	sluice_timer_free(timer);
}

TEST(a_timer_repeats_and_counts)
{
	int64_t start = sluice_now();
	sluice_timer *timer = new_timer(0, 5 * MS);
	sluice_chan *idle = new_chan(1, 8);
	struct sluice_case cases[] = { sluice_case_take(idle, NULL, 0), sluice_case_timer(timer) };
	long firings = 0;

	for (int i = 0; i < 5; i++) {
		ASSERT_EQ(1, sluice_select(cases, 2, LONG));
		ASSERT_GE(cases[1].result, 1);
		firings += cases[1].result;
	}
	EXPECT_LE(firings, 1 + (sluice_now() - start) / (5 * MS));
	usleep(20000);
	EXPECT_GE(sluice_timer_wait(timer, 0), 4);
}

TEST(closing_a_timer_ends_its_waits)
{
	sluice_timer *timer = new_timer(INT64_MAX, 0);
	pid_t first = asleep(CHILD(CHECK(sluice_timer_wait(timer, LONG) == -EPIPE)));
	pid_t second = asleep(CHILD(CHECK(sluice_timer_wait(timer, LONG) == -EPIPE)));

	EXPECT_EQ(-ETIMEDOUT, sluice_timer_wait(timer, MS));
	sluice_timer_close(timer);
	EXPECT_TRUE(succeeds(first) && succeeds(second));
}

static int levels(sluice_chan *chan)
{
	struct pollfd poller = { .fd = sluice_chan_fd(chan), .events = POLLIN | POLLOUT };

	CHECK(poller.fd >= 0 && poll(&poller, 1, 0) >= 0);
	return poller.revents & (POLLIN | POLLOUT);
}

TEST(the_descriptor_follows_the_ring)
{
	sluice_chan *chan = new_chan(2, 8), *meeting = new_chan(0, 8);
	pid_t peer;

	EXPECT_EQ(POLLOUT, levels(chan));
	put(chan, 1, 0);
	EXPECT_EQ(POLLIN | POLLOUT, levels(chan));
	put(chan, 2, 0);
	EXPECT_EQ(POLLIN, levels(chan));
	EXPECT_TRUE(succeeds(CHILD(CHECK(levels(chan) == POLLIN); take(chan, 0); take(chan, 0))));
	EXPECT_TRUE(EVENTUALLY(levels(chan) == POLLOUT));
	EXPECT_TRUE(succeeds(CHILD(sluice_chan_bind(chan))));
	EXPECT_TRUE(EVENTUALLY(levels(chan) == (POLLIN | POLLOUT)));
	EXPECT_EQ(-EOWNERDEAD, take(chan, 0));
	sluice_chan_free(chan);

	EXPECT_EQ(0, levels(meeting));
	peer = CHILD(take(meeting, LONG));
	EXPECT_TRUE(EVENTUALLY(levels(meeting) == POLLOUT));
	EXPECT_EQ(0, put(meeting, 1, LONG));
	EXPECT_TRUE(succeeds(peer));
}

/* Moves @count numbers one way, waiting in nothing but epoll. */
static void through_epoll(sluice_chan *chan, uint32_t events, long count)
{
	struct epoll_event event = { .events = events };
	int epoll = epoll_create1(0);

	CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, sluice_chan_fd(chan), &event));
	for (long next = 0; next < count;) {
		long result;

		CHECK(epoll_wait(epoll, &event, 1, LONG / MS) == 1);
		do {
			result = events & EPOLLIN ? take(chan, 0) : put(chan, next, 0) ?: next;
			CHECK(result == next || result == -EAGAIN);
			next += result >= 0;
		} while (events & EPOLLET && result >= 0 && next < count);
	}
}

TEST(epoll_on_both_ends)
{
	for (int edge = 0; edge < 2; edge++) {
		sluice_chan *chan = new_chan(5, 8);
		pid_t putter = CHILD(through_epoll(chan, EPOLLOUT | edge * EPOLLET, 3000));
		pid_t taker = CHILD(through_epoll(chan, EPOLLIN | edge * EPOLLET, 3000));

		EXPECT_TRUE(succeeds(putter));
		EXPECT_TRUE(succeeds(taker));
	}
}

TEST_HARNESS_MAIN
