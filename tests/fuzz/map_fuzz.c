// SPDX-License-Identifier: MIT
/* Any bytes as a line of a job log, and as a command and its input, which the log gives back. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "map/joblog.h"

static void log_and_read_back(const char *command, const char *input)
{
	struct joblog log = { .fd = memfd_create("log", 0) };
	char *line;
	off_t size;

	joblog_add(&log, 1, input, command, &(struct outcome){}, 0);
	size = lseek(log.fd, 0, SEEK_CUR);
	line = calloc(1, size + 1);
	assert(pread(log.fd, line, size, 0) == size && !strcmp(joblog_parse(line), input));
	free(line);
	close(log.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char *word = memcpy(calloc(1, size + 2), bytes, size), *input = strchr(word, '\0') + 1;
	struct template template = { .words = (char *[]){ word, NULL }, .shell = size & 1 };
	char *shown;

	template_prepare(&template);
	template_free(template_argv(&template, input, size));
	shown = template_show(&template, input, size);
	log_and_read_back(shown, input);
	joblog_parse(word);
	free(shown);
	free(template.filled);
	free(template.script);
	free(word);
	return 0;
}
