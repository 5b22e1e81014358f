// SPDX-License-Identifier: MIT
/*
 * Every combination of the lists' entries, with the last list changing fastest. The first list is
 * read as it comes. The others are needed again and again, so they are loaded at the start.
 */
#include <errno.h>
#include <inttypes.h>

#include "columns.h"
#include "lines.h"
#include "map.h"

struct list {
	const struct list_option *option;
	struct lines *lines; /* or NULL, for words */
	size_t next_word;

	/* For a list that is loaded: each entry is kept as an input */
	struct buffer entries;
	size_t nr_entries;
	struct values current, rest;
};

struct lists {
	struct source source;
	struct list *first, *end;
	struct buffer input;
	size_t first_size;   /* of the first list's part of @input; 0 if its next entry is due */
	double combinations; /* for each entry of the first list */
};

static struct lists *lists_of(struct source *source)
{
	return (struct lists *)source;
}

/* Adds the next entry to @to, or fails as lines_next() does. */
static int read_entry(struct list *list, struct buffer *to)
{
	const char *text;
	int error = 0;

	do {
		if (list->lines)
			error = lines_next(list->lines, &text);
		else if (list->next_word < list->option->nr_words)
			text = list->option->words[list->next_word++];
		else
			error = -EPIPE;
	} while (!error && columns_skip(text));
	if (!error)
		columns_add(to, text);
	return error;
}

static void rewind_list(struct list *list)
{
	list->rest = values_of(&list->entries);
	values_next_input(&list->rest, &list->current);
}

static void load(struct list *list)
{
	struct sluice_case more;
	int error;

	while ((error = read_entry(list, &list->entries)) != -EPIPE) {
		if (!error) {
			list->nr_entries++;
			continue;
		}
		if (error != -EAGAIN)
			die(EXIT_USAGE, "%s", list->lines->error);
		more = lines_case(list->lines);
		if (!sluice_select(&more, 1, SLUICE_FOREVER))
			lines_took(list->lines, more.result);
	}
	rewind_list(list);
}

/* Counts up, as an odometer does. False once the loaded lists are all back at their starts. */
static bool advance(struct lists *lists)
{
	for (struct list *list = lists->end - 1; list > lists->first; list--) {
		if (values_next_input(&list->rest, &list->current))
			return true;
		rewind_list(list);
	}
	return false;
}

static int check_columns(struct lists *lists)
{
	const struct list *first = lists->first;
	char *why = columns_check(values_of(&lists->input));

	if (!why)
		return 0;
	lists->source.error = must_format("input %" PRIu64 " %s",
					  first->lines ? first->lines->number : first->next_word,
					  why);
	free(why);
	return -EINVAL;
}

static int next_combination(struct source *source, struct input *out)
{
	struct lists *lists = lists_of(source);
	struct buffer *input = &lists->input;

	if (!lists->combinations)
		return -EPIPE;
	input->size = lists->first_size;
	if (!input->size) {
		int error = read_entry(lists->first, input);

		if (error == -EINVAL)
			source->error = lists->first->lines->error;
		if (error)
			return error;
		lists->first_size = input->size;
	}
	for (const struct list *list = lists->first + 1; list < lists->end; list++) {
		size_t mark = input->size;

		buffer_add(input, list->current.bytes, list->current.size);
		input->bytes[mark] = CONTINUES_INPUT;
	}
	if (!advance(lists))
		lists->first_size = 0;
	*out = (struct input){ .values = values_of(input) };
	return check_columns(lists);
}

static struct sluice_case more_lines(struct source *source)
{
	return lines_case(lists_of(source)->first->lines);
}

static void took_lines(struct source *source, ssize_t result)
{
	lines_took(lists_of(source)->first->lines, result);
}

static int64_t count_combinations(struct source *source)
{
	const struct lists *lists = lists_of(source);
	const struct list *first = lists->first;
	int64_t entries = first->lines ? __atomic_load_n(&first->lines->total, __ATOMIC_RELAXED) :
					 (int64_t)first->option->nr_words;
	double total = (double)entries * lists->combinations;

	return total >= 0 && total < 0x1p62 ? (int64_t)total : -1;
}

struct source *lists_open(const struct reading *reading)
{
	static struct lists lists = {
		.source = { .next = next_combination,
			    .more = more_lines,
			    .took = took_lines,
			    .total = count_combinations },
		.combinations = 1,
	};

	lists.first = must(calloc(map_options.nr_lists, sizeof(*lists.first)));
	lists.end = lists.first + map_options.nr_lists;
	for (struct list *list = lists.first; list < lists.end; list++) {
		list->option = &map_options.lists[list - lists.first];
		if (list->option->path)
			list->lines = lines_open(list->option->path, map_options.delimiter,
						 list > lists.first ? &(struct reading){} :
								      reading);
		if (list > lists.first) {
			load(list);
			lists.combinations *= (double)list->nr_entries;
		}
	}
	return &lists.source;
}
