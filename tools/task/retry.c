// SPDX-License-Identifier: MIT
/* `task retry`: a new submit of finished tasks, and of those that never ran because of them. */
#include <errno.h>
#include <inttypes.h>
#include <obstack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "task.h"
#include "worker.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

struct retry {
	sluice_queue *queue;
	struct id_list asked; /* sorted */
	struct id_list old;   /* the id that each of @tasks had; sorted */
	struct sluice_task *tasks;
	char *const *envp; /* the latest that was copied, which the next probably equals */
	const char *folder;
	struct obstack memory;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	if (key == ARGP_KEY_ARG)
		id_list_parse(state->input, "ID", arg);
	else if (key == ARGP_KEY_NO_ARGS)
		die(EXIT_USAGE, "give tasks' ids; see --help");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.parser = parse,
	.args_doc = "ID...",
	.doc = "Submit finished tasks again, with those that were skipped because of them. They keep "
	       "their folder and environment, and run in this process's sandbox. The new ids go to "
	       "standard output, and the commands to standard error.\v"
	       "Example:\n  sluice task wait $(sluice task retry 7)",
};

static int compare_ids(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static const uint64_t *find_id(const struct id_list *sorted, uint64_t id)
{
	return sorted->count ? bsearch(&id, sorted->ids, sorted->count, sizeof(id), compare_ids) :
			       NULL;
}

static char *copy_string(struct retry *retry, const char *string)
{
	return obstack_copy0(&retry->memory, string, strlen(string));
}

static char **copy_strings(struct retry *retry, char *const *strings)
{
	size_t count = 0;
	char **copy;

	while (strings[count])
		count++;
	copy = obstack_alloc(&retry->memory, (count + 1) * sizeof(*copy));
	for (size_t i = 0; i <= count; i++)
		copy[i] = strings[i] ? copy_string(retry, strings[i]) : NULL;
	return copy;
}

static bool same_strings(char *const *a, char *const *b)
{
	for (; *a && *b && !strcmp(*a, *b); a++)
		b++;
	return !*a && !*b;
}

static void copy_command(struct retry *retry, struct sluice_task *task)
{
	struct sluice_command_options *options = obstack_copy(&retry->memory, task->command.options,
							      sizeof(*options));

	if (!retry->envp || !same_strings(retry->envp, options->envp))
		retry->envp = copy_strings(retry, options->envp);
	if (!retry->folder || strcmp(retry->folder, options->folder) != 0)
		retry->folder = copy_string(retry, options->folder);
	options->envp = retry->envp;
	options->folder = retry->folder;
	if (options->cpus)
		options->cpus = obstack_copy(&retry->memory, options->cpus, options->cpus_size);
	task->command.options = options;
	task->command.argv = copy_strings(retry, task->command.argv);
}

/* A dependency that is retried too is replaced by its retry, and one that was cleared is dropped. */
static void copy_dependencies(struct retry *retry, uint64_t id, struct sluice_task *task)
{
	uint64_t *after = obstack_alloc(&retry->memory, task->nr_after * sizeof(*after));
	size_t count = 0;

	for (size_t i = 0; i < task->nr_after; i++) {
		const uint64_t *again = find_id(&retry->old, task->after[i]);
		struct sluice_task_result result;

		if (again) {
			after[count++] = SLUICE_IN_BATCH(again - retry->old.ids);
		} else if (sluice_queue_results(retry->queue, &task->after[i], 1, &result) < 0) {
			complain("task %" PRIu64 " no longer waits for task %" PRIu64
				 ", which was cleared",
				 id, task->after[i]);
		} else {
			after[count++] = task->after[i];
			if (result.state > SLUICE_TASK_DONE && find_id(&retry->asked, id))
				die(EXIT_FAILURE,
				    "task %" PRIu64
				    " depends on task %llu, which did not succeed: retry that one",
				    id, result.id);
		}
	}
	task->after = after;
	task->nr_after = count;
}

/* A task that a reboot or its worker's death caught before it had started is as good as skipped. */
static bool was_skipped_for_a_retried(const struct retry *retry,
				      const struct sluice_task_info *info)
{
	const struct sluice_task_result *result = &info->entry.result;

	if (!info->task || result->state < SLUICE_TASK_DONE || result->attempts ||
	    (result->reason != SLUICE_REASON_SKIPPED && result->reason != SLUICE_REASON_WORKER))
		return false;
	for (size_t i = 0; i < info->task->nr_after; i++)
		if (find_id(&retry->old, info->task->after[i]))
			return true;
	return false;
}

static void check_retriable(const struct sluice_task_info *info)
{
	const struct sluice_task_result *result = &info->entry.result;

	if (result->state < SLUICE_TASK_DONE)
		die(EXIT_FAILURE, "task %llu has not finished", result->id);
	if (!info->task)
		die(EXIT_FAILURE, "task %llu has no record in this spool", result->id);
	if (result->kind != SLUICE_TASK_COMMAND && result->kind != SLUICE_TASK_NOP &&
	    result->kind != SLUICE_TASK_SLEEP)
		die(EXIT_FAILURE, "task %llu is a %s, whose memory is gone", result->id,
		    kind_names[result->kind]);
	if (result->kind == SLUICE_TASK_COMMAND && !*info->task->command.options->folder)
		die(EXIT_FAILURE, "the folder of task %llu has been deleted", result->id);
}

/* A task depends only on lower ids, so one pass in their order finds every dependant. */
static int consider(const struct sluice_task_info *info, void *arg)
{
	struct retry *retry = arg;
	uint64_t id = info->entry.result.id;
	size_t count = retry->old.count;
	struct sluice_task task;

	if (!find_id(&retry->asked, id) && !was_skipped_for_a_retried(retry, info))
		return 0;
	check_retriable(info);
	task = *info->task;
	task.delay = 0;
	task.label = copy_string(retry, task.label);
	copy_dependencies(retry, id, &task);
	if (task.kind == SLUICE_TASK_COMMAND)
		copy_command(retry, &task);
	if (!(count & (count - 1)))
		retry->tasks = must(reallocarray(retry->tasks, 2 * count + 1, sizeof(task)));
	retry->tasks[count] = task;
	id_list_add(&retry->old, id);
	return 0;
}

/* A record is a file that any of the user's sandboxes may change, so say what it brings along. */
static void tell_environment(char *const *envp)
{
	static const char *const unremarkable[] = { "_", "PWD", "OLDPWD", "SHLVL" };
	size_t shown = 0;

	for (; *envp; envp++) {
		size_t length = strcspn(*envp, "=");
		char *name = must(strndup(*envp, length)), *printable = text_printable(name);
		bool differs = !(*envp)[length] || !getenv(name) ||
			       strcmp(getenv(name), *envp + length + 1) != 0;

		for (size_t i = 0; i < ARRAY_SIZE(unremarkable); i++)
			differs &= !!strcmp(name, unremarkable[i]);
		if (differs)
			fprintf(stderr, "%s %s", shown++ ? "," : "  with its own", printable);
		free(printable);
		free(name);
	}
	if (shown)
		fputc('\n', stderr);
}

static void tell_tasks(const struct retry *retry, const uint64_t *ids)
{
	char *const *envp = NULL;

	for (size_t i = 0; i < retry->old.count; i++) {
		const struct sluice_task *task = &retry->tasks[i];
		bool is_command = task->kind == SLUICE_TASK_COMMAND;
		char *words = is_command ? shell_words(task->command.argv) : NULL;
		char *line = must_format("task %" PRIu64 " retries %" PRIu64 "%s%s: %s", ids[i],
					 retry->old.ids[i], is_command ? " in " : "",
					 is_command ? task->command.options->folder : "",
					 words ?: kind_names[task->kind]);
		char *printable = text_printable(line);

		fprintf(stderr, "%s\n", printable);
		if (is_command && task->command.options->envp != envp)
			tell_environment(envp = task->command.options->envp);
		free(printable);
		free(line);
		free(words);
	}
}

static int run(int argc, char **argv)
{
	static struct retry retry;
	struct id_list *asked = &retry.asked;
	sluice_worker *worker;
	uint64_t *ids;

	argp_parse(&argp, argc, argv, 0, NULL, asked);
	retry.queue = open_queue(EXIT_FAILURE);
	need_tasks(retry.queue, asked->ids, asked->count, EXIT_USAGE);
	qsort(asked->ids, asked->count, sizeof(*asked->ids), compare_ids);
	obstack_init(&retry.memory);
	visit_tasks(retry.queue, asked->ids[0], UINT64_MAX, SLUICE_VISIT_TASKS, consider, &retry);
	if (!retry.old.count)
		die(EXIT_FAILURE, "those tasks have no record");

	ids = must(calloc(retry.old.count, sizeof(*ids)));
	worker = submit_or_die(retry.queue, retry.tasks, retry.old.count, 0, ids);
	tell_tasks(&retry, ids);
	obstack_free(&retry.memory, NULL);
	free(retry.tasks);
	worker_detach(worker, retry.queue);
	for (size_t i = 0; i < retry.old.count; i++)
		printf("%" PRIu64 "\n", ids[i]);
	free(ids);
	return EXIT_SUCCESS;
}

const struct command task_retry_command = { "retry", "submit finished tasks again", run };
