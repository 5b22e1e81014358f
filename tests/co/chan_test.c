// SPDX-License-Identifier: MIT
/* Channels, select, conditions and timers in coroutines, with threads and processes as peers. */
#include <glob.h>
#include <pthread.h>
#include <sys/resource.h>

#include "chan/chan.h"
#include "helpers.h"

static void *echoing(void *arg)
{
	sluice_chan **pair = arg;
	long number;

	while ((number = take(pair[0], LONG)) >= 0)
		CHECK(!put(pair[1], number + 1, LONG));
	return (void *)number;
}

static void bounce(sluice_chan **pair, int count, int pause_every)
{
	for (int i = 0; i < count; i++) {
		if (i % pause_every == 0)
			sluice_co_sleep(MS / 2);
		CHECK(!put(pair[0], i, LONG) && take(pair[1], LONG) == i + 1);
	}
	sluice_chan_close(pair[0], NULL);
}

CO_TEST(round_trips_with_a_coroutine_a_thread_and_a_process)
{
	for (int i = 0; i < 6; i++) {
		sluice_chan *pair[] = { new_chan(i % 2, 8), new_chan(i % 2, 8) };
		sluice_co *co = i / 2 == 0 ? spawn(echoing, pair) : NULL;
		pid_t child = i / 2 == 1 ? CHILD(echoing(pair)) : 0;
		pthread_t thread;

		CHECK(i / 2 != 2 || !pthread_create(&thread, NULL, echoing, pair));
		bounce(pair, 300 * soak(), 100);
		CHECK(co    ? join(co) == -EPIPE :
		      child ? succeeds(child) :
			      !pthread_join(thread, NULL));
		sluice_chan_free(pair[0]);
		sluice_chan_free(pair[1]);
	}
}

CO_TEST_ON(coroutines_that_wake_each_other_arm_no_eventcount, 1, 1)
{
	sluice_chan *pair[] = { new_chan(1, 8), new_chan(1, 8) };
	sluice_co *co = spawn(echoing, pair);

	for (int i = 0; i < 10000; i++)
		CHECK(!put(pair[0], i, LONG) && take(pair[1], LONG) == i + 1);
	CHECK(!pair[0]->link.events[SLUICE_MESSAGE].eventcount->queues[false].word);
	sluice_chan_close(pair[0], NULL);
	CHECK(join(co) == -EPIPE);
}

/* More channels than one watcher can sleep on. */
#define MANY 140

static void answer_on(sluice_chan **chans, sluice_chan *go)
{
	for (long i; (i = take(go, LONG)) >= 0; put(chans[i], i, LONG))
		usleep(i % 10 ? 0 : 2000);
}

CO_TEST_ON(a_process_wakes_a_coroutine_whether_threads_rest_or_not, 1, 2)
{
	sluice_chan *chans[MANY], *go = new_chan(1, 8);
	sluice_co *takers[MANY];
	pid_t child;

	for (int i = 0; i < MANY; i++) {
		chans[i] = new_chan(1, 8);
		takers[i] = spawn(taking, chans[i]);
	}
	child = CHILD(answer_on(chans, go));
	for (int i = 0; i < MANY; i++) {
		put(go, i, LONG);
		while (i < MANY / 2 && !sluice_co_done(takers[i]))
			sluice_co_yield();
		CHECK(join(takers[i]) == i);
		sluice_chan_free(chans[i]);
	}
	sluice_chan_close(go, NULL);
	CHECK(succeeds(child));
}

CO_TEST_ON(a_bound_process_dies, 1, 2)
{
	sluice_chan *chan = new_chan(1, 8);
	pid_t child = CHILD(sluice_chan_bind(chan); put(chan, 1, LONG); pause());
	sluice_co *takers[20];

	CHECK(take(chan, LONG) == 1);
	for (int i = 0; i < 20; i++)
		takers[i] = spawn(taking, chan);
	sluice_co_sleep(5 * MS);
	slay(child);
	for (int i = 0; i < 20; i++)
		CHECK(join(takers[i]) == -EOWNERDEAD);
}

static void *echoing_in_coroutine(void *pair)
{
	return sluice_co_current() ? echoing(pair) : NULL;
}

/* Until it has its name it may be in malloc(), whose lock AddressSanitizer would leave to a child. */
static bool watcher_has_started(void)
{
	bool found = false;
	glob_t names;

	CHECK(!glob("/proc/self/task/*/comm", 0, NULL, &names));
	for (char **path = names.gl_pathv; *path && !found; path++) {
		int fd = open(*path, O_RDONLY);
		char name[16] = "";

		found = read(fd, name, sizeof(name) - 1) > 0 && !strcmp(name, "sluice-watch\n");
		close(fd);
	}
	globfree(&names);
	return found;
}

CO_TEST_ON(a_child_has_none_of_the_coroutines_but_may_run_its_own, 1, 2)
{
	sluice_chan *pair[] = { new_chan(1, 8), new_chan(1, 8) };
	sluice_co *parked = spawn(taking, pair[0]);
	pid_t child;

	while (!watcher_has_started())
		sluice_co_sleep(3 * MS);
	sluice_co_cancel(parked);
	child = CHILD(CHECK(!sluice_co_current() && take(pair[1], MS) != -EDEADLK);
		      put(pair[1], 0, LONG); CHECK(!sluice_co_run(1, echoing_in_coroutine, pair)));
	CHECK(join(parked) == -ECANCELED && take(pair[1], LONG) == 0);
	bounce(pair, 20, 5);
	CHECK(succeeds(child));
}

#define PUTTERS 8

struct crowd {
	sluice_chan *chans[2];
	long each, total;
	unsigned int seed;
};

/* Timeouts of every length up to the time that a thief waits, and beyond. */
static int64_t any_timeout(unsigned int *seed)
{
	return rand_r(seed) % 4 ? LONG : 1 + rand_r(seed) % 30000;
}

static void *putting_many(void *arg)
{
	struct crowd *crowd = arg;
	unsigned int seed = ADD(crowd->seed, 1);

	for (long i = 1; i <= crowd->each;) {
		int64_t timeout = any_timeout(&seed);
		sluice_chan *chan = crowd->chans[rand_r(&seed) % 2];
		struct sluice_message hole;
		int error = put(chan, i, timeout);

		CHECK(!error || (error == -ETIMEDOUT && timeout != LONG));
		i += !error;
		/* Whoever next looks at the channel frees the hole, and rings an event as it does. */
		if (i % 16 == 0 && !sluice_chan_reserve(chan, 8, &hole, 0))
			sluice_chan_abandon(chan, &hole);
	}
	return NULL;
}

static void *selecting_many(void *arg)
{
	struct crowd *crowd = arg;
	unsigned int seed = ADD(crowd->seed, 1);
	long number;
	struct sluice_case cases[] = { sluice_case_take(crowd->chans[0], &number, 8),
				       sluice_case_take(crowd->chans[1], &number, 8) };

	while (cases[0].ops || cases[1].ops) {
		int64_t timeout = any_timeout(&seed);
		int taken = sluice_select(cases, 2, timeout);

		CHECK(taken >= 0 || (taken == -ETIMEDOUT && timeout != LONG));
		if (taken >= 0 && cases[taken].result == -EPIPE)
			cases[taken] = (struct sluice_case){};
		else if (taken >= 0)
			ADD(crowd->total, number);
	}
	return NULL;
}

CO_TEST_ON(a_crowd_loses_and_repeats_nothing, 1, 4)
{
	for (int capacity = 0; capacity < 3; capacity++) {
		struct crowd crowd = { { new_chan(capacity, 8), new_chan(5, 8) }, 300 * soak() };
		pid_t child = CHILD(putting_many(&crowd));
		sluice_co *putters[PUTTERS], *takers[PUTTERS];

		for (int i = 0; i < PUTTERS; i++) {
			putters[i] = spawn(putting_many, &crowd);
			takers[i] = spawn(selecting_many, &crowd);
		}
		for (int i = 0; i < PUTTERS; i++)
			join(putters[i]);
		UNTIL(LOAD(crowd.total) >= (PUTTERS + 1) * crowd.each * (crowd.each + 1) / 2);
		CHECK(succeeds(child));
		sluice_chan_close(crowd.chans[0], NULL);
		sluice_chan_close(crowd.chans[1], NULL);
		for (int i = 0; i < PUTTERS; i++)
			join(takers[i]);
		CHECK(crowd.total == (PUTTERS + 1) * crowd.each * (crowd.each + 1) / 2);
	}
}

static long looks, tokens;

static bool has_token(void *unused)
{
	looks++;
	return tokens;
}

static void *awaiting_token(void *arg)
{
	struct sluice_event *event = arg;
	struct sluice_wait wait = { .events = &event,
				    .count = 1,
				    .ready = has_token,
				    .deadline = SLUICE_NEVER,
				    .exclusive = true };

	while (!tokens)
		CHECK(!sluice_wait(&wait));
	tokens--;
	return NULL;
}

CO_TEST_ON(a_ring_costs_the_same_however_many_wait, 1, 1)
{
	static struct sluice_eventcount eventcount;
	static struct sluice_event event = { .eventcount = &eventcount, .fd = -1, .local = true };

	for (int i = 0; i < 1000; i++)
		detach(awaiting_token, &event);
	sluice_co_yield();
	for (int i = 0; i < 1000; i++) {
		tokens++;
		sluice_notify_one(&event);
		while (tokens)
			sluice_co_yield();
	}
	CHECK(looks < 20 * 1000);
}

static void *awaiting_cond(void *cond)
{
	int64_t value = 0;

	return (void *)(long)(sluice_cond_wait(cond, &value, LONG) ?: value);
}

CO_TEST(conditions_suspend)
{
	sluice_co *waiters[50];
	sluice_cond *cond;
	long total = 0;
	int woken = 1;

	CHECK(!sluice_cond_create(threads == 2 ? SLUICE_CHAN_LOCAL : 0, &cond));
	for (int i = 0; i < 50; i++)
		waiters[i] = spawn(awaiting_cond, cond);
	UNTIL(sluice_cond_notify(cond, 1000, 0, 0));
	UNTIL((woken += sluice_cond_notify(cond, 1, 0, SLUICE_COND_ALL)) == 50);
	for (int i = 0; i < 50; i++)
		total += join(waiters[i]);
	CHECK(total == 1049);
	sluice_cond_free(cond);
}

static void *awaiting_timer(void *timer)
{
	return (void *)sluice_timer_wait(timer, SLUICE_FOREVER);
}

CO_TEST(timers_suspend)
{
	sluice_timer *never, *often;
	sluice_co *waiter;

	CHECK(!sluice_timer_create(100 * LONG, 0, 0, &never) &&
	      !sluice_timer_create(MS, MS, 0, &often));
	waiter = spawn(awaiting_timer, never);
	for (int i = 0; i < 3; i++)
		CHECK(sluice_timer_wait(often, LONG) > 0);
	sluice_timer_close(never);
	CHECK(join(waiter) == -EPIPE);
}

static void *producing(sluice_chan *chan, void *count)
{
	for (long i = 0; i < labs((long)count); i++)
		if (put(chan, i, LONG))
			return (void *)i;
	return (long)count < 0 ? sluice_co_fail(-ENOSPC, "out of numbers") : NULL;
}

CO_TEST(a_producer_closes_its_channel)
{
	sluice_chan *chan;
	sluice_co *co;

	CHECK(!sluice_co_chan(producing, (void *)3, 0, 8, 0, &chan, NULL));
	CHECK(take(chan, LONG) == 0 && take(chan, LONG) == 1 && take(chan, LONG) == 2);
	CHECK(take(chan, LONG) == -EPIPE);
	sluice_chan_free(chan);

	CHECK(!sluice_co_chan(producing, (void *)-1, 4, 8, SLUICE_CHAN_LOCAL, &chan, &co));
	CHECK(take(chan, LONG) == 0 && take(chan, LONG) == -ECONNABORTED && sluice_co_failed(co));
	CHECK(strstr(stat_of(chan).reason, "producing: out of numbers: No space left on device"));
	CHECK(join(co) == -ENOSPC);
	sluice_chan_free(chan);

	CHECK(!sluice_co_chan(producing, (void *)100, 0, 8, 0, &chan, &co) &&
	      take(chan, LONG) == 0);
	sluice_chan_close(chan, NULL);
	sluice_chan_free(chan);
	CHECK(join(co) == 1);
}

CO_TEST(the_first_bound_coroutine_to_end_closes)
{
	sluice_chan *chan = new_chan(1, 8), *late = new_chan(1, 8);
	sluice_co *first = spawn(sleeping, -1), *second = spawn(taking, chan);

	CHECK(!sluice_co_bind(first, chan) && !sluice_co_bind(second, chan));
	CHECK(!stat_of(chan).closed);
	sluice_co_cancel(first);
	CHECK(!sluice_co_wait(first, LONG) && !sluice_co_wait(second, LONG));
	CHECK(take(chan, 0) == -ECONNABORTED && !strcmp(stat_of(chan).reason, strerror(ECANCELED)));
	CHECK(!sluice_co_bind(second, late) && take(late, 0) == -EPIPE);
	CHECK(join(first) == -ECANCELED && join(second) == -ECONNABORTED);
}

static long naps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

CO_TEST_ON(threads_with_nothing_to_do_stay_asleep, 4, 4)
{
	for (int64_t end = sluice_now() + LONG;;) {
		long before = naps();

		sluice_co_sleep(200 * MS);
		if (naps() - before < 25)
			break;
		CHECK(sluice_now() < end);
	}
}

TEST_HARNESS_MAIN
