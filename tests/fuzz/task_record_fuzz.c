// SPDX-License-Identifier: MIT
/* The files of the spool: a record, and a command's output. */
#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "queue/output.h"
#include "queue/record.h"

/* The bytes follow a good header, which claims as many tasks as their first says. */
static void unpack(const uint8_t *bytes, size_t size)
{
	struct record *record = malloc(sizeof(*record) + size);
	struct record_status status;
	struct unpacked task;
	size_t seen = 0;

	record->header = (struct record_header){ .size = sizeof(*record) + size,
						 .count = *bytes % 4 };
	memcpy(record->header.magic, RECORD_MAGIC, sizeof(record->header.magic));
	memcpy(record->tasks, bytes, size);
	for (size_t i = 0;
	     task_record_is_valid(record, record->header.size) && i < record->header.count; i++) {
		task_record_status(record, i, &status);
		assert(strlen(task_record_label(record, i)) < record->header.size);
		if (task_record_unpack(record, i, &task))
			continue;
		for (char *const *word = task.task.command.argv; !task.task.kind && *word; word++)
			seen += strlen(*word);
		assert(seen < (i + 1) * record->header.size);
		free(task.arrays);
	}
	free(record);
}

static void replay(const uint8_t *bytes, size_t size)
{
	struct output_reader reader = { .fd = memfd_create("output", 0) };
	static int null;

	null = null ?: open("/dev/null", O_WRONLY);
	assert(write(reader.fd, bytes, size) == (ssize_t)size);
	task_output_replay(&reader, (int[]){ null, null });
	assert(reader.bytes < size);
	close(reader.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size) {
		unpack(bytes, size);
		replay(bytes, size);
	}
	return 0;
}
