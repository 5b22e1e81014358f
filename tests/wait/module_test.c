// SPDX-License-Identifier: MIT
/* Waits in the module: a wake-up that never comes, and a select that also needs a futex. */
#include <sys/epoll.h>

#include "chan/chan.h"
#include "chan/helpers.h"

/* As a putter that is stopped just before its wake-up: it notifies an eventcount of its own. */
static void put_silently(sluice_chan *chan, long number)
{
	struct sluice_event *event = &chan->link.events[SLUICE_MESSAGE], real = *event;
	static struct sluice_eventcount unheard;

	event->eventcount = &unheard;
	CHECK(!put(chan, number, 0));
	*event = real;
}

static long read_number(sluice_chan *chan)
{
	long number;

	CHECK(read(sluice_chan_fd(chan), &number, sizeof(number)) == sizeof(number));
	return number;
}

TEST(read_and_take_outlast_a_stopped_putter)
{
	sluice_chan *chan = new_chan(4, sizeof(long));
	pid_t child = asleep(CHILD(CHECK(read_number(chan) == 1)));

	put_silently(chan, 1);
	ASSERT_TRUE(succeeds(child));
	child = asleep(CHILD(CHECK(take(chan, SLUICE_FOREVER) == 2)));
	put_silently(chan, 2);
	ASSERT_TRUE(succeeds(child));
}

TEST(epoll_gets_its_edge_and_then_no_more)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	sluice_chan *chan = new_chan(4, sizeof(long));
	int poller = epoll_create1(0);

	ASSERT_EQ(0, epoll_ctl(poller, EPOLL_CTL_ADD, sluice_chan_fd(chan), &event));
	for (int i = 0; i < 3; i++) {
		put_silently(chan, i);
		ASSERT_EQ(1, epoll_wait(poller, &event, 1, LONG / MS));
		EXPECT_EQ(0, epoll_wait(poller, &event, 1, 150));
		ASSERT_EQ(i, read_number(chan));
	}
}

TEST(a_select_sleeps_on_a_channel_and_a_condition)
{
	sluice_chan *chan = new_chan(4, sizeof(long));
	struct sluice_case cases[2];
	sluice_cond *cond;
	long number;
	pid_t child;

	ASSERT_EQ(0, sluice_cond_create(0, &cond));
	cases[0] = sluice_case_cond(cond, NULL);
	cases[1] = sluice_case_take(chan, &number, sizeof(number));
	child = CHILD(CHECK(sluice_select(cases, 2, LONG) == 0);
		      CHECK(sluice_select(cases, 2, LONG) == 1));
	ASSERT_TRUE(EVENTUALLY(sluice_cond_notify(cond, 0, 0, 0) == 1));
	asleep(child);
	ASSERT_EQ(0, put(chan, 1, 0));
	ASSERT_TRUE(succeeds(child));
}

TEST(a_process_that_has_closed_every_descriptor_makes_new_channels)
{
	sluice_chan *old = new_chan(4, sizeof(long));

	ASSERT_TRUE(succeeds(CHILD({
		closefrom(3);
		for (int i = 0; i < 16; i++)
			CHECK(memfd_create("log", 0) >= 0);
		CHECK(put(old, 1, 0) == -EBADF);
		CHECK(!put(new_chan(4, sizeof(long)), 1, 0));
	})));
}

TEST_HARNESS_MAIN
