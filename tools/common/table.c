// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <uniwidth.h>

#include "command.h"
#include "table.h"
#include "text.h"

struct table {
	const struct column *columns;
	size_t count;
	size_t next; /* the column of the next cell */
	json_object *rows;
	json_object *row;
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
	table->rows = must(json_object_new_array());
	return table;
}

void table_free(struct table *table)
{
	json_object_put(table->rows);
	free(table);
}

static void add_cell(struct table *table, json_object *value)
{
	if (!table->next) {
		table->row = must(json_object_new_object());
		json_object_array_add(table->rows, table->row);
	}
	json_object_object_add(table->row, table->columns[table->next].key, value);
	table->next = (table->next + 1) % table->count;
}

void table_text(struct table *table, const char *bytes)
{
	add_cell(table, json_text(bytes));
}

void table_integer(struct table *table, int64_t value)
{
	add_cell(table, must(json_object_new_int64(value)));
}

void table_real(struct table *table, double value)
{
	add_cell(table, json_real(value));
}

void table_none(struct table *table)
{
	add_cell(table, NULL);
}

static char *format_cell(const struct column *column, json_object *value)
{
	double number;

	if (!value)
		return must_format("-");
	if (column->kind == COLUMN_TEXT || json_object_is_type(value, json_type_string))
		return text_printable(json_object_get_string(value));

	number = json_object_get_double(value);
	switch (column->kind) {
	case COLUMN_SIZE:
		return must_format("%s", format_size(number).text);
	case COLUMN_TIME:
		return must_format("%s", format_time(number).text);
	case COLUMN_PERCENT:
		return must_format("%.*f%%", column->decimals, 100 * number);
	default:
		if (json_object_is_type(value, json_type_int))
			return must_format("%s", json_object_get_string(value));
		return must_format("%.*f", column->decimals, number);
	}
}

/* Line 0 is the headings. */
static char *cell_text(const struct table *table, size_t line, const struct column *column)
{
	json_object *row;

	if (!line)
		return must_format("%s", column->heading);
	row = json_object_array_get_idx(table->rows, line - 1);
	return format_cell(column, json_object_object_get(row, column->key));
}

/* Widens @widths to fit one line or, if @print, prints it to fit them. */
static void lay_out(const struct table *table, size_t line, int *widths, bool print)
{
	int gap = 0;

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = &table->columns[i];
		bool left = column->kind == COLUMN_TEXT;
		char *text;
		int spare;

		if (!column->heading)
			continue;
		text = cell_text(table, line, column);
		spare = widths[i] - u8_strwidth((uint8_t *)text, "UTF-8");
		if (spare < 0)
			widths[i] -= spare;
		if (print)
			printf("%*s%s", gap + (left ? 0 : spare), "", text);
		gap = 2 + (left ? spare : 0);
		free(text);
	}
	if (print)
		putchar('\n');
}

void table_print(const struct table *table)
{
	size_t rows = json_object_array_length(table->rows);
	int *widths = must(calloc(table->count, sizeof(*widths)));

	for (int print = 0; rows && print < 2; print++)
		for (size_t line = 0; line <= rows; line++)
			lay_out(table, line, widths, print);
	free(widths);
}

json_object *table_json(const struct table *table)
{
	return json_object_get(table->rows);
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
