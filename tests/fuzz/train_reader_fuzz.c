// SPDX-License-Identifier: MIT
/* Whatever the bytes, a file has the same rows, or the same faulty line, however it is shared. */
#include <sys/mman.h>
#include <unistd.h>

#include "labs/train/shard.h"

struct reading {
	uint64_t ok, lines, rows, entries;
};

static struct reading read_in_parts(const struct reader *reader, unsigned int parts)
{
	struct reading reading = { .ok = true };
	struct shard shard = {};
	struct fault fault;

	for (unsigned int part = 0; part < parts && reading.ok; part++) {
		reading.ok = shard_load(&shard, reader, part, parts, &fault);
		reading.lines += fault.line;
	}
	reading.rows = shard.summary.rows;
	reading.entries = shard.summary.entries;
	shard_free(&shard);
	return reading;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const struct csv_options options = { .two_classes = true };
	int fd = memfd_create("input", 0);
	struct reading whole, shared;
	struct reader reader = {};
	struct fault fault;

	g_assert(write(fd, bytes, size) == (ssize_t)size);
	if (!source_adopt(&reader.source, fd, &fault))
		return 0;
	if (reader_start(&reader, "input", &options, NULL, &fault)) {
		whole = read_in_parts(&reader, 1);
		shared = read_in_parts(&reader, 3);
		g_assert(!memcmp(&whole, &shared, sizeof(whole)));
	}
	reader_close(&reader);
	return 0;
}
