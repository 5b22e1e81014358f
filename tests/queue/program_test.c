// SPDX-License-Identifier: MIT
/* The queue in a program: its commands, and waits in coroutines, select and event loops. */
#include <liburing.h>
#include <poll.h>

#include "helpers.h"
#include "uapi/queue.h"

#define COMMAND(...) TASK(.command.argv = (char *[]){ __VA_ARGS__, NULL })

static sluice_queue *queue;
static uint64_t gate; /* it runs until it is cancelled */

FIXTURE(program){};

FIXTURE_SETUP(program)
{
	queue = new_queue(SLUICE_QUEUE_PRIVATE);
	gate = submit(queue, SLEEPER(ON(0)));
}

FIXTURE_TEARDOWN(program)
{
	sluice_queue_free(queue);
}

static const char *output_of(uint64_t id)
{
	static char text[256];
	int output = memfd_create("output", 0);

	CHECK(await(queue, id).state == SLUICE_TASK_DONE);
	CHECK(!sluice_queue_fetch(queue, id, output, output));
	memset(text, 0, sizeof(text));
	CHECK(pread(output, text, sizeof(text) - 1, 0) >= 0 && !sluice_queue_clear(queue, &id, 1));
	return text;
}

TEST_F(program, commands_and_kernel_tasks_in_one_batch)
{
	struct sluice_command_options options = { .size = sizeof(options),
						  .folder = "/proc",
						  .envp = (char *[]){ "X=1", NULL } };
	struct sluice_task tasks[] = { NOP(), COMMAND("/bin/sh", "-c", "echo $X; pwd") };
	uint64_t ids[2], first = SLUICE_IN_BATCH(0);

	tasks[1].after = &first;
	tasks[1].nr_after = 1;
	tasks[1].flags = SLUICE_TASK_OPTIONS;
	tasks[1].command.options = &options;
	ASSERT_EQ(sluice_queue_submit(queue, tasks, 2, ids), 0);
	EXPECT_EQ(sluice_queue_start_worker(queue, NULL), 0);
	EXPECT_STREQ(output_of(ids[1]), "1\n/proc\n");
	EXPECT_EQ(waitpid(-1, NULL, WNOHANG), -1);
	EXPECT_EQ(sluice_queue_run(queue, &COMMAND("true"), 1, NULL, LONG), -EINVAL);
}

TEST_F(program, the_worker_need_not_be_in_path)
{
	char program[256];
	uint64_t id;

	snprintf(program, sizeof(program), "%s/sluice", getenv("B") ?: "build");
	setenv("PATH", "/nowhere", 1);
	id = submit(queue, COMMAND("/bin/echo", "found"));
	EXPECT_EQ(sluice_queue_start_worker(queue, NULL), -ENOENT);
	EXPECT_EQ(sluice_queue_start_worker(queue, program), 0);
	EXPECT_STREQ(output_of(id), "found\n");
}

TEST_F(program, a_command_on_given_streams)
{
	int in[2], out[2];
	char text[8] = "";
	uint64_t id;

	ASSERT_EQ(pipe2(in, O_CLOEXEC) | pipe2(out, O_CLOEXEC), 0);
	ASSERT_EQ(
		sluice_queue_stream(queue, &COMMAND("cat"), (int[]){ in[0], out[1], 2 }, NULL, &id),
		0);
	ASSERT_EQ(write(in[1], "echo", 4), 4);
	close(in[1]);
	close(out[1]);
	EXPECT_EQ(read(out[0], text, sizeof(text)), 4);
	EXPECT_EQ(await(queue, id).state, SLUICE_TASK_DONE);
	EXPECT_EQ(read(out[0], text, sizeof(text)), 0);
}

static void *wait_for_gate(void *result)
{
	*(int *)result = sluice_queue_wait(queue, &gate, 1, SLUICE_FOREVER);
	return NULL;
}

static void *run_sleeper(void *result)
{
	*(int *)result = sluice_queue_run(queue, &SLEEPER(ON(1)), 1, NULL, SLUICE_FOREVER);
	return NULL;
}

static void *wait_three_ways(void *arg)
{
	sluice_co *patient, *cancelled, *runner;
	int *results = arg;

	CHECK(!sluice_co_spawn(wait_for_gate, &results[0], &patient));
	CHECK(!sluice_co_spawn(wait_for_gate, &results[1], &cancelled));
	CHECK(!sluice_co_spawn(run_sleeper, &results[2], &runner));
	sluice_co_yield();
	results[3] = sluice_queue_wait(queue, &gate, 1, 5 * MS);
	sluice_co_cancel(cancelled);
	sluice_co_cancel(runner);
	CHECK(sluice_co_fetch(cancelled, NULL, LONG) == -ECANCELED);
	CHECK(sluice_co_fetch(runner, NULL, LONG) == -ECANCELED);
	CHECK(!sluice_queue_cancel(queue, gate));
	return NULL;
}

TEST_F(program, a_wait_suspends_only_its_coroutine)
{
	int results[4] = { 1, 1, 1, 1 };

	ASSERT_EQ(sluice_co_run(1, wait_three_ways, results), 0);
	EXPECT_EQ(results[0], 0);
	EXPECT_EQ(results[1], -ECANCELED);
	EXPECT_EQ(results[2], -ECANCELED);
	EXPECT_EQ(results[3], -ETIMEDOUT);
	EXPECT_EQ(stats_of(queue).tasks[SLUICE_TASK_RUNNING], 0);
}

TEST_F(program, a_task_is_a_case_of_select)
{
	uint64_t soon = submit(queue, NOP(.delay = 20 * MS)), unknown = 999;
	struct sluice_case cases[] = { sluice_case_tasks(queue, &gate, 1),
				       sluice_case_tasks(queue, &soon, 1),
				       sluice_case_tasks(queue, &unknown, 1) };

	EXPECT_EQ(sluice_select(cases, 1, MS), -ETIMEDOUT);
	EXPECT_EQ(sluice_select(cases, 2, LONG), 1);
	EXPECT_EQ(cases[1].result, 0);
	EXPECT_EQ(sluice_select(cases + 2, 1, LONG), 0);
	EXPECT_EQ(cases[2].result, -ENOENT);
}

TEST_F(program, a_watch_is_readable_when_all_have_finished)
{
	uint64_t ids[] = { gate, submit(queue, NOP()) };
	struct pollfd watch = { sluice_queue_watch(queue, ids, 2), POLLIN };

	await(queue, ids[1]);
	close(sluice_queue_watch(queue, ids, 2));
	EXPECT_EQ(poll(&watch, 1, 0), 0);
	sluice_queue_cancel(queue, gate);
	EXPECT_EQ(poll(&watch, 1, -1), 1);
	EXPECT_EQ(sluice_queue_watch(queue, &(uint64_t){ 999 }, 1), -ENOENT);
}

static struct io_uring_sqe *prepare(struct io_uring *ring, unsigned int cmd, const void *args)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(ring);

	*sqe = (struct io_uring_sqe){ .opcode = IORING_OP_URING_CMD,
				      .fd = sluice_queue_fd(queue),
				      .cmd_op = cmd,
				      .user_data = cmd };
	sqe->addr3 = (uintptr_t)args;
	return sqe;
}

/* Submits what was prepared, takes all of its completions, and returns the result of @cmd. */
static int result_of(struct io_uring *ring, unsigned int cmd, int count)
{
	struct io_uring_cqe *cqe;
	int result = 1;

	io_uring_submit(ring);
	while (count--) {
		CHECK(!io_uring_wait_cqe(ring, &cqe));
		result = cqe->user_data == cmd ? cqe->res : result;
		io_uring_cqe_seen(ring, cqe);
	}
	return result;
}

TEST_F(program, a_wait_on_a_ring_can_be_cancelled)
{
	struct sluice_wait_tasks wait = { .ids = (uintptr_t)&gate, .count = 1, .timeout = -1 };
	struct __kernel_timespec soon = { .tv_nsec = 20 * MS };
	struct io_uring ring;

	ASSERT_EQ(io_uring_queue_init(4, &ring, 0), 0);
	prepare(&ring, SLUICE_QUEUE_WAIT, &wait)->flags = IOSQE_IO_LINK;
	io_uring_prep_link_timeout(io_uring_get_sqe(&ring), &soon, 0);
	EXPECT_EQ(result_of(&ring, SLUICE_QUEUE_WAIT, 2), -ECANCELED);

	prepare(&ring, SLUICE_QUEUE_WAIT, &wait);
	io_uring_submit(&ring);
	usleep(20000);
	io_uring_prep_cancel64(io_uring_get_sqe(&ring), SLUICE_QUEUE_WAIT, 0);
	EXPECT_EQ(result_of(&ring, SLUICE_QUEUE_WAIT, 2), -ECANCELED);
}

TEST_F(program, a_graph_as_linked_commands)
{
	struct sluice_task_spec spec = { .kind = SLUICE_TASK_SLEEP, .sleep = MS };
	struct sluice_task_result result;
	uint64_t id;
	struct sluice_submit add = { .specs = (uintptr_t)&spec, .ids = (uintptr_t)&id, .count = 1 };
	struct sluice_wait_tasks wait = { .ids = add.ids, .count = 1, .timeout = -1 };
	struct sluice_collect collect = { .ids = add.ids,
					  .results = (uintptr_t)&result,
					  .count = 1 };
	struct io_uring ring;

	ASSERT_EQ(io_uring_queue_init(4, &ring, 0), 0);
	prepare(&ring, SLUICE_QUEUE_SUBMIT, &add)->flags = IOSQE_IO_LINK;
	prepare(&ring, SLUICE_QUEUE_WAIT, &wait)->flags = IOSQE_IO_LINK;
	prepare(&ring, SLUICE_QUEUE_COLLECT, &collect);
	ASSERT_EQ(result_of(&ring, SLUICE_QUEUE_COLLECT, 3), 0);
	EXPECT_EQ(result.state, SLUICE_TASK_DONE);
}

TEST_F(program, a_count_is_no_failure_on_a_ring)
{
	struct sluice_task_entry entry;
	struct sluice_list list = { .entries = (uintptr_t)&entry, .count = 1 };
	struct sluice_identity identity;
	struct io_uring ring;

	ASSERT_EQ(io_uring_queue_init(4, &ring, 0), 0);
	for (int async = 0; async <= IOSQE_ASYNC; async += IOSQE_ASYNC) {
		prepare(&ring, SLUICE_QUEUE_LIST, &list)->flags = IOSQE_IO_LINK | async;
		prepare(&ring, SLUICE_QUEUE_IDENTIFY, &identity);
		ASSERT_EQ(result_of(&ring, SLUICE_QUEUE_IDENTIFY, 2), 0);
		prepare(&ring, SLUICE_QUEUE_LIST, &list)->flags = async;
		EXPECT_EQ(result_of(&ring, SLUICE_QUEUE_LIST, 1), 1);
		EXPECT_EQ(entry.result.id, gate);
	}
}

TEST_HARNESS_MAIN
