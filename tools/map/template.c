// SPDX-License-Identifier: MIT
#include "template.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/command.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
/* What needs no quotes: of an input, just what GNU parallel leaves bare; of the command, more. */
#define PLAIN_INPUT ALPHANUMERIC "-_.+/"
#define PLAIN_WORD PLAIN_INPUT "=,:@%"

static const struct hole {
	const char *name;
	bool base, stem, folder, number;
} holes[] = {
	{ .name = "{}" },
	{ .name = "{.}", .stem = true },
	{ .name = "{/}", .base = true },
	{ .name = "{//}", .folder = true },
	{ .name = "{/.}", .base = true, .stem = true },
	{ .name = "{#}", .number = true },
};

/* How a word's own text, and what goes in its holes, are written. */
struct style {
	void (*text)(FILE *to, const char *text, size_t length);
	void (*filling)(FILE *to, const char *text, size_t length); /* NULL: a shell's parameter */
};

static char *filling_of(const struct hole *hole, const char *input, uint64_t number)
{
	const char *slash = strrchr(input, '/'), *base = slash ? slash + 1 : input;
	const char *first = hole->base ? base : input, *dot = strrchr(base, '.');
	char *text, *folder;

	if (hole->number)
		return must_format("%" PRIu64, number);
	text = must(strndup(first, hole->stem && dot ? (size_t)(dot - first) : strlen(first)));
	if (!hole->folder)
		return text;
	folder = dirname(text);
	folder = must(strdup(strcmp(folder, "//") ? folder : "/"));
	free(text);
	return folder;
}

/* Moves *@text on to the next hole, or to the end. */
static const struct hole *find_hole(const char **text)
{
	for (; *(*text = strchrnul(*text, '{')); ++*text)
		for (size_t i = 0; i < ARRAY_SIZE(holes); i++)
			if (!strncmp(*text, holes[i].name, strlen(holes[i].name)))
				return &holes[i];
	return NULL;
}

static void write_raw(FILE *to, const char *text, size_t length)
{
	fwrite(text, 1, length, to);
}

static void write_quoted(FILE *to, const char *text, size_t length, const char *plain)
{
	const char *end = text + length;

	if (length && strspn(text, plain) >= length) {
		write_raw(to, text, length);
		return;
	}
	if (!length)
		fputs("''", to);
	for (; text < end; text += length) {
		char quote = *text == '\'' ? '"' : '\'';

		length = *text == '\'' ? 1 : MIN(strcspn(text, "'"), (size_t)(end - text));
		fputc(quote, to);
		write_raw(to, text, length);
		fputc(quote, to);
	}
}

static void quote_word(FILE *to, const char *text, size_t length)
{
	write_quoted(to, text, length, PLAIN_WORD);
}

static void quote_input(FILE *to, const char *text, size_t length)
{
	write_quoted(to, text, length, PLAIN_INPUT);
}

static void write_word(FILE *to, const char *word, const struct style *style, const char *input,
		       uint64_t number)
{
	do {
		const char *text = word;
		const struct hole *hole = find_hole(&word);
		char *filling;

		if (word > text || !hole)
			style->text(to, text, word - text);
		if (!hole)
			return;
		word += strlen(hole->name);
		filling = filling_of(hole, input, number);
		if (style->filling)
			style->filling(to, filling, strlen(filling));
		else
			fprintf(to, "\"${%td}\"", hole - holes + 1);
		free(filling);
	} while (*word);
}

static char *join(char *const *words, const struct style *style, const char *input, uint64_t number)
{
	size_t length;
	char *text;
	FILE *to = must(open_memstream(&text, &length));

	for (; *words; words++) {
		write_word(to, *words, style, input, number);
		if (words[1])
			fputc(' ', to);
	}
	return must(fclose(to) ? NULL : text);
}

static size_t count_words(char *const *words)
{
	size_t count = 0;

	while (words[count])
		count++;
	return count;
}

static bool has_hole(const char *word)
{
	return find_hole(&word);
}

void template_prepare(struct template *template)
{
	size_t count = count_words(template->words);
	bool any = false;

	template->filled = must(calloc(count + 2, sizeof(char *)));
	for (size_t i = 0; i < count; i++) {
		template->filled[i] = template->words[i];
		any |= has_hole(template->words[i]);
	}
	template->filled[count] = any ? NULL : "{}";
	if (template->shell)
		template->script = join(template->filled, &(struct style){ write_raw, NULL }, "",
					0);
}

static char **shell_argv(const struct template *template, const char *input, uint64_t number)
{
	const char *const start[] = { "/bin/sh", "-c", template->script, "sh" };
	char **argv = must(calloc(ARRAY_SIZE(start) + ARRAY_SIZE(holes) + 1, sizeof(*argv)));

	for (size_t i = 0; i < ARRAY_SIZE(start); i++)
		argv[i] = must(strdup(start[i]));
	for (size_t i = 0; i < ARRAY_SIZE(holes); i++)
		argv[ARRAY_SIZE(start) + i] = filling_of(&holes[i], input, number);
	return argv;
}

char **template_argv(const struct template *template, const char *input, uint64_t number)
{
	char **argv;

	if (template->shell)
		return shell_argv(template, input, number);
	argv = must(calloc(count_words(template->filled) + 1, sizeof(*argv)));
	for (size_t i = 0; template->filled[i]; i++)
		argv[i] = join((char *[]){ template->filled[i], NULL },
			       &(struct style){ write_raw, write_raw }, input, number);
	return argv;
}

void template_free(char **argv)
{
	for (char **word = argv; *word; word++)
		free(*word);
	free(argv);
}

char *template_show(const struct template *template, const char *input, uint64_t number)
{
	struct style style = { template->shell ? write_raw : quote_word, quote_input };

	return join(template->filled, &style, input, number);
}
