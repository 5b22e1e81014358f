/* SPDX-License-Identifier: MIT */
/* Results, gathered once and printed as a table for people or as JSON for programs. */
#ifndef SLUICE_TOOLS_TABLE_H
#define SLUICE_TOOLS_TABLE_H

#include <json-c/json.h>
#include <stdint.h>

/* How a cell reads in a table. JSON always has the plain value. */
enum column_kind {
	COLUMN_TEXT,
	COLUMN_NUMBER,	/* with the column's decimals */
	COLUMN_SIZE,	/* bytes */
	COLUMN_TIME,	/* seconds */
	COLUMN_PERCENT, /* a fraction of 1 */
};

/* A column with no @heading is only in the JSON. */
struct column {
	const char *key;
	const char *heading;
	enum column_kind kind;
	int decimals;
};

struct table;

struct table *table_new(const struct column *columns, size_t count);
void table_free(struct table *table);

/* Each fills the next cell; a row follows when the last is full. NULL and NaN are "-" and null. */
void table_text(struct table *table, const char *bytes);
void table_integer(struct table *table, int64_t value);
void table_real(struct table *table, double value);
void table_none(struct table *table);

/* Prints nothing if there are no rows. */
void table_print(const struct table *table);
/* A new reference to the rows: an array of objects, which keep what is added to them. */
json_object *table_json(const struct table *table);
/* Prints the table or, if @json, {"@key": rows}; then frees it. */
void table_finish(struct table *table, const char *key, int json);

/* Values that are valid JSON whatever they are given. */
json_object *json_text(const char *bytes);
json_object *json_real(double value);
/* Prints @value on standard output, and drops the reference. */
void json_print(json_object *value);

#endif
