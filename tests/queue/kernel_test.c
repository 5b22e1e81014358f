// SPDX-License-Identifier: MIT
/* What kernel tasks compute, also while a CPU comes and goes. */
#include <math.h>

#include "helpers.h"
#include "shared/walk.h"

#define MIB (1L << 20)
#define CPU1 "/sys/devices/system/cpu/cpu1/online"

#define COPY(to, from, size, ...)                                                          \
	TASK(.kind = SLUICE_TASK_COPY, .copy = { { buffer, to }, { buffer, from }, size }, \
	     __VA_ARGS__)
#define REDUCE(to, a, b, count, type, op, ...)                                            \
	TASK(.kind = SLUICE_TASK_REDUCE,                                                  \
	     .reduce = { { buffer, to }, { buffer, a }, { buffer, b }, count, type, op }, \
	     __VA_ARGS__)
#define WALK(flags, size, start, stride, steps, ...)                                          \
	TASK(.kind = SLUICE_TASK_WALK, .walk = { buffer, flags, size, start, stride, steps }, \
	     __VA_ARGS__)

static sluice_queue *queue;
static unsigned char *memory;
static int buffer;

FIXTURE(kernel){};

FIXTURE_SETUP(kernel)
{
	queue = new_queue(SLUICE_QUEUE_PRIVATE);
	memory = new_buffer(queue, 2 * MIB, &buffer);
}

FIXTURE_TEARDOWN_PARENT(kernel)
{
	write_file(CPU1, "1");
}

static struct sluice_task_result run(struct sluice_task task)
{
	struct sluice_task_result result;

	CHECK(sluice_queue_run(queue, &task, 1, &result, LONG) >= 0);
	return result;
}

TEST_F(kernel, copy_touches_just_its_range)
{
	static const size_t sizes[] = { 0, 1, 4097, 300001 };

	for (size_t i = 0; i < 400000; i++)
		memory[MIB + i] = i % 251 + 1;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		ASSERT_EQ(run(COPY(3, MIB + 5, sizes[i])).state, SLUICE_TASK_DONE);
		EXPECT_EQ(memcmp(memory + 3, memory + MIB + 5, sizes[i]), 0);
		EXPECT_EQ(memory[2] | memory[3 + sizes[i]], 0);
	}
}

TEST_F(kernel, reduce)
{
	enum {
		COUNT = 10007
	};
	const unsigned char bytes[] = { 0x01, 0xff, 0x7f, 0x80, 0x02, 0x01 };
	float *a = (float *)memory + 1, *b = (float *)(memory + MIB);

	for (int i = 0; i < COUNT; i++) {
		a[i] = i;
		b[i] = i == 9 ? NAN : 0.5 - 2 * i;
	}
	ASSERT_EQ(run(REDUCE(4, 4, MIB, COUNT, SLUICE_F32, SLUICE_SUM)).state, SLUICE_TASK_DONE);
	for (int i = 0; i < COUNT; i++)
		ASSERT_TRUE(i == 9 ? isnan(a[i]) : a[i] == 0.5 - i);
	EXPECT_TRUE(a[COUNT] == 0);

	memcpy(memory, bytes, sizeof(bytes));
	run(REDUCE(8, 0, 3, 3, SLUICE_U8, SLUICE_MAX));
	run(REDUCE(11, 0, 3, 3, SLUICE_I8, SLUICE_MAX));
	EXPECT_EQ(memcmp(memory + 8, "\x80\xff\x7f\x01\x02\x7f", 6), 0);
}

TEST_F(kernel, walk)
{
	uint64_t *words = (uint64_t *)memory;
	struct sluice_task_result result = run(WALK(0, 4096, 8, 72, 100000));

	EXPECT_EQ(result.position, (8 + 72 * 100000) % 4096);
	EXPECT_TRUE(result.value > 0 && result.value <= result.ended - result.started);

	for (int i = 0; i < 1000; i++)
		words[i] = (i + 7) % 1000 * sizeof(*words);
	result = run(WALK(SLUICE_WALK_CHASE | SLUICE_WALK_WRITE, 8000, 0, 0, 40001));
	EXPECT_EQ(result.position, 7 * 40001 % 1000 * sizeof(*words));
	EXPECT_EQ(sluice_walk(SLUICE_WALK_CHASE, words, 8000, 0, 0, 40001), result.position);

	for (size_t i = 0; i < 3; i++) {
		words[7] = (uint64_t[]){ 8000, 12, -8 }[i];
		result = run(WALK(SLUICE_WALK_CHASE, 8000, 0, 0, 100));
		EXPECT_EQ(result.state, SLUICE_TASK_FAILED);
		EXPECT_EQ(result.code, EFAULT);
	}
}

TEST_F(kernel, bad_operands)
{
	void *read_only = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	EXPECT_EQ(try_submit(queue, COPY(0, MIB + 1, MIB)), -ERANGE);
	EXPECT_EQ(try_submit(queue, COPY(0, SIZE_MAX, 2)), -ERANGE);
	EXPECT_EQ(try_submit(queue, COPY(0, 9, 10)), -EINVAL);
	EXPECT_EQ(try_submit(queue, REDUCE(0, 0, 64, 1, SLUICE_F32, SLUICE_XOR)), -EINVAL);
	EXPECT_EQ(try_submit(queue, REDUCE(0, 0, 64, SIZE_MAX / 2, SLUICE_F32, SLUICE_SUM)),
		  -ERANGE);
	EXPECT_EQ(try_submit(queue, WALK(0, 4096, 4096, 8, 1)), -EINVAL);
	EXPECT_EQ(try_submit(queue, WALK(0, 4096, 0, 12, 1)), -EINVAL);
	EXPECT_EQ(try_submit(queue, WALK(0, 3 * MIB, 0, 8, 1)), -ERANGE);
	EXPECT_EQ(try_submit(new_queue(0), COPY(0, 8, 8)), -EBADF);
	EXPECT_EQ(sluice_queue_add_buffer(queue, read_only, 4096), -EFAULT);
	EXPECT_EQ(sluice_queue_add_buffer(queue, memory, SIZE_MAX), -EFAULT);
	EXPECT_EQ(sluice_queue_remove_buffer(queue, buffer + 1), -EBADF);
}

/* Each process has memory of its own, and the child is gone before its task runs. */
TEST_F(kernel, a_graph_between_processes)
{
	const uint64_t first = SLUICE_CHOSEN_ID, second = first + 1;
	uint32_t *ours = (uint32_t *)memory;

	ASSERT_TRUE(succeeds(CHILD({
		sluice_queue *copy;
		uint32_t theirs = 40;
		struct sluice_task sum = REDUCE(0, 0, 0, 1, SLUICE_U32, SLUICE_SUM, .id = second);

		CHECK(!sluice_queue_from_fd(dup(sluice_queue_fd(queue)), &copy));
		sum.reduce.b.buffer = sluice_queue_add_buffer(copy, &theirs, sizeof(theirs));
		sum.after = &first;
		sum.nr_after = 1;
		submit(copy, sum);
		CHECK(!sluice_queue_remove_buffer(copy, sum.reduce.b.buffer));
	})));
	ours[1] = 2;
	submit(queue, COPY(0, 4, 4, .id = first));
	ASSERT_EQ(await(queue, second).state, SLUICE_TASK_DONE);
	EXPECT_EQ(ours[0], 42);
}

/* This process and another queue both get their turns on the CPU of an endless task. */
TEST_F(kernel, a_long_task_shares_its_cpu_and_can_be_cancelled)
{
	sluice_queue *other = new_queue(SLUICE_QUEUE_PRIVATE);
	uint64_t id;

	confine_to_cpu(1);
	id = running(queue, submit(queue, WALK(0, MIB, 0, 64, UINT64_MAX)));
	for (int i = 0; i < 10; i++)
		ASSERT_EQ(await(other, submit(other, NOP())).cpu, 1);
	ASSERT_EQ(peek(queue, id).state, SLUICE_TASK_RUNNING);
	sluice_queue_cancel(queue, id);
	EXPECT_EQ(await(queue, id).reason, SLUICE_REASON_CANCEL);
}

TEST_F(kernel, a_pinned_task_moves_only_within_its_submitters_cpus)
{
	uint64_t moves = running(queue, submit(queue, SLEEPER(ON(1))));
	uint64_t *stays = shared(sizeof(*stays));

	ASSERT_TRUE(succeeds(CHILD(confine_to_cpu(1); *stays = submit(queue, NOP(.priority = 1)))));
	ASSERT_TRUE(write_file(CPU1, "0"));
	EXPECT_EQ(try_submit(queue, NOP(ON(1))), -ENXIO);
	EXPECT_NE(peek(queue, running(queue, moves)).cpu, 1);
	EXPECT_EQ(peek(queue, moves).attempts, 1);
	sluice_queue_cancel(queue, moves);
	await(queue, submit(queue, NOP()));
	EXPECT_EQ(peek(queue, *stays).state, SLUICE_TASK_QUEUED);

	ASSERT_TRUE(write_file(CPU1, "1"));
	EXPECT_EQ(await(queue, *stays).cpu, 1);
}

static void toggle_cpu(volatile int *toggles)
{
	for (; *toggles < 6 * soak(); ++*toggles) {
		usleep(30000);
		CHECK(write_file(CPU1, *toggles % 2 ? "1" : "0"));
	}
}

/* Two chains each add 1 to their half, over and over: a step lost or repeated shows in the sum. */
TEST_F(kernel, hotplug_under_load_loses_nothing)
{
	enum {
		BATCH = 32,
		WORDS = MIB / 2 / sizeof(uint32_t)
	};
	volatile int *toggles = shared(sizeof(*toggles));
	uint32_t *words = (uint32_t *)memory, sum = 0;
	struct sluice_task tasks[BATCH];
	uint64_t after[BATCH];
	pid_t toggler = CHILD(toggle_cpu(toggles));

	for (int i = 0; i < WORDS; i++)
		words[2 * WORDS + i] = 1;
	for (int i = 0; i < BATCH; i++) {
		after[i] = SLUICE_IN_BATCH(i - 2);
		tasks[i] = REDUCE(i % 2 * MIB / 2, i % 2 * MIB / 2, MIB, WORDS, SLUICE_U32,
				  SLUICE_SUM, .after = &after[i], .nr_after = i >= 2);
	}
	for (; !sum || *toggles < 6 * soak(); sum += BATCH / 2)
		ASSERT_EQ(sluice_queue_run(queue, tasks, BATCH, NULL, LONG), 0);
	EXPECT_TRUE(succeeds(toggler));
	for (int i = 0; i < 2 * WORDS; i++)
		ASSERT_EQ(words[i], sum);
}

TEST_HARNESS_MAIN
