/* SPDX-License-Identifier: MIT */
/* Rows of a LIBSVM file or of a table, as features and a label. */
#ifndef TRAIN_READER_H
#define TRAIN_READER_H

#include "csv.h"
#include "profile.h"

#define MAX_INDEX ((1U << 28) - 1)

/* @index is the one in a LIBSVM file. A table's features count from 1. */
struct entry {
	uint32_t index;
	double value;
};

/* A cell that is not a plain number. Its entry is filled in once the row is known to count. */
struct pending_cell {
	struct cell cell;
	size_t field;
	struct entry *entry;
};

struct row {
	struct cell label; /* of length 0 if there is none */
	struct entry *entries;
	size_t count;
	bool skipped; /* it is blank, or has no label */

	/* For tables. */
	struct pending_cell *pending;
	size_t nr_pending;
	GPtrArray *cells; /* holds the text, if that had to be unquoted */
};

struct reader {
	struct source source;
	const struct csv_options *options;
	uint64_t data_start, lines_before;
	struct csv_layout csv; /* of width 0 for LIBSVM */
	/* Quoted cells may hold line breaks. Then each part must be sought from the file's start. */
	bool multiline;
};

/*
 * Finds the format of the reader's source, which is called @name. @expected is NULL for a training
 * file. A table then needs csv_bind(). @options must outlive the reader.
 */
bool reader_start(struct reader *reader, const char *name, const struct csv_options *options,
		  const struct schema *expected, struct fault *fault);
void reader_close(struct reader *reader);

typedef bool row_fn(void *context, const struct row *row, struct fault *fault);

struct scan {
	unsigned int part, parts; /* which are about equal in bytes */
	row_fn *take;
	void *context;
	struct profile *profile; /* as wide as the schema */
};

/* @fault->line counts the lines of the part, up to the one at fault if there is one. */
bool reader_scan(const struct reader *reader, const struct scan *scan, struct fault *fault);

/* Each parses the line at @at, and returns a place in it or at its end; NULL for a fault. */
const char *libsvm_parse(const struct reader *reader, const char *at, struct row *row,
			 struct fault *fault);
const char *csv_parse_row(const struct reader *reader, const char *at, struct row *row,
			  struct profile *profile, struct fault *fault);

/* Says why the @length bytes at @text, which are @what, were refused as a number. */
bool fault_number(struct fault *fault, const char *what, const char *text, size_t length);

#endif
