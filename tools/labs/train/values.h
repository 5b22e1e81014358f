/* SPDX-License-Identifier: MIT */
/* The distinct values of a column: its categories or, for the label, its classes. */
#ifndef TRAIN_VALUES_H
#define TRAIN_VALUES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A set stops growing at one more than this. */
#define MAX_VALUES 65536

/*
 * A cell's text, which is not terminated and needs TEXT_PADDING. Equal cells have equal keys: a
 * number's key is the number, and a word's is a hash that ignores case and Unicode's forms.
 */
struct cell {
	const char *text;
	size_t length;
	double key;
};

/* TRUE and FALSE are numbers too, as a spreadsheet saves a check box. */
bool cell_number(struct cell cell, char point, double *number);
double cell_key(struct cell cell);
bool key_is_word(double key);

struct value {
	double key;
	uint64_t count, line; /* how often it was seen, and where first */
	uint32_t index;	      /* in the list */
	char text[];	      /* as it was first spelt */
};

/* All zeros is an empty set. */
struct values {
	GPtrArray *list;
	GHashTable *by_key;
};

void values_add(struct values *values, struct cell cell, uint64_t count, uint64_t line);
void values_add_text(struct values *values, const char *text, uint64_t count, uint64_t line);
const struct value *values_find(const struct values *values, double key);
/* Numbers in rising order, then words in the alphabet's. */
void values_sort(struct values *values);
void values_clear(struct values *values);

static inline size_t values_count(const struct values *values)
{
	return values->list ? values->list->len : 0;
}

static inline const struct value *values_at(const struct values *values, size_t index)
{
	return values->list->pdata[index];
}

#endif
