// SPDX-License-Identifier: MIT
#include "lines.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/text.h"
#include "thread.h"

#define READ_SIZE (64 * 1024L)
#define READ_AHEAD (2 * READ_SIZE)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct line_count {
	int64_t ended;
	bool unended;
};

static void count(struct line_count *counted, const char *bytes, size_t size, char delimiter)
{
	counted->ended += (int64_t)text_count(bytes, size, delimiter);
	counted->unended = bytes[size - 1] != delimiter;
}

static void publish(struct lines *lines, const struct line_count *counted)
{
	__atomic_store_n(&lines->total, counted->ended + counted->unended, __ATOMIC_RELAXED);
}

static void count_file(struct lines *lines, char *bytes)
{
	off_t offset = lseek(lines->fd, 0, SEEK_CUR);
	struct line_count counted = {};
	struct stat status;

	if (fstat(lines->fd, &status) || !S_ISREG(status.st_mode))
		return;
	for (ssize_t got; (got = pread(lines->fd, bytes, READ_SIZE, offset)) > 0; offset += got)
		count(&counted, bytes, got, lines->delimiter);
	publish(lines, &counted);
}

static void *read_all(void *context)
{
	struct lines *lines = context;
	struct line_count counted = {};
	char bytes[READ_SIZE];
	ssize_t got;

	if (lines->wants_total)
		count_file(lines, bytes);
	while ((got = read_blocking(lines->fd, bytes, READ_SIZE)) > 0) {
		count(&counted, bytes, got, lines->delimiter);
		for (ssize_t done = 0; done < got; done += LINES_PIECE)
			put_blocking(lines->pieces, bytes + done, MIN(got - done, LINES_PIECE));
	}
	sluice_chan_close(lines->pieces, got ? strerror(errno) : NULL);
	publish(lines, &counted);
	return NULL;
}

static bool is_stdin(const char *path)
{
	return !strcmp(path, "-");
}

int open_input(const char *path)
{
	int fd = is_stdin(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		die_errno(EXIT_USAGE, errno, "cannot open %s", path);
	return fd;
}

struct lines *lines_open(const char *path, char delimiter, const struct reading *reading)
{
	struct lines *lines = must(calloc(1, sizeof(*lines)));
	size_t ahead = READ_AHEAD;

	lines->path = path;
	lines->fd = open_input(path);
	lines->delimiter = delimiter;
	lines->wants_total = reading->wants_total;
	lines->total = -1;
	if (lseek(lines->fd, 0, SEEK_CUR) < 0)
		ahead = MAX(ahead, reading->pipe_ahead);
	lines->pieces = local_channel(ahead / LINES_PIECE, LINES_PIECE);
	start_thread(read_all, lines);
	return lines;
}

struct sluice_case lines_case(struct lines *lines)
{
	memmove(lines->buffer, lines->buffer + lines->start, lines->end - lines->start);
	lines->end -= lines->start;
	lines->scanned -= lines->start;
	lines->start = 0;
	return sluice_case_take(lines->pieces, lines->buffer + lines->end, LINES_PIECE);
}

void lines_took(struct lines *lines, ssize_t result)
{
	struct sluice_chan_stat stat;

	if (result >= 0)
		lines->end += result;
	else if (result == -EPIPE)
		lines->drained = true;
	else if (!sluice_chan_stat(lines->pieces, &stat))
		lines->error = must_format("cannot read %s: %s",
					   is_stdin(lines->path) ? "the inputs" : lines->path,
					   stat.reason);
}

static int refuse(struct lines *lines, const char *why)
{
	lines->error = must_format("%s%sinput %" PRIu64 " %s",
				   is_stdin(lines->path) ? "" : lines->path,
				   is_stdin(lines->path) ? "" : ": ", lines->number + 1, why);
	return -EINVAL;
}

/* Lines lose the CR and the byte order mark that Windows adds. With -0 or -d, all is kept. */
static int cut(struct lines *lines, size_t stop, const char **out)
{
	char *text = lines->buffer + lines->start;
	size_t length = stop - lines->start;
	bool is_text = lines->delimiter == '\n';

	if (memchr(text, '\0', length))
		return refuse(
			lines,
			"has a NUL byte: use -0 if NULs end the inputs, or convert UTF-16 to UTF-8");
	if (length > LONGEST_VALUE)
		return refuse(lines, "is longer than an argument can be (128 KiB)");
	if (is_text && length && text[length - 1] == '\r')
		length--;
	if (is_text && !lines->number && stop == lines->end && memchr(text, '\r', length))
		return refuse(lines,
			      "has lines that end in CR alone: convert them with tr '\\r' '\\n'");
	text[length] = '\0';
	if (is_text && !lines->number && !strncmp(text, BYTE_ORDER_MARK, 3))
		text += 3;
	lines->start = lines->scanned = MIN(stop + 1, lines->end);
	lines->number++;
	*out = text;
	return 0;
}

int lines_next(struct lines *lines, const char **text)
{
	while (!lines->error) {
		char *stop = memchr(lines->buffer + lines->scanned, lines->delimiter,
				    lines->end - lines->scanned);
		size_t length = lines->end - lines->start;
		struct sluice_case more;

		if (stop)
			return cut(lines, stop - lines->buffer, text);
		if (lines->drained || length > LONGEST_VALUE)
			return length ? cut(lines, lines->end, text) : -EPIPE;
		lines->scanned = lines->end;
		more = lines_case(lines);
		if (sluice_select(&more, 1, 0))
			return -EAGAIN;
		lines_took(lines, more.result);
	}
	return -EINVAL;
}
