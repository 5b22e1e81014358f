// SPDX-License-Identifier: MIT
/* Whatever the bytes, a file has the same rows, or the same faulty line, however it is split. */
#include <sys/mman.h>
#include <unistd.h>

#include "labs/train/shard.h"

struct reading {
	uint64_t ok, lines, rows, entries, unlabelled;
};

static struct reading read_in_parts(const struct reader *reader, unsigned int parts)
{
	struct reading reading = { .ok = true };
	struct shard shard = {};
	struct profile profile;
	struct fault fault;

	profile_init(&profile, reader->csv.width);
	for (unsigned int part = 0; part < parts && reading.ok; part++) {
		reading.ok = shard_load(&shard, reader, part, parts, &profile, &fault);
		reading.lines += fault.line;
	}
	reading.rows = shard.summary.rows;
	reading.entries = shard.summary.entries;
	reading.unlabelled = profile.unlabelled;
	shard_free(&shard);
	profile_clear(&profile);
	return reading;
}

static bool bind(struct reader *reader, struct schema *schema, struct fault *fault)
{
	if (!csv_make_schema(&reader->csv, reader->options, schema, fault))
		return false;
	schema_number_features(schema);
	return csv_bind(&reader->csv, reader->options, schema, fault);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const struct csv_options options = { .label = "1", .classes = true };
	int fd = memfd_create("input", 0);
	struct reader reader = { .multiline = size % 2 };
	struct reading whole, split;
	struct schema schema = {};
	struct fault fault;

	g_assert(pwrite(fd, bytes, size, 0) == (ssize_t)size);
	if (!source_adopt(&reader.source, fd, &fault))
		return 0;
	if (reader_start(&reader, "input", &options, NULL, &fault) &&
	    (!reader.csv.width || bind(&reader, &schema, &fault))) {
		whole = read_in_parts(&reader, 1);
		split = read_in_parts(&reader, 3);
		g_assert(!memcmp(&whole, &split, sizeof(whole)));
	}
	reader_close(&reader);
	schema_clear(&schema);
	return 0;
}
