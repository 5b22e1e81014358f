// SPDX-License-Identifier: MIT
/*
 * Commands' output on disk. A task that writes anything has one file, EPOCH-QUEUE-ID: the magic
 * line, then a record for each piece in the order in which they came.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client.h"

#define MAGIC "sluice spool 1\n"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
#define EPOCH_DIGITS 16
#define PIECE (64 * 1024)

/* Its bytes follow. */
struct record {
	uint32_t stream; /* 0 for standard output, 1 for standard error */
	uint32_t size;
};

static const char *chosen_folder(void)
{
	const char *folder = secure_getenv("SLUICE_SPOOL");

	return folder && *folder ? folder : NULL;
}

/* A worker has another current folder, so the path is absolute. */
static int name_folder(const sluice_queue *queue, char *path, size_t size)
{
	const char *chosen = chosen_folder();
	char here[PATH_MAX] = "";
	size_t length;

	if (!chosen)
		length = snprintf(path, size, "/var/tmp/sluice-%u", queue->identity.uid);
	else if (*chosen == '/' || !getcwd(here, sizeof(here)))
		length = snprintf(path, size, "%s", chosen);
	else
		length = snprintf(path, size, "%s/%s", here, chosen);
	return length < size ? 0 : -ENAMETOOLONG;
}

/* Anyone can make the default name first, so there a link is not followed. */
static int check_folder(const char *path)
{
	struct stat status;

	if (chosen_folder() ? stat(path, &status) : lstat(path, &status))
		return -errno;
	if (status.st_uid != geteuid() || status.st_mode & 0022)
		return -EPERM;
	return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

int sluice_queue_spool(sluice_queue *queue, char *path, size_t size)
{
	int err = name_folder(queue, path, size) ?: check_folder(path);

	if (err != -ENOENT)
		return err;
	if (mkdir(path, 0700) ? errno != EEXIST : chmod(path, 0700))
		return -errno;
	return check_folder(path);
}

static char *name_file(const sluice_queue *queue, const char *folder, uint64_t id)
{
	char *path;

	return asprintf(&path, "%s/%0*llx-%llu-%llu", folder, EPOCH_DIGITS, queue->identity.epoch,
			queue->identity.serial, (unsigned long long)id) < 0 ?
		       NULL :
		       path;
}

/* Removes what an earlier attempt wrote. */
int spool_begin(const sluice_queue *queue, const char *folder, uint64_t id, struct spool_file *file)
{
	*file = (struct spool_file){ .path = name_file(queue, folder, id), .fd = -1 };
	if (!file->path)
		return -ENOMEM;
	unlink(file->path);
	return 0;
}

static int write_all(int fd, const char *data, size_t size)
{
	while (size) {
		ssize_t wrote = write(fd, data, size);

		if (wrote < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (wrote < 0 && errno != EINTR)
			return -errno;
		data += MAX(wrote, 0);
		size -= MAX(wrote, 0);
	}
	return 0;
}

int spool_append(struct spool_file *file, int stream, const void *data, size_t size)
{
	struct record record = { .stream = stream, .size = size };
	int err = 0;

	if (file->fd < 0) {
		file->fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		err = file->fd < 0 ? -errno : write_all(file->fd, MAGIC, MAGIC_SIZE);
	}
	err = err ?: write_all(file->fd, (char *)&record, sizeof(record));
	err = err ?: write_all(file->fd, data, size);
	if (!err)
		file->bytes += size;
	return err;
}

/* A network file system may tell of a full disk only here. */
int spool_end(struct spool_file *file)
{
	free(file->path);
	return file->fd >= 0 && close(file->fd) ? -errno : 0;
}

/* A file may end anywhere, as its worker may have been killed. It must give @expected bytes. */
int spool_replay(FILE *file, const int to[2], uint64_t expected)
{
	char *piece = malloc(PIECE);
	struct record record;
	uint64_t total = 0;
	size_t got;
	int err = 0;

	if (!piece)
		return -ENOMEM;
	if (fread(piece, MAGIC_SIZE, 1, file) && memcmp(piece, MAGIC, MAGIC_SIZE) != 0)
		err = -EPROTO;
	while (!err && !feof(file) && fread(&record, sizeof(record), 1, file)) {
		if (record.stream > 1)
			err = -EPROTO;
		while (!err && (got = fread(piece, 1, MIN(record.size, PIECE), file))) {
			err = write_all(to[record.stream], piece, got);
			record.size -= got;
			total += got;
		}
	}
	free(piece);
	if (!err && ferror(file))
		return -EIO;
	return err ?: total < expected ? -ENODATA : 0;
}

/* Where the caller's own spool has the task's output; NULL with errno if that folder is not safe. */
static char *find_file(const sluice_queue *queue, uint64_t id)
{
	char folder[PATH_MAX];
	int err = name_folder(queue, folder, sizeof(folder)) ?: check_folder(folder);

	errno = -err;
	return err ? NULL : name_file(queue, folder, id);
}

int sluice_queue_fetch(sluice_queue *queue, uint64_t id, int out, int err)
{
	struct sluice_task_result result;
	int ret = sluice_queue_results(queue, &id, 1, &result);
	FILE *file;
	char *path;

	if (ret < 0)
		return ret;
	if (result.state < SLUICE_TASK_DONE)
		return -EBUSY;
	if (result.kind != SLUICE_TASK_COMMAND || !result.attempts)
		return 0;
	path = find_file(queue, id);
	file = path ? fopen(path, "re") : NULL;
	if (file) {
		ret = spool_replay(file, (int[]){ out, err }, result.value);
		fclose(file);
	} else if (errno == ENOENT) {
		ret = result.value ? -ENODATA : 0;
	} else {
		ret = -errno;
	}
	free(path);
	return ret;
}

void spool_remove(const sluice_queue *queue, uint64_t id)
{
	char *path = find_file(queue, id);

	if (path)
		unlink(path);
	free(path);
}

/*
 * Removes the output of tasks that went with an earlier load of the module. A folder that the user
 * chose may be shared with other machines, and is left alone.
 */
void spool_sweep(sluice_queue *queue)
{
	char path[PATH_MAX], *end;
	struct dirent *entry;
	DIR *folder;

	if (chosen_folder() || name_folder(queue, path, sizeof(path)) || check_folder(path))
		return;
	folder = opendir(path);
	if (!folder)
		return;
	while ((entry = readdir(folder)))
		if (strtoull(entry->d_name, &end, 16) != queue->identity.epoch &&
		    end == entry->d_name + EPOCH_DIGITS && *end == '-')
			unlinkat(dirfd(folder), entry->d_name, 0);
	closedir(folder);
}
