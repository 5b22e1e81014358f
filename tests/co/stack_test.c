// SPDX-License-Identifier: MIT
/* Guards, and how many stacks there can be. */
#include <alloca.h>
#include <setjmp.h>
#include <sys/resource.h>

#include "helpers.h"

#define GUARD_INSTALL 102
#define MILLION 1000000L

static size_t frame_size;

static __attribute__((noinline)) void *descend(void *depth)
{
	volatile char *frame = alloca(frame_size);

	frame[0] = 1;
	if (depth)
		descend((char *)depth - 1);
	return (void *)(long)frame[0];
}

static void *descend_beside_another(void *depth)
{
	join(spawn(identity, 0));
	return (void *)join(spawn(descend, depth));
}

static void overflow(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	sluice_co_run(threads, descend_beside_another, (void *)MILLION);
}

static void expect_overflows(void)
{
	char text[1000];

	for (int i = 0; i < 4; i++) {
		int status;

		threads = 1 + i % 2;
		frame_size = i < 2 ? 100 : 50000;
		status = overhear(overflow, text, sizeof(text));
		CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
		CHECK(strstr(text, "stack overflow in a coroutine") && strstr(text, "256 KiB"));
	}
}

TEST(an_overflow_says_so)
{
	expect_overflows();
	if (forbid(SYS_madvise, GUARD_INSTALL, EINVAL))
		expect_overflows();
}

static sigjmp_buf recovery;

static void recover(int number)
{
	siglongjmp(recovery, 1);
}

static void *faulting(void *unused)
{
	volatile char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (!sigsetjmp(recovery, 1))
		*page = 1;
	return NULL;
}

static void fault_and_recover(void)
{
	signal(SIGSEGV, recover);
	CHECK(!sluice_co_run(1, faulting, NULL) && signal(SIGSEGV, SIG_DFL) == recover);
}

TEST(other_faults_go_to_the_program)
{
	char text[1000];

	EXPECT_EQ(0, overhear(fault_and_recover, text, sizeof(text)));
	EXPECT_STREQ("", text);
}

TEST(the_size_can_be_set)
{
	frame_size = 1000;
	EXPECT_EQ(0, sluice_co_run(1, descend_beside_another, (void *)(SANITIZED ? 180L : 230L)));
	EXPECT_EQ(-EINVAL, sluice_co_set_stack_size(4096));
	EXPECT_EQ(-EINVAL, sluice_co_set_stack_size(SIZE_MAX));
	EXPECT_EQ(0, sluice_co_set_stack_size((8 << 20) + 1));
	EXPECT_EQ(0, sluice_co_run(2, descend_beside_another, (void *)(SANITIZED ? 6000L : 7500L)));
}

/* The number after @label in a file of /proc. */
static long figure(const char *path, const char *label)
{
	FILE *file = fopen(path, "r");
	char line[256];
	long value = -1;

	CHECK(file);
	while (value < 0 && fgets(line, sizeof(line), file))
		if (!strncmp(line, label, strlen(label)))
			value = atol(line + strlen(label));
	fclose(file);
	return value;
}

static long bytes_in_use(void)
{
	return 1024 *
	       (figure("/proc/self/status", "RssAnon:") + figure("/proc/self/status", "VmPTE:"));
}

static long started, ended;

static void *lingering(void *chan)
{
	ADD(started, 1);
	CHECK(take(chan, SLUICE_FOREVER) == -EPIPE);
	ADD(ended, 1);
	return NULL;
}

/* Returns how many of @count could be spawned, once all of those wait. */
static long fill_up(sluice_chan *chan, long count)
{
	long spawned = 0;
	int error = 0;

	while (spawned < count && !(error = sluice_co_spawn(lingering, chan, NULL)))
		spawned++;
	CHECK(!error || error == -ENOMEM);
	while (LOAD(started) < spawned)
		sluice_co_sleep(MS);
	return spawned;
}

static void live_a_million(void)
{
	sluice_chan *chan = new_chan(1, 8);

	CHECK(fill_up(chan, MILLION) == MILLION);
	printf("# %ld bytes for each of a million\n", bytes_in_use() / MILLION);
	CHECK(bytes_in_use() < MILLION * 2 * getpagesize());
	sluice_chan_close(chan, NULL);
}

TEST(a_million_live_at_two_pages_each)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (SANITIZED)
		SKIP(return, "under a sanitizer each guard is a mapping");
	if (madvise(page, 1, GUARD_INSTALL) || !access(page, F_OK) || errno != EFAULT)
		SKIP(return, "no MADV_GUARD_INSTALL");
	if (figure("/proc/meminfo", "MemAvailable:") * 1024 < MILLION * 2 * getpagesize())
		SKIP(return, "too little free memory");
	EXPECT_EQ(0, sluice_co_run(2, call, live_a_million));
	EXPECT_EQ(MILLION, ended);
}

static void reach_the_limit(void)
{
	long mappings = figure("/proc/sys/vm/max_map_count", "");
	sluice_chan *chan = new_chan(1, 8);
	long spawned = fill_up(chan, MILLION);

	CHECK(spawned < mappings / 2 && spawned > mappings / 2 - 2000);
	/* The rest of the program can still map, and the refusal does not last. */
	shared(1);
	sluice_chan_close(chan, NULL);
	while (LOAD(ended) < spawned)
		sluice_co_sleep(MS);
	CHECK(join(spawn(identity, 1)) == 1);
}

static void run_to_the_limit(void)
{
	CHECK(!sluice_co_run(2, call, reach_the_limit));
}

TEST(with_older_guards_the_limit_is_a_clear_error)
{
	char text[1000];

	if (UNDER_TSAN)
		SKIP(return, "ThreadSanitizer allows fewer coroutines");
	if (figure("/proc/sys/vm/max_map_count", "") > 200000)
		SKIP(return, "vm.max_map_count has been raised");
	if (!forbid(SYS_madvise, GUARD_INSTALL, EINVAL))
		SKIP(return, "no seccomp");
	EXPECT_EQ(0, overhear(run_to_the_limit, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "raise vm.max_map_count"));
}

static void burst_twice(void)
{
	long before = bytes_in_use(), peak;

	for (int round = 0; round < 2; round++) {
		sluice_chan *chan = new_chan(1, 8);

		started = 0;
		CHECK(fill_up(chan, 5000) == 5000);
		peak = bytes_in_use();
		sluice_chan_close(chan, NULL);
		for (int i = 0; !round && bytes_in_use() - before > (peak - before) / 2; i++)
			CHECK(!sluice_co_sleep(50 * MS) && i < 400);
	}
}

TEST(memory_goes_back_after_a_burst)
{
	if (SANITIZED)
		SKIP(return, "a sanitizer keeps memory of its own");
	EXPECT_EQ(0, sluice_co_run(1, call, burst_twice));
}

TEST_HARNESS_MAIN
