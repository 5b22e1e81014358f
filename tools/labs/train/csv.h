/* SPDX-License-Identifier: MIT */
/* Tables: CSV with any usual separator, or columns set off by blanks. */
#ifndef TRAIN_CSV_H
#define TRAIN_CSV_H

#include <argp.h>

#include "schema.h"

#define NO_COLUMN SIZE_MAX
/* As a separator: any run of spaces and tabs. */
#define BLANKS ' '
/* What csv_join_lines() leaves in the place of a line break. */
#define JOINED_LINE '\v'

enum header_choice {
	HEADER_GUESS,
	HEADER_PRESENT,
	HEADER_ABSENT
};

/* What the user has said of a table. A column is a name, or a number from 1. */
struct csv_options {
	char label[256];
	char ignore[4096], text[4096], missing[256]; /* each item is followed by a newline */
	char point;				     /* the decimal mark, or 0 to find it */
	enum header_choice header;
	bool classes;	 /* the label is a class, and so may be a word */
	bool unlabelled; /* rows need no label, and any that they have is passed over */
};

/* What a column of this file is to the schema. */
struct csv_column {
	enum field_kind kind;
	uint32_t feature;
	size_t field;
};

struct csv_layout {
	char separator, point;
	size_t width;
	size_t padded_width; /* with the unnamed empty columns at the right */
	char **names;	     /* NULL without a header */
	GPtrArray *sample;   /* the first rows of data, as csv_split() gives them */
	bool header_guessed; /* it could have been data */
	size_t titles;	     /* lines above the data that are neither blank nor the header */
	char *last_title;

	const struct schema *schema;
	struct csv_column *columns;
};

/* csv.c */

/* The cells of the record at @at; NULL if it does not end before @limit. Sets @end to the next. */
GPtrArray *csv_split(const char *at, const char *limit, char separator, const char **end);
/* A cell of such a record, which is empty if the record is too short. Its key is not set. */
struct cell csv_cell(const GPtrArray *record, size_t column);
bool csv_is_missing(const struct csv_options *options, struct cell cell);
/* Makes each record one line. Unless @last, an unfinished record is left for the next block. */
void csv_join_lines(struct block *block, char separator, bool last);

/* csv_layout.c */

/* Finds the separator and the header in the file's @head, and sets @data to the first row. */
bool csv_find_layout(struct csv_layout *csv, const struct block *head,
		     const struct csv_options *options, const struct schema *expected,
		     const char **data, struct fault *fault);
void csv_layout_clear(struct csv_layout *csv);
/* As far as the sample shows. */
bool csv_is_empty(const struct csv_layout *csv, size_t column);
/* The first of @names that is @name in any case, or NO_COLUMN. @names may be NULL. */
size_t csv_find_name(char *const *names, size_t count, const char *name);

/* csv_options.c */

/* Its input is a struct csv_options. */
extern const struct argp csv_argp;
/* Says on standard error which lines of @file are not read as data. */
void csv_announce(const struct csv_layout *csv, const char *file);

/* csv_columns.c */

/* Gives @schema a field for each column, and marks those that the options name. */
bool csv_make_schema(const struct csv_layout *csv, const struct csv_options *options,
		     struct schema *schema, struct fault *fault);
/* Finds the column for each field of @schema, which must outlive @csv, and the decimal mark. */
bool csv_bind(struct csv_layout *csv, const struct csv_options *options,
	      const struct schema *schema, struct fault *fault);

#endif
