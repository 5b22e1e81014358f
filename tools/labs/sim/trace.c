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
/* A hexadecimal trace shows a letter or a 0x within this many addresses. */
#define RADIX_EVIDENCE 1000

struct reader {
	struct trace *trace;
	uint8_t core;	 /* of lines that name none */
	bool guessed;	 /* the format */
	uint64_t parsed; /* records, by the full grammar */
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
static bool is_comment(const struct trace *trace, const char *line)
{
	bool from_valgrind = (*line == '=' || *line == '-' || *line == '*') && line[1] == *line &&
			     g_ascii_isdigit(line[2]);

	/* A table's row can begin with anything, such as #N/A. */
	if (trace->dialect.separator)
		return !*line || (*line == '#' && (!line[1] || line[1] == ' '));
	return from_valgrind || !*line || *line == '#' || !strncmp(line, "SB ", 3);
}

/* With --trace-sched=yes, Valgrind says which thread runs next. They count from 1. */
static void follow_thread(struct reader *reader, const char *comment)
{
	const char *tag = g_str_has_prefix(comment, "--") ? strstr(comment, "SCHED[") : NULL;

	if (tag && strstr(tag, "acquired lock"))
		reader->core = (g_ascii_strtoull(tag + strlen("SCHED["), NULL, 10) - 1) %
			       reader->trace->cores;
}

static bool radix_in_doubt(const struct trace *trace)
{
	return trace->format && trace->format->radix_in_doubt && !trace->dialect.radix &&
	       !trace->dialect.hex_seen;
}

static char *check_radix(const struct trace *trace)
{
	if (!radix_in_doubt(trace) || !trace->dialect.radix_matters)
		return NULL;
	return g_strdup("its first addresses have only decimal digits: give --radix 10, or "
			"--radix 16 if they are hexadecimal");
}

static char *unknown_format(const struct trace *trace, const char *line)
{
	g_autoptr(GString) cause = g_string_new("not a record of any format (");

	for (const struct format *format = formats; format < formats + FORMATS; format++)
		g_string_append_printf(cause, "%s \"%s\"%s", format->name, format->example,
				       format + 1 < formats + FORMATS ? ", " : ")");
	return bad_line(trace, line, cause->str);
}

/* In a table, a tab at either end sets off an empty cell. */
static char *trim(const struct trace *trace, char *line, char *end)
{
	bool table = trace->format == &formats[FORMAT_CSV];

	while (end > line && g_ascii_isspace(end[-1]))
		*--end = '\0';
	while (g_ascii_isspace(*line) && !(table && *line == '\t'))
		line++;
	return line;
}

static char *take_record(struct reader *reader, const char *line)
{
	struct access access = { .core = reader->core };
	struct trace *trace = reader->trace;
	uint64_t words = trace->dialect.words;
	const char *cause = trace->format->parse(&trace->dialect, line, &access);

	if (!cause && access.core >= trace->cores)
		cause = "there is no such core; raise --cores";
	/* A title of one word must not turn the records below it into keys. */
	if (!cause && reader->guessed && trace->format == &formats[FORMAT_KEYS] &&
	    trace->dialect.words > words && strpbrk(line, " \t,;|"))
		cause = "not one word, as the first line was; if it is a key, give --format keys";
	if (cause)
		return bad_line(trace, line, cause);
	if (access.kind & dropped_kinds(trace))
		trace->left_out++;
	else if (access.kind)
		*reader->next++ = access;
	return ++reader->parsed >= RADIX_EVIDENCE ? check_radix(trace) : NULL;
}

/* Overwrites the line's end. */
static char *parse_line(struct reader *reader, char *line, char *end)
{
	struct trace *trace = reader->trace;

	trace->line++;
	*end = '\0';
	if (line + strlen(line) != end)
		return bad_line(trace, line,
				"a NUL byte: a trace is plain text, not UTF-16 or gzip");
	if (!strncmp(line, "\xef\xbb\xbf", 3))
		line += 3;
	line = trim(trace, line, end);
	if (strchr(line, '\r'))
		return bad_line(trace, line, "lines must end in LF or CRLF, not CR alone");
	if (is_comment(trace, line)) {
		follow_thread(reader, line);
		if (*line == '=')
			trace->last_message = trace->line;
		return NULL;
	}
	if (!trace->format)
		trace->format = format_guess(&trace->dialect, line);
	return trace->format ? take_record(reader, line) : unknown_format(trace, line);
}

static size_t scan_lines(struct reader *reader, struct lines lines)
{
	struct trace *trace = reader->trace;
	const struct access *first = reader->next;
	size_t done;

	if (!trace->format || !trace->format->scan || radix_in_doubt(trace) ||
	    (trace->dialect.radix && trace->dialect.radix != trace->format->radix))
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
		error = parse_line(reader, reader->text + start, reader->text + ends[i]);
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

static char *check_end(const struct trace *trace)
{
	if (trace->format == &formats[FORMAT_CSV] && !trace->dialect.separator)
		return g_strdup("it is not a table of several columns");
	return check_radix(trace);
}

char *trace_read(struct trace *trace, int fd)
{
	g_autofree struct reader *reader = g_new0(struct reader, 1);
	size_t used = 1;

	reader->trace = trace;
	reader->guessed = !trace->format;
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
			return read_text(reader, used, used + (used > 1)) ?: check_end(trace);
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
