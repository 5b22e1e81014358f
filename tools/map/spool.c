// SPDX-License-Identifier: MIT
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/command.h"

#define MAX_IN_MEMORY (2 * 1024 * 1024)
#define COPY_SIZE (128 * 1024)
#define IN_MEMORY (-1)

struct piece {
	struct piece *next;
	size_t size;
	off_t offset; /* in the file */
	char bytes[];
};

static size_t in_memory, in_file;
static int file = -1;
static off_t file_end;

static const char *scratch_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : P_tmpdir;
}

void scratch_failed(void)
{
	die_errno(EXIT_FAILURE, errno,
		  "cannot use a temporary file in %s (TMPDIR chooses the folder)",
		  scratch_folder());
}

int scratch_file(void)
{
	char *path = must_format("%s/sluice-map.XXXXXX", scratch_folder());
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		scratch_failed();
	unlink(path);
	free(path);
	return fd;
}

static void append_to_file(const char *bytes, size_t size)
{
	if (file < 0)
		file = scratch_file();
	in_file += size;
	for (ssize_t done; size; size -= done, bytes += done, file_end += done) {
		done = pwrite(file, bytes, size, file_end);
		if (done < 0)
			scratch_failed();
	}
}

void spool_add(struct spool *spool, const void *bytes, size_t size)
{
	bool fits = in_memory + size <= MAX_IN_MEMORY && spool->size + size <= MAX_IN_MEMORY / 4;
	struct piece *piece = spool->last;

	if (!size)
		return;
	if (fits || !piece || piece->offset == IN_MEMORY ||
	    piece->offset + (off_t)piece->size != file_end) {
		piece = must(malloc(sizeof(*piece) + (fits ? size : 0)));
		*piece = (struct piece){ .offset = fits ? IN_MEMORY : file_end };
		*(spool->last ? &spool->last->next : &spool->first) = piece;
		spool->last = piece;
	}
	piece->size += size;
	spool->size += size;
	spool->last_byte = ((const char *)bytes)[size - 1];
	if (fits) {
		memcpy(piece->bytes, bytes, size);
		in_memory += size;
	} else {
		append_to_file(bytes, size);
	}
}

static void free_piece(struct piece *piece)
{
	if (piece->offset == IN_MEMORY) {
		in_memory -= piece->size;
	} else {
		/* An empty file is written over, which costs less than new pages would. */
		in_file -= piece->size;
		if (in_file)
			fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, piece->offset,
				  piece->size);
		else
			file_end = 0;
	}
	free(piece);
}

void spool_clear(struct spool *spool)
{
	for (struct piece *piece = spool->first, *next; piece; piece = next) {
		next = piece->next;
		free_piece(piece);
	}
	*spool = (struct spool){};
}

void spool_read(const struct spool *spool, spool_reader *take, void *arg)
{
	static char bytes[COPY_SIZE];
	ssize_t got;

	for (const struct piece *piece = spool->first; piece; piece = piece->next) {
		if (piece->offset == IN_MEMORY) {
			take(arg, piece->bytes, piece->size);
			continue;
		}
		for (size_t done = 0; done < piece->size; done += got) {
			got = pread(file, bytes, MIN(COPY_SIZE, piece->size - done),
				    piece->offset + (off_t)done);
			if (got <= 0)
				scratch_failed();
			take(arg, bytes, got);
		}
	}
}
