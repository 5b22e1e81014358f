// SPDX-License-Identifier: MIT
/* `sluice run`: this process is its command's worker, and gives it its own standard streams. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/supervisor.h"
#include "task.h"
#include "worker.h"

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

/* 0 if the command has not started, and -1 if it has ended. It makes only system calls. */
static pid_t command_pid(void)
{
	struct sluice_task_result result;

	/* A command that is starting has its pid in a moment. */
	for (int tries = 0; tries < 1000; tries++) {
		if (sluice_queue_results(queue, &id, 1, &result) < 0 ||
		    result.state > SLUICE_TASK_RUNNING)
			return -1;
		if (result.state != SLUICE_TASK_RUNNING || result.pid)
			break;
		poll(NULL, 0, 1);
	}
	return result.pid;
}

/* With a terminal the command is in this process group, and otherwise it leads its own. */
static void signal_command(int number)
{
	pid_t pid = command_pid();

	if (pid > 0)
		kill(getpgid(pid) == pid ? -pid : pid, number);
}

static void pass_on(int number, siginfo_t *info, void *context)
{
	int saved = errno;
	pid_t pid = command_pid();

	if (number == SIGTSTP) {
		supervisor_suspend(signal_command);
	} else if (!pid) {
		/* This process ends, which cancels the task. */
		signal(number, SIG_DFL);
		raise(number);
	} else if (info->si_code != SI_KERNEL || number == SIGHUP || getpgid(pid) != getpgrp()) {
		/* Otherwise the terminal has sent it to the command too. */
		signal_command(number);
	}
	errno = saved;
}

static void pass_on_signals(void)
{
	static const int numbers[] = {
		SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGTSTP
	};
	struct sigaction action = { .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO }, old;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (!sigaction(numbers[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
}

static int run(int argc, char **argv)
{
	static struct task_options options;
	struct sluice_task_result result;
	sluice_worker *worker;
	int err;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
	task_options_for_command(&options);
	options.task.flags |= SLUICE_TASK_BOUND;
	queue = open_queue(EXIT_INTERNAL);
	worker = submit_or_die(queue, &options.task, 1, SLUICE_WORKER_STREAMS, &id);
	pass_on_signals();
	err = worker_serve(worker) ?: sluice_queue_results(queue, &id, 1, &result);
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
