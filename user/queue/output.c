// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "history.h"
#include "output.h"

#define MAGIC "sluice spool 1\n"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
#define BUFFER_SIZE (64 * 1024)
/* How often a follower looks for more. It learns of the task's end at once. */
#define FOLLOW_INTERVAL 50000000

/* Its bytes follow. */
struct piece {
	uint32_t stream; /* 0 for standard output, 1 for standard error */
	uint32_t size;
};

struct output_name {
	char text[64];
};

static struct output_name name_file(struct queue_tag tag, uint64_t id)
{
	struct output_name name;

	snprintf(name.text, sizeof(name.text), "%016" PRIx64 "-%" PRIu64 "-%" PRIu64, tag.epoch,
		 tag.serial, id);
	return name;
}

void task_output_remove(int folder, struct queue_tag tag, uint64_t id)
{
	if (folder >= 0)
		unlinkat(folder, name_file(tag, id).text, 0);
}

int task_output_create(struct output_writer *writer)
{
	if (writer->fd >= 0)
		return 0;
	writer->fd = openat(writer->folder, name_file(writer->tag, writer->id).text,
			    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return writer->fd < 0 ? -errno : task_write_all(writer->fd, MAGIC, MAGIC_SIZE);
}

int task_output_append(struct output_writer *writer, int stream, const void *data, size_t size)
{
	struct piece piece = { .stream = stream, .size = size };
	int err = task_output_create(writer);

	err = err ?: task_write_all(writer->fd, &piece, sizeof(piece));
	err = err ?: task_write_all(writer->fd, data, size);
	if (!err)
		writer->bytes += size;
	return err;
}

/* Returns how many of the bytes it could use, or an error. */
static ssize_t replay_bytes(struct output_reader *reader, const char *bytes, size_t size,
			    const int to[2])
{
	struct piece piece;
	size_t at = 0;

	if (!reader->offset) {
		if (size < MAGIC_SIZE)
			return 0;
		if (memcmp(bytes, MAGIC, MAGIC_SIZE) != 0)
			return -EPROTO;
		at = MAGIC_SIZE;
	}
	while (size - at >= (reader->left ? 1 : sizeof(piece))) {
		size_t some = MIN(reader->left, size - at);
		int err = task_write_all(to[reader->stream], bytes + at, some);

		if (err)
			return err;
		reader->left -= some;
		reader->bytes += some;
		at += some;
		if (some)
			continue;
		memcpy(&piece, bytes + at, sizeof(piece));
		if (piece.stream > 1)
			return -EPROTO;
		reader->stream = piece.stream;
		reader->left = piece.size;
		at += sizeof(piece);
	}
	return (ssize_t)at;
}

/* It stops at the size that the file had, as a command may write faster than this can read. */
int task_output_replay(struct output_reader *reader, const int to[2])
{
	char *buffer = malloc(BUFFER_SIZE);
	off_t end = lseek(reader->fd, 0, SEEK_END);
	ssize_t used = 1;

	if (!buffer)
		return -ENOMEM;
	while (used > 0 && reader->offset < end) {
		ssize_t got = pread(reader->fd, buffer, BUFFER_SIZE, reader->offset);

		used = got < 0 ? -errno : replay_bytes(reader, buffer, got, to);
		reader->offset += MAX(used, 0);
	}
	free(buffer);
	return (int)MIN(used, 0);
}

static bool is_unlinked(int fd)
{
	struct stat status;

	return fstat(fd, &status) || !status.st_nlink;
}

/* A retry replaces the file. The reader finishes the old one, and goes on with the new. */
static int replay_file(struct output_reader *reader, int folder, const char *name, const int to[2])
{
	if (reader->fd >= 0) {
		bool replaced = is_unlinked(reader->fd);
		int err = task_output_replay(reader, to);

		if (err || !replaced)
			return err;
		close(reader->fd);
	}
	*reader = (struct output_reader){ .fd = -1 };
	if (folder < 0)
		return folder == -ENOENT ? 0 : folder;
	reader->fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
	if (reader->fd < 0)
		return errno == ENOENT ? 0 : -errno;
	return task_output_replay(reader, to);
}

enum replay_mode {
	FINISHED_ONLY,
	SO_FAR,
	FOLLOW
};

/* The result is read before the file, so that a finished task's output is all there. */
static int replay_task(sluice_queue *queue, struct store *store, uint64_t id, const int to[2],
		       enum replay_mode mode, struct output_reader *reader)
{
	for (;;) {
		struct sluice_task_result result;
		struct queue_tag tag;
		int err = history_find(queue, store, id, &result, &tag);

		if (err)
			return err;
		if (result.state < SLUICE_TASK_DONE && mode == FINISHED_ONLY)
			return -EBUSY;
		if (result.kind == SLUICE_TASK_COMMAND && result.attempts)
			err = replay_file(reader, store->folder, name_file(tag, id).text, to);
		if (!err && result.state >= SLUICE_TASK_DONE)
			return result.attempts && result.kind == SLUICE_TASK_COMMAND &&
					       reader->bytes < result.value ?
				       -ENODATA :
				       0;
		if (err || mode != FOLLOW)
			return err;
		err = sluice_queue_wait(queue, &id, 1, FOLLOW_INTERVAL);
		if (err && err != -ETIMEDOUT)
			return err;
	}
}

static int replay(sluice_queue *queue, uint64_t id, const int to[2], enum replay_mode mode)
{
	SLUICE_DEFER_CANCEL();
	struct output_reader reader = { .fd = -1 };
	struct store store;
	int err;

	task_store_open(&store, queue, false);
	err = replay_task(queue, &store, id, to, mode, &reader);
	if (reader.fd >= 0)
		close(reader.fd);
	task_store_close(&store);
	return err;
}

int sluice_queue_fetch(sluice_queue *queue, uint64_t id, int out, int err)
{
	return replay(queue, id, (int[]){ out, err }, FINISHED_ONLY);
}

int sluice_queue_log(sluice_queue *queue, uint64_t id, int out, int err, unsigned int flags)
{
	if (flags & ~SLUICE_LOG_FOLLOW)
		return -EINVAL;
	return replay(queue, id, (int[]){ out, err }, flags ? FOLLOW : SO_FAR);
}
