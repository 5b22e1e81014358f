// SPDX-License-Identifier: MIT
#include "record.h"

#include <inttypes.h>
#include <sys/wait.h>

enum {
	SEQ,
	EXITVAL = 6,
	SIGNAL,
	COMMAND,
	INPUT,
	NR_COLUMNS
};

static const char specials[] = "\t\n\r\\", escapes[] = "tnr\\";

/* After a backslash, these stand between two inputs, and between two values of one. */
#define NEXT_INPUT ';'
#define NEXT_VALUE ','

static void add_escaped(struct buffer *to, const char *text, bool in_quotes)
{
	for (;; text++) {
		size_t plain = strcspn(text, in_quotes ? "\t\n\r\\'" : specials);

		buffer_add(to, text, plain);
		text += plain;
		if (!*text)
			return;
		if (*text == '\'') {
			buffer_add_text(to, "'\"'\"'");
		} else {
			buffer_add_byte(to, '\\');
			buffer_add_byte(to, escapes[strchr(specials, *text) - specials]);
		}
	}
}

/*
 * GNU parallel's --retry-failed gives a shell the rest of a failed job's line, from this column on.
 * So the input becomes a comment, printf undoes our escapes, and a command that lacks its block
 * is not run at all.
 */
static void add_failed_command(struct buffer *to, const struct record *record)
{
	bool has_escapes = !record->sent && strpbrk(record->command, specials);

	if (record->sent)
		buffer_add_text(to, "false # ");
	buffer_add_text(to, has_escapes ? "eval \"$(printf %b '" : "");
	add_escaped(to, record->command, has_escapes);
	buffer_add_text(to, has_escapes ? "')\" #" : " #");
}

void record_format(struct buffer *to, const struct record *record)
{
	const struct outcome *outcome = record->outcome;
	struct values rest = record->inputs, value;
	int status = outcome->status;

	buffer_take_text(to, must_format("%" PRIu64 "\t%s\t%.3f\t%.3f\t%zu\t%zu\t%d\t%d\t",
					 record->number, outcome->host, outcome->started,
					 outcome->seconds, record->sent, record->received,
					 outcome->timed_out ? -1 : WEXITSTATUS(status),
					 WIFSIGNALED(status) ? WTERMSIG(status) : 0));
	if (outcome_is_success(outcome))
		add_escaped(to, record->command, false);
	else
		add_failed_command(to, record);
	buffer_add_byte(to, '\t');
	while (values_next(&rest, &value)) {
		add_escaped(to, values_text(value), false);
		if (rest.size) {
			buffer_add_byte(to, '\\');
			buffer_add_byte(to, *rest.bytes == STARTS_INPUT ? NEXT_INPUT : NEXT_VALUE);
		}
	}
	buffer_add_byte(to, '\n');
}

/* Decodes in place, and returns the size: a separator of values leaves a NUL and a mark. */
static size_t unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++) {
		char next = *from == '\\' ? from[1] : '\0';
		const char *escape = next ? strchr(escapes, next) : NULL;

		if (next == NEXT_INPUT || next == NEXT_VALUE) {
			from++;
			*to++ = '\0';
			*to++ = next == NEXT_INPUT ? STARTS_INPUT : CONTINUES_INPUT;
		} else {
			from += !!escape;
			*to++ = escape ? specials[escape - escapes] : *from;
		}
	}
	*to = '\0';
	return to - text;
}

bool record_parse(char *line, struct buffer *room, struct record *out)
{
	char *cells[NR_COLUMNS];

	line[strcspn(line, "\r\n")] = '\0';
	for (int i = 0; i < NR_COLUMNS; i++)
		cells[i] = strsep(&line, "\t");
	/* More columns mean that a full disk cut a line short, and another process went on. */
	if (!cells[INPUT] || line || strcmp(cells[EXITVAL], "0") != 0 ||
	    strcmp(cells[SIGNAL], "0") != 0)
		return false;
	unescape(cells[COMMAND]);
	room->size = 0;
	values_add(room, STARTS_INPUT, cells[INPUT], unescape(cells[INPUT]));
	*out = (struct record){ .number = strtoull(cells[SEQ], NULL, 10),
				.command = cells[COMMAND],
				.inputs = values_of(room) };
	return true;
}
