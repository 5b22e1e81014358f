// SPDX-License-Identifier: MIT
/* The master's look at an input file, before any worker reads it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/command.h"
#include "label.h"
#include "train.h"

void dataset_refuse(const struct dataset *dataset, uint64_t lines_before, const struct fault *fault)
{
	if (!fault->line)
		fail(EXIT_USAGE, "%s: %s", dataset->name, fault->text);
	fail(EXIT_USAGE, "%s: line %" PRIu64 ": %s", dataset->name,
	     dataset->reader.lines_before + lines_before + fault->line, fault->text);
}

bool dataset_retry(struct dataset *dataset, const struct fault *fault)
{
	bool retry = fault->open_quote && !dataset->file.multiline;

	dataset->file.multiline |= retry;
	return retry;
}

/* Workers reach a nameless file through our descriptor. Remote ones make their own copy. */
static void locate_for_workers(struct dataset *dataset, bool remote)
{
	const struct source *source = &dataset->reader.source;
	struct input_file *file = &dataset->file;
	struct stat status;

	if (!strcmp(dataset->name, "-") || (source->copied && !remote) ||
	    !realpath(dataset->name, file->path) ||
	    !g_file_test(file->path, G_FILE_TEST_IS_REGULAR))
		snprintf(file->path, sizeof(file->path), "/proc/%d/fd/%d", getpid(), source->fd);
	file->size = stat(file->path, &status) ? 0 : status.st_size;
}

static bool read_columns(struct dataset *dataset, const struct dataset *training,
			 struct fault *fault)
{
	struct reader *reader = &dataset->reader;
	struct schema *schema = &dataset->schema;

	csv_announce(&reader->csv, dataset->name);
	if (training)
		return csv_bind(&reader->csv, reader->options, &training->schema, fault);
	if (!csv_make_schema(&reader->csv, reader->options, schema, fault))
		return false;
	label_choose(reader, schema);
	return schema_number_features(schema) || fault_set(fault, "has no features");
}

void dataset_open(struct dataset *dataset, const struct csv_options *csv,
		  const struct dataset *training, bool remote)
{
	g_autofree char *base = g_path_get_basename(dataset->name);
	struct reader *reader = &dataset->reader;
	struct fault fault = {};

	g_strlcpy(dataset->file.name, base, sizeof(dataset->file.name));
	if (!source_open(&reader->source, dataset->name, &fault) ||
	    !reader_start(reader, dataset->file.name, csv, training ? &training->schema : NULL,
			  &fault))
		dataset_refuse(dataset, 0, &fault);
	locate_for_workers(dataset, remote);
	if (training && !reader->csv.width != !training->reader.csv.width)
		fail(EXIT_USAGE, "%s and %s must both be LIBSVM, or both tables", training->name,
		     dataset->name);
	if (!reader->csv.width && (*csv->label || *csv->ignore || *csv->text))
		fail(EXIT_USAGE, "%s is LIBSVM, and --label, --ignore and --text are for tables",
		     dataset->name);
	if (reader->csv.width && !read_columns(dataset, training, &fault))
		dataset_refuse(dataset, 0, &fault);
}
