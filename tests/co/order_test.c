// SPDX-License-Identifier: MIT
/* Scheduling: the order on one thread, scheduling by hand, and stealing on several. */
#include <pthread.h>

#include "helpers.h"

static void *twice(void *letter)
{
	note((long)letter);
	sluice_co_yield();
	return noting(letter);
}

CO_TEST_ON(scheduling_does_not_run_and_yields_interleave, 1, 1)
{
	sluice_co *first = spawn(twice, '1'), *second = spawn(twice, '2');

	CHECK(!diary[0] && !sluice_co_started(first));
	CHECK(join(second) == '2' && join(first) == '1');
	CHECK(!strcmp(diary, "1212"));
}

static long turn;

static void *taking_turns(void *place)
{
	for (int round = 0; round < 3; round++) {
		CHECK(turn++ % THOUSANDS(5) == (long)place);
		sluice_co_yield();
	}
	return NULL;
}

CO_TEST_ON(a_long_queue_keeps_its_order, 1, 1)
{
	for (int i = 0; i < THOUSANDS(5); i++)
		detach(taking_turns, i);
	UNTIL(turn == 3L * THOUSANDS(5));
}

static void *noting_message(void *chan)
{
	return noting(taking(chan));
}

CO_TEST_ON(the_woken_queue_in_the_order_of_waking, 1, 1)
{
	sluice_chan *early = new_chan(1, 8), *late = new_chan(1, 8);

	/* The last to block is kept apart from the rest, so wake it first, and then last. */
	for (int round = 0; round < 2; round++) {
		detach(noting_message, early);
		detach(noting_message, late);
		sluice_co_yield();
		put(round ? early : late, 'a', 0);
		detach(noting, 'b');
		put(round ? late : early, 'c', 0);
		detach(noting, 'd');
		sluice_co_yield();
	}
	CHECK(!strcmp(diary, "abcdabcd"));
}

CO_TEST_ON(takers_are_served_in_turn, 1, 1)
{
	sluice_chan *chan = new_chan(4, 8);
	sluice_co *takers[100];

	for (int i = 0; i < 100; i++)
		takers[i] = spawn(taking, chan);
	sluice_co_yield();
	/* Long enough for the eventcount to be watched, and for searches for dead peers. */
	sluice_co_sleep(MS);
	usleep(120000);
	for (int i = 0; i < 100; i++) {
		CHECK(!put(chan, i, LONG));
		if (i % 3)
			sluice_co_yield();
	}
	for (int i = 0; i < 100; i++)
		CHECK(join(takers[i]) == i);
}

static int64_t epoch;

static void *waking_at(void *offset)
{
	int64_t before = sluice_now(), deadline = epoch + (long)offset;

	CHECK(!sluice_co_sleep(deadline > before ? deadline - before : 0));
	CHECK(sluice_now() >= deadline);
	return NULL;
}

CO_TEST(sleepers_overlap_and_none_wakes_early)
{
	sluice_co *sleepers[THOUSANDS(2)], *long_ones[THOUSANDS(2)];
	unsigned int seed = 1;

	epoch = sluice_now();
	for (int i = 0; i < THOUSANDS(2); i++) {
		sleepers[i] = spawn(waking_at, rand_r(&seed) % (30 * MS));
		long_ones[i] = spawn(sleeping, 100 * LONG + rand_r(&seed));
	}
	sluice_co_yield();
	for (int i = 0; i < THOUSANDS(2); i++) {
		sluice_co_cancel(long_ones[i * 7 % THOUSANDS(2)]);
		CHECK(!join(sleepers[i]));
	}
	for (int i = 0; i < THOUSANDS(2); i++)
		CHECK(join(long_ones[i]) == -ECANCELED);
}

static void *noting_later(void *letter)
{
	sluice_co_sleep(MS);
	return noting(letter);
}

CO_TEST_ON(equal_sleeps_end_in_order_beside_a_busy_coroutine, 1, 1)
{
	for (int letter = 'a'; letter <= 'h'; letter++)
		detach(noting_later, letter);
	while (strlen(diary) < 8)
		sluice_co_yield();
	CHECK(!strcmp(diary, "abcdefgh"));
}

CO_TEST(create_waits_to_be_scheduled)
{
	sluice_co *co;

	CHECK(!sluice_co_create(identity, (void *)1, &co));
	CHECK(sluice_co_wait(co, 0) == -EAGAIN && sluice_co_wait(co, 2 * MS) == -ETIMEDOUT);
	CHECK(!sluice_co_started(co) && !sluice_co_done(co) && !sluice_co_failed(co));
	CHECK(!sluice_co_schedule(co, NULL, 0) && !sluice_co_wait(co, LONG));
	CHECK(sluice_co_started(co) && sluice_co_done(co) && !sluice_co_failed(co));
	CHECK(sluice_co_schedule(co, NULL, 0) == -ESRCH && join(co) == 1);

	CHECK(!sluice_co_create(identity, (void *)1, &co) && !sluice_co_schedule(co, (void *)2, 0));
	CHECK(join(co) == 2);

	CHECK(!sluice_co_create(identity, NULL, &co) && sluice_co_schedule(co, NULL, 1) == -EINVAL);
	CHECK(!sluice_co_schedule(co, NULL, -EIO) && !sluice_co_wait(co, LONG));
	CHECK(!sluice_co_started(co) && join(co) == -EIO);

	/* The run does not wait for this one. */
	CHECK(!sluice_co_create(identity, NULL, &co));
	sluice_co_free(co);
}

/* Adds up the values that it is scheduled with, until an error. */
static void *summing(void *unused)
{
	long total = 0;
	void *value;
	int error;

	while (!(error = sluice_co_suspend(&value, SLUICE_FOREVER)))
		total += (long)value;
	CHECK(error == -EPIPE);
	return (void *)total;
}

static void insist(sluice_co *co, long value, int error)
{
	int refusal;

	while ((refusal = sluice_co_schedule(co, (void *)value, error)) == -EBUSY)
		sluice_co_yield();
	CHECK(!refusal);
}

static void *count_to_1000(void *co)
{
	for (int i = 1; i <= 1000; i++)
		insist(co, i, 0);
	insist(co, 0, -EPIPE);
	return NULL;
}

CO_TEST(schedule_carries_values_and_errors)
{
	sluice_co *co = spawn(summing, 0);
	pthread_t thread;

	count_to_1000(co);
	CHECK(join(co) == 500500);

	co = spawn(summing, 0);
	CHECK(!pthread_create(&thread, NULL, count_to_1000, co) && !sluice_co_wait(co, LONG));
	CHECK(!pthread_join(thread, NULL) && join(co) == 500500);

	CHECK(sluice_co_suspend(NULL, 0) == -EAGAIN && sluice_co_suspend(NULL, MS) == -ETIMEDOUT);
}

static void *doubling(void *value)
{
	sluice_co *caller = value;

	CHECK(!sluice_co_transfer(caller, NULL, &value));
	while (value)
		CHECK(!sluice_co_transfer(caller, (void *)(2 * (long)value), &value));
	return NULL;
}

CO_TEST(transfer_passes_values_both_ways)
{
	sluice_co *co;
	void *value;

	CHECK(!sluice_co_create(doubling, NULL, &co));
	CHECK(!sluice_co_transfer(co, sluice_co_current(), NULL));
	for (long i = 1; i < 10000; i++)
		CHECK(!sluice_co_transfer(co, (void *)i, &value) && (long)value == 2 * i);
	CHECK(!sluice_co_yield_to(co, NULL, NULL) && !join(co));
	CHECK(sluice_co_transfer(sluice_co_current(), NULL, NULL) == -EDEADLK);
}

static void *noting_mail(void *unused)
{
	void *letter;

	CHECK(!sluice_co_suspend(&letter, 0));
	return noting(letter);
}

CO_TEST_ON(yield_to_jumps_the_queue, 1, 1)
{
	sluice_co *queued, *fresh;

	detach(noting, 'a');
	queued = spawn(noting_mail, 0);
	detach(noting, 'b');
	CHECK(!sluice_co_yield_to(queued, (void *)'Q', NULL) && join(queued) == 'Q');

	detach(noting, 'c');
	CHECK(!sluice_co_create(noting, NULL, &fresh));
	CHECK(!sluice_co_yield_to(fresh, (void *)'F', NULL) && join(fresh) == 'F');
	CHECK(!strcmp(diary, "QabFc"));
}

static unsigned int arrived;

/* Holds its thread until every thread is held. */
static void *holding(void *unused)
{
	ADD(arrived, 1);
	CHECK(EVENTUALLY(LOAD(arrived) == threads));
	return NULL;
}

CO_TEST_ON(idle_threads_steal, 2, 6)
{
	arrived = 0;
	/* Until all the others sleep for good. */
	sluice_co_sleep(20 * MS);
	for (unsigned int i = 1; i < threads; i++)
		detach(holding, 0);
	holding(NULL);
}

CO_TEST_ON(a_held_thread_holds_up_nobody, 2, 3)
{
	sluice_chan *chan = new_chan(1, 8);

	for (int round = 0; round < 20; round++) {
		sluice_co *sleeper = spawn(sleeping, MS), *taker = spawn(taking, chan);

		sluice_co_yield();
		put(chan, round, 0);
		CHECK(EVENTUALLY(sluice_co_done(sleeper) && sluice_co_done(taker)));
		CHECK(!join(sleeper) && join(taker) == round);
	}
}

static void *summing_tree(void *leaves)
{
	sluice_co *halves[2];

	if ((long)leaves == 1)
		return leaves;
	halves[0] = spawn(summing_tree, (long)leaves / 2);
	halves[1] = spawn(summing_tree, (long)leaves - (long)leaves / 2);
	return (void *)(join(halves[0]) + join(halves[1]));
}

CO_TEST_ON(a_tree_adds_up, 1, 4)
{
	for (int round = 0; round < 2 * soak(); round++)
		CHECK(join(spawn(summing_tree, THOUSANDS(3) + 1)) == THOUSANDS(3) + 1);
}

/* More values than there are registers that a callee must save, of both kinds. */
static void *juggling(void *seed)
{
	volatile long start = (long)seed;
	long a = start + 1, b = start + 2, c = start + 3, d = start + 4, e = start + 5;
	long f = start + 6, g = start + 7, h = start + 8, i = start + 9, j = start + 10;
	double p = start, q = start, r = start, s = start, t = start, u = start, v = start;
	double w = start;
	char text[16];

	for (int round = 0; round < 100; round++) {
		sluice_co_yield();
		a += b, b += c, c += d, d += e, e += f, f += g, g += h, h += i, i += j, j ^= round;
		p += q, q += r, r += s, s += t, t += u, u += v, v += w, w += 1;
	}
	/* This faults on a stack that is not aligned. */
	snprintf(text, sizeof(text), "%g", p);
	return (void *)((a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ i ^ j) +
			(long)(p + q + r + s + t + u + v));
}

CO_TEST(registers_survive_a_switch)
{
	sluice_co *jugglers[8];

	for (int i = 0; i < 8; i++)
		jugglers[i] = spawn(juggling, i);
	for (long i = 0; i < 8; i++)
		CHECK(join(jugglers[i]) == (long)juggling((void *)i));
}

TEST_HARNESS_MAIN
