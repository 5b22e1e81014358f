// SPDX-License-Identifier: MIT
/* When and where tasks run, and how they end. Needs two CPUs. */
#include <pthread.h>
#include <sys/ioctl.h>

#include "helpers.h"
#include "uapi/queue.h"

static sluice_queue *queue;

FIXTURE(schedule){};

FIXTURE_SETUP(schedule)
{
	queue = new_queue(SLUICE_QUEUE_PRIVATE);
}

FIXTURE_TEARDOWN(schedule)
{
	sluice_queue_free(queue);
}

TEST_F(schedule, life_of_a_task)
{
	uint64_t gate = running(queue, submit(queue, SLEEPER(ON(1))));
	uint64_t first = submit(queue, NOP(ON(1), .label = "first"));
	uint64_t second = submit(queue, NOP(AFTER(first)));
	struct sluice_task_entry entries[4];
	struct sluice_task_result result;

	ASSERT_EQ(sluice_queue_list(queue, first, entries, 4), 2);
	EXPECT_EQ(entries[0].result.state, SLUICE_TASK_QUEUED);
	EXPECT_STREQ(entries[0].label, "first");
	EXPECT_EQ(entries[1].result.state, SLUICE_TASK_WAITING);
	EXPECT_EQ(entries[1].blocker, first);
	EXPECT_EQ(sluice_queue_wait(queue, &second, 1, 0), -EAGAIN);
	EXPECT_EQ(sluice_queue_wait(queue, &second, 1, MS), -ETIMEDOUT);

	ASSERT_EQ(sluice_queue_cancel(queue, gate), 0);
	EXPECT_EQ(await(queue, second).state, SLUICE_TASK_DONE);
	EXPECT_EQ(peek(queue, gate).state, SLUICE_TASK_CANCELLED);
	EXPECT_EQ(sluice_queue_cancel(queue, gate), -EALREADY);
	result = peek(queue, first);
	EXPECT_EQ(result.cpu, 1);
	EXPECT_EQ(result.attempts, 1);
	EXPECT_TRUE(result.submitted <= result.started && result.started <= result.ended);
	EXPECT_LE(result.ended, sluice_now());

	ASSERT_EQ(sluice_queue_clear(queue, &first, 1), 0);
	EXPECT_EQ(sluice_queue_wait(queue, &first, 1, LONG), -ENOENT);
	EXPECT_EQ(try_submit(queue, NOP(AFTER(first))), -ENOENT);
}

TEST_F(schedule, priority_then_submit_order)
{
	uint64_t gate = running(queue, submit(queue, SLEEPER(ON(0))));
	struct sluice_task_result results[200];
	uint64_t ids[200];

	srand(1);
	for (int i = 0; i < 200; i++)
		ids[i] = submit(queue, TASK(.kind = SLUICE_TASK_SLEEP, .sleep.time = 1, ON(0),
					    .priority = rand() % 7 - 3));
	sluice_queue_cancel(queue, gate);
	ASSERT_EQ(sluice_queue_wait(queue, ids, 200, LONG), 0);
	ASSERT_EQ(sluice_queue_results(queue, ids, 200, results), 0);
	for (int i = 0; i < 200; i++)
		for (int j = i + 1; j < 200; j++)
			ASSERT_EQ(results[i].started < results[j].started,
				  results[i].priority >= results[j].priority);
}

TEST_F(schedule, an_idle_cpu_takes_what_is_free)
{
	for (int busy = 0; busy < 2; busy++) {
		uint64_t gate = running(queue, submit(queue, SLEEPER(ON(busy))));
		uint64_t pinned = submit(queue, NOP(ON(busy), .priority = 9));

		for (int i = 0; i < 20; i++)
			ASSERT_NE(await(queue, submit(queue, NOP())).cpu, busy);
		EXPECT_EQ(peek(queue, pinned).state, SLUICE_TASK_QUEUED);
		sluice_queue_cancel(queue, gate);
		EXPECT_EQ(await(queue, pinned).cpu, busy);
	}
}

TEST_F(schedule, one_batch_spreads_over_the_cpus)
{
	uint64_t ids[2];

	ASSERT_EQ(
		sluice_queue_submit(queue, (struct sluice_task[]){ SLEEPER(), SLEEPER() }, 2, ids),
		0);
	EXPECT_NE(peek(queue, running(queue, ids[0])).cpu, peek(queue, running(queue, ids[1])).cpu);
}

TEST_F(schedule, delay_timeout_and_retries)
{
	uint64_t never = submit(queue, NOP(.delay = INT64_MAX));
	struct sluice_task_result late = await(queue, submit(queue, NOP(.delay = 30 * MS)));
	struct sluice_task_result slow =
		await(queue, submit(queue, SLEEPER(.timeout = 5 * MS, .retries = 2)));
	uint64_t cancelled = running(queue, submit(queue, SLEEPER(.retries = 5)));

	EXPECT_GE(late.started - late.submitted, 30 * MS);
	EXPECT_EQ(slow.state, SLUICE_TASK_FAILED);
	EXPECT_EQ(slow.reason, SLUICE_REASON_TIMEOUT);
	EXPECT_EQ(slow.attempts, 3);
	EXPECT_GE(slow.ended - slow.started, 5 * MS);
	sluice_queue_cancel(queue, cancelled);
	EXPECT_EQ(await(queue, cancelled).attempts, 1);
	EXPECT_EQ(peek(queue, never).state, SLUICE_TASK_WAITING);
}

TEST_F(schedule, a_failure_skips_a_long_chain)
{
	enum {
		LENGTH = 30000
	};
	static struct sluice_task tasks[LENGTH];
	static struct sluice_task_result results[LENGTH];
	static uint64_t after[LENGTH];

	tasks[0] = SLEEPER(.timeout = 1);
	for (int i = 1; i < LENGTH; i++) {
		after[i] = SLUICE_IN_BATCH(i - 1);
		tasks[i] = NOP(.after = &after[i], .nr_after = 1);
	}
	ASSERT_EQ(sluice_queue_run(queue, tasks, LENGTH, results, LONG), LENGTH);
	for (int i = 1; i < LENGTH; i++) {
		ASSERT_EQ(results[i].reason, SLUICE_REASON_SKIPPED);
		ASSERT_EQ(results[i].value, results[i - 1].id);
		ASSERT_EQ(results[i].attempts, 0);
	}
}

/* A task is done exactly if it and all before it succeed, and it starts after they have ended. */
TEST_F(schedule, random_graphs)
{
	enum {
		SIZE = 100
	};
	struct sluice_task_result results[SIZE];
	struct sluice_task tasks[SIZE];
	uint64_t after[SIZE][3];
	bool good[SIZE];

	srand(2);
	for (int round = 0; round < 20 * soak(); round++) {
		for (int i = 0; i < SIZE; i++) {
			good[i] = rand() % 25;
			tasks[i] = good[i] ? NOP(.delay = rand() % 8 ? 0 : MS) :
					     SLEEPER(.timeout = 1);
			tasks[i].priority = rand() % 3;
			tasks[i].flags = rand() % 2 ? SLUICE_TASK_PINNED : 0;
			tasks[i].cpu = tasks[i].flags ? rand() % 2 : 0;
			tasks[i].after = after[i];
			tasks[i].nr_after = i ? rand() % 4 : 0;
			for (size_t j = 0; j < tasks[i].nr_after; j++) {
				after[i][j] = SLUICE_IN_BATCH(rand() % i);
				good[i] &= good[(uint32_t)after[i][j]];
			}
		}
		ASSERT_GE(sluice_queue_run(queue, tasks, SIZE, results, LONG), 0);
		for (int i = 0; i < SIZE; i++) {
			ASSERT_EQ(results[i].state == SLUICE_TASK_DONE, good[i]);
			ASSERT_TRUE(!tasks[i].flags || results[i].cpu == tasks[i].cpu);
			for (size_t j = 0; good[i] && j < tasks[i].nr_after; j++)
				ASSERT_LE(results[(uint32_t)after[i][j]].ended, results[i].started);
		}
	}
	EXPECT_EQ(sluice_queue_results(queue, (uint64_t[]){ results[0].id }, 1, NULL), -ENOENT);
}

TEST_F(schedule, a_batch_is_all_or_nothing)
{
	struct sluice_task bad[] = {
		NOP(AFTER(SLUICE_IN_BATCH(1))),
		NOP(AFTER(1)),
		NOP(ON(100000)),
		NOP(.cpu = 1),
		NOP(.flags = 0x100),
		NOP(.retries = 1 << 16),
		NOP(.delay = -2),
		NOP(.id = 7),
		TASK(.kind = 256),
		TASK(.command.argv = (char *[]){ NULL }),
		NOP(.label = (char *)1),
	};
	int errors[] = { EINVAL, ENOENT, ENXIO,	 EINVAL, EINVAL, EINVAL,
			 EINVAL, EINVAL, EINVAL, EINVAL, EFAULT };
	uint64_t held = stats_of(queue).user_tasks;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct sluice_task pair[] = { NOP(.label = "good"), bad[i] };

		EXPECT_EQ(sluice_queue_submit(queue, pair, 2, NULL), -errors[i])
		TH_LOG("case %zu", i);
	}
	EXPECT_EQ(sluice_queue_submit(queue, &NOP(), 1, (uint64_t *)8), -EFAULT);
	EXPECT_LE(stats_of(queue).user_tasks, held);
	EXPECT_EQ(submit(queue, NOP()), 1);
}

TEST_F(schedule, unused_bytes_must_be_zero)
{
	struct sluice_task_spec specs[] = {
		{ .kind = SLUICE_TASK_NOP, .sleep = 1 },
		{ .kind = SLUICE_TASK_SLEEP, .walk.flags = 1 },
		{ .kind = SLUICE_TASK_COPY, .move.op = 1 },
		{ .kind = SLUICE_TASK_COPY, .move.offsets[2] = 1 },
	};
	uint64_t id;

	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		struct sluice_submit request = { .specs = (uintptr_t)&specs[i],
						 .ids = (uintptr_t)&id,
						 .count = 1 };

		EXPECT_EQ(ioctl(sluice_queue_fd(queue), SLUICE_QUEUE_SUBMIT, &request), -1);
		EXPECT_EQ(errno, EINVAL);
	}
}

TEST_F(schedule, a_run_may_have_chosen_ids)
{
	struct sluice_task tasks[] = { NOP(AFTER(SLUICE_CHOSEN_ID)), NOP(.id = SLUICE_CHOSEN_ID) };

	EXPECT_EQ(sluice_queue_run(queue, tasks, 2, NULL, LONG), 0);
	EXPECT_EQ(stats_of(queue).tasks[SLUICE_TASK_DONE], 0);
}

TEST_F(schedule, a_run_that_times_out_leaves_nothing)
{
	struct sluice_task tasks[] = { SLEEPER(ON(0)), NOP(ON(0)) };
	struct sluice_task_result results[2];

	ASSERT_EQ(sluice_queue_run(queue, tasks, 2, results, 5 * MS), -ETIMEDOUT);
	EXPECT_EQ(results[0].state, SLUICE_TASK_CANCELLED);
	EXPECT_EQ(results[1].attempts, 0);
	for (int state = 0; state < SLUICE_NR_TASK_STATES; state++)
		EXPECT_EQ(stats_of(queue).tasks[state], 0);
}

TEST_F(schedule, chosen_ids_may_be_named_before_they_come)
{
	const uint64_t theirs = SLUICE_CHOSEN_ID + 5, absent = SLUICE_CHOSEN_ID + 6;
	uint64_t mine = submit(queue, NOP(AFTER(theirs)));
	uint64_t stuck = submit(queue, NOP(AFTER(absent)));

	EXPECT_EQ(peek(queue, mine).state, SLUICE_TASK_WAITING);
	EXPECT_EQ(try_submit(queue, NOP(.id = theirs, AFTER(theirs))), -EINVAL);
	ASSERT_TRUE(succeeds(CHILD(submit(queue, NOP(.id = theirs)))));
	EXPECT_EQ(await(queue, mine).state, SLUICE_TASK_DONE);
	EXPECT_EQ(try_submit(queue, NOP(.id = theirs)), -EEXIST);

	ASSERT_EQ(sluice_queue_cancel(queue, absent), 0);
	EXPECT_EQ(peek(queue, stuck).value, absent);
	EXPECT_EQ(try_submit(new_queue(0), NOP(.id = theirs)), -EINVAL);
}

static void *run_batches(void *unused)
{
	struct sluice_task tasks[] = { NOP(), NOP(ON(1)), NOP(AFTER(SLUICE_IN_BATCH(1))) };

	for (int i = 0; i < 100 * soak(); i++)
		CHECK(!sluice_queue_run(queue, tasks, 3, NULL, LONG));
	return NULL;
}

TEST_F(schedule, threads_and_children_share_a_handle)
{
	pthread_t threads[3];
	pid_t child;

	run_batches(NULL);
	child = CHILD(run_batches(NULL));
	for (int i = 0; i < 3; i++)
		ASSERT_EQ(pthread_create(&threads[i], NULL, run_batches, NULL), 0);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	EXPECT_TRUE(succeeds(child));
}

/* The child dies in the middle of a run. Only its plain task outlives it. */
TEST(a_killed_submitter_takes_its_bound_tasks)
{
	sluice_queue *own = new_queue(0);
	uint64_t *ids = shared(2 * sizeof(*ids));
	pid_t child = CHILD({
		queue = new_queue(0);
		ids[0] = submit(queue, NOP(.delay = INT64_MAX));
		ids[1] = submit(queue, NOP(.delay = INT64_MAX, .flags = SLUICE_TASK_BOUND));
		sluice_queue_run(queue, &SLEEPER(), 1, NULL, SLUICE_FOREVER);
	});

	ASSERT_TRUE(EVENTUALLY(stats_of(own).tasks[SLUICE_TASK_RUNNING]));
	slay(asleep(child));
	EXPECT_EQ(await(own, ids[1]).reason, SLUICE_REASON_ORPHAN);
	EXPECT_TRUE(EVENTUALLY(sluice_queue_results(own, (uint64_t[]){ ids[1] + 1 }, 1, NULL) ==
			       -ENOENT));
	EXPECT_EQ(sluice_queue_cancel(own, ids[0]), 0);
	EXPECT_EQ(sluice_queue_clear(own, ids, 2), 0);
}

static void ignore(int signal)
{
}

TEST_F(schedule, a_signal_ends_a_wait)
{
	uint64_t id = submit(queue, SLEEPER());

	signal(SIGALRM, ignore);
	ualarm(5000, 5000);
	EXPECT_EQ(sluice_queue_wait(queue, &id, 1, SLUICE_FOREVER), -EINTR);
	EXPECT_EQ(sluice_queue_run(queue, &NOP(.delay = 20 * MS), 1, NULL, LONG), 0);
	ualarm(0, 0);
}

TEST_HARNESS_MAIN
