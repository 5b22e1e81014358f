// SPDX-License-Identifier: MIT
/* pthread_cancel(): a wait ends as after a timeout, and other calls finish first. */
#include <pthread.h>

#include "chan/helpers.h"

static sluice_chan *chan;
static sluice_cond *cond;
static sluice_timer *timer;
static pid_t waiter;

static void *run_wait(void *body)
{
	__atomic_store_n(&waiter, gettid(), __ATOMIC_SEQ_CST);
	((void (*)(void))body)();
	return NULL;
}

static pthread_t start_asleep(void (*body)(void))
{
	pthread_t thread;

	waiter = 0;
	CHECK(!pthread_create(&thread, NULL, run_wait, body));
	CHECK(EVENTUALLY(__atomic_load_n(&waiter, __ATOMIC_SEQ_CST)));
	asleep(waiter);
	return thread;
}

static bool was_cancelled(pthread_t thread)
{
	void *result;

	return !pthread_join(thread, &result) && result == PTHREAD_CANCELED;
}

/* A lock that the thread had left held would hang the fork. */
static bool cancels(void (*body)(void))
{
	pthread_t thread = start_asleep(body);

	return !pthread_cancel(thread) && was_cancelled(thread) && succeeds(CHILD());
}

static void taking(void)
{
	take(chan, SLUICE_FOREVER);
}

static void putting(void)
{
	put(chan, 7, SLUICE_FOREVER);
}

static void awaiting_cond(void)
{
	sluice_cond_wait(cond, NULL, SLUICE_FOREVER);
}

static void awaiting_timer(void)
{
	sluice_timer_wait(timer, SLUICE_FOREVER);
}

static void selecting(void)
{
	long number;
	struct sluice_case cases[] = { sluice_case_take(chan, &number, sizeof(number)),
				       sluice_case_cond(cond, NULL), sluice_case_timer(timer) };

	sluice_select(cases, ARRAY_SIZE(cases), SLUICE_FOREVER);
}

TEST(take_and_put)
{
	chan = new_chan(1, sizeof(long));
	ASSERT_TRUE(cancels(taking));
	ASSERT_EQ(0, put(chan, 1, LONG));
	ASSERT_TRUE(cancels(putting));
	EXPECT_EQ(1, take(chan, LONG));
	EXPECT_EQ(-EAGAIN, take(chan, 0));
}

TEST(a_handle_that_only_takes)
{
	char folder[] = "/tmp/sluice-XXXXXX";
	sluice_chan *whole;

	if (sluice_module_status())
		setenv("SLUICE_DIR", mkdtemp(folder), 1);
	ASSERT_EQ(0, sluice_chan_create("cancelled", 1, sizeof(long), 0, &whole));
	ASSERT_EQ(0, sluice_chan_open("cancelled", SLUICE_CHAN_RDONLY, &chan));
	sluice_chan_unlink("cancelled");
	rmdir(folder);
	ASSERT_TRUE(cancels(taking));
	ASSERT_EQ(0, put(whole, 1, 0));
	EXPECT_EQ(1, take(chan, LONG));
}

TEST(a_rendezvous_is_withdrawn)
{
	chan = new_chan(0, sizeof(long));
	ASSERT_TRUE(cancels(putting));
	EXPECT_EQ(-EAGAIN, take(chan, 0));
	ASSERT_TRUE(cancels(taking));
	EXPECT_EQ(-EAGAIN, put(chan, 1, 0));
}

TEST(conditions_timers_and_select)
{
	chan = new_chan(0, sizeof(long));
	ASSERT_EQ(0, sluice_cond_create(0, &cond));
	ASSERT_EQ(0, sluice_timer_create(10 * LONG, 0, 0, &timer));
	ASSERT_TRUE(cancels(awaiting_cond));
	ASSERT_TRUE(cancels(awaiting_timer));
	ASSERT_TRUE(cancels(selecting));
	EXPECT_EQ(0, sluice_cond_notify(cond, 0, 0, SLUICE_COND_ALL));
	EXPECT_EQ(-EAGAIN, put(chan, 1, 0));
}

static bool first_took;

static void taking_first(void)
{
	first_took = take(chan, SLUICE_FOREVER) == 1;
}

/* A local channel has no timer to make up for a wake-up that the cancelled one swallows. */
TEST(a_message_goes_to_the_next_waiter)
{
	for (int i = 0; i < 50; i++) {
		pthread_t first, second;

		ASSERT_EQ(0, sluice_chan_create(NULL, 4, sizeof(long), SLUICE_CHAN_LOCAL, &chan));
		first_took = false;
		first = start_asleep(taking_first);
		second = start_asleep(taking);
		ASSERT_EQ(0, put(chan, 1, 0));
		pthread_cancel(first);
		/* Not by its result, which a late signal sets even after the thread has returned. */
		pthread_join(first, NULL);
		if (first_took)
			ASSERT_EQ(0, put(chan, 2, 0));
		pthread_join(second, NULL);
		sluice_chan_free(chan);
	}
}

static void *nap(void *unused)
{
	sluice_co_sleep(MS);
	return NULL;
}

static void *make_other_calls(void *finished)
{
	struct sluice_chan_stat stat;
	sluice_chan *own;
	void *memory;

	pthread_cancel(pthread_self());
	CHECK(!sluice_chan_create(NULL, 1, sizeof(long), 0, &own));
	CHECK(sluice_chan_fd(own) >= 0 && !put(own, 1, 0) && take(own, 0) == 1);
	CHECK(take(own, 0) == -EAGAIN && !sluice_chan_bind(own) && !sluice_chan_stat(own, &stat));
	CHECK(!sluice_chan_close(own, NULL));
	sluice_chan_free(own);
	CHECK(!sluice_cond_create(0, &cond) && !sluice_alloc(1, &memory));
	sluice_cond_free(cond);
	sluice_free(memory);
	CHECK(!sluice_co_run(2, nap, NULL));
	*(bool *)finished = true;
	pthread_testcancel();
	return NULL;
}

TEST(other_calls_defer)
{
	bool finished = false;
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, make_other_calls, &finished));
	EXPECT_TRUE(was_cancelled(thread));
	EXPECT_TRUE(finished);
}

TEST_HARNESS_MAIN
