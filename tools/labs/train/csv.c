// SPDX-License-Identifier: MIT
/* The rows of a table. Plain ones are parsed where they lie; libcsv splits the others. */
#include <csv.h>
#include <stdio.h>

#include "number.h"
#include "reader.h"

struct record {
	GPtrArray *cells;
	bool complete;
};

static void add_cell(void *bytes, size_t size, void *context)
{
	struct record *record = context;
	char *cell = g_malloc0(size + 1 + TEXT_PADDING);

	/* A NUL must not cut a cell short, and so turn it into a number. */
	for (size_t i = 0; i < size; i++)
		cell[i] = ((char *)bytes)[i] ?: '?';
	g_ptr_array_add(record->cells, g_strstrip(cell));
}

static void end_record(int terminator, void *context)
{
	((struct record *)context)->complete = true;
}

GPtrArray *csv_split(const char *at, const char *limit, char separator, const char **end)
{
	struct record record = { .cells = g_ptr_array_new_with_free_func(g_free) };
	struct csv_parser parser;

	csv_init(&parser, CSV_REPALL_NL);
	csv_set_delim(&parser, separator);
	for (; at < limit && !record.complete; at = next_line(at))
		csv_parse(&parser, at, line_end(at) + 1 - at, add_cell, end_record, &record);
	csv_free(&parser);
	*end = at;
	if (!record.complete)
		g_clear_pointer(&record.cells, g_ptr_array_unref);
	return record.cells;
}

bool csv_number(const char *cell, char point, double *value)
{
	const char *end = scan_number(cell, point, value);

	if (end)
		return !*end;
	/* As a spreadsheet saves a check box. */
	*value = !g_ascii_strcasecmp(cell, "true");
	return *value || !g_ascii_strcasecmp(cell, "false");
}

static bool refuse_cell(const struct csv_layout *csv, size_t column, const char *cell,
			struct fault *fault)
{
	char what[96];

	if (csv->names && column < csv->width && *csv->names[column])
		snprintf(what, sizeof(what), "the value in column %zu (%.40s)", column + 1,
			 csv->names[column]);
	else
		snprintf(what, sizeof(what), "the value in column %zu", column + 1);
	if (column >= csv->width || csv->roles[column] == COLUMN_EMPTY)
		return fault_set(fault, "%s, '%.40s', has none above it in the first rows", what,
				 cell);
	fault_number(fault, what, cell, strlen(cell));
	if (strchr(cell, csv->point == '.' ? ',' : '.') && !g_ascii_isalpha(*cell))
		g_strlcat(fault->text,
			  ": give one kind of decimal mark (see --decimal-comma), "
			  "and no thousands marks",
			  sizeof(fault->text));
	else if (*cell && csv->roles[column] != COLUMN_LABEL)
		g_strlcat(fault->text, " (--ignore leaves a column out)", sizeof(fault->text));
	return false;
}

static bool take_cell(const struct csv_layout *csv, size_t column, const char *cell,
		      struct row *row)
{
	int role = column < csv->width ? csv->roles[column] : COLUMN_EMPTY;
	double value;

	if (role == COLUMN_IGNORED || role == COLUMN_EMPTY)
		return role == COLUMN_IGNORED || !*cell;
	if (!csv_number(cell, csv->point, &value)) {
		label_from_word(&row->label, cell, strlen(cell));
		return role == COLUMN_LABEL && *cell && csv->two_classes;
	}
	if (role == COLUMN_LABEL)
		row->label.value = value;
	else
		row->entries[row->count++] = (struct entry){ role, value };
	return true;
}

static bool parse_any(const struct csv_layout *csv, const char *at, struct row *row,
		      struct fault *fault)
{
	g_autoptr(GPtrArray) cells = csv_split(at, next_line(at), csv->separator, &at);

	if (!cells)
		return fault_set(fault, "a quoted cell does not end on its line");
	row->blank = true;
	for (size_t i = 0; i < cells->len; i++)
		row->blank &= !*(char *)cells->pdata[i];
	for (size_t i = 0; !row->blank && i < MAX(cells->len, csv->width); i++) {
		static const char none[1 + TEXT_PADDING];
		const char *cell = i < cells->len ? cells->pdata[i] : none;

		if (!take_cell(csv, i, cell, row))
			return refuse_cell(csv, i, cell, fault);
	}
	return true;
}

/* A cell that is no number. Returns its end. */
static const char *skip_word(const char *at, char separator)
{
	while (*at != separator && *at != '"' && *at && !is_line_end(*at))
		at++;
	return at;
}

static const char *plain_label(const struct csv_layout *csv, const char *at, struct label *label)
{
	const char *end = scan_number(at, csv->point, &label->value);
	char word[LABEL_NAME_SIZE + TEXT_PADDING] = {};

	if (end || !csv->two_classes)
		return end;
	end = skip_word(at, csv->separator);
	if (end == at || end - at >= LABEL_NAME_SIZE)
		return NULL;
	g_strstrip(memcpy(word, at, end - at));
	if (!csv_number(word, csv->point, &label->value))
		label_from_word(label, word, strlen(word));
	return *word ? end : NULL;
}

/* Returns NULL for a row that is faulty or merely unusual. */
static const char *parse_plain(const struct csv_layout *csv, const char *at, struct row *row)
{
	const char separator = csv->separator, point = csv->point;
	const int *role = csv->roles, *last = role + csv->width - 1;
	struct entry *entry = row->entries;

	for (;; role++, at++) {
		bool quoted = false;

		if (__builtin_expect(*at == ' ' || *at == '"', 0)) {
			at += *at == ' ';
			quoted = *at == '"';
			at += quoted;
		}
		if (*role >= 0) {
			entry->index = *role;
			at = scan_number(at, point, &entry++->value);
		} else if (*role == COLUMN_LABEL) {
			at = plain_label(csv, at, &row->label);
		} else if (*role == COLUMN_IGNORED) {
			at = skip_word(at, separator);
		}
		if (!at || (quoted && *at++ != '"'))
			return NULL;
		if (*at != separator || role == last)
			break;
	}
	if (role != last || !is_line_end(*at))
		return NULL;
	row->count = entry - row->entries;
	return at;
}

const char *csv_parse_row(const struct reader *reader, const char *at, struct row *row,
			  struct fault *fault)
{
	const char *end = parse_plain(&reader->csv, at, row);

	if (end)
		return end;
	row->label.name[0] = 0;
	return parse_any(&reader->csv, at, row, fault) ? at : NULL;
}
