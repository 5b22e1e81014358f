/* SPDX-License-Identifier: MIT */
/* Rows of a LIBSVM or CSV file. */
#ifndef TRAIN_READER_H
#define TRAIN_READER_H

#include <glib.h>

#include "source.h"

#define MAX_INDEX ((1U << 28) - 1)
#define LABEL_NAME_SIZE 40

/* A label that is a word has its start as @name, and a hash of it as @value. */
struct label {
	double value;
	char name[LABEL_NAME_SIZE];
};

/* The label as the file had it; @room may be used for it. */
const char *label_text(const struct label *label, char room[LABEL_NAME_SIZE]);

/* @index is the one in a LIBSVM file. A CSV file's features count from 1. */
struct entry {
	uint32_t index;
	double value;
};

struct row {
	struct label label;
	struct entry *entries;
	size_t count;
	bool blank;
};

/* What the user has said of a CSV file. A column is a name, or a number from 1; "" is none. */
struct csv_options {
	char label[256];
	char ignore[4096]; /* columns, each followed by a newline */
	bool decimal_comma;
	bool two_classes;
};

/* What a CSV column holds, if not the feature of that number. */
enum {
	COLUMN_LABEL = -1,
	COLUMN_IGNORED = -2,
	COLUMN_EMPTY = -3
};

struct csv_layout {
	char separator, point;
	size_t width;
	int *roles;
	char **names; /* NULL without a header */
	size_t label;
	bool label_guessed, header_guessed;
	bool two_classes; /* so a label may be a word */
};

struct reader {
	struct source source;
	/* Parses the line at @at, and returns a place in it or at its end; NULL for a fault. */
	const char *(*parse)(const struct reader *reader, const char *at, struct row *row,
			     struct fault *fault);
	uint64_t data_start, lines_before;
	struct csv_layout csv; /* of width 0 for LIBSVM */
};

/*
 * Finds the format of the reader's source, which is called @name. A test file has @training as
 * the file that it must match; else that is NULL.
 */
bool reader_start(struct reader *reader, const char *name, const struct csv_options *options,
		  const struct reader *training, struct fault *fault);
void reader_close(struct reader *reader);

typedef bool row_fn(void *context, const struct row *row, struct fault *fault);

/*
 * Passes on the rows in @part of @parts, which are about equal in bytes. @fault->line counts the
 * lines of that part, up to the one at fault if there is one.
 */
bool reader_scan(const struct reader *reader, unsigned int part, unsigned int parts, row_fn *take,
		 void *context, struct fault *fault);

/* For the two formats. */
const char *libsvm_parse(const struct reader *reader, const char *at, struct row *row,
			 struct fault *fault);
const char *csv_parse_row(const struct reader *reader, const char *at, struct row *row,
			  struct fault *fault);
bool csv_start(struct reader *reader, const struct block *head, const struct csv_options *options,
	       const struct csv_layout *training, struct fault *fault);
/* The cells of the record at @at, which ends before @limit. @end is set to the line after it. */
GPtrArray *csv_split(const char *at, const char *limit, char separator, const char **end);
bool csv_number(const char *cell, char point, double *value);

void label_from_word(struct label *label, const char *word, size_t length);
/* Says why the @length bytes at @text, which are @what, were refused as a number. */
bool fault_number(struct fault *fault, const char *what, const char *text, size_t length);

#endif
