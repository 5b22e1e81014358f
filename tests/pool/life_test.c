// SPDX-License-Identifier: MIT
/* A pool among processes, threads and limits, on one machine. */
#include <dirent.h>
#include <pthread.h>
#include <sys/stat.h>

#include "rig.h"

#define WORKER 2

/* The emulator and the sanitizers take ten to thirty times as long over the same work. */
static bool slow(void)
{
	return SANITIZED || getenv("SLUICE_VM");
}

static int64_t scaled(int64_t count)
{
	return (slow() ? count / 32 : count) * soak();
}

static sluice_pool *pool_of(unsigned int workers)
{
	sluice_pool *pool;

	CHECK(!sluice_pool_create(functions, 0, &pool) && sluice_pool_add(pool, workers) == WORKER);
	return pool;
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

/* The pages that the kernel holds for large values, whatever the pool says. */
static long heap_blocks(void)
{
	char path[32], target[64];
	struct stat status;

	for (int fd = 0; fd < 256; fd++) {
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		memset(target, 0, sizeof(target));
		if (readlink(path, target, sizeof(target) - 1) > 0 &&
		    strstr(target, "sluice-values") && !fstat(fd, &status))
			return status.st_blocks;
	}
	abort();
}

static void call_in_batches(sluice_pool *pool, int64_t count)
{
	for (int64_t done = 0; done < count; done += 50) {
		sluice_future *futures[50];

		for (int i = 0; i < 50; i++)
			futures[i] = i == 49 ? start(pool, WORKER + 1, "join",
						     FUTURES(futures[0], futures[1])) :
					       start(pool, WORKER, "echo", NUMBER(done + i));
		for (int i = 0; i < 50; i++)
			if (i % 7)
				sluice_future_free(futures[i]);
			else
				CHECK(finish(futures[i]) == done + i % 49);
	}
	for (int id = SLUICE_MASTER; id <= WORKER + 1; id++)
		CHECK(EVENTUALLY(ask(pool, id, "kept", NULL) == (id == SLUICE_MASTER)));
}

TEST(a_million_calls_leak_nothing)
{
	sluice_pool *pool = pool_of(2);
	int64_t before[WORKER + 2];

	call_in_batches(pool, 1000);
	for (int id = SLUICE_MASTER; id <= WORKER + 1; id++)
		before[id] = ask(pool, id, "heap_in_use", NULL);
	call_in_batches(pool, scaled(1000000));
	/* That is room for malloc's caches, and a tenth of a byte a call. */
	for (int id = SLUICE_MASTER; id <= WORKER + 1; id++)
		ASSERT_LT(ask(pool, id, "heap_in_use", NULL), before[id] + 100000);
	sluice_pool_destroy(pool, 0);
}

TEST(a_gibibyte_is_passed_and_then_given_back)
{
	int64_t size = (slow() ? 1 << 24 : 1 << 30) + 1;
	sluice_pool *pool = pool_of(2);
	sluice_future *made = start(pool, WORKER, "pattern", NUMBER(size));

	ASSERT_EQ(size, ask(pool, WORKER + 1, "measure", FUTURES(made)));
	ASSERT_EQ(size, sluice_future_fetch(made, NULL, LONG));
	ASSERT_EQ(0, sluice_pool_remove(pool, WORKER, 0));
	ASSERT_LT(heap_blocks() * 512, size + (1 << 20));
	ASSERT_GE(heap_blocks() * 512, size);
	sluice_future_free(made);
	ASSERT_TRUE(EVENTUALLY(heap_blocks() == 0));
	sluice_pool_destroy(pool, 0);
}

TEST(large_values_need_no_heap)
{
	sluice_pool *pool;
	sluice_future *made;

	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1 << 30, 1 << 30 }));
	pool = pool_of(2);
	made = start(pool, WORKER, "pattern", NUMBER(3000000));
	ASSERT_EQ(3000000, ask(pool, WORKER + 1, "measure", FUTURES(made)));
	ASSERT_EQ(0, stat_of(pool).shared_bytes);
	sluice_future_free(made);
	sluice_pool_destroy(pool, 0);
}

static void end_master(struct __test_metadata *_metadata, void (*end)(void))
{
	pid_t *pids = shared(2 * sizeof(pid_t));
	pid_t master = CHILD({
		sluice_pool *pool = pool_of(1);

		pids[0] = ask(pool, WORKER, "pid", NULL);
		pids[1] = ask(pool, WORKER, "parent", NULL);
		sluice_remote_do(pool, WORKER, "hang", NULL);
		end();
	});

	ASSERT_TRUE(EVENTUALLY(pids[1] && kill(pids[0], 0) && errno == ESRCH));
	slay(master);
	ASSERT_EQ(pids[1], waitpid(pids[1], NULL, 0));
}

static int test_is_over[2];

/* The child has copies of all the master's descriptors. */
static void die_leaving_a_child(void)
{
	if (!fork()) {
		close(test_is_over[1]);
		_exit(read(test_is_over[0], &(char){ 0 }, 1));
	}
	raise(SIGKILL);
}

static void become_another_program(void)
{
	execlp("sleep", "sleep", "100", NULL);
}

TEST(workers_end_with_their_master)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	ASSERT_EQ(0, pipe(test_is_over));
	end_master(_metadata, die_leaving_a_child);
	end_master(_metadata, become_another_program);
}

TEST(a_lost_forkserver_fails_everything)
{
	sluice_pool *pool = pool_of(1);
	pid_t forkserver = ask(pool, WORKER, "parent", NULL);
	sluice_future *stuck = start(pool, WORKER, "hang", NULL);

	ASSERT_EQ(0, kill(forkserver, SIGKILL));
	ASSERT_EQ(-EOWNERDEAD, finish(stuck));
	ASSERT_EQ(0, sluice_pool_workers(pool, NULL, 0));
	ASSERT_EQ(-EOWNERDEAD, sluice_pool_add(pool, 1));
	sluice_pool_destroy(pool, SLUICE_FOREVER);
}

TEST(a_pool_leaves_nothing_but_its_futures)
{
	int files, threads;

	sluice_pool_destroy(pool_of(1), 0);
	files = count_entries("/proc/self/fd");
	threads = count_entries("/proc/self/task");
	for (int i = 0; i < 5; i++) {
		sluice_pool *pool = pool_of(2);
		sluice_future *large = start(pool, WORKER, "pattern", NUMBER(100000));
		sluice_future *stuck = start(pool, WORKER, "hang", FUTURES(large));
		const void *value;

		ASSERT_EQ(100000, sluice_future_fetch(large, &value, LONG));
		sluice_pool_destroy(pool, i * MS);
		ASSERT_TRUE(is_pattern(value, 100000));
		ASSERT_EQ(-EOWNERDEAD, finish(stuck));
		sluice_future_free(large);
	}
	ASSERT_EQ(files, count_entries("/proc/self/fd"));
	ASSERT_TRUE(EVENTUALLY(count_entries("/proc/self/task") <= threads));
	ASSERT_EQ(-1, wait(NULL));
}

TEST(too_many_workers_is_an_error)
{
	sluice_pool *pool = pool_of(1);

	ASSERT_EQ(-EUSERS, sluice_pool_add(pool, SLUICE_MAX_WORKERS + 1));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 24, 24 }));
	ASSERT_EQ(-EMFILE, sluice_pool_add(pool, 24));
	ASSERT_EQ(1, sluice_pool_workers(pool, NULL, 0));
	ASSERT_EQ(5, ask(pool, SLUICE_ANY, "echo", NUMBER(5)));
	sluice_pool_destroy(pool, 0);
}

static sluice_future *common;

static void *call_many(void *pool)
{
	CHECK(sluice_future_fetch(common, NULL, LONG) == 100000);
	for (int64_t i = 0; i < scaled(3200); i++)
		CHECK(ask(pool, SLUICE_ANY, "echo", NUMBER((intptr_t)&i + i)) == (intptr_t)&i + i);
	return NULL;
}

static void *spawn_callers(void *pool)
{
	for (int i = 0; i < 8; i++)
		CHECK(!sluice_co_spawn(call_many, pool, NULL));
	return NULL;
}

TEST(threads_and_coroutines_share_a_pool)
{
	sluice_pool *pool = pool_of(2);
	pthread_t threads[4];

	common = start(pool, WORKER, "pattern", NUMBER(100000));
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, call_many, pool));
	ASSERT_EQ(0, sluice_co_run(2, spawn_callers, pool));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	sluice_future_free(common);
	sluice_pool_destroy(pool, 0);
}

/* What two workers of each of two pools draw, in a new process. */
static void draw_in_child(unsigned int seed, int64_t (*numbers)[3])
{
	CHECK(succeeds(CHILD({
		int64_t next;

		srandom(seed);
		next = random();
		srandom(seed);
		for (int i = 0; i < 4; i += 2) {
			sluice_pool *pool = pool_of(2);

			for (int j = 0; j < 2; j++)
				CHECK(sluice_remotecall_fetch(pool, WORKER + j, "draw", NULL,
							      numbers[i + j], 24, LONG) == 24);
			sluice_pool_destroy(pool, 0);
		}
		CHECK(random() == next);
	})));
}

TEST(each_worker_has_its_own_repeatable_random_numbers)
{
	int64_t(*numbers)[3] = shared(12 * sizeof(*numbers));

	draw_in_child(1, numbers);
	draw_in_child(2, numbers + 4);
	draw_in_child(1, numbers + 8);
	for (int i = 0; i < 8; i++)
		for (int j = 0; j < 3 * i; j++)
			ASSERT_NE(numbers[j / 3][j % 3], numbers[i][j % 3]);
	ASSERT_EQ(0, memcmp(numbers, numbers + 8, 4 * sizeof(*numbers)));
}

static void *draw_until_told(void *stop)
{
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
		random();
	return NULL;
}

TEST(a_thread_in_random_does_not_hang_the_workers)
{
	bool stop = false;
	pthread_t thread;

	if (SANITIZED)
		SKIP(return,
			   "a sanitizer does not let the child of a threaded process start threads");
	ASSERT_EQ(0, pthread_create(&thread, NULL, draw_until_told, &stop));
	for (int i = 0; i < 10; i++) {
		sluice_pool *pool = pool_of(1);

		ASSERT_EQ(24, sluice_remotecall_fetch(pool, WORKER, "draw", NULL, (char[24]){}, 24,
						      LONG));
		sluice_pool_destroy(pool, 0);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
}

/* The worker is stopped somewhere in its stream of large values, at times inside the heap. */
TEST(a_stopped_worker_holds_up_no_other)
{
	sluice_pool *pool = pool_of(2);
	pid_t busy = ask(pool, WORKER, "pid", NULL);

	ASSERT_EQ(0, sluice_remote_do(pool, WORKER, "make_values", NULL));
	for (int i = 0; i < (slow() ? 10 : 100); i++) {
		sluice_future *made;

		usleep(200);
		ASSERT_EQ(0, kill(busy, SIGSTOP));
		made = start(pool, WORKER + 1, "pattern", NUMBER(100000));
		ASSERT_EQ(100000, sluice_future_fetch(made, NULL, LONG));
		sluice_future_free(made);
		ASSERT_EQ(0, kill(busy, SIGCONT));
	}
	sluice_pool_destroy(pool, 0);
}

TEST(a_child_cannot_speak_for_its_parent)
{
	sluice_pool *pool = pool_of(1);
	sluice_future *made = start(pool, WORKER, "pattern", NUMBER(100000));

	ASSERT_TRUE(succeeds(CHILD({
		CHECK(ask(pool, WORKER, "echo", NULL) == -ECHILD && finish(made) == -ECHILD);
		sluice_pool_destroy(pool, 0);
		CHECK(ask(pool_of(1), WORKER, "echo", NUMBER(1)) == 1);
	})));
	ASSERT_EQ(100000, ask(pool, WORKER, "measure", FUTURES(made)));
	sluice_future_free(made);
	sluice_pool_destroy(pool, 0);
}

TEST_HARNESS_MAIN
