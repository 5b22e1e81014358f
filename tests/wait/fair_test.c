// SPDX-License-Identifier: MIT
/* A channel of capacity 1 as a lock: coroutines, threads and processes each get their turn. */
#include <pthread.h>

#include "co/helpers.h"

#define USERS 3
#define TURNS 300

static sluice_chan *lock;
static sluice_chan *elsewhere; /* if set, each user puts and takes there between its turns */
static bool take_to_lock, hold_asleep;
static struct {
	int arrived, left, turns[USERS];
} * state;

static void set_up(bool token, bool sleeping)
{
	lock = new_chan(1, sizeof(long));
	state = shared(sizeof(*state));
	state->left = TURNS;
	take_to_lock = token;
	hold_asleep = sleeping;
	CHECK(!token || !put(lock, 0, 0));
}

static void turn_lock(bool locking)
{
	CHECK(!(locking == take_to_lock ? take(lock, LONG) : put(lock, 0, LONG)));
}

/* Turns count once each has had one, so that a late start is not taken for starvation. */
static void *use_lock(void *index)
{
	for (bool first = true; LOAD(state->left) > 0; first = false) {
		turn_lock(true);
		state->arrived += first;
		if (state->arrived == USERS && ADD(state->left, -1) >= 0)
			state->turns[(long)index]++;
		if (hold_asleep)
			sluice_co_sleep(elsewhere ? MS : MS / 2);
		else
			sluice_co_yield();
		turn_lock(false);
		CHECK(!elsewhere || (!put(elsewhere, 0, LONG) && !take(elsewhere, LONG)));
	}
	return NULL;
}

static void check_shares(void)
{
	for (int i = 0; i < USERS; i++) {
		if (state->turns[i] < TURNS / 4)
			fprintf(stderr, "# turns: %d %d %d\n", state->turns[0], state->turns[1],
				state->turns[2]);
		CHECK(state->turns[i] >= TURNS / 4);
	}
}

static void share_among_coroutines(bool token, bool sleeping)
{
	sluice_co *users[USERS];

	set_up(token, sleeping);
	for (int i = 0; i < USERS; i++)
		users[i] = spawn(use_lock, i);
	for (int i = 0; i < USERS; i++)
		CHECK(!join(users[i]));
	check_shares();
}

CO_TEST_ON(coroutines_that_yield, 1, 1)
{
	share_among_coroutines(false, false);
	share_among_coroutines(true, false);
}

CO_TEST_ON(coroutines_that_sleep, 1, 2)
{
	share_among_coroutines(false, true);
}

TEST(threads_that_sleep)
{
	pthread_t users[USERS];

	set_up(true, true);
	for (long i = 0; i < USERS; i++)
		ASSERT_EQ(0, pthread_create(&users[i], NULL, use_lock, (void *)i));
	for (int i = 0; i < USERS; i++)
		pthread_join(users[i], NULL);
	check_shares();
}

static void share_among_processes(void)
{
	pid_t users[USERS];

	set_up(false, true);
	for (long i = 0; i < USERS; i++)
		users[i] = CHILD(use_lock((void *)i));
	for (int i = 0; i < USERS; i++)
		CHECK(succeeds(users[i]));
	check_shares();
}

TEST(processes_that_sleep)
{
	share_among_processes();
}

/* These are not seen to use a lock, so they take turns only because some would starve. */
TEST(processes_that_use_another_channel_too)
{
	elsewhere = new_chan(USERS, sizeof(long));
	share_among_processes();
}

TEST(a_waiter_that_is_stopped_or_dead_loses_its_turn)
{
	pid_t stopped;

	set_up(false, false);
	turn_lock(true);
	stopped = asleep(CHILD(turn_lock(true)));
	kill(stopped, SIGSTOP);
	ASSERT_TRUE(EVENTUALLY(state_of(stopped) == 'T'));
	slay(asleep(CHILD(turn_lock(true))));
	for (int i = 0; i < 1000; i++) {
		turn_lock(false);
		turn_lock(true);
	}
	slay(stopped);
}

TEST_HARNESS_MAIN
