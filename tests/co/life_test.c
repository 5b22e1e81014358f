// SPDX-License-Identifier: MIT
/* Runs, results, failures, cancelling and local storage. */
#include <pthread.h>

#include "helpers.h"

static int failing_line;

static void *failing(void *text)
{
	failing_line = __LINE__ + 1;
	sluice_co_fail(-EIO, "no %s", (char *)text);
	return sluice_co_fail(-EDOM, "the second failure");
}

TEST(calls_outside_a_coroutine)
{
	sluice_co *co;

	EXPECT_EQ(NULL, sluice_co_current());
	EXPECT_EQ(-EPERM, sluice_co_spawn(identity, NULL, &co));
	EXPECT_EQ(-EPERM, sluice_co_suspend(NULL, 0));
	EXPECT_EQ(-EPERM, sluice_co_set_local(&co, NULL, NULL));
	EXPECT_EQ(-EINVAL, sluice_co_run(1, NULL, NULL));
	EXPECT_EQ(-EINVAL, sluice_co_run(SLUICE_MAX_THREADS + 1, identity, NULL));
	EXPECT_EQ(0, sluice_co_sleep(MS));
	EXPECT_FALSE(sluice_co_cancelled());
	ASSERT_EQ(0, sluice_co_create(identity, NULL, &co));
	EXPECT_EQ(-EPERM, sluice_co_schedule(co, NULL, 0));
	EXPECT_EQ(-EPERM, sluice_co_yield_to(co, NULL, NULL));
	sluice_co_free(co);
	sluice_co_free(NULL);
}

static int finished;

static void *finishing_late(void *result)
{
	sluice_co_sleep(2 * MS);
	ADD(finished, 1);
	return result;
}

static void *leaving_early(void *handle)
{
	detach(finishing_late, 0);
	*(sluice_co **)handle = spawn(finishing_late, 7);
	sluice_co_free(spawn(finishing_late, 0));
	CHECK(sluice_co_run(1, identity, NULL) == -EDEADLK);
	CHECK(sluice_co_wait(sluice_co_current(), LONG) == -EDEADLK);
	return NULL;
}

TEST(a_run_waits_for_all_and_handles_outlive_it)
{
	for (threads = 0; threads < 5; threads++) {
		sluice_co *co;

		finished = 0;
		ASSERT_EQ(0, sluice_co_run(threads, leaving_early, &co));
		EXPECT_EQ(3, finished);
		EXPECT_EQ(7, join(co));
	}
}

static void *fetching(void *co)
{
	void *result;

	CHECK(!sluice_co_fetch(co, &result, LONG));
	return result;
}

static void *fetching_in_own_run(void *co)
{
	CHECK(!sluice_co_run(2, fetching, co));
	return fetching(co);
}

CO_TEST(coroutines_threads_and_other_runs_all_fetch)
{
	sluice_chan *chan = new_chan(1, 8);
	sluice_co *co = spawn(taking, chan), *fetchers[5];
	struct sluice_case cases[] = { sluice_case_co(co), {} };
	pthread_t others[2];
	void *result;

	CHECK(!pthread_create(&others[0], NULL, fetching, co));
	CHECK(!pthread_create(&others[1], NULL, fetching_in_own_run, co));
	for (int i = 0; i < 5; i++)
		fetchers[i] = spawn(fetching, co);
	CHECK(sluice_select(cases, 2, 5 * MS) == -ETIMEDOUT);
	put(chan, 42, 0);
	CHECK(sluice_select(cases, 2, LONG) == 0);
	for (int i = 0; i < 5; i++)
		CHECK(join(fetchers[i]) == 42);
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_join(others[i], &result) && (long)result == 42);
	CHECK(join(co) == 42);
}

CO_TEST(a_wait_that_times_out_as_the_end_comes)
{
	for (int i = 0; i < 300 * soak(); i++) {
		sluice_co *co = spawn(sleeping, 20000);
		int error = sluice_co_wait(co, 10000 + i % 300 * 100);

		CHECK(error == -ETIMEDOUT || (!error && sluice_co_done(co)));
		CHECK(!join(co));
	}
}

CO_TEST(a_failure_keeps_its_error_and_place)
{
	sluice_co *co = spawn(failing, "luck");
	struct sluice_co_failure why;

	CHECK(!sluice_co_wait(co, LONG) && sluice_co_failed(co) && sluice_co_why(co, &why));
	CHECK(why.error == -EIO && why.line == failing_line && !strcmp(why.file, __FILE__));
	CHECK(!strcmp(why.function, "failing") && !strcmp(why.message, "no luck"));
	CHECK(sluice_co_fetch(co, NULL, 0) == -EIO && join(co) == -EIO);

	co = spawn(identity, 0);
	CHECK(!sluice_co_wait(co, LONG) && !sluice_co_why(co, &why) && !join(co));
}

static void *failing_in_all_ways(void *unused)
{
	static sluice_co *kept;
	sluice_co *waited = spawn(failing, "waited"), *cancelled = spawn(sleeping, LONG);

	kept = spawn(failing, "kept");
	detach(failing, "detached \033[2J");
	CHECK(join(spawn(failing, "fetched")) == -EIO);
	sluice_co_wait(waited, LONG);
	sluice_co_free(waited);
	sluice_co_cancel(cancelled);
	sluice_co_free(cancelled);
	CHECK(sluice_co_failed(kept) && succeeds(CHILD(exit(0))));
	return failing("first");
}

static void fail_in_all_ways(void)
{
	CHECK(sluice_co_run(1, failing_in_all_ways, NULL) == -EIO);
}

TEST(unfetched_failures_are_reported_once)
{
	static const char *const names[] = { "detached ?[2J", "waited", "first", "kept" };
	char text[2000], expected[2000] = "";

	failing("line");
	for (int i = 0; i < 4; i++)
		sprintf(strchr(expected, '\0'),
			"sluice: a coroutine failed, and nobody fetched it: %s:%d: failing: no %s: %s\n",
			__FILE__, failing_line, names[i], strerror(EIO));
	EXPECT_EQ(0, overhear(fail_in_all_ways, text, sizeof(text)));
	EXPECT_STREQ(expected, text);
}

static void keep_report(const struct sluice_co_failure *failure)
{
	strcat(diary, failure->message);
}

TEST(reports_can_be_redirected)
{
	sluice_co_set_reporter(keep_report);
	EXPECT_EQ(-EIO, sluice_co_run(1, failing, "news"));
	EXPECT_STREQ("no news", diary);
}

static void *suspending(void *unused)
{
	return (void *)(long)sluice_co_suspend(NULL, SLUICE_FOREVER);
}

static void *waiting(void *co)
{
	return (void *)(long)sluice_co_wait(co, SLUICE_FOREVER);
}

static void *offering(void *chan)
{
	CHECK(put(chan, 1, SLUICE_FOREVER) == -ECANCELED);
	CHECK(sluice_co_sleep(LONG) == -ECANCELED);
	return NULL;
}

static void *spinning(void *unused)
{
	while (!sluice_co_cancelled())
		sluice_co_yield();
	return NULL;
}

static void *cancelling(void *co)
{
	sluice_co_cancel(co);
	return NULL;
}

CO_TEST(cancel_ends_every_kind_of_wait)
{
	sluice_chan *empty = new_chan(1, 8), *rendezvous = new_chan(0, 8);
	sluice_co *never;

	CHECK(!sluice_co_create(identity, NULL, &never));
	for (int round = 0; round < 30 * soak(); round++) {
		sluice_co *all[] = { spawn(sleeping, -1),   spawn(suspending, 0),
				     spawn(waiting, never), spawn(waiting, never),
				     spawn(spinning, 0),    spawn(offering, rendezvous),
				     spawn(taking, empty) };
		pthread_t thread;

		if (round % 3)
			round % 3 == 1 ? sluice_co_yield() : (void)sluice_co_sleep(MS / 4);
		CHECK(!pthread_create(&thread, NULL, cancelling, all[round % 7]));
		CHECK(!pthread_join(thread, NULL));
		for (int i = 7; i--;)
			sluice_co_cancel(all[i]);
		for (int i = 0; i < 7; i++)
			CHECK(join(all[i]) == -ECANCELED);
		CHECK(take(rendezvous, 0) == -EAGAIN);
	}
	sluice_co_cancel(never);
	CHECK(!sluice_co_started(never) && join(never) == -ECANCELED);
}

static void *yielding_once(void *result)
{
	sluice_co_yield();
	return result;
}

CO_TEST_ON(a_cancel_that_comes_too_late_loses_no_result, 1, 1)
{
	sluice_co *untold = spawn(yielding_once, 5), *done = spawn(identity, 6), *queued;

	sluice_co_yield();
	queued = spawn(noting, 'x');
	sluice_co_cancel(untold);
	sluice_co_cancel(done);
	sluice_co_cancel(queued);
	CHECK(join(untold) == 5 && join(done) == 6 && join(queued) == -ECANCELED && !diary[0]);
}

static const char first_key, second_key;
static long destroyed;

static void add_up(void *value)
{
	sluice_co_yield();
	ADD(destroyed, (long)value);
}

static void *keeping(void *value)
{
	CHECK(!sluice_co_local(&first_key));
	CHECK(!sluice_co_set_local(&first_key, (void *)1000, add_up));
	CHECK(!sluice_co_set_local(&first_key, value, add_up));
	CHECK(!sluice_co_set_local(&second_key, sluice_co_current(), NULL));
	sluice_co_sleep(MS / 10);
	CHECK(sluice_co_local(&first_key) == value);
	return sluice_co_local(&second_key);
}

CO_TEST(storage_is_local_and_destroyed)
{
	sluice_co *tasks[10];

	destroyed = 0;
	for (int i = 0; i < 10; i++)
		tasks[i] = spawn(keeping, i + 1);
	for (int i = 0; i < 10; i++)
		CHECK(join(tasks[i]) == (long)tasks[i]);
	CHECK(destroyed == 10055 && !sluice_co_local(&first_key));
}

TEST_HARNESS_MAIN
