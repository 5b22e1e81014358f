// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "file.h"
#include "task.h"
#include "worker.h"

enum {
	OPTION_RETRIES = 0x300,
	OPTION_BACKOFF,
	OPTION_FILE
};

struct request {
	struct task_options options;
	struct kernel_options kernel;
	const char *file;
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
	case OPTION_BACKOFF:
		request->options.command.backoff = option_time("--backoff", arg);
		return 0;
	case OPTION_FILE:
		if (request->file)
			die(EXIT_USAGE, "give --file only once");
		request->file = arg;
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
			{ "backoff", OPTION_BACKOFF, "T", 0,
			  "wait T before the first retry, and twice as long before each next", 0 },
			{ "file", OPTION_FILE, "FILE", 0,
			  "submit a command for each line, or for each object of JSON Lines, all or none; - is standard input",
			  0 },
			{},
		},
	.parser = parse,
	.args_doc = "-- CMD...\n--file FILE\n--kernel KIND [SIZE|T]",
	.doc = "Add a task to your queue, and print its id. A command runs as if it were typed here, "
	       "with no input, and its output is kept for 'sluice task fetch'.\v"
	       "Examples:\n"
	       "  sluice task submit --on 1 --timeout 5m -- sha256sum disk.img\n"
	       "  printf 'gzip %s\\n' *.log | sluice task submit --file -\n"
	       "  sluice task submit --on 0 --kernel walk 64M --chase",
	.children =
		(const struct argp_child[]){
			{ &task_options_argp, 0, NULL, 0 },
			{ &kernel_options_argp, 0,
			  "Kernel tasks, which work on scratch memory:", 1 },
			{},
		},
};

/* A kernel task may use the CPUs that its submitter may. */
static void describe_kernel_task(sluice_queue *queue, struct request *request)
{
	struct task_options *options = &request->options;
	int err = kernel_task_equip(queue, &options->task);

	if (!err && options->command.cpus &&
	    (!cpu_list_is_allowed(&options->cpus) ||
	     sched_setaffinity(0, sizeof(options->cpus.set), options->cpus.set)))
		err = -ENXIO;
	if (err)
		die_refused(queue, &options->task, 1, err, false);
}

static int submit_one(struct request *request)
{
	sluice_queue *queue = open_queue(EXIT_FAILURE);
	uint64_t id;

	if (request->kernel.kind)
		describe_kernel_task(queue, request);
	worker_detach(submit_or_die(queue, &request->options.task, 1, 0, &id), queue);
	printf("%" PRIu64 "\n", id);
	return EXIT_SUCCESS;
}

static void read_file(const char *path, const struct sluice_task *defaults, struct task_file *file)
{
	bool is_stdin = !strcmp(path, "-");
	FILE *input = is_stdin ? stdin : fopen(path, "re");
	char *error;

	if (!input)
		die_errno(EXIT_USAGE, errno, "cannot open %s", path);
	error = task_file_read(input, defaults, file);
	if (error)
		die(EXIT_USAGE, "%s: %s; nothing was submitted", is_stdin ? "standard input" : path,
		    error);
	if (!is_stdin)
		fclose(input);
}

/* The ids are printed in the order of the file's lines. */
static int submit_file(const struct request *request)
{
	struct task_file file;
	sluice_worker *worker;
	sluice_queue *queue;
	uint64_t *ids, *by_line;
	size_t count;

	read_file(request->file, &request->options.task, &file);
	queue = open_queue(EXIT_FAILURE);
	count = file.count;
	if (!count)
		return EXIT_SUCCESS;
	ids = must(calloc(count, sizeof(*ids)));
	by_line = must(calloc(count, sizeof(*by_line)));
	worker = submit_or_die(queue, file.tasks, count, 0, ids);
	for (size_t i = 0; i < count; i++)
		by_line[i] = ids[file.index_of[i]];
	free(ids);
	task_file_free(&file);
	worker_detach(worker, queue);
	for (size_t i = 0; i < count; i++)
		printf("%" PRIu64 "\n", by_line[i]);
	free(by_line);
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	static struct request request;
	struct task_options *options = &request.options;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &request);
	if (!!options->task.command.argv + !!request.file + !!request.kernel.kind != 1)
		die(EXIT_USAGE, "give a command after --, or --file, or --kernel; see --help");
	if (options->command.backoff && !options->task.retries && !request.file)
		die(EXIT_USAGE, "--backoff needs --retries");
	if (!request.kernel.kind)
		task_options_for_command(options);
	else if (options->command.slots || options->command.backoff)
		die(EXIT_USAGE, "--slots and --backoff are not for a kernel task");
	else
		kernel_task_describe(&request.kernel, &options->task);
	return request.file ? submit_file(&request) : submit_one(&request);
}

const struct command task_submit_command = { "submit", "add a task, and print its id", run };
