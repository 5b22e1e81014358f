// SPDX-License-Identifier: MIT
/* Which column of a table is the label, when the user has not said. */
#include "label.h"

#include <math.h>

#include "common/command.h"

/* A sorted file starts with one class, so this much more is read in search of a second. */
#define SEARCH_BYTES (4 << 20)

/* In the order that breaks ties. */
enum {
	NAMED_CLASS,
	NAMED_Y,
	FIRST,
	LAST,
	SECOND, /* if the first is an identifier */
	NR_CANDIDATES
};

struct candidate {
	size_t column;
	struct values values;
	size_t cells, words, fractions;
};

static void count_cell(struct candidate *candidate, const struct reader *reader,
		       const GPtrArray *record)
{
	struct cell cell = csv_cell(record, candidate->column);

	if (csv_is_missing(reader->options, cell))
		return;
	cell.key = cell_key(cell);
	values_add(&candidate->values, cell, 1, 0);
	candidate->cells++;
	candidate->words += key_is_word(cell.key);
	candidate->fractions += cell.key != rint(cell.key);
}

static bool any_has_one_value(const struct candidate *candidates)
{
	for (size_t i = 0; i < NR_CANDIDATES; i++)
		if (values_count(&candidates[i].values) == 1)
			return true;
	return false;
}

/* Returns whether a candidate with one value has just that one in the whole file. */
static bool count_cells(struct candidate *candidates, const struct reader *reader)
{
	const GPtrArray *sample = reader->csv.sample;
	struct block block = { .offset = reader->data_start };
	struct fault fault;
	size_t row = 0;

	for (size_t i = 0; i < NR_CANDIDATES; i++)
		for (size_t j = 0; j < sample->len; j++)
			count_cell(&candidates[i], reader, sample->pdata[j]);
	if (!reader->options->classes || !any_has_one_value(candidates) ||
	    !source_read(&reader->source, &block, reader->source.size, SEARCH_BYTES, &fault))
		block.size = 0;
	for (const char *at = block.text; block.size && at < block.text + block.size; row++) {
		g_autoptr(GPtrArray)
			record = csv_split(at, block.text + block.size, reader->csv.separator, &at);

		for (size_t i = 0; record && row >= sample->len && i < NR_CANDIDATES; i++)
			count_cell(&candidates[i], reader, record);
	}
	g_free(block.text);
	return block.offset == reader->source.size;
}

/* Two classes are best, but for a column at either end whose name says that it is the label. */
static double rank_classes(const struct candidate *candidates, size_t which, bool whole_file)
{
	const struct candidate *candidate = &candidates[which];
	/* One word among numbers is a footer or a typo, which is refused later. */
	size_t count = values_count(&candidate->values) -
		       (candidate->words == 1 && candidate->cells > 2);
	bool named = which < FIRST;

	if (!count || (count == 1 && whole_file) || (candidate->fractions && !candidate->words))
		return 0;
	if (named &&
	    (candidate->column == candidates[FIRST].column ||
	     candidate->column == candidates[LAST].column) &&
	    (count <= 2 || count * 2 <= candidate->cells || which == NAMED_CLASS))
		return 5;
	if (count <= 2)
		return 4;
	if (count == candidate->cells)
		return 0.5 / count;
	return (named ? 3 : candidate->words ? 2 : 1) + 1.0 / count;
}

static size_t find_field(const struct schema *schema, const char *name)
{
	for (size_t i = 0; i < schema->width; i++)
		if (field_is_input(&schema->fields[i]) &&
		    !g_ascii_strcasecmp(schema->fields[i].name, name))
			return i;
	return NO_COLUMN;
}

/* Beside an x, a y that is not the last column is a coordinate, and so is that x. */
static double rank_numbers(const struct candidate *candidates, size_t which,
			   const struct schema *schema)
{
	const struct candidate *candidate = &candidates[which];
	size_t x = find_field(schema, "x"), y = candidates[NAMED_Y].column;
	bool coordinates = x < y && y < candidates[LAST].column;

	if (coordinates && (candidate->column == x || candidate->column == y))
		return 0;
	return candidate->words * 2 < candidate->cells;
}

static void list_candidates(struct candidate *candidates, const struct csv_layout *csv,
			    const struct schema *schema)
{
	for (size_t i = 0; i < NR_CANDIDATES; i++)
		candidates[i] = (struct candidate){ .column = NO_COLUMN };
	candidates[NAMED_CLASS].column = find_field(schema, "class");
	candidates[NAMED_Y].column = find_field(schema, "y");
	for (size_t i = 0; i < schema->width; i++) {
		if (!field_is_input(&schema->fields[i]) || csv_is_empty(csv, i))
			continue;
		if (candidates[FIRST].column == NO_COLUMN)
			candidates[FIRST].column = i;
		else if (candidates[SECOND].column == NO_COLUMN)
			candidates[SECOND].column = i;
		candidates[LAST].column = i;
	}
}

static size_t guess(const struct reader *reader, const struct schema *schema)
{
	struct candidate candidates[NR_CANDIDATES];
	const struct candidate *first = &candidates[FIRST];
	size_t choice = FIRST;
	bool whole_file, identifier;
	double best = 0;

	list_candidates(candidates, &reader->csv, schema);
	whole_file = count_cells(candidates, reader);
	identifier = values_count(&first->values) * 10 > first->cells * 9 && !first->fractions;
	for (size_t i = 0; i < (identifier ? NR_CANDIDATES : SECOND); i++) {
		double rank = reader->options->classes ? rank_classes(candidates, i, whole_file) :
							 rank_numbers(candidates, i, schema);

		if (rank > best && (i != SECOND || values_count(&candidates[i].values) == 2)) {
			best = rank;
			choice = i;
		}
	}
	for (size_t i = 0; i < NR_CANDIDATES; i++)
		values_clear(&candidates[i].values);
	return candidates[choice].column;
}

void label_choose(const struct reader *reader, struct schema *schema)
{
	size_t column = find_field(schema, "label");
	g_autofree char *name = NULL;

	if (*reader->options->label)
		return;
	if (column == NO_COLUMN)
		column = find_field(schema, "target");
	if (column == NO_COLUMN) {
		column = guess(reader, schema);
		if (column == NO_COLUMN)
			return;
		name = schema_describe(schema, column);
		complain("the label is %s; --label names another", name);
	}
	schema->fields[column].kind = FIELD_LABEL;
}
