/* SPDX-License-Identifier: MIT */
/*
 * The one way to run a user's command: start it, capture its output, enforce its timeout, and stop
 * it together with everything that it started.
 *
 * The calling process becomes a subreaper, so whatever the command starts stays its descendant. A
 * process therefore supervises one command at a time, and must have no other children.
 */
#ifndef SLUICE_TOOLS_SUPERVISOR_H
#define SLUICE_TOOLS_SUPERVISOR_H

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SUPERVISOR_MAX_FDS 8
/* In place of a descriptor for standard output or error: a pipe, for supervisor_read(). */
#define RUN_CAPTURE (-1)

struct run_spec {
	char *const *argv;
	char *const *envp; /* NULL: the caller's. Its PATH finds argv[0] */
	int fds[3];	   /* its standard streams: each is its own number, or above 2 */
	int64_t timeout;   /* nanoseconds, or 0; supervisor_wait() enforces it */
	/* If the caller has a terminal, the command stays in its process group, to read there. */
	bool may_use_terminal;
	/* NULL, or runs in the child after vfork(), and stops it by returning a negative errno. */
	int (*prepare)(const void *arg);
	const void *arg;
};

struct run {
	pid_t pid;     /* and its process group, unless it @shares_terminal */
	int output[2]; /* the captured standard output and error; -1 once each has closed */
	bool shares_terminal;
	bool stopping; /* after a timeout, a stop signal or supervisor_stop() */
	bool timed_out;
	bool wanted_terminal; /* it may not, and was stopped for that */

	/* From RUN_ENDED on */
	bool ended;
	int status;	      /* as from waitpid() */
	int64_t cpu_time;     /* user and system nanoseconds of all processes that have ended */
	uint64_t peak_memory; /* resident bytes of the largest of them */

	/* private */
	bool reaped;  /* the command itself */
	bool alone;   /* no descendant is left */
	bool killing; /* the grace period is over */
	bool gave_up; /* on descendants that cannot be killed */
	bool exited;  /* only the @unread output stands before RUN_ENDED */
	bool hung_up[2];
	int write_ends[2];
	int unread[2]; /* of what was in the pipes when the command exited */
	int64_t deadline;
	unsigned int turn;
};

enum run_event {
	RUN_STDOUT, /* call supervisor_read() with this event */
	RUN_STDERR,
	RUN_READY,  /* one of the caller's descriptors is */
	RUN_IDLE,   /* the caller's deadline has passed */
	RUN_ENDED,  /* once: the command has exited, and all that it wrote has been read */
	RUN_CLOSED, /* after that: no process has the captured streams open */
};

/* For init: kill the command's group if this process is killed, and pass Ctrl-Z on to it. */
#define SUPERVISOR_GUARD 0x1U
/* For init: commands get the signal mask and the ignored signals that this process has now. */
#define SUPERVISOR_INHERIT_SIGNALS 0x2U

/*
 * Call once in each process that supervises, after setting up signals. Unless they inherit those,
 * commands get them as they are by default; only an ignored SIGHUP stays ignored. Each of
 * @stop_signals, which may be NULL, stops the command when this process gets it. They and SIGCHLD
 * are blocked here, and any other thread must block them too. Returns 0 or a negative errno.
 */
int supervisor_init(unsigned int flags, const sigset_t *stop_signals);

/*
 * Returns 0, or a negative errno if there is no child or prepare() failed. A program that cannot
 * be executed is a run like any other: as under a shell, it says why on its standard error and
 * exits with 127 or 126. The command is killed if the thread that started it ends.
 */
int supervisor_start(struct run *run, const struct run_spec *spec);

/*
 * Waits for the next event. It also watches @count (up to SUPERVISOR_MAX_FDS) of the caller's
 * @fds, and a @deadline on the clock of sluice_now(), which may be SLUICE_FOREVER.
 */
enum run_event supervisor_wait(struct run *run, struct pollfd *fds, unsigned int count,
			       int64_t deadline);

/* Returns how many bytes it read, which may be 0. @size must not be. */
size_t supervisor_read(struct run *run, enum run_event stream, void *buffer, size_t size);

static inline bool supervisor_output_is_open(const struct run *run)
{
	return run->output[RUN_STDOUT] >= 0 || run->output[RUN_STDERR] >= 0;
}

/* Gives up the captured streams before RUN_CLOSED. Whoever writes to them then gets SIGPIPE. */
void supervisor_close(struct run *run);

/*
 * Sends @signal to the command and all its descendants. supervisor_wait() sends SIGKILL two seconds
 * later, and gives RUN_ENDED when all are gone. A timeout does the same with SIGTERM.
 */
void supervisor_stop(struct run *run, int signal);

/*
 * After RUN_ENDED: whether processes that the command started still run. A stop of this process's
 * next command would end them too, so an unrelated command needs a new supervising process.
 */
bool supervisor_has_descendants(struct run *run);

/* For a handler of SIGTSTP: suspends this process, and has @pass_on do the same to its command. */
void supervisor_suspend(void (*pass_on)(int signal));

struct status_text {
	char text[32];
};

/* A status from waitpid() in words: "exit 3", or "killed by SIGSEGV". */
struct status_text describe_status(int status);

#endif
