// SPDX-License-Identifier: MIT
/* Any bytes as a line of a job log, and as a command and its values, which the log gives back. */
#include <assert.h>

#include "map/record.h"

static void log_and_read_back(const char *command, struct values inputs)
{
	struct record record = { 1, command, inputs, &(struct outcome){}, 0, 0 };
	struct buffer line = {}, room = {};

	record_format(&line, &record);
	assert(record_parse(line.bytes, &room, &record) && !strcmp(record.command, command));
	assert(record.inputs.size == inputs.size && !memcmp(room.bytes, inputs.bytes, inputs.size));
	buffer_free(&line);
	buffer_free(&room);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char *word = memcpy(calloc(1, size + 2), bytes, size), *next = strchr(word, '\0') + 1;
	struct command_template template = { .given = (char *[]){ word, NULL },
					     .syntax.max_position = 3,
					     .shell = size & 1,
					     .repeats_words = size & 2,
					     .appends = true };
	struct buffer inputs = {};
	struct record record;

	for (int i = 0; !i || (i < 4 && next <= word + size); i++, next += strlen(next) + 1)
		values_add(&inputs, i % 2 ? CONTINUES_INPUT : STARTS_INPUT, next, strlen(next));
	if (!template_prepare(&template)) {
		struct job_values job = { values_of(&inputs), size, 1 };
		char *shown = template_show(&template, &job);

		free(template_argv(&template, &job));
		log_and_read_back(shown, job.inputs);
		free(shown);
	}
	record_parse(word, &inputs, &record);
	template_free(&template);
	buffer_free(&inputs);
	free(word);
	return 0;
}
