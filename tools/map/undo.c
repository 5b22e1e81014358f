// SPDX-License-Identifier: MIT
#include "undo.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/command.h"

#define MAGIC "sluice printing 1"

struct note {
	char magic[24];
	uint64_t device, inode;
	uint64_t start, end; /* the second is 0 unless the master is printing */
};

static struct note note = { .magic = MAGIC };
static int file = -1;
static char *path;

static bool ends_in_mid_line(off_t size)
{
	int fd = open("/proc/self/fd/1", O_RDONLY | O_CLOEXEC);
	char last;
	bool mid_line = fd >= 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';

	if (fd >= 0)
		close(fd);
	return mid_line;
}

/* A file that ends in a newline is left alone, as someone may have added lines of their own. */
static void take_back(const struct note *old, const struct stat *output)
{
	uint64_t size = output->st_size;

	if (old->device != output->st_dev || old->inode != output->st_ino || size <= old->start ||
	    size > old->end || !ends_in_mid_line(output->st_size) ||
	    ftruncate(STDOUT_FILENO, (off_t)old->start))
		return;
	lseek(STDOUT_FILENO, 0, SEEK_END);
	complain("took back %" PRIu64 " bytes at the end of the output, of a job that was cut off",
		 size - old->start);
}

/* Where the note cannot be kept, the jobs run without it. A file of another kind is left alone. */
void undo_start(const char *log_path, bool resume)
{
	struct note old = {};
	struct stat output;

	if (fstat(STDOUT_FILENO, &output) || !S_ISREG(output.st_mode))
		return;
	path = must_format("%s.printing", log_path);
	file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
	if (file < 0)
		return;
	if (read(file, &old, sizeof(old)) && memcmp(old.magic, MAGIC, sizeof(MAGIC)) != 0) {
		close(file);
		file = -1;
		return;
	}
	if (resume)
		take_back(&old, &output);
	note.device = output.st_dev;
	note.inode = output.st_ino;
	undo_commit();
}

/* A note that is out of date could cut off good output, so one that cannot be written goes. */
static void write_note(void)
{
	if (file >= 0 && pwrite(file, &note, sizeof(note), 0) != sizeof(note))
		undo_finish();
}

void undo_begin(uint64_t size)
{
	struct stat output;

	if (file < 0 || fstat(STDOUT_FILENO, &output))
		return;
	note.start = output.st_size;
	note.end = note.start + size;
	write_note();
}

void undo_commit(void)
{
	note.end = 0;
	write_note();
}

void undo_finish(void)
{
	if (file < 0)
		return;
	unlink(path);
	close(file);
	file = -1;
}
