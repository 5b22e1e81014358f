// SPDX-License-Identifier: MIT
/*
 * Each allocation and each copy of the module fails in turn. The call must say so, succeed when it
 * is made again, and leave nothing behind. Needs the debug kernel.
 */
#include <sluice/worker.h>

#include "chaos.h"
#include "module.h"

#define DEBUGFS "/sys/kernel/debug/"
#define FAIL_NTH "/proc/thread-self/fail-nth"
#define NOT_REACHED 42

static void set_each(const char *setting, const char *value)
{
	static const char *const injectors[] = { "failslab", "fail_page_alloc", "fail_usercopy" };
	char path[128];

	for (size_t i = 0; i < ARRAY_SIZE(injectors); i++) {
		snprintf(path, sizeof(path), DEBUGFS "%s/%s", injectors[i], setting);
		CHECK(put_text(path, value) || access(path, F_OK));
	}
}

/* From the address of @function to that of the next symbol. */
static void spare(const char *function)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[512], address[32] = "0x", name[256];
	bool found = false;

	CHECK(symbols);
	while (fgets(line, sizeof(line), symbols) &&
	       sscanf(line, "%16s %*c %255s", address + 2, name) == 2 && !found) {
		found = !strcmp(name, function);
		if (found)
			set_each("reject-start", address);
	}
	if (found)
		set_each("reject-end", address);
	fclose(symbols);
}

/* Only what has a module among its callers fails, and the addresses are x86-64's for modules. */
static void aim_at_modules(void)
{
	static const char *const settings[][2] = {
		{ "verbose", "0" },
		{ "times", "-1" },
		{ "ignore-gfp-wait", "N" },
		{ "ignore-gfp-highmem", "N" },
		{ "min-order", "0" },
		{ "stacktrace-depth", "32" },
		{ "require-start", "0xffffffffa0000000" },
		{ "require-end", "0xffffffffff000000" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		set_each(settings[i][0], settings[i][1]);
	/* If that fails, SLUB itself leaks the name of the cache. */
	spare("sysfs_slab_add");
}

/* Runs @scenario with its first fault point failing, then its second, until it has no more. */
static int fail_each(void (*scenario)(void), uid_t uid, bool (*tidy)(void))
{
	for (int n = 1;; n++) {
		pid_t child = CHILD({
			char number[16];

			if (uid)
				become(uid);
			snprintf(number, sizeof(number), "%d", n);
			CHECK(put_text(FAIL_NTH, number));
			scenario();
			_exit(get_number(FAIL_NTH) ? NOT_REACHED : 0);
		});
		int status;

		CHECK(waitpid(child, &status, 0) == child);
		if ((status && WEXITSTATUS(status) != NOT_REACHED) || !tidy()) {
			printf("# at fault point %d\n", n);
			return -1;
		}
		if (status) {
			printf("# %d fault points\n", n - 1);
			return n - 1;
		}
	}
}

/* A copy can fail after the work is done, so nothing is known then of what a retry would do. */
#define RETRY(call)                                       \
	({                                                \
		long result_ = (call);                    \
		if (result_ == -EFAULT)                   \
			_exit(get_number(FAIL_NTH) != 0); \
		if (result_ < 0) {                        \
			CHECK(result_ == -ENOMEM);        \
			CHECK(!get_number(FAIL_NTH));     \
			result_ = (call);                 \
		}                                         \
		CHECK(result_ >= 0);                      \
		result_;                                  \
	})

/* Through the kernel and through the mapping, with slots and bulk on pages not yet touched. */
static void use_channels(void)
{
	static char message[9000] = "first", got[sizeof(message)];
	sluice_chan *mapped, *writer, *reader, *idle;
	struct sluice_case cases[5]; /* more than the module has room for on its stack */
	struct sluice_chan_stat stat;
	ssize_t result;

	RETRY(sluice_chan_create("failing", 64, sizeof(message), 0, &mapped));
	RETRY(sluice_chan_open("failing", SLUICE_CHAN_WRONLY, &writer));
	RETRY(sluice_chan_open("failing", SLUICE_CHAN_RDONLY, &reader));
	RETRY(sluice_chan_put(writer, message, sizeof(message), 0));
	for (int i = 0; i < 32; i++)
		RETRY(sluice_chan_put(mapped, &i, sizeof(i), 0));
	CHECK(RETRY(sluice_chan_take(reader, got, sizeof(got), 0)) == sizeof(got));
	CHECK(!memcmp(got, message, sizeof(got)));
	RETRY(sluice_chan_stat(reader, &stat));
	RETRY(sluice_chan_close(writer, "why"));
	for (int i = 0, n; i < 32; i++)
		CHECK(RETRY(sluice_chan_take(i < 30 ? mapped : reader, &n, sizeof(n), 0)) &&
		      n == i);

	RETRY(sluice_chan_create(NULL, 1, 8, 0, &idle));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		cases[i] = sluice_case_take(idle, got, 8);
	result = sluice_select(cases, ARRAY_SIZE(cases), 20 * MS);
	CHECK(result == -ETIMEDOUT || !get_number(FAIL_NTH));
}

static void use_kernel_tasks(void)
{
	static char memory[2][8192] = { "copied" };
	uint64_t promised = SLUICE_CHOSEN_ID, first = SLUICE_IN_BATCH(0), ids[3];
	struct sluice_task tasks[] = {
		{ .kind = SLUICE_TASK_NOP, .label = "first", .after = &promised, .nr_after = 1 },
		{ .kind = SLUICE_TASK_COPY,
		  .flags = SLUICE_TASK_PINNED,
		  .after = &first,
		  .nr_after = 1 },
		{ .kind = SLUICE_TASK_SLEEP, .id = promised, .delay = MS },
	};
	struct sluice_task_result results[2];
	struct sluice_task_entry entries[3];
	struct sluice_queue_stats stats;
	sluice_queue *queue;
	int buffer;

	RETRY(sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue));
	buffer = RETRY(sluice_queue_add_buffer(queue, memory, sizeof(memory)));
	tasks[1].copy = (typeof(tasks->copy)){ { buffer, sizeof(*memory) }, { buffer }, 100 };
	RETRY(sluice_queue_submit(queue, tasks, 2, ids));
	RETRY(sluice_queue_submit(queue, tasks + 2, 1, ids + 2));
	RETRY(sluice_queue_wait(queue, ids, 3, LONG));
	CHECK(!RETRY(sluice_queue_results(queue, ids, 2, results)) && !strcmp(memory[1], "copied"));
	CHECK(RETRY(sluice_queue_list(queue, 0, entries, 3)) == 3);
	RETRY(sluice_queue_stats(queue, &stats, NULL, 0));
	CHECK(stats.user_tasks == 3);
	CHECK(!RETRY(
		sluice_queue_run(queue, &(struct sluice_task){ SLUICE_TASK_NOP }, 1, NULL, LONG)));
}

static void use_commands(void)
{
	struct sluice_task task = { .command.argv = (char *[]){ "true", NULL } };
	struct sluice_attempt_outcome outcome = { .size = sizeof(outcome) };
	struct sluice_attempt *attempt;
	sluice_worker *worker;
	sluice_queue *queue;
	uint64_t id;

	RETRY(sluice_queue_open(0, &queue));
	RETRY(sluice_worker_submit(queue, &task, 1, SLUICE_WORKER_STREAMS, &id, &worker));
	close(RETRY(sluice_queue_watch(queue, &id, 1)));
	/* If its answer cannot be copied, the start has still happened. */
	if (sluice_attempt_begin(worker, 0, &attempt)) {
		CHECK(!get_number(FAIL_NTH));
		return;
	}
	CHECK(!strcmp(attempt->argv[0], "true"));
	CHECK(!sluice_attempt_end(attempt, &outcome) || !get_number(FAIL_NTH));
}

static void load(void)
{
	CHECK(load_module() || (!get_number(FAIL_NTH) && load_module()));
}

static bool forget_channel(void)
{
	return succeeds(CHILD(sluice_chan_unlink("failing"))) &&
	       EVENTUALLY(!get_number("/sys/module/sluice/refcnt"));
}

static bool alice_settles(void)
{
	return settles(ALICE);
}

FIXTURE(failing){};

FIXTURE_SETUP(failing)
{
	if (access(FAIL_NTH, F_OK))
		SKIP(return, "this kernel has no fault injection: use tools/vm --debug");
	aim_at_modules();
}

FIXTURE_TEARDOWN(failing)
{
	set_each("probability", "0");
}

TEST_F(failing, channels)
{
	EXPECT_GT(fail_each(use_channels, ALICE, forget_channel), 0);
	EXPECT_TRUE(reloads());
}

TEST_F(failing, kernel_tasks)
{
	EXPECT_GT(fail_each(use_kernel_tasks, ALICE, alice_settles), 0);
	EXPECT_TRUE(reloads());
}

TEST_F(failing, commands)
{
	EXPECT_GT(fail_each(use_commands, ALICE, alice_settles), 0);
	EXPECT_TRUE(reloads());
}

TEST_F(failing, loading)
{
	ASSERT_TRUE(unload_module());
	EXPECT_GT(fail_each(load, 0, unload_module), 0);
	EXPECT_TRUE(load_module());
}

/* This reaches what runs in a workqueue too, such as a repair. */
TEST_F(failing, at_random_under_random_commands)
{
	struct chaos_tally *tallies = shared(CHAOS_MAX_MOVES * sizeof(*tallies));

	set_each("probability", "3");
	EXPECT_TRUE(succeeds(CHILD(become(ALICE), chaos_run(1, 1000 * soak(), tallies))));
	set_each("probability", "0");
	EXPECT_TRUE(reloads());
}

TEST_HARNESS_MAIN
