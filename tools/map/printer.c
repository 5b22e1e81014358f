// SPDX-License-Identifier: MIT
#include "printer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/text.h"
#include "map.h"

/* A line that is longer is written in pieces. */
#define MAX_PENDING (64 * 1024UL)

int write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t wrote = write(fd, bytes, size);

		if (wrote < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (wrote < 0 && errno != EINTR)
			return -errno;
		bytes += MAX(wrote, 0);
		size -= MAX(wrote, 0);
	}
	return 0;
}

void output_failed(int error)
{
	if (abs(error) == EPIPE)
		_exit(128 + SIGPIPE);
	die_errno(EXIT_FAILURE, error, "cannot write the output");
}

bool is_terminal(int fd)
{
	static int known[STDERR_FILENO + 1];

	if (!known[fd])
		known[fd] = isatty(fd) ? 1 : -1;
	return known[fd] > 0;
}

char *text_safe_for(int fd, const char *text)
{
	return is_terminal(fd) ? text_printable(text) : must(strdup(text));
}

static char *make_tag(int fd, struct values inputs)
{
	struct buffer text = {};
	char *tag;

	buffer_add_text(&text, "");
	for (struct values value; !map_options.pipe && values_next(&inputs, &value);) {
		buffer_add_text(&text, values_text(value));
		buffer_add_text(&text, inputs.size ? " " : "");
	}
	tag = text_safe_for(fd, text.bytes);
	buffer_free(&text);
	return tag;
}

void printer_open(struct printer *printer, int fd, struct values inputs, bool whole_lines)
{
	*printer = (struct printer){ .fd = fd, .whole_lines = whole_lines, .last = '\n' };
	if (map_options.tag)
		printer->tag = make_tag(fd, inputs);
}

static void emit(const struct printer *printer, const char *bytes, size_t size)
{
	for (size_t part; size; bytes += part, size -= part) {
		const char *newline = NULL;
		int error;

		if (printer->whole_lines && size > PIPE_BUF)
			newline = memrchr(bytes, '\n', PIPE_BUF) ?: memchr(bytes, '\n', size);
		part = newline ? (size_t)(newline + 1 - bytes) : size;
		error = write_all(printer->fd, bytes, part);
		if (error)
			output_failed(error);
	}
}

static void emit_lines(struct printer *printer)
{
	struct buffer *pending = &printer->pending;
	const char *newline = memrchr(pending->bytes, '\n', pending->size);
	size_t size = newline ? newline + 1 - pending->bytes : 0;

	if (pending->size - size > MAX_PENDING)
		size = pending->size;
	emit(printer, pending->bytes, size);
	buffer_drop_front(pending, size);
}

/* As in GNU parallel, a carriage return starts a line too, so that a tag stays in sight. */
static bool ends_line(char byte)
{
	return byte == '\n' || byte == '\r';
}

static void add_tagged(struct printer *printer, const char *bytes, const char *end)
{
	for (size_t size; bytes < end; bytes += size) {
		for (size = 1; bytes + size < end && !ends_line(bytes[size - 1]);)
			size++;
		if (ends_line(printer->last)) {
			buffer_add_text(&printer->pending, printer->tag);
			buffer_add_byte(&printer->pending, '\t');
		}
		buffer_add(&printer->pending, bytes, size);
		printer->last = bytes[size - 1];
		if (printer->pending.size > 2 * MAX_PENDING)
			emit_lines(printer);
	}
}

void printer_write(struct printer *printer, const char *bytes, size_t size)
{
	if (!size)
		return;
	if (printer->tag)
		add_tagged(printer, bytes, bytes + size);
	else if (printer->whole_lines)
		buffer_add(&printer->pending, bytes, size);
	else
		emit(printer, bytes, size);
	printer->last = bytes[size - 1];
	if (printer->pending.size)
		emit_lines(printer);
}

void printer_close(struct printer *printer)
{
	emit(printer, printer->pending.bytes, printer->pending.size);
	buffer_free(&printer->pending);
	free(printer->tag);
	printer->tag = NULL;
}
