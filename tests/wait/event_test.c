// SPDX-License-Identifier: MIT
/* The wait itself: whom a notification wakes, and what happens when it is lost. */
#include <pthread.h>

#include "os/fd_event.h"
#include "os/tick.h"
#include "os/watch.h"

#include "co/helpers.h"

#define CROWD 48

static const struct sluice_wait_policy no_spin;

static struct {
	struct sluice_eventcount eventcount;
	int tokens, looks, served;
} * state;
static struct sluice_event event;

/* A local event has no ticks, so there a lost wake-up is a hang. */
static void set_up(bool local)
{
	state = shared(sizeof(*state));
	event = SLUICE_FUTEX_EVENT(&state->eventcount);
	event.local = local;
}

static bool has_token(void *unused)
{
	ADD(state->looks, 1);
	return LOAD(state->tokens) > 0;
}

static bool take_token(void)
{
	int tokens;

	do
		tokens = LOAD(state->tokens);
	while (tokens && !sluice_cas(&state->tokens, tokens, tokens - 1));
	return tokens;
}

/* One that is not @exclusive only looks. */
static void *await_token(void *exclusive)
{
	struct sluice_wait wait = { .events = (struct sluice_event *[]){ &event },
				    .count = 1,
				    .exclusive = exclusive,
				    .ready = has_token,
				    .policy = &no_spin,
				    .timeout = SLUICE_FOREVER };

	do
		CHECK(!sluice_wait(&wait));
	while (exclusive && !take_token());
	sluice_wait_end(&wait);
	ADD(state->served, 1);
	return NULL;
}

static int sleepers(bool exclusive)
{
	return sluice_sleep_queue_length(&state->eventcount.queues[exclusive]);
}

static void start_waiters(int count, bool exclusive)
{
	pthread_t thread;

	for (int i = 0; i < count; i++) {
		CHECK(!pthread_create(&thread, NULL, await_token, (void *)(long)exclusive));
		pthread_detach(thread);
	}
	CHECK(EVENTUALLY(sleepers(exclusive) == count));
}

TEST(a_notification_costs_the_same_however_many_sleep)
{
	set_up(true);
	start_waiters(CROWD, true);
	for (int i = 1; i <= CROWD; i++) {
		ADD(state->tokens, 1);
		sluice_notify_one(&event);
		ASSERT_TRUE(EVENTUALLY(LOAD(state->served) == i));
	}
	/* To wake them all would take CROWD / 2 looks for each, and as many to sleep again. */
	EXPECT_LT(LOAD(state->looks), 8 * CROWD);
}

TEST(the_woken_pass_it_on)
{
	set_up(true);
	start_waiters(CROWD, true);
	ADD(state->tokens, CROWD);
	sluice_notify_one(&event);
	ASSERT_TRUE(EVENTUALLY(LOAD(state->served) == CROWD));
}

TEST(all_who_only_look_are_woken)
{
	set_up(true);
	start_waiters(3, true);
	start_waiters(CROWD, false);
	ADD(state->tokens, 4);
	sluice_notify_one(&event);
	ASSERT_TRUE(EVENTUALLY(LOAD(state->served) == CROWD + 3));
}

/* The notifier gets no further than @steps into waking the whole queue. */
static void stop_notifier(int steps, bool exclusive)
{
	set_up(false);
	start_waiters(CROWD, exclusive);
	ADD(state->tokens, CROWD);
	if (steps > 0)
		sluice_sleep_queue_recount(&state->eventcount.queues[exclusive]);
	if (steps > 1)
		sluice_sleep_queue_advance(&state->eventcount.queues[exclusive]);
	CHECK(EVENTUALLY(LOAD(state->served) == CROWD));
}

TEST(a_notifier_may_stop_at_any_step)
{
	for (int steps = 0; steps < 3; steps++) {
		stop_notifier(steps, false);
		stop_notifier(steps, true);
	}
}

TEST(the_dead_are_taken_off_the_count)
{
	set_up(false);
	slay(asleep(CHILD(await_token(&event))));
	if (!sleepers(true))
		SKIP(return, "it was killed at a tick, while it was not counted");
	ASSERT_TRUE(sluice_event_must_queue(&event, true));
	sluice_notify_one(&event);
	ASSERT_FALSE(sluice_event_must_queue(&event, true));
}

/* Returns the fewest of @count sleepers that wake at any tick, and sets *@most. */
static int share_ticks(struct sluice_sleeper *sleeper, int count, int *most)
{
	int fewest = count;

	*most = 0;
	for (int64_t now = 0; now < 100LL * SLUICE_TICK_NS; now += SLUICE_TICK_NS) {
		int due = 0;

		for (int i = 0; i < count; i++)
			due += sluice_sleeper_next_tick(&sleeper[i], &event, now) ==
			       now + SLUICE_TICK_NS;
		fewest = due < fewest ? due : fewest;
		*most = due > *most ? due : *most;
	}
	return fewest;
}

TEST(a_few_of_a_crowd_wake_at_every_tick)
{
	for (int count = 4; count <= 512; count += 1 + count / 3) {
		struct sluice_sleeper sleeper[512] = {};
		int most, left = count;

		set_up(false);
		for (int i = 0; i < count; i++)
			sluice_sleeper_add(&sleeper[i], &event, true);
		for (int i = 0; i < count; i++) {
			ASSERT_TRUE(sluice_sleeper_remove(&sleeper[i], &event, true));
			sluice_sleeper_add(&sleeper[i], &event, true);
		}
		EXPECT_GE(share_ticks(sleeper, count, &most), 4);
		EXPECT_LE(most, 16);

		/* Those who remain go on covering every tick, or else are woken to share anew. */
		while (left > 2 && sluice_sleeper_remove(&sleeper[--left], &event, true) &&
		       sleepers(true))
			EXPECT_GE(share_ticks(sleeper, left, &most), 2);
	}
}

static int fail_third_check(void *checks)
{
	return ++*(int *)checks < 3 ? 0 : -EOWNERDEAD;
}

static void await_failure(unsigned int events)
{
	int checks = 0;
	struct sluice_wait wait = { .events = (struct sluice_event *[]){ &event },
				    .count = events,
				    .ready = has_token,
				    .check_peers = fail_third_check,
				    .context = &checks,
				    .timeout = LONG };

	set_up(false);
	CHECK(sluice_wait(&wait) == -EOWNERDEAD && checks == 3);
}

TEST(a_failed_check_ends_a_wait)
{
	await_failure(0);
	await_failure(1);
}

CO_TEST_ON(a_failed_check_ends_a_wait_of_a_coroutine, 1, 1)
{
	await_failure(1);
}

static void *add_token(void *unused)
{
	ADD(state->tokens, 1);
	return NULL;
}

CO_TEST_ON(polling_suspends_only_the_coroutine, 1, 1)
{
	set_up(true);
	CHECK(sluice_poll_until(has_token, NULL, sluice_deadline(MS)) == -ETIMEDOUT);
	detach(add_token, NULL);
	CHECK(!sluice_poll_until(has_token, NULL, sluice_deadline(LONG)));
}

static void *write_byte(void *fd)
{
	return (void *)write((long)fd, "", 1);
}

CO_TEST(waiting_for_a_descriptor_suspends_only_the_coroutine)
{
	sluice_co *writer;
	int ends[2];

	CHECK(!pipe(ends));
	CHECK(sluice_wait_readable(ends[0], sluice_deadline(MS)) == -ETIMEDOUT);
	CHECK(!sluice_wait_writable(ends[1], sluice_deadline(LONG)));
	writer = spawn(write_byte, ends[1]);
	CHECK(!sluice_wait_readable(ends[0], sluice_deadline(LONG)));
	CHECK(join(writer) == 1);
}

static bool count_to_three(struct sluice_watch *watch, bool notified)
{
	return ADD(state->served, 1) < 3;
}

TEST(a_watch_with_no_event_is_called_until_it_ends)
{
	struct sluice_watch watch = { .interval = MS, .callback = count_to_three };

	set_up(true);
	ASSERT_EQ(0, sluice_watch_start(&watch));
	ASSERT_TRUE(EVENTUALLY(!LOAD(watch.watcher)));
	EXPECT_EQ(3, LOAD(state->served));
}

TEST_HARNESS_MAIN
