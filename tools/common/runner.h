/* SPDX-License-Identifier: MIT */
/* The one way to run a user's command: no shell, its own process group, at the speed of vfork. */
#ifndef SLUICE_TOOLS_RUNNER_H
#define SLUICE_TOOLS_RUNNER_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define RUNNER_MAX_POLL 8

struct run_spec {
	char *const *argv;
	char *const *envp; /* NULL: the caller's. Its PATH finds argv[0] */
	int fds[3];	   /* its standard streams: each is its own number, or above 2 */
	int64_t timeout;   /* nanoseconds, or 0; runner_wait() enforces it */
	/*
	 * If the caller has a terminal, the command stays in the caller's group, so that it can read
	 * there. A stop then reaches only the command itself, and not its children.
	 */
	bool may_use_terminal;
	/* NULL, or runs in the child after vfork(), and stops it by returning a negative errno. */
	int (*prepare)(const void *arg);
	const void *arg;
};

struct run {
	pid_t pid;  /* and its process group, unless it @shares_terminal */
	int pidfd;  /* readable once it has ended */
	int status; /* as from waitpid(), once runner_wait() has returned 0 */
	bool shares_terminal;
	bool timed_out;
	bool stopping;
	int64_t deadline;
	pid_t *guarded;
};

/*
 * Call once before the first run, after setting up signals, which commands get as they were by
 * default; only an ignored SIGHUP stays ignored. A command dies with the thread that started it.
 * If @guarded is not 0, a small process stays behind that also kills the whole groups of that many
 * concurrent runs when this process ends, even by SIGKILL; and Ctrl-Z suspends them with this
 * process. Returns 0 or a negative errno.
 */
int runner_init(unsigned int guarded);

/*
 * Returns 0, or a negative errno if there is no child or prepare() failed. A program that cannot
 * be executed is a run like any other: as under a shell, it says why on its standard error and
 * exits with 127 or 126.
 */
int runner_start(struct run *run, const struct run_spec *spec);

/*
 * Waits until the run has ended, reaps it and returns 0; or until some of @count (up to
 * RUNNER_MAX_POLL) @fds are ready, and returns how many; or returns -EINTR. Call it until it gives 0.
 */
int runner_wait(struct run *run, struct pollfd *fds, unsigned int count);

/*
 * Sends @signal to the group. runner_wait() follows it with SIGKILL once the leader has ended or
 * two seconds have passed. A timeout does this with SIGTERM.
 */
void runner_stop(struct run *run, int signal);

/* Only sends @signal, to whom a stop would. */
void runner_signal(const struct run *run, int signal);

/* For a handler of SIGTSTP: suspends this process, and has @pass_on do the same to its commands. */
void runner_suspend(void (*pass_on)(int signal));

struct ending {
	char text[32];
};

/* A status from waitpid() in words: "exit 3", or "killed by SIGSEGV". */
struct ending runner_ending(int status);

#endif
