// SPDX-License-Identifier: MIT
/* A trace that is a CSV table, of which one column holds the keys. */
#include <csv.h>
#include <glib.h>
#include <stdio.h>

#include "format.h"

#define SEPARATORS ",;\t|"

static const char *const usual_names[] = { "key", "address", "addr", "lbn", "obj_id", NULL };

/* Calls @take with each cell, which is terminated. Returns false if a quote is left open. */
static bool split(const char *line, char separator, void (*take)(void *, size_t, void *),
		  void *context)
{
	struct csv_parser parser;
	bool whole;

	csv_init(&parser, CSV_APPEND_NULL | CSV_STRICT_FINI | CSV_STRICT);
	csv_set_delim(&parser, separator);
	whole = csv_parse(&parser, line, strlen(line), take, NULL, context) == strlen(line) &&
		!csv_fini(&parser, take, NULL, context);
	csv_free(&parser);
	return whole;
}

static void keep_cell(void *cell, size_t size, void *cells)
{
	g_ptr_array_add(cells, g_strdup(cell ?: ""));
}

/* By the separator that gives the most cells. */
static GPtrArray *split_first_line(const char *line, char *separator)
{
	GPtrArray *best = NULL;

	for (const char *at = SEPARATORS; *at; at++) {
		g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);

		split(line, *at, keep_cell, cells);
		if (best && cells->len <= best->len)
			continue;
		g_clear_pointer(&best, g_ptr_array_unref);
		best = g_steal_pointer(&cells);
		*separator = *at;
	}
	return best;
}

static bool find_name(const GPtrArray *cells, const char *const *names, size_t *column)
{
	for (; *names; names++)
		for (*column = 0; *column < cells->len; ++*column)
			if (!g_ascii_strcasecmp(cells->pdata[*column], *names))
				return true;
	return false;
}

static bool has_number(const GPtrArray *cells)
{
	for (size_t i = 0; i < cells->len; i++)
		if (g_ascii_isdigit(*(const char *)cells->pdata[i]))
			return true;
	return false;
}

/* Finds the key's column. Sets @is_data if the line is no header or title. */
static const char *read_first_line(struct dialect *dialect, const char *line, bool *is_data)
{
	char separator = 0;
	g_autoptr(GPtrArray) cells = split_first_line(line, &separator);
	const char *const given[] = { dialect->key, NULL };
	uint64_t number;

	if (find_name(cells, dialect->key ? given : usual_names, &dialect->column)) {
		if (!dialect->key)
			snprintf(dialect->assumption, sizeof(dialect->assumption),
				 "the key is the column %s; --key names another",
				 (char *)cells->pdata[dialect->column]);
	} else if (cells->len < 2 || !*(const char *)cells->pdata[1]) {
		return NULL; /* a title */
	} else if (dialect->key &&
		   g_ascii_string_to_unsigned(dialect->key, 10, 1, cells->len, &number, NULL)) {
		dialect->column = number - 1;
		*is_data = has_number(cells);
		if (!*is_data)
			strcpy(dialect->assumption,
			       "the first row has no number, so it is the header");
	} else {
		return dialect->key ? "--key is not the name of a column, nor its number from 1" :
				      "say which column holds the keys, with --key NAME or NUMBER; "
				      "or, if the whole line is one, give --format keys";
	}
	dialect->separator = separator;
	return NULL;
}

struct row {
	struct dialect *dialect;
	struct access *access;
	size_t column;
	bool filled;
	const char *error;
};

static void take_key(void *cell, size_t size, void *context)
{
	struct row *row = context;

	row->filled |= size;
	if (row->column++ == row->dialect->column && size)
		row->error = parse_key(row->dialect, cell, row->access);
}

const char *parse_csv(struct dialect *dialect, const char *line, struct access *access)
{
	struct row row = { dialect, access, .error = "the row has no key" };
	bool is_data = dialect->separator;
	const char *error = is_data ? NULL : read_first_line(dialect, line, &is_data);

	if (error || !is_data)
		return error;
	if (!split(line, dialect->separator, take_key, &row))
		return "a quote is out of place, or its cell does not end on this line";
	return row.filled ? row.error : NULL;
}
