// SPDX-License-Identifier: MIT
#include "runner.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <sluice.h>

#define SECOND 1000000000LL
#define GRACE (2 * SECOND)
#define CHILD_STACK (32 * 1024)
#define CLAIMED (-1) /* a guard's slot whose process is yet to come */

/* The signals that a child must reset. Known beforehand, they save it 64 system calls. */
static sigset_t altered;

/* The process groups that the guard kills, in memory that it shares. 0 is a free slot. */
static pid_t *guarded_groups;
static unsigned int nr_guarded;

static int64_t time_suspended;

/* What a child reads, and writes, of its suspended parent's memory. */
struct launch {
	const struct run_spec *spec;
	char **script_argv; /* room for the shell, the script and its arguments */
	const struct run *run;
	pid_t parent;
	int error;
};

/* A command's time does not run while it is suspended. */
static int64_t now(void)
{
	return sluice_now() - __atomic_load_n(&time_suspended, __ATOMIC_RELAXED);
}

static void signal_guarded(int signal)
{
	for (unsigned int i = 0; i < nr_guarded; i++)
		if (guarded_groups[i] > 0)
			kill(-guarded_groups[i], signal);
}

/* Not by SIGSTOP: where no shell could continue this process, the kernel discards SIGTSTP. */
void runner_suspend(void (*pass_on)(int signal))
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

static void suspend_guarded(int signal)
{
	int saved = errno;

	runner_suspend(signal_guarded);
	errno = saved;
}

/* The pipe ends once the parent is gone and each child has noted its group and executed. */
static _Noreturn void stand_guard(int lifeline)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "run-guard");
	dup2(lifeline, 0);
	closefrom(1);
	if (read(0, &byte, 1) == 0)
		signal_guarded(SIGKILL);
	_exit(0);
}

static int start_guard(unsigned int count)
{
	int lifeline[2], err;
	pid_t pid;

	guarded_groups = mmap(NULL, count * sizeof(pid_t), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (guarded_groups == MAP_FAILED || pipe2(lifeline, O_CLOEXEC))
		return -errno;
	nr_guarded = count;
	pid = fork();
	if (pid == 0)
		stand_guard(lifeline[0]);
	err = pid < 0 ? -errno : 0;
	close(lifeline[0]);
	return err;
}

int runner_init(unsigned int guarded)
{
	const struct sigaction suspend = { .sa_handler = suspend_guarded, .sa_flags = SA_RESTART };
	struct sigaction action;

	/* If it were ignored, the kernel would discard the commands' statuses. */
	if (!sigaction(SIGCHLD, NULL, &action) && action.sa_handler == SIG_IGN)
		signal(SIGCHLD, SIG_DFL);
	if (guarded && !sigaction(SIGTSTP, NULL, &action) && action.sa_handler == SIG_DFL)
		sigaction(SIGTSTP, &suspend, NULL);

	sigemptyset(&altered);
	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL &&
		    !(number == SIGHUP && action.sa_handler == SIG_IGN))
			sigaddset(&altered, number);
	return guarded ? start_guard(guarded) : 0;
}

static pid_t *claim_guard_slot(void)
{
	for (unsigned int i = 0; i < nr_guarded; i++)
		if (__sync_bool_compare_and_swap(&guarded_groups[i], 0, CLAIMED))
			return &guarded_groups[i];
	return NULL;
}

static const char *search_path(char *const *envp)
{
	for (; *envp; envp++)
		if (!strncmp(*envp, "PATH=", strlen("PATH=")))
			return *envp + strlen("PATH=");
	return _PATH_DEFPATH;
}

/* Returns only with an errno. As in a shell, a file of no known format is a script. */
static int exec_file(const struct launch *launch, char *file, char *const *envp)
{
	char *const *argv = launch->spec->argv;
	char **word = launch->script_argv;

	execve(file, argv, envp);
	if (errno != ENOEXEC)
		return errno;
	*word++ = (char *)_PATH_BSHELL;
	*word++ = file;
	do
		*word++ = *++argv;
	while (*argv);
	execve(_PATH_BSHELL, launch->script_argv, envp);
	return ENOEXEC;
}

/* execvpe() will not do, as it searches the caller's PATH and not the command's. */
static int exec_command(const struct launch *launch)
{
	char *const *envp = launch->spec->envp ?: environ;
	char *name = launch->spec->argv[0], file[PATH_MAX];
	const char *folder, *end;
	int verdict = ENOENT;

	if (!*name || strchr(name, '/'))
		return exec_file(launch, name, envp);
	for (folder = search_path(envp);; folder = end + 1) {
		int error = ENOENT;

		end = strchrnul(folder, ':');
		if (end - folder + strlen(name) + 2 <= sizeof(file)) {
			char *tail = mempcpy(file, folder, end - folder);

			stpcpy(stpcpy(tail, end > folder ? "/" : ""), name);
			error = exec_file(launch, file, envp);
		}
		/* A folder that may not be searched hides nothing that was meant. */
		if (error == EACCES && !access(file, F_OK))
			verdict = EACCES;
		else if (error != EACCES && error != ENOENT && error != ENOTDIR)
			return error;
		if (!*end)
			return verdict;
	}
}

static void report_exec_error(const char *name, int error)
{
	bool unknown = error == ENOENT && !strchr(name, '/');
	const char *cause = unknown ? "command not found" : strerrordesc_np(error);
	char shown[256] = "";
	struct iovec parts[] = {
		{ "sluice: ", 8 }, { shown, strnlen(name, sizeof(shown)) },
		{ ": ", 2 },	   { (char *)cause, strlen(cause) },
		{ "\n", 1 },
	};

	for (size_t i = 0; i < parts[1].iov_len; i++)
		shown[i] = (unsigned char)name[i] < ' ' ? '?' : name[i];
	(void)!writev(STDERR_FILENO, parts, sizeof(parts) / sizeof(*parts));
}

static bool leave_group(void)
{
	if (setpgid(0, 0))
		return false;
	/* Discard a Ctrl-Z that came for the old group, as its SIGCONT will not reach this one. */
	signal(SIGTSTP, SIG_IGN);
	signal(SIGTSTP, SIG_DFL);
	return true;
}

static int set_up_child(const struct launch *launch)
{
	const struct run_spec *spec = launch->spec;
	const struct run *run = launch->run;

	if ((!run->shares_terminal && !leave_group()) || prctl(PR_SET_PDEATHSIG, SIGKILL))
		return -errno;
	if (getppid() != launch->parent)
		return -ESRCH;
	if (run->guarded)
		*run->guarded = getpid();
	for (int fd = 0; fd < 3; fd++)
		if (spec->fds[fd] != fd && dup2(spec->fds[fd], fd) < 0)
			return -errno;
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&altered, number) == 1)
			signal(number, SIG_DFL);
	return spec->prepare ? spec->prepare(spec->arg) : 0;
}

/* Shares the parent's memory, so it starts with all signals blocked and allocates nothing. */
static int child(void *arg)
{
	struct launch *launch = arg;
	sigset_t none;
	int error;

	launch->error = set_up_child(launch);
	if (launch->error)
		return 125;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	error = exec_command(launch);
	report_exec_error(launch->spec->argv[0], error);
	return error == ENOENT ? 127 : 126;
}

static int spawn(struct run *run, struct launch *launch)
{
	_Alignas(16) char stack[CHILD_STACK];
	sigset_t all, old;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	run->pid = clone(child, stack + sizeof(stack),
			 CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD, launch, &run->pidfd);
	err = run->pid < 0 ? -errno : launch->error;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return err;
}

void runner_signal(const struct run *run, int signal)
{
	kill(run->shares_terminal ? run->pid : -run->pid, signal);
}

/* The leader's zombie keeps the group's number from reuse, so it goes last. */
static void reap(struct run *run)
{
	if (run->stopping)
		runner_signal(run, SIGKILL);
	if (run->guarded)
		__atomic_store_n(run->guarded, 0, __ATOMIC_RELAXED);
	if (run->pid < 0)
		return;
	while (waitpid(run->pid, &run->status, 0) < 0 && errno == EINTR)
		;
	close(run->pidfd);
	run->pid = -1;
}

static bool has_terminal(void)
{
	int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return terminal >= 0 && !close(terminal);
}

int runner_start(struct run *run, const struct run_spec *spec)
{
	struct launch launch = { .spec = spec, .run = run, .parent = getpid() };
	size_t words = 0;
	int err;

	while (spec->argv[words])
		words++;
	if (!words)
		return -EINVAL;
	launch.script_argv = calloc(words + 2, sizeof(char *));
	if (!launch.script_argv)
		return -ENOMEM;
	*run = (struct run){ .pid = -1, .guarded = claim_guard_slot() };
	run->shares_terminal = spec->may_use_terminal && has_terminal();
	if (spec->timeout > 0 && __builtin_add_overflow(now(), spec->timeout, &run->deadline))
		run->deadline = 0;

	err = nr_guarded && !run->guarded ? -EAGAIN : spawn(run, &launch);
	free(launch.script_argv);
	if (err)
		reap(run);
	return err;
}

void runner_stop(struct run *run, int signal)
{
	if (run->pid < 0)
		return;
	runner_signal(run, signal);
	runner_signal(run, SIGCONT);
	if (!run->stopping)
		run->deadline = now() + GRACE;
	run->stopping = true;
}

/* Acts on a deadline that has passed. Returns the time until the next, or NULL if there is none. */
static struct timespec *enforce_deadline(struct run *run, struct timespec *left)
{
	int64_t time;

	while (run->deadline) {
		time = run->deadline - now();
		if (time > 0) {
			*left = (struct timespec){ time / SECOND, time % SECOND };
			return left;
		}
		if (run->stopping) {
			runner_signal(run, SIGKILL);
			run->deadline = 0;
		} else {
			run->timed_out = true;
			runner_stop(run, SIGTERM);
		}
	}
	return NULL;
}

int runner_wait(struct run *run, struct pollfd *fds, unsigned int count)
{
	struct pollfd all[1 + RUNNER_MAX_POLL] = { { .fd = run->pidfd, .events = POLLIN } };
	struct timespec left;
	int ready;

	if (count > RUNNER_MAX_POLL)
		return -EINVAL;
	for (unsigned int i = 0; i < count; i++)
		all[1 + i] = fds[i];

	/* A caller that comes late must not time out a run that ended in time. */
	ready = run->deadline && !run->stopping ? poll(all, 1, 0) : 0;
	while (!ready)
		ready = ppoll(all, 1 + count, enforce_deadline(run, &left), NULL);
	if (ready < 0)
		return -errno;
	for (unsigned int i = 0; i < count; i++)
		fds[i].revents = all[1 + i].revents;
	if (!all[0].revents)
		return ready;
	reap(run);
	return 0;
}

struct ending runner_ending(int status)
{
	const char *name = sigabbrev_np(WTERMSIG(status));
	struct ending ending;

	if (!WIFSIGNALED(status))
		snprintf(ending.text, sizeof(ending.text), "exit %d", WEXITSTATUS(status));
	else if (name)
		snprintf(ending.text, sizeof(ending.text), "killed by SIG%s", name);
	else
		snprintf(ending.text, sizeof(ending.text), "killed by signal %d", WTERMSIG(status));
	return ending;
}
