/* SPDX-License-Identifier: MIT */
/* For tests in C: children, and waiting for what must happen. */
#ifndef SLUICE_TESTS_HELPERS_H
#define SLUICE_TESTS_HELPERS_H

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice.h>

#include "kselftest_harness.h"

/* The harness allows a test 30 s, too little for a soak. tests/run has a limit of its own. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 86400

/* tests/run raises it for a slower kernel. */
static int slowness;

__attribute__((constructor(200))) static void read_slowness(void)
{
	slowness = atoi(getenv("SLUICE_SLOWNESS") ?: "1");
}

#define MS 1000000LL
/* For what must happen: long enough for a busy emulator. */
#define LONG (20000 * MS * slowness)

/* An assertion for children and helpers, where the harness's do not work. */
#define CHECK(condition)                                                                  \
	do {                                                                              \
		if (!(condition)) {                                                       \
			fprintf(stderr, "# %s:%d: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                          \
		}                                                                         \
	} while (0)

/* Runs the statements in a child that ends with this process, and gives its pid. */
#define CHILD(...)                       \
	({                               \
		pid_t child_ = forked(); \
		if (!child_) {           \
			__VA_ARGS__;     \
			_exit(0);        \
		}                        \
		child_;                  \
	})

#define EVENTUALLY(condition)                                              \
	({                                                                 \
		int64_t end_ = sluice_now() + LONG;                        \
		bool held_;                                                \
		while (held_ = (condition), !held_ && sluice_now() < end_) \
			usleep(200);                                       \
		held_;                                                     \
	})

static inline pid_t forked(void)
{
	pid_t pid = fork();

	CHECK(pid >= 0);
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

static inline bool succeeds(pid_t pid)
{
	int status;

	return waitpid(pid, &status, 0) == pid && !status;
}

static inline void slay(pid_t pid)
{
	CHECK(!kill(pid, SIGKILL) && waitpid(pid, NULL, 0) == pid);
}

static inline char state_of(pid_t pid)
{
	char path[48], text[256] = "";
	int fd;

	/* Not /proc/PID/stat, which qemu-user makes up for the process itself. */
	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, pid);
	fd = open(path, O_RDONLY);
	CHECK(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strrchr(text, ')')[2];
}

/* Returns @pid once it sleeps. */
static inline pid_t asleep(pid_t pid)
{
	CHECK(EVENTUALLY(state_of(pid) == 'S'));
	return pid;
}

static inline void *shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static inline void confine_to_cpu(int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	CHECK(!sched_setaffinity(0, sizeof(set), &set));
}

static inline int soak(void)
{
	return atoi(getenv("SLUICE_SOAK") ?: "1");
}

#endif
