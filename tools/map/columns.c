// SPDX-License-Identifier: MIT
#include "columns.h"

#include "map.h"

#define BLANKS " \t"

/* A column loses the blanks around it, as in GNU parallel. */
static void add_column(struct buffer *to, enum value_mark mark, const char *text, const char *end)
{
	while (text < end && strchr(BLANKS, *text))
		text++;
	while (text < end && strchr(BLANKS, end[-1]))
		end--;
	values_add(to, mark, text, end - text);
}

void columns_add(struct buffer *to, const char *text)
{
	const regex_t *separator = map_options.column_separator;
	enum value_mark mark = STARTS_INPUT;
	const char *end = text + strlen(text);
	regmatch_t match = { 0, (regoff_t)(end - text) };

	if (!separator) {
		values_add(to, mark, text, end - text);
		return;
	}
	while (!regexec(separator, text, 1, &match, REG_STARTEND) && match.rm_eo) {
		add_column(to, mark, text, text + match.rm_so);
		text += match.rm_eo;
		match = (regmatch_t){ 0, (regoff_t)(end - text) };
		mark = CONTINUES_INPUT;
	}
	add_column(to, mark, text, end);
}

bool columns_skip(const char *text)
{
	if (map_options.column_separator)
		return !text[strspn(text, BLANKS)];
	return !*text && map_options.skips_empty;
}

/* With -n, a position counts through several inputs, and the last group may be short. */
char *columns_check(struct values input)
{
	const struct map_options *o = &map_options;
	size_t count;

	if (!o->column_separator || (o->max_inputs > 1 && !o->command.repeats_words))
		return NULL;
	count = values_count(input);
	if (count >= o->command.values_needed)
		return NULL;
	return must_format("has %zu column%s, but the command needs %zu; the first is '%.60s'",
			   count, count == 1 ? "" : "s", o->command.values_needed,
			   values_text(input));
}
