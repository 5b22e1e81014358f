// SPDX-License-Identifier: MIT
/* Calls, futures, maps and remote channels: all that holds on one machine and across several. */
#include <sched.h>

#include "cases.h"

static const size_t sizes[] = { 0,    1,     3999,  4000,  4001,   8000,
				8001, 32767, 32768, 65537, 300001, 5000003 };

static struct sluice_future_stat stat_future(sluice_future *future)
{
	struct sluice_future_stat stat;

	sluice_future_stat(future, &stat);
	return stat;
}

CASE(members_come_and_go)
{
	int ids[4], d;

	ASSERT_EQ(SLUICE_MASTER, sluice_pool_self(pool));
	ASSERT_EQ(3, sluice_pool_workers(pool, ids, 4));
	ASSERT_TRUE(ids[0] == a && ids[1] == b && ids[2] == c);
	ASSERT_EQ(0, sluice_pool_remove(pool, b, LONG));
	ASSERT_EQ(-ESRCH, sluice_pool_remove(pool, b, LONG));
	ASSERT_EQ(-ESRCH, sluice_pool_remove(pool, SLUICE_MASTER, 0));
	d = sluice_pool_add(pool, 1);
	ASSERT_EQ(c + 1, d);
	ASSERT_EQ(3, sluice_pool_workers(pool, ids, 4));
	ASSERT_TRUE(ids[0] == a && ids[1] == c && ids[2] == d);
	ASSERT_TRUE(EVENTUALLY(ask(pool, a, "colleagues", NULL) == 3 &&
			       ask(pool, d, "colleagues", NULL) == 3));
	ASSERT_EQ(-EOWNERDEAD, ask(pool, b, "whoami", NULL));
	ASSERT_EQ(-EOWNERDEAD, sluice_remote_do(pool, b, "whoami", NULL));
	ASSERT_EQ(-ESRCH, ask(pool, d + 1, "whoami", NULL));
	ASSERT_EQ(-ESRCH, ask(pool, -1, "whoami", NULL));
	ASSERT_EQ(-ENOENT, ask(pool, a, "no such thing", NULL));
}

CASE(a_call_runs_where_it_is_sent)
{
	ASSERT_EQ(b * 1000 + 1, ask(pool, b, "whoami", NULL));
	ASSERT_EQ(1001, ask(pool, SLUICE_MASTER, "whoami", NULL));
	ASSERT_EQ(120, ask(pool, a, "factorial", NUMBER(5)));
	ASSERT_EQ(120, ask(pool, SLUICE_MASTER, "factorial", NUMBER(5)));
}

CASE(any_avoids_the_busy)
{
	sluice_future *stuck[] = { start(pool, a, "hang", NULL), start(pool, c, "hang", NULL) };

	for (int i = 0; i < 10; i++)
		ASSERT_EQ(b * 1000 + 1, ask(pool, SLUICE_ANY, "whoami", NULL));
	ASSERT_EQ(-EAGAIN, sluice_future_wait(stuck[0], 0));
	ASSERT_EQ(-ETIMEDOUT, sluice_future_wait(stuck[0], MS));
	for (int id = a; id <= c; id++)
		ASSERT_EQ(0, sluice_pool_remove(pool, id, MS));
	ASSERT_EQ(SIGKILL, stat_future(stuck[0]).signal);
	ASSERT_TRUE(finish(stuck[0]) == -EOWNERDEAD && finish(stuck[1]) == -EOWNERDEAD);
	ASSERT_EQ(-ESRCH, ask(pool, SLUICE_ANY, "whoami", NULL));
}

CASE(values_of_every_size_arrive_whole)
{
	size_t room = sizes[SIZE_OF(sizes) - 1];
	void *sent = fill_with_pattern(malloc(room), room), *back = malloc(room);

	for (size_t i = 0; i < SIZE_OF(sizes); i++) {
		const struct sluice_args *args = SLUICE_BYTES(sent, sizes[i]);
		sluice_future *future = start(pool, b, "echo", args);
		const void *value, *again;

		memset(back, 0, sizes[i]);
		ASSERT_EQ(sizes[i],
			  sluice_remotecall_fetch(pool, a, "echo", args, back, room, LONG));
		ASSERT_TRUE(is_pattern(back, sizes[i]));
		ASSERT_EQ(sizes[i], sluice_future_fetch(future, &value, LONG));
		ASSERT_EQ(sizes[i], sluice_future_fetch(future, &again, 0));
		ASSERT_TRUE(value == again && is_pattern(value, sizes[i]));
		ASSERT_EQ(0, (uintptr_t)value & 15);
		sluice_future_free(future);
	}
	ASSERT_EQ(-EMSGSIZE, ask(pool, a, "pattern", NUMBER(9)));
	ASSERT_EQ(-EMSGSIZE, finish(start(pool, a, "pattern", NUMBER(SLUICE_MAX_VALUE + 1))));
	ASSERT_EQ(-EMSGSIZE, ask(pool, a, "echo", SLUICE_BYTES(sent, SLUICE_MAX_VALUE + 1)));
	free(sent);
	free(back);
}

CASE(a_future_knows_itself)
{
	sluice_future *one = start(pool, b, "echo", NULL), *two = start(pool, b, "echo", NULL);

	ASSERT_EQ(0, sluice_future_wait(one, LONG));
	ASSERT_EQ(b, stat_future(one).where);
	ASSERT_EQ(SLUICE_MASTER, stat_future(one).whence);
	ASSERT_NE(stat_future(two).id, stat_future(one).id);
	ASSERT_TRUE(stat_future(one).ended);
	ASSERT_EQ(0, finish(one) + finish(two));
}

CASE(a_failure_keeps_its_error_and_reason)
{
	sluice_future *failed = start(pool, a, "refuse", NUMBER(-EDOM));

	ASSERT_EQ(-EDOM, sluice_future_wait(failed, LONG));
	ASSERT_STREQ("no tea today", stat_future(failed).reason);
	ASSERT_EQ(-EDOM, ask(pool, b, "measure", FUTURES(failed)));
	ASSERT_EQ(-EDOM, finish(failed));
	ASSERT_EQ(-EREMOTEIO, ask(pool, a, "refuse", NUMBER(-ETIMEDOUT)));
	ASSERT_EQ(-EREMOTEIO, ask(pool, a, "refuse", NUMBER(7)));
}

CASE(a_passed_value_goes_past_the_master)
{
	for (size_t i = 0; i < SIZE_OF(sizes); i++) {
		uint64_t before = stat_of(pool).received_bytes;
		sluice_future *made = start(pool, a, "pattern", NUMBER(sizes[i]));
		struct sluice_args onward = { &(int64_t){ c }, 8, &made, 1 };
		sluice_future *relayed = start(pool, b, "relay", &onward);
		sluice_future *at_home = start(pool, a, "measure", FUTURES(made));

		sluice_future_free(made);
		ASSERT_EQ(sizes[i], finish(relayed));
		ASSERT_EQ(sizes[i], finish(at_home));
		ASSERT_LT(stat_of(pool).received_bytes - before, 4096);
	}
}

CASE(a_busy_worker_still_serves_its_values)
{
	sluice_future *made = start(pool, a, "pattern", NUMBER(100000));

	ASSERT_EQ(0, sluice_remote_do(pool, a, "hang", NULL));
	ASSERT_EQ(100000, ask(pool, b, "measure", FUTURES(made)));
	ASSERT_EQ(100000, sluice_future_fetch(made, NULL, LONG));
	sluice_future_free(made);
	ASSERT_EQ(0, sluice_pool_remove(pool, a, 0));
}

/* The call that makes the future is stuck in the master's backlog, and the other overtakes it. */
CASE(calls_never_wait_for_a_stopped_worker)
{
	sluice_future *made, *measured;

	ASSERT_EQ(0, sluice_pool_signal(pool, a, SIGSTOP));
	for (int i = 0; i < 5000; i++)
		ASSERT_EQ(0, sluice_remote_do(pool, a, "count", NUMBER(1)));
	made = start(pool, a, "pattern", NUMBER(5000));
	measured = start(pool, b, "measure", FUTURES(made));
	sluice_future_free(made);
	ASSERT_EQ(7, ask(pool, c, "echo", NUMBER(7)));
	ASSERT_EQ(0, sluice_pool_signal(pool, a, SIGCONT));
	ASSERT_EQ(5000, finish(measured));
	ASSERT_EQ(5000, ask(pool, a, "count", NUMBER(0)));
}

CASE(removal_lets_calls_finish)
{
	sluice_future *last = NULL;

	for (int i = 0; i < 500; i++) {
		sluice_future_free(last);
		last = start(pool, a, "count", NUMBER(1));
	}
	ASSERT_EQ(0, sluice_pool_remove(pool, a, LONG));
	ASSERT_EQ(500, finish(last));
}

CASE(a_crash_fails_its_own_futures)
{
	sluice_future *fetched = start(pool, a, "echo", NUMBER(1));
	sluice_future *unfetched = start(pool, a, "pattern", NUMBER(100000));
	sluice_future *crashed, *queued, *other = start(pool, b, "echo", NUMBER(2));

	ASSERT_EQ(1, number_of(fetched));
	crashed = start(pool, a, "crash", NUMBER(SIGSEGV));
	queued = start(pool, a, "echo", NULL);
	ASSERT_EQ(-EOWNERDEAD, ask(pool, c, "measure", FUTURES(queued)));
	ASSERT_EQ(-EOWNERDEAD, sluice_future_wait(crashed, LONG));
	ASSERT_EQ(SIGSEGV, stat_future(crashed).signal);
	ASSERT_NE(NULL, strstr(stat_future(queued).reason, "killed by signal 11"));
	ASSERT_EQ(-3 * EOWNERDEAD, finish(crashed) + finish(queued) + finish(unfetched));
	ASSERT_EQ(3, finish(fetched) + finish(other));

	crashed = start(pool, b, "crash", NUMBER(-3));
	ASSERT_EQ(-EOWNERDEAD, sluice_future_wait(crashed, LONG));
	ASSERT_NE(NULL, strstr(stat_future(crashed).reason, "exited with status 3"));
	sluice_future_free(crashed);
	ASSERT_EQ(1, sluice_pool_workers(pool, NULL, 0));
	ASSERT_EQ(c * 1000 + 1, ask(pool, SLUICE_ANY, "whoami", NULL));
}

CASE(a_value_lasts_until_its_last_holder_dies)
{
	sluice_future *made = start(pool, a, "pattern", NUMBER(10));

	ASSERT_EQ(0, ask(pool, b, "hoard", FUTURES(made)));
	ASSERT_EQ(0, ask(pool, c, "hoard", FUTURES(made, made)));
	sluice_future_free(made);
	ASSERT_EQ(0, sluice_pool_remove(pool, b, 0));
	ASSERT_EQ(1, ask(pool, a, "kept", NULL));
	ASSERT_EQ(-EOWNERDEAD, ask(pool, c, "crash", NUMBER(SIGKILL)));
	ASSERT_TRUE(EVENTUALLY(ask(pool, a, "kept", NULL) == 0));
}

/* Each round kills one who passes values about, and every other round one who keeps them. */
CASE(random_kills_leak_nothing)
{
	struct {
		int64_t seed;
		int targets[2];
	} orders = { .targets = { a, b } };
	unsigned int seed = 1;

	for (; orders.seed < 40 * soak(); orders.seed++) {
		int victim = sluice_pool_add(pool, 1);
		sluice_future *run = start(pool, victim, "churn",
					   SLUICE_BYTES(&orders, sizeof(orders)));

		usleep(rand_r(&seed) % 5000);
		if (orders.seed % 2) {
			ASSERT_EQ(0, sluice_pool_remove(pool, orders.targets[1], 0));
			orders.targets[1] = sluice_pool_add(pool, 1);
		}
		ASSERT_EQ(0, sluice_pool_signal(pool, victim, SIGKILL));
		ASSERT_EQ(-EOWNERDEAD, finish(run));
	}
}

CASE(futures_are_select_cases)
{
	sluice_future *both[2];
	struct sluice_case select[3];
	sluice_rchan *go;
	sluice_chan *idle;

	ASSERT_EQ(0, sluice_rchan_create(pool, c, 1, &go));
	ASSERT_EQ(0, sluice_chan_create(NULL, 1, 1, 0, &idle));
	both[0] = start(pool, a, "hang", NULL);
	both[1] = start(pool, b, "take_one", ON_CHAN(go, 0));
	select[0] = sluice_case_take(idle, NULL, 0);
	select[1] = sluice_case_future(both[0]);
	select[2] = sluice_case_future(both[1]);
	ASSERT_EQ(-ETIMEDOUT, sluice_select(select, 3, MS));
	ASSERT_EQ(0, sluice_rchan_close(go, NULL));
	ASSERT_EQ(2, sluice_select(select, 3, LONG));
	ASSERT_EQ(-EPIPE, select[2].result);
	select[1] = sluice_case_futures(both, 2);
	ASSERT_EQ(1, sluice_select(select, 2, LONG));
	ASSERT_EQ(1, select[1].result);
	sluice_future_free(both[0]);
	sluice_future_free(both[1]);
	sluice_rchan_free(go);
	sluice_chan_free(idle);
	ASSERT_EQ(0, sluice_pool_remove(pool, a, 0));
}

CASE(everywhere_runs_once_on_each)
{
	ASSERT_EQ(0, sluice_pool_everywhere(pool, "count", NUMBER(5), LONG));
	for (int id = a; id <= c; id++)
		ASSERT_EQ(5, ask(pool, id, "count", NUMBER(0)));
	ASSERT_EQ(-EDOM, sluice_pool_everywhere(pool, "refuse", NUMBER(-EDOM), LONG));
	ASSERT_EQ(-ETIMEDOUT, sluice_pool_everywhere(pool, "hang", NULL, MS));
	for (int id = a; id <= c; id++)
		ASSERT_EQ(0, sluice_pool_remove(pool, id, 0));
}

/* It would never end if any item were queued behind the first. */
CASE(map_balances_uneven_work)
{
	int64_t others = 49, none = 0;
	sluice_future *results[50];
	struct iovec inputs[50];
	sluice_rchan *done;

	for (int i = 0; i < 50; i++)
		inputs[i] = (struct iovec){ i ? &none : &others, 8 };
	ASSERT_EQ(0, sluice_rchan_create(pool, SLUICE_MASTER, 50, &done));
	ASSERT_EQ(0, sluice_pool_everywhere(pool, "set_gate", ON_CHAN(done, 0), LONG));
	ASSERT_EQ(0, sluice_pool_map(pool, "uneven", inputs, 50, results));
	for (int i = 1; i < 50; i++)
		ASSERT_NE(number_of(results[0]), finish(results[i]));
	sluice_future_free(results[0]);
	ASSERT_EQ(0, sluice_pool_everywhere(pool, "drop_gate", NULL, LONG));
	sluice_rchan_free(done);
}

CASE(map_outlives_a_crash_and_mapreduce_names_it)
{
	int64_t harmless = 0, fatal = SIGABRT;
	sluice_future *results[20], *failure;
	struct iovec inputs[20];

	for (int i = 0; i < 20; i++)
		inputs[i] = (struct iovec){ i == 4 ? &fatal : &harmless, 8 };
	ASSERT_EQ(-EOWNERDEAD, sluice_pool_map(pool, "crash", inputs, 20, results));
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(i == 4 ? -EOWNERDEAD : 0, finish(results[i]));
	ASSERT_EQ(-EOWNERDEAD,
		  sluice_pool_mapreduce(pool, "crash", "join", inputs + 4, 1, &failure));
	ASSERT_EQ(SIGABRT, stat_future(failure).signal);
	sluice_future_free(failure);
	ASSERT_EQ(-ENOENT, sluice_pool_map(pool, "nonsense", inputs, 20, results));
	ASSERT_EQ(NULL, results[0]);
}

/* More crashes than workers, the last of them after all the results have been made. */
CASE(a_crash_in_a_map_costs_only_its_input)
{
	sluice_future *results[40];
	struct iovec inputs[40];
	int64_t wanted[40];

	for (int i = 0; i < 40; i++) {
		wanted[i] = i % 8 == 7 ? -1 : (int64_t)sizes[i % (SIZE_OF(sizes) - 1)];
		inputs[i] = (struct iovec){ &wanted[i], 8 };
	}
	ASSERT_EQ(0, sluice_pool_everywhere(pool, "set_filler", NUMBER(42), LONG));
	ASSERT_EQ(-EOWNERDEAD, sluice_pool_map(pool, "risky", inputs, 40, results));
	ASSERT_EQ(3, sluice_pool_workers(pool, NULL, 0));
	for (int i = 0; i < 40; i++) {
		ASSERT_GT(stat_future(results[i]).where, SLUICE_MASTER);
		sluice_pool_remove(pool, stat_future(results[i]).where, 0);
	}
	ASSERT_GT(sluice_pool_add(pool, 1), 0);
	for (int i = 0; i < 40; i++) {
		if (wanted[i] <= 0)
			ASSERT_EQ(wanted[i] ? -EOWNERDEAD : 42, number_of(results[i]));
		if (wanted[i])
			ASSERT_EQ(wanted[i] < 0 ? -EOWNERDEAD : wanted[i],
				  ask(pool, SLUICE_ANY, "measure", FUTURES(results[i])));
		sluice_future_free(results[i]);
	}
}

CASE(a_workers_map_gets_new_workers_too)
{
	int64_t wanted[] = { -1, -1, 9000, -1, 9000, -1, 9000 };

	ASSERT_EQ(3, ask(pool, a, "map_risky", SLUICE_BYTES(wanted, sizeof(wanted))));
	ASSERT_EQ(3, sluice_pool_workers(pool, NULL, 0));
}

CASE(no_worker_is_started_that_cannot_be_prepared)
{
	sluice_future *passed = start(pool, SLUICE_MASTER, "echo", NULL), *results[2];
	struct iovec inputs[] = { { &(int64_t){ -1 }, 8 }, { &(int64_t){ 0 }, 8 } };

	ASSERT_EQ(0, sluice_pool_everywhere(pool, "set_filler", FUTURES(passed), LONG));
	for (int left = 3; left >= 2; left--) {
		ASSERT_EQ(-EOWNERDEAD, sluice_pool_map(pool, "risky", inputs, 2, results));
		ASSERT_EQ(-EOWNERDEAD, finish(results[0]) + finish(results[1]));
		ASSERT_EQ(left, sluice_pool_workers(pool, NULL, 0));
		sluice_future_free(passed);
		passed = NULL;
		ASSERT_TRUE(EVENTUALLY(stat_of(pool).held == 0));
	}
}

CASE(mapreduce_keeps_the_order)
{
	char text[] = "the quick brown fox jumps over";
	struct iovec letters[sizeof(text)];

	for (size_t count = 1; count < sizeof(text); count++) {
		sluice_future *joined;
		const void *value;

		letters[count - 1] = (struct iovec){ &text[count - 1], 1 };
		ASSERT_EQ(0, sluice_pool_mapreduce(pool, "echo", "join", letters, count, &joined));
		ASSERT_EQ(count, sluice_future_fetch(joined, &value, LONG));
		ASSERT_EQ(0, memcmp(text, value, count));
		sluice_future_free(joined);
	}
}

#include "rchan_cases.h"

/* On one CPU, the worker and the master's own thread both preempt a caller of idle priority. */
TEST(a_call_that_kills_its_worker_was_still_made)
{
	sluice_pool *pool;
	int first;

	confine_to_cpu(sched_getcpu());
	ASSERT_EQ(0, sluice_pool_create(functions, 0, &pool));
	first = sluice_pool_add(pool, 100);
	ASSERT_EQ(0, sluice_pool_everywhere(pool, "whoami", NULL, LONG));
	ASSERT_EQ(0, sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){}));
	for (int id = first; id < first + 100; id++)
		EXPECT_EQ(0, sluice_remote_do(pool, id, "crash", NUMBER(SIGKILL)));
	sluice_pool_destroy(pool, 0);
}

TEST_HARNESS_MAIN
