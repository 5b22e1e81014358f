/* SPDX-License-Identifier: MIT */
/*
 * How a row becomes features, and what its classes are called. The master sends this to its
 * workers as JSON, and a model stores the same JSON for `sluice predict`.
 */
#ifndef TRAIN_SCHEMA_H
#define TRAIN_SCHEMA_H

#include "source.h"
#include "values.h"

#define SCHEMA_VERSION 1

enum field_kind {
	FIELD_NUMBER,
	FIELD_TEXT, /* a feature for each value */
	FIELD_LABEL,
	/* The rest are left out. */
	FIELD_IGNORED,
	FIELD_ROW_NAMES,
	FIELD_NAMES,
	FIELD_EMPTY,
	NR_FIELD_KINDS
};

extern const char *const field_kinds[NR_FIELD_KINDS];

/* A column of the training file. */
struct field {
	char *name; /* "" if it has none */
	enum field_kind kind;
	bool forced;	  /* it is text because the user said so */
	uint32_t feature; /* its first, from 1 */
	double fill;	  /* takes the place of a missing number */
	struct values values;
};

/* All zeros is that of a LIBSVM file, which has no fields. */
struct schema {
	size_t width;
	struct field *fields;
	bool named;	 /* the file had a header */
	bool complete;	 /* if not, the fields' values and fills are still to be found */
	bool zero_based; /* LIBSVM: index 0 is the first feature */
	char *missing;	 /* NULL, or as in struct csv_options */
	struct values classes;
};

static inline bool field_is_input(const struct field *field)
{
	return field->kind < FIELD_LABEL;
}

static inline uint32_t field_features(const struct field *field)
{
	return field->kind == FIELD_TEXT ? MAX(values_count(&field->values), 1) :
					   field->kind == FIELD_NUMBER;
}

/* Numbers the features in the order of the fields, and returns how many there are. */
uint64_t schema_number_features(struct schema *schema);
/* "column 2 (age)", for g_free(). */
char *schema_describe(const struct schema *schema, size_t field);

/* One line, for g_free(). */
char *schema_to_json(const struct schema *schema);
/* Trusts nothing in @json. @schema starts as zeros, and must be cleared even after a failure. */
bool schema_from_json(struct schema *schema, const char *json, struct fault *fault);
void schema_clear(struct schema *schema);

#endif
