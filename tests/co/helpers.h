/* SPDX-License-Identifier: MIT */
/* Tests whose body is the first coroutine of a run. */
#ifndef SLUICE_TESTS_CO_HELPERS_H
#define SLUICE_TESTS_CO_HELPERS_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "chan/helpers.h"

/* The body runs once for each number of threads from @fewest to @most. */
#define CO_TEST_ON(name, fewest, most)                                           \
	static void name##_body(void);                                           \
	TEST(name)                                                               \
	{                                                                        \
		for (threads = fewest; threads <= most; threads++) {             \
			diary[0] = '\0';                                         \
			ASSERT_EQ(0, sluice_co_run(threads, call, name##_body)); \
		}                                                                \
	}                                                                        \
	static void name##_body(void)
#define CO_TEST(name) CO_TEST_ON(name, 1, 3)

/* Lets the other coroutines run, on whatever thread, until the condition holds. */
#define UNTIL(condition)                                          \
	for (int64_t end_ = sluice_now() + LONG; !(condition);) { \
		CHECK(sluice_now() < end_);                       \
		sluice_co_sleep(MS / 10);                         \
	}

/* Many coroutines. ThreadSanitizer takes each for a thread, and slows down with their square. */
#define THOUSANDS(n) ((n) * (UNDER_TSAN ? 30 : 1000))

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define ADD(variable, n) __atomic_add_fetch(&(variable), n, __ATOMIC_SEQ_CST)

static unsigned int threads __attribute__((unused));
/* What has happened, a letter an event. Only for one thread. */
static char diary[256];

static inline void note(long letter)
{
	diary[strlen(diary) + 1] = '\0';
	diary[strlen(diary)] = letter;
}

static inline void *noting(void *letter)
{
	note((long)letter);
	return letter;
}

static inline void *identity(void *arg)
{
	return arg;
}

static inline void *call(void *body)
{
	((void (*)(void))body)();
	return NULL;
}

#define spawn(fn, arg) spawn_with(fn, (void *)(long)(arg))
#define detach(fn, arg) CHECK(!sluice_co_spawn(fn, (void *)(long)(arg), NULL))

static inline sluice_co *spawn_with(sluice_co_fn *fn, void *arg)
{
	sluice_co *co;

	CHECK(!sluice_co_spawn(fn, arg, &co));
	return co;
}

/* Frees the handle, and returns the error or else the result. */
static inline long join(sluice_co *co)
{
	void *result;
	int error = sluice_co_fetch(co, &result, LONG);

	CHECK(sluice_co_done(co));
	sluice_co_free(co);
	return error ?: (long)result;
}

static inline void *taking(void *chan)
{
	return (void *)take(chan, SLUICE_FOREVER);
}

static inline void *sleeping(void *duration)
{
	return (void *)(long)sluice_co_sleep((long)duration);
}

/* Makes a system call fail, if its third argument is @third or that is -1. False under qemu-user. */
static inline bool forbid(int number, int third, int error)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JEQ, third, 0, third != -1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ ARRAY_SIZE(rules), rules });
}

/* Runs @body in a child. Returns its wait status, with its standard error in @text. */
static inline int overhear(void (*body)(void), char *text, size_t size)
{
	int errors = memfd_create("errors", 0), status;
	pid_t child = CHILD(dup2(errors, STDERR_FILENO); body(); exit(0));

	CHECK(waitpid(child, &status, 0) == child);
	memset(text, 0, size);
	CHECK(pread(errors, text, size - 1, 0) >= 0);
	close(errors);
	return status;
}

#endif
