// SPDX-License-Identifier: MIT
/* Finds the placeholders of the command. expand.c fills them in. */
#include "template.h"

#include <paths.h>
#include <sys/param.h>

/* What a value adds to a script: its variable's assignment, its use, and a check of a number. */
#define SCRIPT_BYTES_PER_VALUE 48
#define SCRIPT_BYTES_PER_NUMBER 192

static void add_word(struct command_template *template, const char *text)
{
	template->words = must(
		reallocarray(template->words, template->nr_words + 1, sizeof(*template->words)));
	template->words[template->nr_words++] = (struct template_word){ .text = text };
}

static void scan_plain_word(const struct command_template *template, struct template_word *word)
{
	size_t length = strlen(word->text);
	struct placeholder found;

	for (size_t at = 0; at < length;) {
		if (!placeholder_at(&template->syntax, word->text, at++, &found))
			continue;
		found.word_end = length;
		placeholders_add(&word->placeholders, &found);
		at = found.end;
	}
}

static bool is_only_a_placeholder(const struct command_template *template, const char *text)
{
	struct placeholder found;

	return *text && placeholder_at(&template->syntax, text, 0, &found) && !text[found.end];
}

static const char *scan_script_word(struct command_template *template, struct template_word *word,
				    struct script *script)
{
	script_scan(word->text, &template->syntax, script);
	word->placeholders = script->placeholders;
	template->script = word;
	template->unquotable = script->unquotable;
	return script->refusal;
}

static bool mentions_placeholder(const struct command_template *template, const char *text)
{
	for (size_t at = 0; text[at]; at++)
		if (placeholder_at(&template->syntax, text, at, &(struct placeholder){}))
			return true;
	return false;
}

static size_t count_placeholders(const struct command_template *template)
{
	size_t count = 0;

	for (size_t i = 0; i < template->nr_words; i++)
		count += template->words[i].placeholders.count;
	return count;
}

/* The script of a `sh -c` is treated as that of --shell, unless it is the input itself. */
static const char *prepare_words(struct command_template *template)
{
	struct script_finder finder = {};
	const char *refusal = NULL;
	struct script script;
	size_t count;

	for (char **word = template->given; *word; word++)
		add_word(template, *word);
	count = template->nr_words;
	add_word(template, "{}");
	template->nr_words = count;
	for (struct template_word *word = template->words; word < template->words + count; word++)
		if (script_finder_step(&finder, word->text) &&
		    mentions_placeholder(template, word->text) &&
		    !is_only_a_placeholder(template, word->text))
			refusal = scan_script_word(template, word, &script);
		else
			scan_plain_word(template, word);
	if (template->appends && !count_placeholders(template))
		scan_plain_word(template, &template->words[template->nr_words++]);
	return refusal;
}

static char *join_words(char **words)
{
	struct buffer text = {};

	for (; *words; words++) {
		buffer_add_text(&text, *words);
		buffer_add_text(&text, words[1] ? " " : "");
	}
	return text.bytes;
}

static const char *append_to_script(struct command_template *template, struct script *script)
{
	char *given = template->joined;
	size_t length = strlen(given);
	const char *refusal;

	/* A script that is typed over several lines often ends with an empty one. */
	while (length && strchr(" \t\n", given[length - 1]))
		length--;
	template->script->text = template->joined = must_format("%.*s {}", (int)length, given);
	free(given);
	refusal = scan_script_word(template, template->script, script);
	if (!script->placeholders.count || script->last_command > length ||
	    script->placeholders.list->quoting != UNQUOTED)
		return "the script has no {}, and does not end with a command that could take the input";
	return refusal;
}

static const char *prepare_shell(struct command_template *template)
{
	struct script script;
	const char *refusal;

	template->joined = join_words(template->given);
	add_word(template, _PATH_BSHELL);
	add_word(template, "-c");
	add_word(template, template->joined);
	add_word(template, "sh");
	refusal = scan_script_word(template, &template->words[2], &script);
	if (!refusal && template->appends && !script.placeholders.count)
		refusal = append_to_script(template, &script);
	if (script.calls_bash_function)
		template->words[0].text = template->words[3].text = "bash";
	return refusal;
}

const char *template_prepare(struct command_template *template)
{
	const char *refusal = template->shell ? prepare_shell(template) : prepare_words(template);

	for (size_t i = 0; i < template->nr_words; i++) {
		const struct placeholders *all = &template->words[i].placeholders;

		for (size_t j = 0; j < all->count; j++)
			template->values_needed = MAX(template->values_needed,
						      (size_t)abs(all->list[j].position));
	}
	return refusal;
}

void template_free(struct command_template *template)
{
	for (size_t i = 0; i < template->nr_words; i++)
		free(template->words[i].placeholders.list);
	free(template->words);
	free(template->joined);
}

bool template_takes_values(const struct command_template *template)
{
	return template_size_of(template, (struct values){ "\1", 2 });
}

size_t template_size(const struct command_template *template)
{
	size_t size = SCRIPT_BYTES_PER_NUMBER * count_placeholders(template);

	for (size_t i = 0; i < template->nr_words; i++)
		size += strlen(template->words[i].text) + 1;
	return size;
}

size_t template_size_of(const struct command_template *template, struct values input)
{
	size_t count = values_count(input), size = 0;

	for (size_t i = 0; i < template->nr_words; i++) {
		const struct template_word *word = &template->words[i];

		for (size_t j = 0; j < word->placeholders.count; j++) {
			const struct placeholder *p = &word->placeholders.list[j];
			size_t each = word == template->script ? SCRIPT_BYTES_PER_VALUE : 0;

			if (p->quoting == IN_ARITHMETIC)
				each += SCRIPT_BYTES_PER_NUMBER;
			if (template->repeats_words)
				each += p->word_end - p->word_start - (p->end - p->start);
			if (placeholder_takes_value(p))
				size += input.size + count * each;
		}
	}
	return size;
}
