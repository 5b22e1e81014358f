// SPDX-License-Identifier: MIT
#include "saved.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "map.h"
#include "multiset.h"
#include "printer.h"

/* A name has at most 255 bytes, and may need room for a hash and a count. */
#define LONGEST_NAME 192
/* A path has at most 4,095. */
#define LONGEST_NAMES 2048

static const char *const stream_names[] = { "stdout", "stderr" };

/* How often each input has come so far. */
static struct multiset seen;

struct new_file {
	char *path;
	char *temporary; /* NULL while it has no name at all */
	int fd;
};

static void make_folders(const char *folder, int status)
{
	char *path = must_format("%s/", folder);

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(path, 0777) && errno != EEXIST)
			die_errno(status, errno, "cannot make the folder %s", path);
	}
	if (access(path, W_OK))
		die_errno(status, errno, "cannot write in %s", folder);
	free(path);
}

void saved_start(void)
{
	if (!*map_options.results)
		die(EXIT_USAGE, "--results: the folder's name is empty");
	make_folders(map_options.results, EXIT_USAGE);
}

static void shorten(struct buffer *path, size_t start, size_t longest)
{
	hash_t hash;

	if (path->size - start <= longest)
		return;
	hash = hash_bytes(path->bytes + start, path->size - start, 0);
	path->size = start + longest;
	buffer_take_text(path, must_format("\\~%s", hash_text(hash).text));
}

/* No two values get the same name, and none leads out of the folder. */
static void add_name(struct buffer *path, const char *value)
{
	size_t start = path->size;

	if (!*value || !strcmp(value, ".") || !strcmp(value, ".."))
		buffer_add_text(path, *value ? "\\" : "\\empty");
	for (; *value; value++) {
		if (*value == '/' || *value == '\\')
			buffer_add_byte(path, '\\');
		buffer_add_byte(path, *value == '/' ? '_' : *value);
	}
	shorten(path, start, LONGEST_NAME);
}

char *saved_folder(struct values inputs, uint64_t number)
{
	struct buffer path = {};
	unsigned int position = 0;
	uint64_t count;

	if (map_options.pipe || map_options.max_inputs > 1)
		return must_format("%s/%" PRIu64, map_options.results, number);
	count = multiset_add(&seen, hash_bytes(inputs.bytes, inputs.size, 0), false);
	buffer_add_text(&path, map_options.results);
	for (struct values value; values_next(&inputs, &value);) {
		buffer_take_text(&path, must_format("/%u/", ++position));
		add_name(&path, values_text(value));
	}
	shorten(&path, strlen(map_options.results), LONGEST_NAMES);
	if (count > 1)
		buffer_take_text(&path, must_format("\\#%" PRIu64, count));
	return path.bytes;
}

static _Noreturn void cannot_write(const struct new_file *file, int error)
{
	if (file->temporary)
		unlink(file->temporary);
	die_errno(EXIT_FAILURE, error, "cannot write %s", file->path);
}

/* Network file systems have no unnamed files. */
static struct new_file begin_file(const char *folder, const char *name)
{
	struct new_file file = { .path = must_format("%s/%s", folder, name) };

	file.fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	if (file.fd < 0) {
		file.temporary = must_format("%s/.unfinished", folder);
		file.fd = open(file.temporary, O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0666);
	}
	if (file.fd < 0)
		cannot_write(&file, errno);
	return file;
}

static void append(void *arg, const char *bytes, size_t size)
{
	struct new_file *file = arg;
	int error = write_all(file->fd, bytes, size);

	if (error)
		cannot_write(file, error);
}

static void finish_file(struct new_file *file)
{
	char *self = must_format("/proc/self/fd/%d", file->fd);
	bool failed;

	unlink(file->path);
	if (file->temporary)
		failed = close(file->fd) || rename(file->temporary, file->path);
	else
		failed = linkat(AT_FDCWD, self, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW) ||
			 close(file->fd);
	if (failed)
		cannot_write(file, errno);
	free(self);
	free(file->temporary);
	free(file->path);
}

/* stdout is the first to go and the last to come, so where it is, the others are the same job's. */
void saved_write(const char *folder, uint64_t number, const struct spool streams[2])
{
	char *text = must_format("%" PRIu64, number);
	char *old = must_format("%s/%s", folder, stream_names[0]);
	struct new_file file;

	make_folders(folder, EXIT_FAILURE);
	unlink(old);
	file = begin_file(folder, "seq");
	append(&file, text, strlen(text));
	finish_file(&file);
	for (int stream = 1; stream >= 0; stream--) {
		file = begin_file(folder, stream_names[stream]);
		spool_read(&streams[stream], append, &file);
		finish_file(&file);
	}
	free(old);
	free(text);
}

int saved_reopen(const char *folder, int stream)
{
	char *path = must_format("%s/%s", folder, stream_names[stream]);
	int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);

	free(path);
	return fd;
}
