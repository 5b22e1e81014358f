// SPDX-License-Identifier: MIT
#include "placeholder.h"

#include <ctype.h>
#include <libgen.h>

/* What follows the opening brace and the position. */
static const char *const endings[] = {
	[WHOLE_VALUE] = "}",  [WITHOUT_EXTENSION] = ".}",	[BASE_NAME] = "/}",
	[FOLDER] = "//}",     [BASE_WITHOUT_EXTENSION] = "/.}", [JOB_NUMBER] = "#}",
	[SLOT_NUMBER] = "%}",
};

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

bool placeholder_at(const struct placeholder_syntax *syntax, const char *text, size_t at,
		    struct placeholder *out)
{
	char *rest = (char *)text + at + 1;
	long position = 0;

	*out = (struct placeholder){ .start = at };
	if (syntax->whole && starts_with(text + at, syntax->whole)) {
		out->end = at + strlen(syntax->whole);
		return true;
	}
	if (text[at] != '{')
		return false;
	if (isdigit((unsigned char)rest[*rest == '-'])) {
		position = strtol(rest, &rest, 10);
		if (!position || position > syntax->max_position ||
		    position < -syntax->max_position)
			return false;
	}
	out->position = (int)position;
	while (out->kind < ARRAY_SIZE(endings) && !starts_with(rest, endings[out->kind]))
		out->kind++;
	if (out->kind == ARRAY_SIZE(endings))
		return false;
	out->end = rest - text + strlen(endings[out->kind]);
	return position ? placeholder_takes_value(out) : out->kind != WHOLE_VALUE || !syntax->whole;
}

void placeholders_add(struct placeholders *all, const struct placeholder *placeholder)
{
	all->list = must(reallocarray(all->list, all->count + 1, sizeof(*all->list)));
	all->list[all->count++] = *placeholder;
}

static void add_folder(struct buffer *to, const char *value)
{
	char *copy = must(strdup(value));
	const char *folder = dirname(copy);

	buffer_add_text(to, strcmp(folder, "//") != 0 ? folder : "/");
	free(copy);
}

void placeholder_add_part(struct buffer *to, enum placeholder_kind kind, const char *value)
{
	const char *slash = strrchr(value, '/'), *base = slash ? slash + 1 : value;
	const char *dot = strrchr(base, '.');

	if (kind == BASE_NAME || kind == BASE_WITHOUT_EXTENSION)
		value = base;
	if (kind == FOLDER)
		add_folder(to, value);
	else if (dot && (kind == WITHOUT_EXTENSION || kind == BASE_WITHOUT_EXTENSION))
		buffer_add(to, value, dot - value);
	else
		buffer_add_text(to, value);
}
