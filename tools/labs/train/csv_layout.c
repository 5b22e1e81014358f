// SPDX-License-Identifier: MIT
/* What a table's first lines say of it: its separator, its header, and where its data begins. */
#include <math.h>

#include "csv.h"

#define MAX_RECORDS 200
/* This many evenly spaced numbers are taken for names: pandas' 0, 1, 2, 3, or years. */
#define EVEN_NUMBERS 4

/* The records that are not blank. */
struct sample {
	const struct csv_options *options;
	const struct schema *expected;
	GPtrArray *records[MAX_RECORDS];
	const char *starts[MAX_RECORDS];
	size_t count;
	size_t length, filled; /* the commonest count of cells, and of cells that are not empty */
	size_t regular;	       /* how many records have @length cells */
	bool *numeric;	       /* for each of @length columns */
};

static size_t filled_cells(const GPtrArray *record)
{
	size_t count = 0;

	for (size_t i = 0; i < record->len; i++)
		count += *(const char *)record->pdata[i] != 0;
	return count;
}

static bool is_number(const GPtrArray *record, size_t column)
{
	return !key_is_word(cell_key(csv_cell(record, column)));
}

static bool has_number(const GPtrArray *record)
{
	for (size_t i = 0; i < record->len; i++)
		if (is_number(record, i))
			return true;
	return false;
}

/* Returns how often the commonest of @numbers occurs. The later wins a tie. */
static size_t find_mode(const size_t *numbers, size_t count, size_t *mode)
{
	size_t most = 0;

	for (size_t i = 0; i < count; i++) {
		size_t votes = 0;

		for (size_t j = 0; j <= i; j++)
			votes += numbers[j] == numbers[i];
		if (votes >= most) {
			most = votes;
			*mode = numbers[i];
		}
	}
	return most;
}

static void take_sample(struct sample *sample, const struct block *head, char separator)
{
	const char *at = head->text, *limit = at + head->size;
	size_t lengths[MAX_RECORDS] = {}, filled[MAX_RECORDS] = {}, count = 0;

	while (at < limit && count < MAX_RECORDS) {
		const char *start = at;
		g_autoptr(GPtrArray) record = csv_split(at, limit, separator, &at);

		filled[count] = record ? filled_cells(record) : 0;
		if (!filled[count])
			continue;
		lengths[count] = record->len;
		sample->starts[count] = start;
		sample->records[count++] = g_steal_pointer(&record);
	}
	sample->count = count;
	sample->regular = find_mode(lengths, count, &sample->length);
	find_mode(filled, count, &sample->filled);
}

static void drop_sample(struct sample *sample)
{
	while (sample->count)
		g_ptr_array_unref(sample->records[--sample->count]);
	g_free(sample->numeric);
}

/* Of the records that a separator parts: how many have a number, and how many the usual length. */
struct fit {
	size_t with_number, regular, records;
};

static struct fit try_separator(const struct block *head, char separator)
{
	struct sample sample = {};
	struct fit fit = {};

	if (separator == BLANKS || memchr(head->text, separator, head->size))
		take_sample(&sample, head, separator);
	for (size_t i = 0; i < sample.count; i++)
		fit.with_number += sample.records[i]->len > 1 && has_number(sample.records[i]);
	fit.regular = sample.length > 1 ? sample.regular : 0;
	fit.records = sample.count;
	drop_sample(&sample);
	return fit;
}

/*
 * The first that does about as well as any: at setting numbers apart or, in a table of words, at
 * giving rows of one length. The comma is last, since it may be a decimal mark among the others.
 */
static char find_separator(const struct block *head)
{
	static const char separators[] = { '\t', ';', '|', ',' };
	struct fit fits[sizeof(separators)], best = {}, blanks;
	bool numbers;
	size_t i;

	for (i = 0; i < sizeof(separators); i++) {
		fits[i] = try_separator(head, separators[i]);
		best.with_number = MAX(best.with_number, fits[i].with_number);
		best.regular = MAX(best.regular, fits[i].regular);
	}
	numbers = best.with_number * 2 >= MAX(best.regular, 1);
	for (i = 0; i + 1 < sizeof(separators); i++)
		if (numbers ? fits[i].with_number * 4 > best.with_number * 3 :
			      fits[i].regular * 4 > best.regular * 3)
			break;
	if (separators[i] != '\t' && best.regular)
		return separators[i];
	/* People line columns up with several tabs, or with tabs and spaces. */
	blanks = try_separator(head, BLANKS);
	if (blanks.with_number > fits[i].with_number)
		blanks.regular += !numbers;
	return blanks.regular > fits[i].regular && blanks.regular * 2 > blanks.records ?
		       BLANKS :
		       separators[i];
}

size_t csv_find_name(char *const *names, size_t count, const char *name)
{
	for (size_t i = 0; names && *name && i < count; i++)
		if (!g_ascii_strcasecmp(names[i], name))
			return i;
	return NO_COLUMN;
}

static bool is_word(const struct sample *sample, const GPtrArray *record, size_t column)
{
	return !csv_is_missing(sample->options, csv_cell(record, column)) &&
	       !is_number(record, column);
}

/* Judged by the lower half of the sample, which is below any titles. */
static void find_numeric_columns(struct sample *sample)
{
	sample->numeric = g_new0(bool, sample->length);
	for (size_t column = 0; column < sample->length; column++) {
		size_t numbers = 0, words = 0;

		for (size_t row = sample->count / 2; row < sample->count; row++) {
			numbers += is_number(sample->records[row], column);
			words += is_word(sample, sample->records[row], column);
		}
		sample->numeric[column] = numbers && numbers >= words;
	}
}

/* What a record has in the columns of numbers. */
struct evidence {
	size_t numbers, words;
	bool rising, even; /* its numbers */
};

static struct evidence examine(const struct sample *sample, const GPtrArray *record)
{
	struct evidence found = { .rising = true, .even = true };
	double last = 0, step = 0;

	for (size_t i = 0; i < sample->length; i++) {
		double number = cell_key(csv_cell(record, i));

		found.words += sample->numeric[i] && is_word(sample, record, i);
		if (key_is_word(number))
			continue;
		found.rising &= !found.numbers || number > last;
		found.even &= number == rint(number) &&
			      (found.numbers < 2 || number - last == step);
		found.numbers++;
		step = number - last;
		last = number;
	}
	return found;
}

static bool recurs(const struct sample *sample, size_t row, size_t column)
{
	const char *text = csv_cell(sample->records[row], column).text;

	while (*text && ++row < sample->count)
		if (!g_ascii_strcasecmp(csv_cell(sample->records[row], column).text, text))
			return true;
	return false;
}

/* A class may be called "target" too, but then the word comes again in its column. */
static bool names_label(const struct sample *sample, size_t row)
{
	const char *const names[] = { sample->options->label, "label", "target", "class" };
	const GPtrArray *record = sample->records[row];

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		size_t column = csv_find_name((char **)record->pdata, record->len, names[i]);

		if (column != NO_COLUMN && !is_number(record, column) &&
		    !recurs(sample, row, column))
			return true;
	}
	return false;
}

/* Whether the record's words are all new, and one of them is above a column whose words repeat. */
static bool stands_out(const struct sample *sample, size_t row)
{
	bool above_categories = false;

	for (size_t column = 0; column < sample->length; column++) {
		if (!is_word(sample, sample->records[row], column))
			continue;
		if (recurs(sample, row, column))
			return false;
		for (size_t below = row + 1; below < MIN(sample->count, row + 3); below++)
			above_categories |= recurs(sample, below, column);
	}
	return above_categories;
}

static bool is_full(const struct sample *sample, const GPtrArray *record)
{
	size_t cells = filled_cells(record);

	return cells * 2 > sample->filled && cells >= MIN(sample->length, 2);
}

/* Data may start with # too, as "#1 Pizza" and "#DIV/0!" do. */
static bool is_comment(const struct sample *sample, const GPtrArray *record)
{
	const char *text = csv_cell(record, 0).text;

	return *text == '#' &&
	       (record->len != sample->length || (sample->numeric[0] && text[1] == ' '));
}

/* Whether a record above any header could be one, or a title, rather than data. */
static bool is_heading(const struct sample *sample, size_t row)
{
	const GPtrArray *record = sample->records[row];
	struct evidence found = examine(sample, record);

	if (found.words || is_comment(sample, record) || names_label(sample, row))
		return true;
	if (found.numbers >= EVEN_NUMBERS && found.rising && found.even)
		return true;
	if (sample->expected || found.numbers == 1 || !found.rising)
		return false;
	return stands_out(sample, row) || (sample->count == 1 && !found.numbers);
}

/* Whether a record below the header is a line of units, or a comment. */
static bool is_subheading(const struct sample *sample, size_t row)
{
	struct evidence found = examine(sample, sample->records[row]);

	return is_comment(sample, sample->records[row]) || (found.words && !found.numbers);
}

static bool has_expected_names(const struct sample *sample, const GPtrArray *record)
{
	const struct schema *schema = sample->expected;
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (size_t i = 0; i < record->len; i++)
		g_hash_table_add(names, g_ascii_strdown(record->pdata[i], -1));
	for (size_t i = 0; i < schema->width; i++) {
		g_autofree char *name = g_ascii_strdown(schema->fields[i].name, -1);

		if (field_is_input(&schema->fields[i]) && !g_hash_table_contains(names, name))
			return false;
	}
	return true;
}

/* The fullest of the headings at the top, preferring one that names the label; or NO_COLUMN. */
static size_t find_header(const struct sample *sample)
{
	size_t header = NO_COLUMN, best = 0;

	if (sample->options->header == HEADER_ABSENT)
		return NO_COLUMN;
	for (size_t row = 0; sample->expected && sample->expected->named && row < sample->count;
	     row++)
		if (has_expected_names(sample, sample->records[row]))
			return row;
	for (size_t row = 0; row < sample->count; row++) {
		const GPtrArray *record = sample->records[row];
		size_t score = 2 * filled_cells(record) + names_label(sample, row);

		if (!is_full(sample, record))
			continue;
		if (sample->options->header == HEADER_PRESENT)
			return row;
		/* A header has a name for about each column, and below one any number is data. */
		if (best / 2 + 1 >= sample->filled && best ? !is_subheading(sample, row) :
							     !is_heading(sample, row))
			break;
		if (score > best) {
			header = row;
			best = score;
		}
	}
	return header;
}

static bool is_title(const struct sample *sample, size_t row)
{
	const GPtrArray *record = sample->records[row];

	if (is_comment(sample, record))
		return true;
	return !is_full(sample, record) && (examine(sample, record).words || !has_number(record)) &&
	       !recurs(sample, row, 0);
}

static size_t find_data(const struct sample *sample, size_t header)
{
	size_t row = header == NO_COLUMN ? 0 : header + 1;

	/* New rows have a prediction each, in order, so none may be passed over as units. */
	while (row < sample->count &&
	       (header == NO_COLUMN ? is_title(sample, row) :
				      is_subheading(sample, row) && !sample->options->unlabelled))
		row++;
	return row;
}

static void take_names(struct csv_layout *csv, const struct sample *sample, const GPtrArray *header)
{
	const GPtrArray *first = csv->sample->pdata[0];
	/* Among blanks, NumPy's "# " before the header is a cell of its own. */
	size_t skip = csv->separator == BLANKS && !strcmp(csv_cell(header, 0).text, "#");
	/* R writes no name above the row names. */
	size_t shift = header->len + 1 == sample->length && filled_cells(first) > header->len &&
		       (!sample->numeric[0] || !strcmp(csv_cell(first, 0).text, "1"));

	csv->width = MAX(csv->width, header->len - skip);
	csv->names = g_new0(char *, csv->width + 1);
	for (size_t i = 0; i < csv->width; i++) {
		const char *name = i < shift ? "" : csv_cell(header, i + skip - shift).text;

		csv->names[i] = g_strdup(name + (i || strlen(name) < 2 ? 0 : strspn(name, "# ")));
	}
}

bool csv_is_empty(const struct csv_layout *csv, size_t column)
{
	for (size_t row = 0; row < csv->sample->len; row++)
		if (csv_cell(csv->sample->pdata[row], column).length)
			return false;
	return true;
}

static bool is_padding(const struct csv_layout *csv, size_t column)
{
	return csv_is_empty(csv, column) && (!csv->names || !*csv->names[column]);
}

static void note_titles(struct csv_layout *csv, const struct sample *sample, size_t header,
			size_t first)
{
	for (size_t row = 0; row < first; row++) {
		const char *start = sample->starts[row];

		if (row == header)
			continue;
		csv->titles++;
		g_free(csv->last_title);
		csv->last_title = g_strndup(start, MIN(line_end(start) - start, 40));
	}
}

static bool find_columns(struct csv_layout *csv, struct sample *sample, const char **data)
{
	size_t header, first;

	find_numeric_columns(sample);
	header = find_header(sample);
	first = find_data(sample, header);
	if (first == sample->count)
		return false;
	*data = sample->starts[first];
	note_titles(csv, sample, header, first);
	csv->sample = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	for (size_t row = first; row < sample->count; row++)
		g_ptr_array_add(csv->sample, g_ptr_array_ref(sample->records[row]));
	csv->width = MAX(sample->length, sample->records[first]->len);
	if (header != NO_COLUMN) {
		struct evidence found = examine(sample, sample->records[header]);

		take_names(csv, sample, sample->records[header]);
		csv->header_guessed = !sample->options->header && !names_label(sample, header) &&
				      (found.numbers || !found.words);
	}
	for (csv->padded_width = csv->width; csv->width > 1 && is_padding(csv, csv->width - 1);)
		csv->width--;
	return true;
}

bool csv_find_layout(struct csv_layout *csv, const struct block *head,
		     const struct csv_options *options, const struct schema *expected,
		     const char **data, struct fault *fault)
{
	struct sample sample = { .options = options, .expected = expected };
	bool found;

	csv->separator = find_separator(head);
	take_sample(&sample, head, csv->separator);
	found = find_columns(csv, &sample, data);
	drop_sample(&sample);
	return found || fault_set(fault, "has no rows");
}

void csv_layout_clear(struct csv_layout *csv)
{
	g_clear_pointer(&csv->sample, g_ptr_array_unref);
	g_strfreev(csv->names);
	g_free(csv->last_title);
	g_free(csv->columns);
	*csv = (struct csv_layout){};
}
