// SPDX-License-Identifier: MIT
#include "spawn.h"

#include <errno.h>
#include <limits.h>
#include <paths.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "compat.h"

#define CHILD_STACK (32 * 1024)

/* The signals that a child must reset. Known beforehand, they save it 64 system calls. */
static sigset_t altered;
static sigset_t child_mask;
static bool child_ignores_children;

/* Where the latest search of our own PATH ended. As in a shell, the next for that name starts there. */
static char found[PATH_MAX];

/* What a child reads, and writes, of its suspended parent's memory. */
struct launch {
	const struct run_spec *spec;
	char **script_argv; /* room for the shell, the script and its arguments */
	pid_t *group;
	pid_t parent;
	int error;
};

void spawn_init(const sigset_t *mask, bool ignore_children)
{
	struct sigaction action;

	sigemptyset(&child_mask);
	if (mask)
		child_mask = *mask;
	child_ignores_children = ignore_children;
	sigemptyset(&altered);
	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL &&
		    (action.sa_handler != SIG_IGN || (!mask && number != SIGHUP)))
			sigaddset(&altered, number);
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
	char *name = launch->spec->argv[0], scratch[PATH_MAX];
	char *file = launch->spec->envp ? scratch : found;
	const char *folder, *end;
	int verdict = ENOENT;

	if (!*name || strchr(name, '/'))
		return exec_file(launch, name, envp);
	if (file == found && !strcmp(basename(found), name))
		exec_file(launch, found, envp);
	for (folder = search_path(envp);; folder = end + 1) {
		int error = ENOENT;

		end = strchrnul(folder, ':');
		if (end - folder + strlen(name) + 2 <= PATH_MAX) {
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
	(void)!writev(STDERR_FILENO, parts, ARRAY_SIZE(parts));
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

	if ((launch->group && !leave_group()) || prctl(PR_SET_PDEATHSIG, SIGKILL))
		return -errno;
	if (getppid() != launch->parent)
		return -ESRCH;
	if (launch->group)
		*launch->group = getpid();
	for (int fd = 0; fd < 3; fd++)
		if (spec->fds[fd] != fd && dup2(spec->fds[fd], fd) < 0)
			return -errno;
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&altered, number) == 1)
			signal(number, SIG_DFL);
	if (child_ignores_children)
		signal(SIGCHLD, SIG_IGN);
	return spec->prepare ? spec->prepare(spec->arg) : 0;
}

/* Shares the parent's memory, so it starts with all signals blocked and allocates nothing. */
static int child(void *arg)
{
	struct launch *launch = arg;
	int error;

	launch->error = set_up_child(launch);
	if (launch->error)
		return EXIT_INTERNAL;
	sigprocmask(SIG_SETMASK, &child_mask, NULL);
	error = exec_command(launch);
	report_exec_error(launch->spec->argv[0], error);
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

pid_t spawn(const struct run_spec *spec, pid_t *group)
{
	struct launch launch = { .spec = spec, .group = group, .parent = getpid() };
	_Alignas(16) char stack[CHILD_STACK];
	sigset_t all, old;
	size_t words = 0;
	pid_t pid;

	while (spec->argv[words])
		words++;
	if (!words)
		return -EINVAL;
	launch.script_argv = calloc(words + 2, sizeof(char *));
	if (!launch.script_argv)
		return -ENOMEM;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	pid = clone(child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, &launch);
	if (pid < 0)
		launch.error = -errno;
	else if (launch.error)
		waitpid(pid, NULL, 0);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	free(launch.script_argv);
	return launch.error ?: pid;
}
