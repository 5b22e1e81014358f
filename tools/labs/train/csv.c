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

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static void add_cell(void *bytes, size_t size, void *context)
{
	struct record *record = context;
	char *cell = g_malloc0(size + 1 + TEXT_PADDING);

	/* A NUL must not cut a cell short, and so turn it into a number. */
	for (size_t i = 0; i < size; i++)
		cell[i] = ((char *)bytes)[i] ?: '!';
	g_ptr_array_add(record->cells, g_strstrip(cell));
}

static void end_record(int terminator, void *context)
{
	((struct record *)context)->complete = true;
}

/* libcsv knows only single separators, so each run of blanks outside quotes becomes one. */
static void squeeze_blanks(GString *line, bool *quoted)
{
	size_t kept = 0;

	for (size_t i = 0; i < line->len; i++) {
		char c = line->str[i], next = line->str[i + 1];

		*quoted ^= c == '"';
		if (*quoted || !is_blank(c))
			line->str[kept++] = c;
		else if (kept && !is_blank(next) && !is_line_end(next))
			line->str[kept++] = BLANKS;
	}
	g_string_truncate(line, kept);
}

GPtrArray *csv_split(const char *at, const char *limit, char separator, const char **end)
{
	struct record record = { .cells = g_ptr_array_new_with_free_func(g_free) };
	struct csv_parser parser;
	bool quoted = false;

	csv_init(&parser, CSV_REPALL_NL);
	csv_set_delim(&parser, separator);
	for (; at < limit && !record.complete; at = next_line(at)) {
		g_autoptr(GString) line = g_string_new_len(at, line_end(at) + 1 - at);

		if (separator == BLANKS)
			squeeze_blanks(line, &quoted);
		csv_parse(&parser, line->str, line->len, add_cell, end_record, &record);
	}
	csv_free(&parser);
	*end = at;
	if (!record.complete)
		g_clear_pointer(&record.cells, g_ptr_array_unref);
	return record.cells;
}

struct cell csv_cell(const GPtrArray *record, size_t column)
{
	static const char none[1 + TEXT_PADDING];
	const char *text = column < record->len ? record->pdata[column] : none;

	return (struct cell){ .text = text, .length = strlen(text) };
}

static bool is_listed(const char *list, struct cell cell)
{
	for (const char *end; (end = strchr(list, '\n')); list = end + 1)
		if ((size_t)(end - list) == cell.length &&
		    !g_ascii_strncasecmp(list, cell.text, cell.length))
			return true;
	return false;
}

bool csv_is_missing(const struct csv_options *options, struct cell cell)
{
	if (!cell.length || (*options->missing && is_listed(options->missing, cell)))
		return true;
	return cell.length <= 4 && strchr("nN#?.\\", *cell.text) &&
	       is_listed("NA\nN/A\n#N/A\nNaN\nnull\n?\n.\n\\N\n", cell);
}

/* The quote that closes the cell opened at @quote, or NULL. */
static char *closing_quote(char *quote, const char *end)
{
	while ((quote = memchr(quote + 1, '"', end - quote - 1)) && quote[1] == '"')
		quote++;
	return quote;
}

static bool is_boundary(char c, char separator)
{
	return c == separator || is_line_end(c) || (separator == BLANKS && c == '\t');
}

void csv_join_lines(struct block *block, char separator, bool last)
{
	char *end = block->text + block->size, *record = block->text, *close;
	bool cell_starts = true;

	if (!memchr(record, '"', block->size))
		return;
	for (char *at = record; at < end; at++) {
		if (*at != '"' || !cell_starts) {
			cell_starts = is_boundary(*at, separator) || (cell_starts && is_blank(*at));
			record = is_line_end(*at) ? at + 1 : record;
			continue;
		}
		cell_starts = false;
		close = closing_quote(at, end);
		if (!close && !last && record > block->text) {
			block->offset -= end - record;
			block->size -= end - record;
		}
		if (!close)
			return;
		/* A stray quote must not swallow the rows up to the next one. */
		if (!is_boundary(close[1], separator) && !is_blank(close[1]))
			continue;
		for (; at < close; at++)
			if (is_line_end(*at))
				*at = at[0] == '\r' && at[1] == '\n' ? ' ' : JOINED_LINE;
	}
}

static void take_cell(const struct reader *reader, const struct csv_column *column,
		      struct cell cell, struct row *row)
{
	struct entry *entry = &row->entries[row->count];

	if (column->kind == FIELD_LABEL) {
		row->label = cell;
		if (csv_is_missing(reader->options, cell))
			row->label.length = 0;
		else if (!cell_number(cell, reader->csv.point, &row->label.key))
			row->label.key = reader->options->classes ? cell_key(cell) : NAN;
	} else if (column->kind < FIELD_LABEL) {
		*entry = (struct entry){ column->feature, 0 };
		row->count++;
		if (column->kind == FIELD_TEXT || csv_is_missing(reader->options, cell) ||
		    !cell_number(cell, reader->csv.point, &entry->value))
			row->pending[row->nr_pending++] =
				(struct pending_cell){ cell, column->field, entry };
	}
}

/* Returns the end of the cell at @at, or NULL if it needs libcsv. */
static const char *find_cell(const char *at, char separator, struct cell *cell)
{
	bool quoted = *at == '"';
	const char *start = at + quoted, *end;

	at = start;
	while (*at != '"' && *at && (quoted ? !is_line_end(*at) : !is_boundary(*at, separator)))
		at++;
	if (quoted && *at != '"')
		return NULL;
	for (end = at; end > start && g_ascii_isspace(end[-1]);)
		end--;
	while (start < end && g_ascii_isspace(*start))
		start++;
	*cell = (struct cell){ .text = start, .length = end - start };
	return at + quoted;
}

/* Returns NULL for a row that is faulty or merely unusual. */
static inline __attribute__((always_inline)) const char *parse_plain(const struct reader *reader,
								     const char *at,
								     struct row *row,
								     const char separator)
{
	const struct csv_layout *csv = &reader->csv;
	const struct csv_column *column = csv->columns, *last = column + csv->width - 1;
	const char point = csv->point;
	const bool numbers_first = !*reader->options->missing && point != separator;
	size_t count = 0;

	for (;; column++, at++) {
		struct entry *entry = &row->entries[count];
		const char *end = NULL;
		struct cell cell;

		while (G_UNLIKELY(*at == ' ') || (separator == BLANKS && *at == '\t'))
			at++;
		if (G_LIKELY(column->kind == FIELD_NUMBER && numbers_first))
			end = scan_number(at, point, &entry->value);
		if (G_LIKELY(end && is_boundary(*end, separator))) {
			entry->index = column->feature;
			count++;
		} else {
			end = find_cell(at, separator, &cell);
			if (!end || !is_boundary(*end, separator) ||
			    (separator == BLANKS && end == at))
				return NULL;
			row->count = count;
			take_cell(reader, column, cell, row);
			count = row->count;
		}
		at = end;
		if (column == last || is_line_end(*at))
			break;
	}
	while (*at == separator || is_blank(*at))
		at++;
	row->count = count;
	/* A row of nothing but separators is blank. */
	return column == last && is_line_end(*at) &&
			       (row->label.length || row->nr_pending < count) ?
		       at :
		       NULL;
}

static const char *parse_any(const struct reader *reader, const char *at, struct row *row,
			     struct fault *fault)
{
	const struct csv_layout *csv = &reader->csv;
	const char *end = line_end(at);
	size_t filled = 0; /* up to the last cell that is not empty */

	g_clear_pointer(&row->cells, g_ptr_array_unref);
	row->cells = csv_split(at, end + 1, csv->separator, &at);
	fault->open_quote = !row->cells;
	if (!row->cells) {
		fault_set(fault, "a quoted cell does not end");
		return NULL;
	}
	for (size_t i = 0; i < row->cells->len; i++)
		filled = csv_cell(row->cells, i).length ? i + 1 : filled;
	/* Among blanks, nothing tells which cell is absent. */
	if (filled > csv->width ||
	    (filled && csv->separator == BLANKS && row->cells->len < csv->width)) {
		fault_set(fault, "there are %zu cells, where the table has %zu columns", filled,
			  csv->width);
		return NULL;
	}
	row->skipped = !filled;
	row->count = row->nr_pending = row->label.length = 0;
	for (size_t i = 0; filled && i < csv->width; i++)
		take_cell(reader, &csv->columns[i], csv_cell(row->cells, i), row);
	return end;
}

static bool encode(const struct reader *reader, struct pending_cell *pending,
		   struct profile *profile, struct fault *fault)
{
	const struct schema *schema = reader->csv.schema;
	const struct field *field = &schema->fields[pending->field];
	struct field_profile *seen = &profile->fields[pending->field];
	const struct value *value;

	if (csv_is_missing(reader->options, pending->cell)) {
		pending->entry->value = field->fill;
		seen->missing++;
		return true;
	}
	if (field->kind == FIELD_NUMBER && schema->complete) {
		g_autofree char *name = schema_describe(schema, pending->field);
		g_autofree char *what = g_strconcat("the value in ", name, NULL);

		return fault_number(fault, what, pending->cell.text, pending->cell.length);
	}
	pending->cell.key = cell_key(pending->cell);
	value = values_find(&field->values, pending->cell.key);
	*pending->entry = (struct entry){ field->feature + (value ? value->index : 0), !!value };
	seen->words += field->kind == FIELD_NUMBER || key_is_word(pending->cell.key);
	if (!value)
		values_add(&seen->values, pending->cell, 1, fault->line);
	return true;
}

const char *csv_parse_row(const struct reader *reader, const char *at, struct row *row,
			  struct profile *profile, struct fault *fault)
{
	char separator = reader->csv.separator;
	const char *end;

	row->nr_pending = row->label.length = 0;
	end = separator == BLANKS ? parse_plain(reader, at, row, BLANKS) :
				    parse_plain(reader, at, row, separator);
	end = end ?: parse_any(reader, at, row, fault);
	if (!end || row->skipped)
		return end;
	if (!row->label.length && !reader->options->unlabelled) {
		if (!profile->unlabelled++)
			profile->first_unlabelled = fault->line;
		row->skipped = true;
		return end;
	}
	if (row->label.length && isnan(row->label.key)) {
		fault_number(fault, "the label", row->label.text, row->label.length);
		return NULL;
	}
	for (size_t i = 0; i < row->nr_pending; i++)
		if (!encode(reader, &row->pending[i], profile, fault))
			return NULL;
	return end;
}
