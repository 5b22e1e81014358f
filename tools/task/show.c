// SPDX-License-Identifier: MIT
/* `task show`. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/output.h"
#include "task.h"

struct request {
	uint64_t id;
	sluice_queue *queue;
	bool found;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;

	if (key == ARGP_KEY_ARG && !request->id)
		request->id = option_integer("ID", arg, 1, INT64_MAX);
	else if (key == ARGP_KEY_ARG || key == ARGP_KEY_NO_ARGS)
		die(EXIT_USAGE, "give one task's id; see --help");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.parser = parse,
	.args_doc = "ID",
	.doc = "Show all that is known of a task: its whole command, folder, times and use of CPU "
	       "and memory, or what it waits for.\vExample:\n  sluice task show 7",
	.children = json_option,
};

/* Frees @text, and prints nothing if it is NULL. */
static void field(const char *name, char *text)
{
	char *printable = text ? text_printable(text) : NULL;

	if (printable)
		printf("%-13s%s\n", name, printable);
	free(printable);
	free(text);
}

static char *time_of_day(int64_t nanoseconds)
{
	time_t seconds = nanoseconds / 1000000000;
	struct tm local;
	char text[64];

	if (!nanoseconds || !localtime_r(&seconds, &local) ||
	    !strftime(text, sizeof(text), "%F %T %z", &local))
		return NULL;
	return must_format("%s", text);
}

static char *duration(int64_t nanoseconds)
{
	return nanoseconds > 0 ? must_format("%s", format_time((double)nanoseconds / 1e9).text) :
				 NULL;
}

static const struct sluice_command_options *options_of(const struct sluice_task *task)
{
	return task && task->flags & SLUICE_TASK_OPTIONS ? task->command.options : NULL;
}

static void show_dependencies(sluice_queue *queue, const struct sluice_task *task)
{
	for (size_t i = 0; i < task->nr_after; i++) {
		struct sluice_task_result result;
		int ret = sluice_queue_results(queue, &task->after[i], 1, &result);

		field(i ? "" : "After:",
		      must_format("task %" PRIu64 " (%s)", task->after[i],
				  ret < 0 ? "cleared" : state_names[result.state]));
	}
}

static void show_settings(sluice_queue *queue, const struct sluice_task *task)
{
	const struct sluice_command_options *options = options_of(task);

	if (options) {
		field("Command:", shell_words(task->command.argv));
		field("Folder:",
		      must_format("%s", *options->folder ? options->folder : "(deleted)"));
		field("Slots:", options->slots > 1 ? must_format("%u", options->slots) : NULL);
		field("Backoff:", duration(options->backoff));
	}
	field("On:", cpu_list_of(task));
	field("Delay:", duration(task->delay));
	field("Timeout:", duration(task->timeout));
	show_dependencies(queue, task);
}

static void show_progress(const struct sluice_task_info *info)
{
	const struct sluice_task_result *result = &info->entry.result;
	bool running = result->state == SLUICE_TASK_RUNNING;
	uint64_t end = running ? (uint64_t)sluice_now() : result->ended;

	field("Submitted:", time_of_day(info->submitted));
	field("Started:", time_of_day(info->started));
	field("Ended:", time_of_day(info->ended));
	field("Ran for:",
	      result->started && end ? duration((int64_t)(end - result->started)) : NULL);
	field("Attempts:",
	      info->task && info->task->retries ?
		      must_format("%u of %u", result->attempts, info->task->retries + 1) :
		      must_format("%u", result->attempts));
	field("Process:", running && result->pid ? must_format("%d", result->pid) : NULL);
	field("Worker:", result->state < SLUICE_TASK_DONE && result->worker ?
				 must_format("%d", result->worker) :
				 NULL);
	if (!info->peak_memory)
		return;
	field("CPU time:", must_format("%s", format_time((double)info->cpu_time / 1e9).text));
	field("Peak memory:", must_format("%s", format_size((double)info->peak_memory).text));
}

static void show_text(sluice_queue *queue, const struct sluice_task_info *info)
{
	const struct sluice_task_result *result = &info->entry.result;
	struct sluice_queue_state state = queue_state(queue);
	struct phrase why = remark(&info->entry, &state);
	const char *joint = !*why.text ? "" : strncmp(why.text, "for ", 4) ? ": " : " ";

	field("Task:", must_format("%llu", result->id));
	field("Label:",
	      must_format("%s", *info->entry.label ? info->entry.label : kind_names[result->kind]));
	field("State:", must_format("%s%s%s", state_names[result->state], joint, why.text));
	if (result->state == SLUICE_TASK_QUEUED && result->kind == SLUICE_TASK_COMMAND)
		field("Queue:",
		      must_format("%u of %u slots in use", state.used_slots, state.slots));
	field("Priority:", must_format("%d", result->priority));
	if (info->task)
		show_settings(queue, info->task);
	show_progress(info);
}

static void add_settings(json_object *row, const struct sluice_task *task)
{
	const struct sluice_command_options *options = options_of(task);
	json_object *after = must(json_object_new_array()), *words;
	char *cpus = cpu_list_of(task);

	for (size_t i = 0; i < task->nr_after; i++)
		json_object_array_add(after, json_object_new_int64(task->after[i]));
	json_object_object_add(row, "after", after);
	json_object_object_add(row, "on", cpus ? json_text(cpus) : NULL);
	json_object_object_add(row, "retries", json_object_new_int64(task->retries));
	json_object_object_add(row, "delay", json_real((double)task->delay / 1e9));
	json_object_object_add(row, "timeout",
			       task->timeout > 0 ? json_real((double)task->timeout / 1e9) : NULL);
	free(cpus);
	if (!options)
		return;
	words = must(json_object_new_array());
	for (char *const *word = task->command.argv; *word; word++)
		json_object_array_add(words, json_text(*word));
	json_object_object_add(row, "command", words);
	json_object_object_add(row, "folder", json_text(options->folder));
	json_object_object_add(row, "slots", json_object_new_int64(options->slots ?: 1));
	json_object_object_add(row, "backoff", json_real((double)options->backoff / 1e9));
}

static void show_json(sluice_queue *queue, const struct sluice_task_info *info)
{
	struct sluice_queue_state state = queue_state(queue);
	json_object *row = task_json(info, &state);

	if (info->task)
		add_settings(row, info->task);
	json_print(row);
}

static int show(const struct sluice_task_info *info, void *arg)
{
	struct request *request = arg;

	request->found = true;
	(output_options.json ? show_json : show_text)(request->queue, info);
	return 0;
}

static int run(int argc, char **argv)
{
	struct request request = {};

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	request.queue = open_queue(EXIT_FAILURE);
	visit_tasks(request.queue, request.id, request.id, SLUICE_VISIT_TASKS, show, &request);
	if (!request.found)
		die(EXIT_USAGE, "no task %" PRIu64 ": it was cleared, or never submitted",
		    request.id);
	return EXIT_SUCCESS;
}

const struct command task_show_command = { "show", "show one task in full", run };
