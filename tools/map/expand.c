// SPDX-License-Identifier: MIT
/* Fills in a template's placeholders for one job: as arguments to execute, or as text to show. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "template.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
/* What needs no quotes: of an input, just what GNU parallel leaves bare; of the command, more. */
#define PLAIN_INPUT ALPHANUMERIC "-_.+/\1"
#define PLAIN_WORD PLAIN_INPUT "=,:@%"

struct expansion;

/* How a word's own text and its values are written, and what comes between two values. */
struct style {
	void (*text)(struct buffer *to, const char *text, size_t length);
	void (*value)(struct expansion *e, const struct placeholder *p, const char *value);
	bool in_script;
	char separator;
};

struct expansion {
	const struct command_template *template;
	const struct job_values *job;
	const struct template_word *word;
	const struct style *style;
	struct buffer out, part;
	/* For a script: its values, each with a NUL, and the code that moves them to variables. */
	struct buffer parameters, prologue;
	unsigned int nr_parameters;
};

static void add_raw(struct buffer *to, const char *text, size_t length)
{
	buffer_add(to, text, length);
}

static void add_quoted(struct buffer *to, const char *text, size_t length, const char *plain)
{
	const char *end = text + length;

	if (length && strspn(text, plain) >= length) {
		buffer_add(to, text, length);
		return;
	}
	if (!length)
		buffer_add_text(to, "''");
	for (; text < end; text += length) {
		const char *next = memchr(text, '\'', end - text) ?: end;
		char quote = next == text ? '"' : '\'';

		length = next - text ?: 1;
		buffer_add_byte(to, quote);
		buffer_add(to, text, length);
		buffer_add_byte(to, quote);
	}
}

static void add_quoted_word(struct buffer *to, const char *text, size_t length)
{
	if (length)
		add_quoted(to, text, length, PLAIN_WORD);
}

static void value_as_is(struct expansion *e, const struct placeholder *p, const char *value)
{
	buffer_add_text(&e->out, value);
}

static void value_quoted(struct expansion *e, const struct placeholder *p, const char *value)
{
	add_quoted(&e->out, value, strlen(value), PLAIN_INPUT);
}

/* Whether even plain text would become syntax here, as in $x{}, ~{}, {}=1 and {}>file. */
static bool touches_syntax(const char *script, const struct placeholder *p)
{
	size_t before = p->start;

	while (before && (isalnum((unsigned char)script[before - 1]) || script[before - 1] == '_'))
		before--;
	return (before && strchr("$~", script[before - 1])) ||
	       (p->quoting == UNQUOTED && script[p->end] && strchr("<>=", script[p->end]));
}

static void value_in_shown_script(struct expansion *e, const struct placeholder *p,
				  const char *value)
{
	const char *plain = touches_syntax(e->word->text, p) ? "" : PLAIN_INPUT;
	const char *quote = p->quoting == IN_DOUBLE_QUOTES ? "\"" : "";

	if (p->quoting == IN_SINGLE_QUOTES) {
		for (; *value; value++)
			buffer_add_text(&e->out,
					*value == '\'' ? "'\"'\"'" : (char[]){ *value, 0 });
	} else if (*quote && *plain && !strpbrk(value, "\"$`\\!")) {
		buffer_add_text(&e->out, value);
	} else {
		buffer_add_text(&e->out, quote);
		add_quoted(&e->out, value, strlen(value), plain);
		buffer_add_text(&e->out, quote);
	}
}

/* A variable, and not the parameter itself, as a function has parameters of its own. */
static void value_as_variable(struct expansion *e, const struct placeholder *p, const char *value)
{
	static const char *const uses[][2] = {
		[UNQUOTED] = { "\"", "\"" },	 [IN_SINGLE_QUOTES] = { "'\"", "\"'" },
		[IN_DOUBLE_QUOTES] = { "", "" }, [IN_HERE_DOCUMENT] = { "", "" },
		[IN_ARITHMETIC] = { "", "" },
	};
	unsigned int n = ++e->nr_parameters;

	buffer_add(&e->parameters, value, strlen(value) + 1);
	buffer_take_text(&e->prologue, must_format("_map%u=${%u}; ", n, n));
	/* In arithmetic, any other text would be evaluated. */
	if (p->quoting == IN_ARITHMETIC)
		buffer_take_text(
			&e->prologue,
			must_format(
				"case ${_map%u#-} in ''|*[!0-9]*) echo 'sluice map: arithmetic needs "
				"a whole number as its input' >&2; exit 2; esac; ",
				n));
	buffer_take_text(&e->out,
			 must_format("%s${_map%u}%s", uses[p->quoting][0], n, uses[p->quoting][1]));
}

static const struct style as_arguments = { add_raw, value_as_is, false, '\0' };
static const struct style as_shown_words = { add_quoted_word, value_quoted, false, ' ' };
static const struct style as_script = { add_raw, value_as_variable, true, ' ' };
static const struct style as_shown_script = { add_raw, value_in_shown_script, true, ' ' };

/* Several values are several words, as with "$@", or else one word with spaces, as with "$*". */
static void separate_values(struct expansion *e, const struct placeholder *p)
{
	static const char *const separators[][2] = {
		[UNQUOTED] = { " ", "' '" },	       [IN_SINGLE_QUOTES] = { "' '", " " },
		[IN_DOUBLE_QUOTES] = { "\" \"", " " }, [IN_HERE_DOCUMENT] = { " ", " " },
		[IN_ARITHMETIC] = { " ", " " },
	};

	if (e->style->in_script)
		buffer_add_text(&e->out, separators[p->quoting][p->joined]);
	else
		buffer_add_byte(&e->out, e->style->separator);
}

static void expand_value(struct expansion *e, const struct placeholder *p, const char *value)
{
	if (p->kind != WHOLE_VALUE) {
		e->part.size = 0;
		placeholder_add_part(&e->part, p->kind, value);
		value = e->part.bytes;
	}
	e->style->value(e, p, value);
}

/* The last group of -n may lack the value, which is then empty, as in GNU parallel. */
static const char *value_at(struct values values, int position)
{
	long index = position > 0 ? position - 1 : (long)values_count(values) + position;

	for (struct values value; values_next(&values, &value); index--)
		if (!index)
			return values_text(value);
	return "";
}

static void expand_placeholder(struct expansion *e, const struct placeholder *p,
			       struct values values)
{
	char number[24] = { UNKNOWN_SLOT };
	struct values next;

	if (!placeholder_takes_value(p)) {
		if (p->kind == JOB_NUMBER || e->job->slot)
			snprintf(number, sizeof(number), "%" PRIu64,
				 p->kind == JOB_NUMBER ? e->job->number : e->job->slot);
		e->style->value(e, p, number);
	} else if (p->position && !e->template->repeats_words) {
		expand_value(e, p, value_at(values, p->position));
	} else {
		while (p->position ? values_next_input(&values, &next) :
				     values_next(&values, &next)) {
			expand_value(e, p, value_at(next, p->position ?: 1));
			if (values.size)
				separate_values(e, p);
		}
	}
}

/* Expands the word that holds the placeholders from @first up to @last. */
static void expand_once(struct expansion *e, const struct placeholder *first,
			const struct placeholder *last, struct values values)
{
	size_t at = first->word_start;

	for (const struct placeholder *p = first; p < last; at = p++->end) {
		e->style->text(&e->out, e->word->text + at, p->start - at);
		expand_placeholder(e, p, values);
	}
	e->style->text(&e->out, e->word->text + at, first->word_end - at);
}

/* -X repeats it for each value or, if it picks from an input's values, for each input. */
static void expand_repeated(struct expansion *e, const struct placeholder *first,
			    const struct placeholder *last)
{
	struct values rest = e->job->inputs, next;
	bool repeats = false, by_input = false;

	for (const struct placeholder *p = first; p < last; p++) {
		repeats |= e->template->repeats_words && placeholder_takes_value(p) && !p->joined;
		by_input |= !!p->position;
	}
	if (!repeats) {
		expand_once(e, first, last, rest);
		return;
	}
	while (by_input ? values_next_input(&rest, &next) : values_next(&rest, &next)) {
		expand_once(e, first, last, next);
		if (rest.size)
			buffer_add_byte(&e->out, e->style->separator);
	}
}

static void expand_word(struct expansion *e, const struct template_word *word,
			const struct style *style)
{
	const struct placeholder *all = word->placeholders.list;
	size_t count = word->placeholders.count, at = 0;

	e->word = word;
	e->style = style;
	for (size_t first = 0, last = 0; first < count; first = last) {
		while (last < count && all[last].word_start == all[first].word_start)
			last++;
		style->text(&e->out, word->text + at, all[first].word_start - at);
		expand_repeated(e, all + first, all + last);
		at = all[first].word_end;
	}
	style->text(&e->out, word->text + at, strlen(word->text + at));
}

/* Returns the word alone, malloc'd. */
static char *expand_apart(struct expansion *e, const struct template_word *word,
			  const struct style *style)
{
	struct buffer before = e->out;
	char *text;

	e->out = (struct buffer){};
	expand_word(e, word, style);
	text = e->out.bytes;
	e->out = before;
	return text;
}

/* The prologue shares the script's first line, so that the shell's messages count lines rightly. */
static void add_script(struct expansion *e)
{
	char *script = expand_apart(e, e->template->script, &as_script);

	if (e->nr_parameters)
		buffer_take_text(&e->out,
				 must_format("%sshift %u; ", e->prologue.bytes, e->nr_parameters));
	buffer_take_text(&e->out, script);
}

/* They go after $0, which is the argument after the script, or else the shell's name. */
static void insert_parameters(struct expansion *e, size_t after_script)
{
	struct buffer all = {};
	size_t at;

	if (after_script == e->out.size)
		buffer_add(&e->out, "sh", sizeof("sh"));
	at = after_script + strlen(e->out.bytes + after_script) + 1;
	buffer_add(&all, e->out.bytes, at);
	buffer_add(&all, e->parameters.bytes, e->parameters.size);
	buffer_add(&all, e->out.bytes + at, e->out.size - at);
	buffer_free(&e->out);
	e->out = all;
}

static void finish(struct expansion *e)
{
	buffer_free(&e->part);
	buffer_free(&e->parameters);
	buffer_free(&e->prologue);
}

static char **split_arguments(const struct buffer *text)
{
	size_t count = 0;
	char **argv, *next;

	for (size_t at = 0; at < text->size; at += strlen(text->bytes + at) + 1)
		count++;
	argv = must(malloc((count + 1) * sizeof(*argv) + text->size));
	next = memcpy(argv + count + 1, text->bytes, text->size);
	for (size_t i = 0; i < count; i++, next += strlen(next) + 1)
		argv[i] = next;
	argv[count] = NULL;
	return argv;
}

char **template_argv(const struct command_template *template, const struct job_values *job)
{
	struct expansion e = { .template = template, .job = job };
	size_t after_script = 0;
	char **argv;

	buffer_reserve(&e.out, job->inputs.size);
	for (size_t i = 0; i < template->nr_words; i++) {
		const struct template_word *word = &template->words[i];

		if (word == template->script)
			add_script(&e);
		else
			expand_word(&e, word, &as_arguments);
		buffer_add_byte(&e.out, '\0');
		if (word == template->script)
			after_script = e.out.size;
	}
	if (e.nr_parameters)
		insert_parameters(&e, after_script);
	argv = split_arguments(&e.out);
	buffer_free(&e.out);
	finish(&e);
	return argv;
}

static void show_arguments(struct expansion *e)
{
	char **argv = template_argv(e->template, e->job);

	for (char **word = argv; *word; word++) {
		add_quoted(&e->out, *word, strlen(*word), PLAIN_WORD);
		buffer_add_text(&e->out, word[1] ? " " : "");
	}
	free(argv);
}

static void show_word(struct expansion *e, const struct template_word *word)
{
	char *script;

	if (!*word->text) {
		buffer_add_text(&e->out, "''");
	} else if (word == e->template->script) {
		script = expand_apart(e, word, &as_shown_script);
		add_quoted(&e->out, script, strlen(script), PLAIN_WORD);
		free(script);
	} else {
		expand_word(e, word, &as_shown_words);
	}
}

char *template_show(const struct command_template *template, const struct job_values *job)
{
	struct expansion e = { .template = template, .job = job };

	if (template->unquotable) {
		show_arguments(&e);
	} else if (template->shell) {
		expand_word(&e, template->script, &as_shown_script);
	} else {
		for (size_t i = 0; i < template->nr_words; i++) {
			buffer_add_text(&e.out, i ? " " : "");
			show_word(&e, &template->words[i]);
		}
	}
	finish(&e);
	return e.out.bytes;
}
