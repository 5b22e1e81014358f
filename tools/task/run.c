// SPDX-License-Identifier: MIT
/* `sluice run`: a worker runs the command on this process's own standard streams. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/runner.h"
#include "task.h"

static sluice_queue *queue;
static uint64_t id;

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct task_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = options;
		return 0;
	case ARGP_KEY_ARG:
		options->task.command.argv = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	case ARGP_KEY_NO_ARGS:
		die(EXIT_USAGE, "give a command after --; see --help");
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.parser = parse,
	.args_doc = "-- CMD...",
	.doc = "Run a command through your queue, with this input and output, and exit with its "
	       "status. Ctrl-C and Ctrl-Z reach the command.\v"
	       "Example:\n  sluice run --on 1 -- make check",
	.children = (const struct argp_child[]){ { &task_options_argp, 0, NULL, 0 }, {} },
};

/* 0 if the command has no process yet, and -1 if it has ended. It makes only system calls. */
static pid_t command_group(void)
{
	struct sluice_task_result result;

	if (sluice_queue_results(queue, &id, 1, &result) < 0 || result.state != SLUICE_TASK_RUNNING)
		return -1;
	return result.pid;
}

static void signal_command(int number)
{
	pid_t group = command_group();

	if (group > 0)
		kill(-group, number);
}

static void pass_on(int number)
{
	int saved = errno;

	if (number == SIGTSTP) {
		runner_suspend(signal_command);
	} else if (command_group()) {
		signal_command(number);
	} else {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved;
}

/* Until now, such a signal ends this process, and that cancels the task. */
static void pass_on_signals(void)
{
	static const int numbers[] = {
		SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGTSTP
	};
	struct sigaction action = { .sa_handler = pass_on }, old;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (!sigaction(numbers[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
}

/* Job control does not reach the command, so in the background it would steal the shell's input. */
static int choose_input(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);

	if (foreground < 0 || foreground == getpgrp())
		return STDIN_FILENO;
	return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int run(int argc, char **argv)
{
	static struct task_options options;
	struct sluice_task_result result;
	int err;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
	queue = open_queue(EXIT_INTERNAL);
	err = sluice_queue_stream(queue, &options.task,
				  (int[]){ choose_input(), STDOUT_FILENO, STDERR_FILENO },
				  own_program(), &id);
	if (err && !id)
		die_refused(queue, &options, err, true);
	if (err)
		die_without_worker(EXIT_INTERNAL, err);

	pass_on_signals();
	while ((err = sluice_queue_wait(queue, &id, 1, SLUICE_FOREVER)) == -EINTR)
		;
	err = err ?: sluice_queue_results(queue, &id, 1, &result);
	if (err < 0)
		die_errno(EXIT_INTERNAL, err, "cannot get the command's status");
	/* A shell ends a loop at Ctrl-C only if its child died of that. */
	if (result.reason == SLUICE_REASON_SIGNAL && result.code == SIGINT) {
		signal(SIGINT, SIG_DFL);
		raise(SIGINT);
	}
	return pass_on_status(&result);
}

const struct command run_command = { "run", "run a command through the queue", run };
