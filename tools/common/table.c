// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "table.h"
#include "text.h"

/* Far smaller than a JSON object, as `task ls` may have a million rows. */
struct cell {
	enum {
		CELL_NONE,
		CELL_TEXT,
		CELL_INTEGER,
		CELL_REAL
	} kind;
	union {
		char *text;
		int64_t integer;
		double real;
	};
};

struct table {
	const struct column *columns;
	size_t count;
	struct cell *cells; /* row after row */
	size_t used, room;
	json_object *json; /* the rows that table_json() has seen */
};

json_object *json_text(const char *bytes)
{
	json_object *value;
	char *text;

	if (!bytes)
		return NULL;
	text = text_valid(bytes);
	value = must(json_object_new_string(text));
	free(text);
	return value;
}

json_object *json_real(double value)
{
	char digits[32];

	if (!isfinite(value))
		return NULL;
	snprintf(digits, sizeof(digits), "%.15g", value);
	return must(json_object_new_double_s(value, digits));
}

void json_print(json_object *value)
{
	int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
		    JSON_C_TO_STRING_NOSLASHESCAPE;

	puts(must((void *)json_object_to_json_string_ext(value, style)));
	json_object_put(value);
}

struct table *table_new(const struct column *columns, size_t count)
{
	struct table *table = must(calloc(1, sizeof(*table)));

	table->columns = columns;
	table->count = count;
	table->json = must(json_object_new_array());
	return table;
}

void table_free(struct table *table)
{
	for (size_t i = 0; i < table->used; i++)
		if (table->cells[i].kind == CELL_TEXT)
			free(table->cells[i].text);
	json_object_put(table->json);
	free(table->cells);
	free(table);
}

static void add_cell(struct table *table, struct cell cell)
{
	if (table->used == table->room) {
		table->room = 2 * table->room + table->count;
		table->cells = must(reallocarray(table->cells, table->room, sizeof(cell)));
	}
	table->cells[table->used++] = cell;
}

void table_text(struct table *table, const char *bytes)
{
	add_cell(table,
		 bytes ? (struct cell){ CELL_TEXT, .text = must(strdup(bytes)) } : (struct cell){});
}

void table_integer(struct table *table, int64_t value)
{
	add_cell(table, (struct cell){ CELL_INTEGER, .integer = value });
}

void table_real(struct table *table, double value)
{
	add_cell(table, (struct cell){ isfinite(value) ? CELL_REAL : CELL_NONE, .real = value });
}

void table_none(struct table *table)
{
	add_cell(table, (struct cell){});
}

static size_t table_rows(const struct table *table)
{
	return table->used / table->count;
}

static void write_number(FILE *to, const struct column *column, const struct cell *cell)
{
	double number = cell->kind == CELL_INTEGER ? (double)cell->integer : cell->real;

	if (column->kind == COLUMN_SIZE)
		fputs(format_size(number).text, to);
	else if (column->kind == COLUMN_TIME)
		fputs(format_time(number).text, to);
	else if (column->kind == COLUMN_PERCENT)
		fprintf(to, "%.*f%%", column->decimals, 100 * number);
	else if (cell->kind == CELL_INTEGER)
		fprintf(to, "%" PRId64, cell->integer);
	else
		fprintf(to, "%.*f", column->decimals, number);
}

static void write_cell(FILE *to, const struct column *column, const struct cell *cell)
{
	char *text = cell->kind == CELL_TEXT ? text_printable(cell->text) : NULL;

	if (text || cell->kind == CELL_NONE)
		fputs(text ?: "-", to);
	else
		write_number(to, column, cell);
	free(text);
}

/* All that is shown, from the headings on, as one string after another. It is malloc'd. */
static char *spell_out(const struct table *table)
{
	char *texts;
	size_t size;
	FILE *to = must(open_memstream(&texts, &size));

	for (size_t i = 0; i < table->count + table->used; i++) {
		const struct column *column = &table->columns[i % table->count];

		if (!column->heading)
			continue;
		if (i < table->count)
			fputs(column->heading, to);
		else
			write_cell(to, column, &table->cells[i - table->count]);
		fputc('\0', to);
	}
	return must(fclose(to) ? NULL : texts);
}

/* Widens @widths to fit one line or, if @print, prints it to fit them. Returns the next line. */
static const char *lay_out(const struct table *table, const char *text, int *widths, bool print)
{
	int gap = 0;

	for (size_t i = 0; i < table->count; i++) {
		bool left = table->columns[i].kind == COLUMN_TEXT;
		int spare;

		if (!table->columns[i].heading)
			continue;
		spare = widths[i] - text_width(text);
		if (spare < 0)
			widths[i] -= spare;
		if (print)
			printf("%*s", gap + (left ? 0 : spare) + (int)strlen(text), text);
		gap = 2 + (left ? spare : 0);
		text += strlen(text) + 1;
	}
	if (print)
		putchar('\n');
	return text;
}

void table_print(const struct table *table)
{
	int *widths = must(calloc(table->count, sizeof(*widths)));
	char *texts = spell_out(table);

	for (int print = 0; table->used && print < 2; print++) {
		const char *line = texts;

		for (size_t i = 0; i <= table_rows(table); i++)
			line = lay_out(table, line, widths, print);
	}
	free(texts);
	free(widths);
}

static json_object *cell_json(const struct cell *cell)
{
	switch (cell->kind) {
	case CELL_TEXT:
		return json_text(cell->text);
	case CELL_INTEGER:
		return must(json_object_new_int64(cell->integer));
	case CELL_REAL:
		return json_real(cell->real);
	default:
		return NULL;
	}
}

json_object *table_json(const struct table *table)
{
	for (size_t row = json_object_array_length(table->json); row < table_rows(table); row++) {
		json_object *object = must(json_object_new_object());

		for (size_t i = 0; i < table->count; i++)
			json_object_object_add(object, table->columns[i].key,
					       cell_json(&table->cells[row * table->count + i]));
		json_object_array_add(table->json, object);
	}
	return json_object_get(table->json);
}

void table_finish(struct table *table, const char *key, int json)
{
	if (json) {
		json_object *document = must(json_object_new_object());

		json_object_object_add(document, key, table_json(table));
		json_print(document);
	} else {
		table_print(table);
	}
	table_free(table);
}
