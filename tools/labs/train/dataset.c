// SPDX-License-Identifier: MIT
/* The master's look at an input file, before any worker reads it. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/command.h"
#include "train.h"

void dataset_refuse(const struct dataset *dataset, uint64_t lines_before, const struct fault *fault)
{
	if (!fault->line)
		fail(EXIT_USAGE, "%s: %s", dataset->name, fault->text);
	fail(EXIT_USAGE, "%s: line %" PRIu64 ": %s", dataset->name,
	     dataset->reader.lines_before + lines_before + fault->line, fault->text);
}

/* Returns a seekable descriptor, or -1. What has no name of its own, workers reach through ours. */
static int open_for_workers(const char *name, struct input_file *file, struct fault *fault)
{
	bool is_stdin = !strcmp(name, "-");
	int fd = is_stdin ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status)) {
		fault_errno(fault);
		return -1;
	}
	/* Standard input may be a file of which the shell has read a part. */
	if (!S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_CUR) > 0) {
		fd = source_spool(fd, NULL, fault);
		if (fd < 0)
			return -1;
		fstat(fd, &status);
	}
	file->size = status.st_size;
	if (is_stdin || !status.st_nlink || !realpath(name, file->path))
		snprintf(file->path, sizeof(file->path), "/proc/%d/fd/%d", getpid(), dup(fd));
	return fd;
}

static void explain_guesses(const struct dataset *dataset)
{
	const struct csv_layout *csv = &dataset->reader.csv;

	if (csv->header_guessed)
		complain(
			"%s: the row that counts 1, 2, 3... is taken as the header; if it is data, "
			"put a header above it",
			dataset->name);
	if (csv->label_guessed && csv->names)
		complain("the label is column %zu (%s); --label names another", csv->label + 1,
			 csv->names[csv->label]);
	else if (csv->label_guessed)
		complain("the label is column %zu; --label names another", csv->label + 1);
}

void dataset_open(struct dataset *dataset, const struct csv_options *csv,
		  const struct dataset *training)
{
	g_autofree char *base = g_path_get_basename(dataset->name);
	struct reader *reader = &dataset->reader;
	struct fault fault = {};
	int fd = open_for_workers(dataset->name, &dataset->file, &fault);

	g_strlcpy(dataset->file.name, base, sizeof(dataset->file.name));
	if (fd < 0 || !source_adopt(&reader->source, fd, &fault) ||
	    !reader_start(reader, dataset->file.name, csv, training ? &training->reader : NULL,
			  &fault))
		dataset_refuse(dataset, 0, &fault);
	if (training && reader->parse != training->reader.parse)
		fail(EXIT_USAGE, "%s and %s must both be LIBSVM, or both CSV", training->name,
		     dataset->name);
	if (!reader->csv.width && (*csv->label || *csv->ignore))
		fail(EXIT_USAGE, "%s is LIBSVM, and --label and --ignore are for CSV",
		     dataset->name);
	explain_guesses(dataset);
}
