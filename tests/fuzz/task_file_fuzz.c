// SPDX-License-Identifier: MIT
/* The file of `task submit --file`, with its lists of CPUs. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "task/file.h"

static void check_order(const struct task_file *file)
{
	for (size_t i = 0; i < file->count; i++) {
		const struct sluice_task *task = &file->tasks[i];

		assert(task->command.argv[0] && file->index_of[i] < file->count);
		assert(!task->label || strlen(task->label) < SLUICE_LABEL_SIZE);
		for (size_t j = 0; j < task->nr_after; j++)
			assert(task->after[j] < SLUICE_IN_BATCH(i));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct sluice_command_options options = { .size = sizeof(options) };
	struct sluice_task defaults = { .flags = SLUICE_TASK_OPTIONS, .command.options = &options };
	FILE *input = size ? fmemopen((void *)bytes, size, "r") : NULL;
	struct task_file file;
	char *error;

	if (!input)
		return 0;
	error = task_file_read(input, &defaults, &file);
	if (error)
		assert(!strncmp(error, "line ", 5));
	else
		check_order(&file);
	free(error);
	task_file_free(&file);
	fclose(input);
	return 0;
}
