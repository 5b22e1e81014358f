// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "trace.h"

#define BUFFER_SIZE (128 << 10) /* and so the longest line */
/* A slice's text, line ends and accesses all stay in the first-level cache. */
#define SLICE_SIZE 8192
#define QUOTED 60

struct reader {
	struct trace *trace;
	uint8_t core; /* of lines that name none */
	struct access *next;
	struct access batch[SLICE_SIZE + 1];
	uint32_t ends[1 + SLICE_SIZE + 64];
	/* text[0] is a newline, so that the first line is like the others. */
	char text[1 + BUFFER_SIZE + 1 + SCAN_OVERREAD];
};

static uint8_t dropped_kinds(const struct trace *trace)
{
	return trace->instructions ? 0 : ACCESS_FETCH;
}

static char *bad_line(const struct trace *trace, const char *line, const char *cause)
{
	return g_strdup_printf("line %" G_GUINT64_FORMAT ": %s: \"%.*s%s\"", trace->line, cause,
			       QUOTED, line, strlen(line) > QUOTED ? "..." : "");
}

/* Comments, Valgrind's own messages, and lackey's superblocks. */
static bool is_comment(const char *line)
{
	static const char *const marks[] = { "==", "--", "**" };

	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
		if (g_str_has_prefix(line, marks[i]) && g_ascii_isdigit(line[2]))
			return true;
	return !*line || *line == '#' || g_str_has_prefix(line, "SB ");
}

/* With --trace-sched=yes, Valgrind says which thread runs next. They count from 1. */
static void follow_thread(struct reader *reader, const char *comment)
{
	const char *tag = g_str_has_prefix(comment, "--") ? strstr(comment, "SCHED[") : NULL;

	if (tag && strstr(tag, "acquired lock"))
		reader->core = (g_ascii_strtoull(tag + strlen("SCHED["), NULL, 10) - 1) %
			       reader->trace->cores;
}

static const struct format *guess_format(const char *line)
{
	struct access access;

	for (const struct format *format = formats; format < formats + FORMATS; format++)
		if (!format->parse(line, &access))
			return format;
	return NULL;
}

static char *unknown_format(const struct trace *trace, const char *line)
{
	g_autoptr(GString) cause = g_string_new("not a record of any format (");

	for (const struct format *format = formats; format < formats + FORMATS; format++)
		g_string_append_printf(cause, "%s \"%s\"%s", format->name, format->example,
				       format + 1 < formats + FORMATS ? ", " : ")");
	return bad_line(trace, line, cause->str);
}

static char *parse_line(struct reader *reader, const char *text, size_t length)
{
	g_autofree char *copy = g_strndup(text, length);
	struct access access = { .core = reader->core };
	struct trace *trace = reader->trace;
	const char *cause;
	char *line = copy;

	trace->line++;
	if (strlen(copy) != length)
		return bad_line(trace, line,
				"a NUL byte: a trace is plain text, not UTF-16 or gzip");
	if (g_str_has_prefix(line, "\xef\xbb\xbf"))
		line += 3;
	if (strchr(g_strstrip(line), '\r'))
		return bad_line(trace, line, "lines must end in LF or CRLF, not CR alone");
	if (is_comment(line)) {
		follow_thread(reader, line);
		return NULL;
	}
	if (!trace->format)
		trace->format = guess_format(line);
	if (!trace->format)
		return unknown_format(trace, line);
	cause = trace->format->parse(line, &access);
	if (!cause && access.core >= trace->cores)
		cause = "there is no such core; raise --cores";
	if (cause)
		return bad_line(trace, line, cause);
	if (access.kind & dropped_kinds(trace))
		trace->left_out++;
	else
		*reader->next++ = access;
	return NULL;
}

static size_t scan_lines(struct reader *reader, struct lines lines)
{
	struct trace *trace = reader->trace;
	const struct access *first = reader->next;
	size_t done;

	if (!trace->format)
		return 0;
	done = trace->format->scan(lines, reader->core, dropped_kinds(trace), &reader->next);
	trace->line += done;
	trace->left_out += done - (reader->next - first);
	return done;
}

/* Reads the @count lines whose ends follow reader->ends[0]. */
static char *read_lines(struct reader *reader, size_t count)
{
	const uint32_t *ends = reader->ends + 1;
	const struct sink *sink = &reader->trace->sink;

	reader->next = reader->batch;
	for (size_t i = 0; i < count; i++) {
		uint32_t start;
		char *error;

		i += scan_lines(reader, (struct lines){ reader->text, ends + i, count - i });
		if (i == count)
			break;
		start = reader->ends[i] + 1;
		error = parse_line(reader, reader->text + start, ends[i] - start);
		if (error)
			return error;
	}
	reader->trace->records += reader->next - reader->batch;
	sink->take(sink->context, reader->batch, reader->next - reader->batch);
	reader->ends[0] = reader->ends[count];
	return NULL;
}

/* Reads the lines that end from @from to @to. */
static char *read_text(struct reader *reader, size_t from, size_t to)
{
	char *error = NULL;

	for (; from < to && !error; from += SLICE_SIZE)
		error = read_lines(reader,
				   scan_newlines(reader->text, from, MIN(from + SLICE_SIZE, to),
						 reader->ends + 1));
	return error;
}

char *trace_read(struct trace *trace, int fd)
{
	g_autofree struct reader *reader = g_new0(struct reader, 1);
	size_t used = 1;

	reader->trace = trace;
	reader->text[0] = '\n';
	for (;;) {
		ssize_t got = read(fd, reader->text + used, 1 + BUFFER_SIZE - used);
		char *error;

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return g_strdup(g_strerror(errno));
		if (!got) {
			reader->text[used] = '\n';
			return read_text(reader, used, used + (used > 1));
		}
		error = read_text(reader, used, used + got);
		if (error)
			return error;
		used += got - reader->ends[0];
		memmove(reader->text, reader->text + reader->ends[0], used);
		reader->ends[0] = 0;
		if (used > BUFFER_SIZE) {
			trace->line++;
			reader->text[1 + QUOTED + 1] = '\0';
			return bad_line(trace, reader->text + 1, "longer than 128 KiB");
		}
	}
}
