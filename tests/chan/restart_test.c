// SPDX-License-Identifier: MIT
/* Bound processes: a child bound from its start, and the successor of one that has died. */
#include <limits.h>
#include <pthread.h>

#include "helpers.h"

FIXTURE(named)
{
	char name[PATH_MAX];
	sluice_chan *chan;
};

/* A device with the module, and otherwise a file. */
FIXTURE_SETUP(named)
{
	snprintf(self->name, PATH_MAX, "%srestart-%d", sluice_module_status() ? "/dev/shm/" : "",
		 getpid());
	ASSERT_EQ(0, sluice_chan_create(self->name, 4, 8, 0, &self->chan));
}

FIXTURE_TEARDOWN(named)
{
	sluice_chan_free(self->chan);
	sluice_chan_unlink(self->name);
}

static void produce(const char *name, long number, bool closes)
{
	pid_t producer = forked();

	if (!producer) {
		sluice_chan *chan = opened(name, 0);

		CHECK(!sluice_chan_bind(chan) && !put(chan, number, 0));
		_exit(closes && sluice_chan_close(chan, NULL));
	}
	CHECK(succeeds(producer));
}

TEST_F(named, a_successor_goes_on)
{
	produce(self->name, 1, false);
	EXPECT_EQ(1, take(self->chan, 0));
	EXPECT_EQ(-EOWNERDEAD, take(self->chan, LONG));
	EXPECT_EQ(-EOWNERDEAD, put(opened(self->name, 0), 9, 0));
	produce(self->name, 2, true);
	EXPECT_EQ(2, take(self->chan, 0));
	EXPECT_EQ(-EPIPE, take(self->chan, 0));
	EXPECT_EQ(1, counters_of(self->chan).restarts);

	/* A clean end is final. */
	EXPECT_EQ(0, sluice_chan_bind(self->chan));
	EXPECT_EQ(-EPIPE, put(self->chan, 3, 0));
}

TEST_F(named, a_restart_hides_no_death)
{
	sluice_chan *readers[] = { self->chan, opened(self->name, SLUICE_CHAN_RDONLY) };

	produce(self->name, 1, false);
	produce(self->name, 2, true);
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(i + 1, take(readers[i], 0));
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(-EOWNERDEAD, take(readers[i], 0));
		EXPECT_EQ(-EPIPE, take(readers[i], 0));
	}
}

static void follow(sluice_chan *chan, long count)
{
	for (long number = 0; number < count; number++)
		CHECK(take(chan, LONG) == number);
}

TEST_F(named, a_follower_waits_for_the_successor)
{
	for (unsigned int way = 0; way <= SLUICE_CHAN_RDONLY; way += SLUICE_CHAN_RDONLY) {
		sluice_chan *chan = opened(self->name, SLUICE_CHAN_FOLLOW | way);
		pid_t follower = CHILD(follow(chan, 3));

		for (long number = 0; number < 3; number++) {
			asleep(follower);
			produce(self->name, number, false);
			EXPECT_EQ(-EOWNERDEAD, stat_of(self->chan).closed);
		}
		EXPECT_TRUE(succeeds(follower));
		EXPECT_EQ(-EAGAIN, take(chan, 0));
	}
}

TEST_F(named, a_putter_that_follows_waits_too)
{
	sluice_chan *chan = opened(self->name, SLUICE_CHAN_FOLLOW);
	pid_t putter;

	produce(self->name, 0, false);
	EXPECT_EQ(-EOWNERDEAD, stat_of(chan).closed);
	EXPECT_EQ(-EAGAIN, put(chan, 1, 0));
	putter = asleep(CHILD(CHECK(!put(chan, 1, LONG))));
	sluice_chan_bind(self->chan);
	EXPECT_TRUE(succeeds(putter));
	follow(chan, 2);
	sluice_chan_close(chan, NULL);
}

TEST(an_anonymous_channel_stays_failed)
{
	sluice_chan *chan = new_chan(1, 8);

	EXPECT_TRUE(succeeds(CHILD(sluice_chan_bind(chan))));
	EXPECT_EQ(0, sluice_chan_bind(chan));
	EXPECT_EQ(-EOWNERDEAD, take(chan, LONG));
}

static void die(void)
{
	raise(SIGKILL);
}

TEST(a_forked_child_is_bound_from_its_start)
{
	for (int at_once = 0; at_once < 2; at_once++) {
		sluice_chan *chan = new_chan(1, 8);
		pid_t child;

		if (at_once)
			pthread_atfork(NULL, NULL, die);
		child = sluice_chan_fork(chan);
		if (!child)
			sleep_for_ever();
		ASSERT_GT(child, 0);
		EXPECT_EQ(at_once ? -EOWNERDEAD : -EAGAIN, take(chan, 0));
		slay(child);
		EXPECT_EQ(-EOWNERDEAD, take(chan, LONG));
	}
}

TEST_HARNESS_MAIN
