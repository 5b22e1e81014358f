// SPDX-License-Identifier: MIT
/* A worker reads a submitter's command, and fetch reads a spool file. */
#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "queue/client.h"

/* The bytes serve as the words, and as the strings that follow a good header. */
static void unpack(const uint8_t *bytes, size_t size)
{
	struct context_header header = { .version = CONTEXT_VERSION };
	struct bytes context = { malloc(sizeof(header) + size), sizeof(header) + size };
	struct bytes text = { (char *)bytes, size }, again;
	char label[SLUICE_LABEL_SIZE];
	struct unpacked command;

	memcpy(mempcpy(context.data, &header, sizeof(header)), bytes, size);
	if (!command_unpack(text, context, &command)) {
		assert(!command_pack_text(command.argv, &again));
		assert(again.size == size && !memcmp(again.data, bytes, size));
		command_label(command.argv, label);
		assert(strlen(label) < sizeof(label));
		free(again.data);
		free(command.argv);
	}
	free(context.data);
}

static void replay(const uint8_t *bytes, size_t size)
{
	FILE *file = fmemopen((void *)bytes, size, "r");
	static int null;

	null = null ?: open("/dev/null", O_WRONLY);
	/* A file holds more than its output, so it can never give this much. */
	assert(spool_replay(file, (int[]){ null, null }, size) < 0);
	fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	unpack(bytes, size);
	if (size)
		replay(bytes, size);
	return 0;
}
