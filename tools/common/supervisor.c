// SPDX-License-Identifier: MIT
#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice.h>

#include "compat.h"
#include "descendants.h"
#include "spawn.h"

#define SECOND 1000000000LL
#define GRACE_PERIOD (2 * SECOND)
#define GUARD_STACK (32 * 1024)

/* What supervisor_wait() polls, after the two captured streams. */
enum {
	SIGNALS = 2,
	NR_OWN_FDS
};

static int signals = -1; /* a signalfd */
static pid_t guard;
/* The running command's process group, or 0. With a guard, it is in memory that they share. */
static pid_t *group = &(pid_t){ 0 };
static int64_t time_suspended;

/* A command's time does not run while it is suspended. */
static int64_t run_clock(void)
{
	return sluice_now() - __atomic_load_n(&time_suspended, __ATOMIC_RELAXED);
}

static void signal_group(int signal)
{
	pid_t number = __atomic_load_n(group, __ATOMIC_RELAXED);

	if (number)
		kill(-number, signal);
}

/* Not by SIGSTOP: where no shell could continue this process, the kernel discards SIGTSTP. */
void supervisor_suspend(void (*pass_on)(int signal))
{
	struct sigaction handler;
	int64_t start = sluice_now();
	sigset_t stop, old;

	pass_on(SIGTSTP);
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &handler);
	raise(SIGTSTP);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, &old);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	sigaction(SIGTSTP, &handler, NULL);
	pass_on(SIGCONT);
	__atomic_add_fetch(&time_suspended, sluice_now() - start, __ATOMIC_RELAXED);
}

static void on_ctrl_z(int signal)
{
	int saved = errno;

	supervisor_suspend(signal_group);
	errno = saved;
}

/* The pipe ends once the supervisor is gone, and its child has noted its group and executed. */
static int guard_main(void *pipe_ends)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "run-guard");
	dup2(((int *)pipe_ends)[0], 0);
	closefrom(1);
	if (read(0, &byte, 1) == 0)
		signal_group(SIGKILL);
	_exit(0);
}

static int start_guard(void)
{
	const struct sigaction suspend = { .sa_handler = on_ctrl_z, .sa_flags = SA_RESTART };
	pid_t *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	_Alignas(16) char stack[GUARD_STACK];
	struct sigaction action;
	int ends[2], error;

	if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC))
		return -errno;
	group = shared;
	/* A child with no exit signal is hidden from wait4(), where it would pass for a daemon. */
	guard = clone(guard_main, stack + sizeof(stack), 0, ends);
	error = guard < 0 ? -errno : 0;
	close(ends[0]);
	if (!sigaction(SIGTSTP, NULL, &action) && action.sa_handler == SIG_DFL)
		sigaction(SIGTSTP, &suspend, NULL);
	return error;
}

int supervisor_init(unsigned int flags, const sigset_t *stop_signals)
{
	bool inherit = flags & SUPERVISOR_INHERIT_SIGNALS;
	struct sigaction on_child;
	sigset_t set, mask;
	int error;

	sigemptyset(&set);
	if (stop_signals)
		set = *stop_signals;
	sigaddset(&set, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &set, &mask);
	/* If it were ignored, the kernel would discard the commands' statuses. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &on_child);
	signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1))
		return -errno;
	error = flags & SUPERVISOR_GUARD ? start_guard() : 0;
	spawn_init(inherit ? &mask : NULL, inherit && on_child.sa_handler == SIG_IGN);
	return error;
}

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static void close_pair(int fds[2])
{
	close_fd(&fds[0]);
	close_fd(&fds[1]);
}

void supervisor_close(struct run *run)
{
	close_pair(run->output);
	run->unread[RUN_STDOUT] = run->unread[RUN_STDERR] = 0;
}

/* The write ends stay open here too, so that the command's exit wakes us once and not thrice. */
static int open_pipes(struct run *run, int fds[2])
{
	for (int stream = RUN_STDOUT; stream <= RUN_STDERR; stream++) {
		int ends[2];

		if (fds[stream] != RUN_CAPTURE)
			continue;
		if (pipe2(ends, O_CLOEXEC))
			return -errno;
		run->output[stream] = ends[0];
		run->write_ends[stream] = fds[stream] = ends[1];
	}
	return 0;
}

static bool has_terminal(void)
{
	int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return terminal >= 0 && !close(terminal);
}

int supervisor_start(struct run *run, const struct run_spec *spec)
{
	struct run_spec piped = *spec;

	*run = (struct run){ .output = { -1, -1 }, .write_ends = { -1, -1 } };
	run->shares_terminal = spec->may_use_terminal && has_terminal();
	if (spec->timeout > 0 && __builtin_add_overflow(run_clock(), spec->timeout, &run->deadline))
		run->deadline = 0;
	run->pid = open_pipes(run, piped.fds + STDOUT_FILENO) ?:
			   spawn(&piped, run->shares_terminal ? NULL : group);
	if (run->pid > 0)
		return 0;
	*group = 0;
	close_pair(run->write_ends);
	supervisor_close(run);
	return run->pid;
}

/* The command's group is signalled as one, which a fork cannot escape and which needs no /proc. */
static void signal_all(const struct run *run, int signal)
{
	bool reached = signal_descendants(signal, guard, *group);

	if (*group)
		signal_group(signal);
	else if (!reached && !run->reaped)
		kill(run->pid, signal);
}

void supervisor_stop(struct run *run, int signal)
{
	signal_all(run, signal);
	signal_all(run, SIGCONT);
	if (!run->stopping)
		run->deadline = run_clock() + GRACE_PERIOD;
	run->stopping = true;
}

static int64_t nanoseconds(struct timeval time)
{
	return time.tv_sec * SECOND + time.tv_usec * 1000;
}

/* Outside the terminal's process group, a command that uses the terminal would wait for ever. */
static void check_suspended(struct run *run, pid_t pid, int signal)
{
	if (pid != run->pid || run->shares_terminal || run->stopping ||
	    (signal != SIGTTIN && signal != SIGTTOU))
		return;
	run->wanted_terminal = true;
	supervisor_stop(run, SIGTERM);
}

/* Reaps the command if it has exited, and any orphan of its that has. */
static void reap(struct run *run)
{
	struct rusage usage;
	int status;
	pid_t pid;

	while ((pid = wait4(-1, &status, WNOHANG | WUNTRACED, &usage)) > 0) {
		if (WIFSTOPPED(status)) {
			check_suspended(run, pid, WSTOPSIG(status));
			continue;
		}
		run->cpu_time += nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
		run->peak_memory = MAX(run->peak_memory, (uint64_t)usage.ru_maxrss * 1024);
		if (pid == run->pid && !run->reaped) {
			run->reaped = true;
			run->status = status;
		}
	}
	run->alone = pid < 0;
}

bool supervisor_has_descendants(struct run *run)
{
	if (!run->alone)
		reap(run);
	return !run->alone;
}

/* Each death is a reason to look again, for a child that was forked during the last look. */
static void kill_all(struct run *run)
{
	run->killing = true;
	run->deadline = 0;
	signal_all(run, SIGKILL);
	/* What we may not kill, such as a command of sudo, is not waited for. */
	run->gave_up = run->reaped && !signal_descendants(SIGKILL, guard, 0);
}

static void take_signals(struct run *run)
{
	struct signalfd_siginfo infos[4];
	ssize_t got = read(signals, infos, sizeof(infos));

	reap(run);
	/* Ctrl-C may come from the terminal and again from a parent, but the command gets it once. */
	for (ssize_t i = 0; i < got / (ssize_t)sizeof(*infos); i++)
		if (infos[i].ssi_signo != SIGCHLD && !run->stopping)
			supervisor_stop(run, (int)infos[i].ssi_signo);
	if (run->killing && !run->alone)
		kill_all(run);
}

static void enforce_deadline(struct run *run)
{
	if (!run->deadline || run_clock() < run->deadline)
		return;
	/* A caller that comes late must not time out a command that has ended. */
	reap(run);
	if (run_clock() < run->deadline)
		return;
	if (run->stopping) {
		kill_all(run);
	} else if (run->reaped) {
		run->deadline = 0;
	} else {
		run->timed_out = true;
		supervisor_stop(run, SIGTERM);
	}
}

/* All that the command wrote is in the pipes by now. What comes after it is its children's. */
static void note_exit(struct run *run)
{
	struct pollfd pipes[2] = { { run->output[0], POLLIN, 0 }, { run->output[1], POLLIN, 0 } };

	run->exited = true;
	run->deadline = 0;
	__atomic_store_n(group, 0, __ATOMIC_RELAXED);
	close_pair(run->write_ends);
	poll(pipes, 2, 0);
	for (int stream = RUN_STDOUT; stream <= RUN_STDERR; stream++)
		if (pipes[stream].revents & POLLIN)
			ioctl(run->output[stream], FIONREAD, &run->unread[stream]);
		else if (pipes[stream].revents)
			close_fd(&run->output[stream]);
	run->hung_up[0] = pipes[0].revents & POLLHUP;
	run->hung_up[1] = pipes[1].revents & POLLHUP;
}

size_t supervisor_read(struct run *run, enum run_event stream, void *buffer, size_t size)
{
	ssize_t got = read(run->output[stream], buffer, size);

	run->unread[stream] = got > 0 ? MAX(run->unread[stream] - (int)got, 0) : 0;
	if (got <= 0 || (run->hung_up[stream] && !run->unread[stream]))
		close_fd(&run->output[stream]);
	return MAX(got, 0);
}

/* Returns whether there is an event that needs no waiting. */
static bool next_event(struct run *run, enum run_event *event)
{
	if (!run->exited && run->reaped && (!run->stopping || run->alone || run->gave_up))
		note_exit(run);
	if (!run->exited)
		return false;
	if (run->unread[RUN_STDOUT] || run->unread[RUN_STDERR]) {
		*event = run->unread[RUN_STDOUT] ? RUN_STDOUT : RUN_STDERR;
		return true;
	}
	*event = run->ended ? RUN_CLOSED : RUN_ENDED;
	run->ended = true;
	return *event == RUN_ENDED || !supervisor_output_is_open(run);
}

static struct timespec *time_left(const struct run *run, int64_t deadline, struct timespec *room)
{
	int64_t left = deadline == SLUICE_FOREVER ? INT64_MAX : deadline - sluice_now();

	if (run->deadline)
		left = MIN(left, run->deadline - run_clock());
	*room = (struct timespec){ MAX(left, 0) / SECOND, MAX(left, 0) % SECOND };
	return left == INT64_MAX ? NULL : room;
}

/* The streams take turns, so that a flood on one holds up neither the other nor the caller. */
static bool ready_event(struct run *run, const struct pollfd *all, unsigned int count,
			enum run_event *event)
{
	bool ready[] = { all[RUN_STDOUT].revents, all[RUN_STDERR].revents, [RUN_READY] = false };

	for (unsigned int i = 0; i < count; i++)
		ready[RUN_READY] |= !!all[NR_OWN_FDS + i].revents;
	for (int tries = 0; tries <= RUN_READY; tries++) {
		*event = run->turn++ % (RUN_READY + 1);
		if (ready[*event])
			return true;
	}
	return false;
}

enum run_event supervisor_wait(struct run *run, struct pollfd *fds, unsigned int count,
			       int64_t deadline)
{
	struct pollfd all[NR_OWN_FDS + SUPERVISOR_MAX_FDS] = {
		{ run->output[RUN_STDOUT], POLLIN, 0 },
		{ run->output[RUN_STDERR], POLLIN, 0 },
		[SIGNALS] = { signals, POLLIN, 0 },
	};
	enum run_event event;
	struct timespec left;

	for (unsigned int i = 0; i < count; i++)
		all[NR_OWN_FDS + i] = fds[i];
	while (!next_event(run, &event)) {
		if (ppoll(all, NR_OWN_FDS + count, time_left(run, deadline, &left), NULL) < 0)
			continue;
		for (unsigned int i = 0; i < count; i++)
			fds[i].revents = all[NR_OWN_FDS + i].revents;
		if (all[SIGNALS].revents)
			take_signals(run);
		enforce_deadline(run);
		if (all[SIGNALS].revents && next_event(run, &event))
			break;
		if (deadline != SLUICE_FOREVER && sluice_now() >= deadline)
			return RUN_IDLE;
		if (ready_event(run, all, count, &event))
			break;
	}
	return event;
}

struct status_text describe_status(int status)
{
	const char *name = sigabbrev_np(WTERMSIG(status));
	struct status_text words;

	if (!WIFSIGNALED(status))
		snprintf(words.text, sizeof(words.text), "exit %d", WEXITSTATUS(status));
	else if (name)
		snprintf(words.text, sizeof(words.text), "killed by SIG%s", name);
	else
		snprintf(words.text, sizeof(words.text), "killed by signal %d", WTERMSIG(status));
	return words;
}
