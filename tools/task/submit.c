// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "task.h"

enum {
	OPTION_RETRIES = 0x300
};

struct request {
	struct task_options options;
	struct kernel_options kernel;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;
	struct sluice_task *task = &request->options.task;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->options;
		state->child_inputs[1] = &request->kernel;
		return 0;
	case OPTION_RETRIES:
		task->retries = option_integer("--retries", arg, 0, SLUICE_MAX_RETRIES);
		return 0;
	case ARGP_KEY_ARG:
		if (!request->kernel.kind) {
			task->command.argv = &state->argv[state->next - 1];
			state->next = state->argc;
		} else if (request->kernel.amount || state->quoted) {
			die(EXIT_USAGE, "'%s' is one argument too many for a kernel task", arg);
		} else {
			request->kernel.amount = arg;
		}
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "retries", OPTION_RETRIES, "N", 0,
			  "after a failure, try up to N more times", 0 },
			{},
		},
	.parser = parse,
	.args_doc = "-- CMD...\n--kernel KIND [SIZE|T]",
	.doc = "Add a task to your queue, and print its id. A command runs as if it were typed here, "
	       "with no input, and its output is kept for 'sluice task fetch'.\v"
	       "Examples:\n"
	       "  sluice task submit --on 1 --timeout 5m -- sha256sum disk.img\n"
	       "  sluice task submit --on 0 --kernel walk 64M --chase",
	.children =
		(const struct argp_child[]){
			{ &task_options_argp, 0, NULL, 0 },
			{ &kernel_options_argp, 0,
			  "Kernel tasks, which work on scratch memory:", 1 },
			{},
		},
};

static void need_spool(sluice_queue *queue)
{
	char path[PATH_MAX];
	int err = sluice_queue_spool(queue, path, sizeof(path));

	if (err == -EPERM)
		die(EXIT_FAILURE, "%s is not yours alone; set SLUICE_SPOOL to a folder that is",
		    path);
	if (err)
		die_errno(EXIT_FAILURE, err, "cannot keep output in %s (SLUICE_SPOOL moves it)",
			  path);
}

static int run(int argc, char **argv)
{
	static struct request request;
	struct sluice_task *task = &request.options.task;
	sluice_queue *queue;
	uint64_t id;
	int err;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &request);
	if (request.kernel.kind)
		kernel_task_describe(&request.kernel, task);
	else if (!task->command.argv)
		die(EXIT_USAGE, "give a command after --, or --kernel; see --help");

	queue = open_queue(EXIT_FAILURE);
	err = kernel_task_equip(queue, task) ?: sluice_queue_submit(queue, task, 1, &id);
	if (err && task->kind == SLUICE_TASK_COMMAND)
		need_spool(queue);
	if (err)
		die_refused(queue, &request.options, err, false);

	err = task->kind == SLUICE_TASK_COMMAND ? sluice_queue_start_worker(queue, own_program()) :
						  0;
	if (err) {
		sluice_queue_cancel(queue, id);
		die_without_worker(EXIT_FAILURE, err);
	}
	printf("%" PRIu64 "\n", id);
	return EXIT_SUCCESS;
}

const struct command task_submit_command = { "submit", "add a task, and print its id", run };
