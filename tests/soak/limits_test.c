// SPDX-License-Identifier: MIT
/* Past each limit comes a prompt refusal, and one user at all of them leaves room for another. */
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "module.h"
#include "uapi/queue.h"
#include "shared/ring_layout.h"

#define CGROUP "/sys/fs/cgroup/limits"
#define PARAMETERS "/sys/module/sluice/parameters/"
#define MANY_QUEUES 520

/* The kernel kills a process that needs more than this to be refused. */
static void cap(const char *memory, rlim_t cpu_seconds)
{
	CHECK(put_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
	CHECK(!mkdir(CGROUP, 0755) || errno == EEXIST);
	CHECK(put_text(CGROUP "/memory.max", memory) && put_text(CGROUP "/cgroup.procs", "0"));
	cpu_seconds *= slowness;
	CHECK(!setrlimit(RLIMIT_CPU, &(struct rlimit){ cpu_seconds, cpu_seconds }));
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 8192, 8192 }));
}

static bool set_parameter(const char *name, long value)
{
	char path[64], text[24];

	snprintf(path, sizeof(path), PARAMETERS "%s", name);
	snprintf(text, sizeof(text), "%ld", value);
	return put_text(path, text);
}

static void *untouched(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void exceed_channel_sizes(void)
{
	char name[SLUICE_NAME_SIZE + 1] = "";
	sluice_chan *chan;

	CHECK(sluice_chan_create(NULL, SLUICE_MAX_CAPACITY + 1, 8, 0, &chan) == -EINVAL);
	CHECK(sluice_chan_create(NULL, 1, SLUICE_MAX_MESSAGE + 1, 0, &chan) == -EINVAL);
	CHECK(sluice_chan_create(NULL, SLUICE_MAX_CAPACITY, SLUICE_MAX_MESSAGE, 0, &chan) ==
	      -EFBIG);
	CHECK(sluice_chan_create(memset(name, 'x', SLUICE_NAME_SIZE), 1, 8, 0, &chan) ==
	      -ENAMETOOLONG);
	CHECK(sluice_select(untouched(1 << 20), SLUICE_MAX_CASES + 1, 0) == -E2BIG);

	/* At the limit, a channel costs only what it carries. */
	CHECK(!sluice_chan_create("large", SLUICE_MAX_CAPACITY, 32768, 0, &chan));
	CHECK(!sluice_chan_put(chan, "x", 1, 0));
	CHECK(sluice_chan_put(chan, untouched(1UL << 32), 1UL << 32, 0) == -EMSGSIZE);
	CHECK(write(open(SLUICE_DEVICE_FOLDER "/large", O_WRONLY), untouched(1 << 30), 1 << 30) <
	      0);
	CHECK(errno == EMSGSIZE);
}

static int submit_spec(sluice_queue *queue, struct sluice_task_spec spec, uint32_t count)
{
	struct sluice_submit request = { (uintptr_t)&spec, (uintptr_t)untouched(8 * count), count };

	return ioctl(sluice_queue_fd(queue), SLUICE_QUEUE_SUBMIT, &request) ? errno : 0;
}

#define SUBMIT(queue, ...) submit_spec(queue, (struct sluice_task_spec){ __VA_ARGS__ }, 1)

static void exceed_task_sizes(void)
{
	char label[SLUICE_LABEL_SIZE + 1] = "";
	char *word = memset(calloc(1, SLUICE_MAX_COMMAND + 1), 'x', SLUICE_MAX_COMMAND);
	void *vast = untouched(1UL << 36);
	sluice_queue *queue;

	memset(label, 'x', SLUICE_LABEL_SIZE);
	CHECK(!sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue));
	CHECK(submit_spec(queue, (struct sluice_task_spec){}, SLUICE_MAX_BATCH + 1) == E2BIG);
	CHECK(SUBMIT(queue, .kind = SLUICE_TASK_NOP, .nr_after = SLUICE_MAX_IDS + 1,
		     .after = (uintptr_t)vast) == E2BIG);
	CHECK(SUBMIT(queue, .kind = SLUICE_TASK_NOP, .retries = SLUICE_MAX_RETRIES + 1) == EINVAL);
	CHECK(SUBMIT(queue, .kind = SLUICE_TASK_NOP, .label = (uintptr_t)label) == ENAMETOOLONG);
	CHECK(sluice_queue_submit(queue,
				  &(struct sluice_task){ .command.argv = (char *[]){ word, NULL } },
				  1, NULL) == -E2BIG);
	CHECK(sluice_queue_set_slots(queue, SLUICE_MAX_SLOTS + 1) == -EINVAL);
	CHECK(sluice_queue_add_buffer(queue, vast, 1UL << 36) == -EDQUOT);
	CHECK(ioctl(sluice_queue_fd(queue), SLUICE_QUEUE_WAIT,
		    &(struct sluice_wait_tasks){ (uintptr_t)vast, 0, SLUICE_MAX_IDS + 1 }) < 0);
	CHECK(errno == E2BIG);
}

static void fill_participants(void)
{
	sluice_chan *chan, *last;

	CHECK(!sluice_chan_create("full", 1, 8, 0, &chan));
	for (off_t id = 1; id < SLUICE_RING_PARTICIPANTS; id++)
		CHECK(mmap(NULL, 4096, PROT_NONE, MAP_SHARED, sluice_chan_fd(chan),
			   id * getpagesize()) != MAP_FAILED);
	CHECK(!sluice_chan_open("full", 0, &last));
	CHECK(sluice_chan_put(last, "x", 1, 0) == -EUSERS);
}

static void fill_buffers(void)
{
	sluice_queue *queue;
	char byte;

	CHECK(!sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue));
	for (int i = 1; i <= SLUICE_MAX_BUFFERS; i++)
		CHECK(sluice_queue_add_buffer(queue, &byte, 1) == i);
	CHECK(sluice_queue_add_buffer(queue, &byte, 1) == -EMFILE);
}

static void fill_names(void)
{
	for (int i = 0; i <= SLUICE_MAX_NAMED_PER_USER; i++) {
		sluice_chan *chan = NULL;
		char name[16];

		snprintf(name, sizeof(name), "n%d", i);
		CHECK(sluice_chan_create(name, 1, 8, 0, &chan) ==
		      (i < SLUICE_MAX_NAMED_PER_USER ? 0 : -EDQUOT));
		sluice_chan_free(chan);
	}
}

/* Every queue gets a task that spins for ever on each CPU. */
static void fill_queues(void)
{
	static uint64_t words[8];
	struct sluice_task task = { .flags = SLUICE_TASK_PINNED };
	long queues = get_number(PARAMETERS "max_queues");
	sluice_queue *queue;

	for (int i = 0; i < queues; i++) {
		CHECK(!sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue));
		task.kind = SLUICE_TASK_WALK;
		task.walk = (typeof(task.walk)){ sluice_queue_add_buffer(queue, words, 64),
						 .size = 64, .stride = 8, .steps = -1 };
		for (task.cpu = 0; task.cpu < sysconf(_SC_NPROCESSORS_ONLN); task.cpu++)
			CHECK(!sluice_queue_submit(queue, &task, 1, NULL));
	}
	CHECK(sluice_queue_open(SLUICE_QUEUE_PRIVATE, &(sluice_queue *){ NULL }) == -EDQUOT);
}

/* More executors on one CPU than a workqueue runs at once, as several users together could have. */
static void fill_workqueue(void)
{
	struct sluice_task task = { SLUICE_TASK_SLEEP, SLUICE_TASK_PINNED,
				    .sleep.time = INT64_MAX };
	sluice_queue *queue;

	for (int i = 0; i < MANY_QUEUES; i++)
		CHECK(!sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue) &&
		      !sluice_queue_submit(queue, &task, 1, NULL));
}

static void fill_tasks(void)
{
	static struct sluice_task tasks[1000];
	long limit = get_number(PARAMETERS "max_tasks");
	sluice_queue *queue;

	CHECK(!sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue));
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = (struct sluice_task){ SLUICE_TASK_SLEEP, .sleep.time = INT64_MAX };
	for (long n = 0; n < limit; n += ARRAY_SIZE(tasks))
		CHECK(!sluice_queue_submit(queue, tasks, ARRAY_SIZE(tasks), NULL));
	CHECK(sluice_queue_submit(queue, tasks, 1, NULL) == -EDQUOT);
}

/* The same memory counts each time that it is added. */
static void fill_bytes(void)
{
	void *memory = untouched(8 << 20);
	struct sluice_queue_stats stats;
	sluice_queue *queue;
	int result;

	CHECK(!sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue));
	do
		result = sluice_queue_add_buffer(queue, memory, 8 << 20);
	while (result > 0);
	CHECK(result == -EDQUOT && !sluice_queue_stats(queue, &stats, NULL, 0));
	CHECK(stats.user_bytes <= stats.max_bytes &&
	      stats.user_bytes > stats.max_bytes - (9 << 20));
}

static void do_a_job(void)
{
	struct sluice_task task = { SLUICE_TASK_NOP, SLUICE_TASK_PINNED };
	sluice_queue *queue;
	sluice_chan *chan;
	char byte;

	CHECK(!sluice_chan_create("bobs", 1, 1, 0, &chan) && !sluice_chan_put(chan, "x", 1, 0));
	CHECK(!sluice_queue_open(0, &queue) && sluice_queue_add_buffer(queue, &byte, 1) > 0);
	for (task.cpu = 0; task.cpu < sysconf(_SC_NPROCESSORS_ONLN); task.cpu++)
		CHECK(!sluice_queue_run(queue, &task, 1, NULL, LONG));
}

FIXTURE(limit){};

FIXTURE_VARIANT(limit)
{
	void (*reach)(void);
	const char *memory;
	int cpu_seconds;
};

FIXTURE_VARIANT_ADD(limit, exceed_channel_sizes){ exceed_channel_sizes, "16M", 2 };
FIXTURE_VARIANT_ADD(limit, exceed_task_sizes){ exceed_task_sizes, "16M", 2 };
FIXTURE_VARIANT_ADD(limit, fill_participants){ fill_participants, "32M", 20 };
FIXTURE_VARIANT_ADD(limit, fill_buffers){ fill_buffers, "64M", 20 };
FIXTURE_VARIANT_ADD(limit, fill_names){ fill_names, "256M", 200 };
FIXTURE_VARIANT_ADD(limit, fill_queues){ fill_queues, "32M", 20 };
FIXTURE_VARIANT_ADD(limit, fill_workqueue){ fill_workqueue, "128M", 20 };
FIXTURE_VARIANT_ADD(limit, fill_tasks){ fill_tasks, "1G", 200 };
FIXTURE_VARIANT_ADD(limit, fill_bytes){ fill_bytes, "64M", 20 };

/* Thousands of devices or a million tasks are slow to emulate: only a soak goes all the way. */
FIXTURE_SETUP(limit)
{
	if (soak() == 1 && variant->reach == fill_names)
		SKIP(return, "slow: make soak-module runs it");
	if (soak() == 1)
		ASSERT_TRUE(set_parameter("max_tasks", 20000));
	if (variant->reach == fill_workqueue)
		ASSERT_TRUE(set_parameter("max_queues", MANY_QUEUES));
}

FIXTURE_TEARDOWN(limit)
{
}

TEST_F(limit, refuses_and_leaves_room_for_others)
{
	bool *reached = shared(1);
	pid_t alice = CHILD({
		cap(variant->memory, variant->cpu_seconds);
		become(ALICE);
		variant->reach();
		*reached = true;
		pause();
	});

	while (!*reached) {
		ASSERT_EQ(waitpid(alice, NULL, WNOHANG), 0);
		usleep(10000);
	}
	EXPECT_TRUE(succeeds(CHILD(become(BOB), do_a_job())));
	slay(alice);
	EXPECT_TRUE(reloads());
}

TEST_HARNESS_MAIN
