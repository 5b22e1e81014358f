// SPDX-License-Identifier: MIT
/* What a table's first lines say of it: its separator, header, decimal mark and label. */
#include <stdlib.h>

#include "common/command.h"
#include "number.h"
#include "reader.h"

#define MAX_RECORDS 200
#define NO_COLUMN SIZE_MAX
/* This many cells that count 0, 1, 2... are the names that pandas gives to columns. */
#define COUNTING_HEADER 4

static const char *const label_names[] = { "label", "target", "class", "y" };

/* The records that are not blank. Those before @first are titles, the header, units and so on. */
struct sample {
	GPtrArray *records[MAX_RECORDS];
	const char *starts[MAX_RECORDS];
	size_t count, first;
};

static const char *cell_at(const GPtrArray *record, size_t column)
{
	static const char none[1 + TEXT_PADDING];

	return column < record->len ? record->pdata[column] : none;
}

static size_t filled_cells(const GPtrArray *record)
{
	size_t count = 0;

	for (size_t i = 0; i < record->len; i++)
		count += *cell_at(record, i) != 0;
	return count;
}

static bool any_number(const char *cell, double *value)
{
	return csv_number(cell, '.', value) || csv_number(cell, ',', value);
}

static bool has_number(const GPtrArray *record)
{
	double value;

	for (size_t i = 0; i < record->len; i++)
		if (any_number(cell_at(record, i), &value))
			return true;
	return false;
}

static void take_sample(struct sample *sample, const struct block *head, char separator)
{
	const char *at = head->text, *limit = at + head->size;

	while (at < limit && sample->count < MAX_RECORDS) {
		const char *start = at;
		g_autoptr(GPtrArray) record = csv_split(at, limit, separator, &at);

		if (record && filled_cells(record)) {
			sample->starts[sample->count] = start;
			sample->records[sample->count++] = g_steal_pointer(&record);
		}
	}
}

static void drop_sample(struct sample *sample)
{
	while (sample->count)
		g_ptr_array_unref(sample->records[--sample->count]);
}

/*
 * The first that parts about as many lines into cells, with a number among them, as any does. The
 * comma comes last, since it may be a decimal mark among the others.
 */
static char find_separator(const struct block *head)
{
	static const char separators[] = "\t;|,";
	size_t rows[sizeof(separators)] = {}, most = 0, i;
	struct sample sample = {};

	for (i = 0; separators[i]; i++) {
		if (memchr(head->text, separators[i], head->size))
			take_sample(&sample, head, separators[i]);
		for (size_t row = 0; row < sample.count; row++)
			rows[i] += sample.records[row]->len > 1 && has_number(sample.records[row]);
		most = MAX(most, rows[i]);
		drop_sample(&sample);
	}
	for (i = 0; separators[i + 1] && rows[i] * 4 <= most * 3; i++)
		;
	return separators[i];
}

static size_t find_name(char *const *names, size_t count, const char *name)
{
	for (size_t i = 0; names && *name && i < count; i++)
		if (!g_ascii_strcasecmp(names[i], name))
			return i;
	return NO_COLUMN;
}

static size_t find_label_name(char *const *names, size_t count)
{
	size_t column = NO_COLUMN;

	for (size_t i = 0; i < ARRAY_SIZE(label_names) && column == NO_COLUMN; i++)
		column = find_name(names, count, label_names[i]);
	return column;
}

static bool counts_up(const GPtrArray *record)
{
	double value, next = 0;
	size_t numbers = 0;

	for (size_t i = 0; i < record->len; i++) {
		const char *cell = cell_at(record, i);

		if (!any_number(cell, &value))
			continue;
		if (cell[strspn(cell, "0123456789")] || (value != next && (numbers || value != 1)))
			return false;
		next = value + 1;
		numbers++;
	}
	return numbers >= COUNTING_HEADER;
}

/* A class may be called "y" or "target" too, but then the word comes again in its column. */
static bool names_label(const struct sample *sample, size_t row)
{
	const GPtrArray *record = sample->records[row];
	size_t column = find_label_name((char **)record->pdata, record->len);

	if (column == NO_COLUMN || strlen(cell_at(record, column)) == 1)
		return false;
	while (++row < sample->count)
		if (!g_ascii_strcasecmp(cell_at(sample->records[row], column),
					cell_at(record, column)))
			return false;
	return true;
}

/*
 * Columns may be named by numbers, but below a full header any number is data. A row with bad or
 * missing cells must be data too, so that it is refused and not skipped.
 */
static void find_data(struct sample *sample, size_t usual_cells)
{
	bool below_header = false;

	for (sample->first = 0; sample->first < sample->count; sample->first++) {
		const GPtrArray *record = sample->records[sample->first];
		size_t cells = filled_cells(record);

		if (has_number(record) && *cell_at(record, 0) != '#' &&
		    (below_header || (cells * 2 > usual_cells && !counts_up(record) &&
				      !names_label(sample, sample->first))))
			return;
		/* A column of row numbers has no name. */
		below_header |= cells + !*cell_at(record, 0) >= MAX(usual_cells, 2);
	}
}

/* Of the records above the data: the fullest, and the first such that names a label. */
static const GPtrArray *find_header(const struct sample *sample, size_t usual_cells)
{
	const GPtrArray *header = NULL;
	size_t best = 0;

	for (size_t i = 0; i < sample->first; i++) {
		const GPtrArray *record = sample->records[i];
		size_t cells = filled_cells(record);
		size_t score = 2 * cells +
			       (find_label_name((char **)record->pdata, record->len) != NO_COLUMN);

		if (score > best && cells > 1 && cells * 2 > usual_cells) {
			header = record;
			best = score;
		}
	}
	return header;
}

static size_t usual_cell_count(const struct sample *sample)
{
	size_t counts[MAX_RECORDS], votes, most = 0, usual = 0;

	for (size_t i = 0; i < sample->count; i++) {
		counts[i] = filled_cells(sample->records[i]);
		votes = 0;
		for (size_t j = 0; j <= i; j++)
			votes += counts[j] == counts[i];
		if (votes >= most) {
			most = votes;
			usual = counts[i];
		}
	}
	return usual;
}

static bool find_columns(struct csv_layout *csv, struct sample *sample, struct fault *fault)
{
	size_t usual = usual_cell_count(sample), shift;
	const GPtrArray *header;

	find_data(sample, usual);
	if (sample->first == sample->count)
		return fault_set(fault, "has no rows of numbers");
	header = find_header(sample, usual);
	csv->width = MAX(sample->records[sample->first]->len, header ? header->len : 0);
	csv->roles = g_new0(int, csv->width);
	if (!header)
		return true;
	csv->header_guessed = counts_up(header) &&
			      find_label_name((char **)header->pdata, header->len) == NO_COLUMN;
	/* R writes no name above the row names. */
	shift = header->len + 1 == usual && filled_cells(header) == header->len &&
		!strcmp(cell_at(sample->records[sample->first], 0), "1") &&
		sample->count > sample->first + 2 &&
		!strcmp(cell_at(sample->records[sample->first + 2], 0), "3");
	csv->names = g_new0(char *, csv->width + 1);
	for (size_t i = 0; i < csv->width; i++) {
		const char *name = i < shift ? "" : cell_at(header, i - shift);

		/* NumPy starts its header with "# ". */
		csv->names[i] = g_strdup(name + (i ? 0 : strspn(name, "# ")));
	}
	return true;
}

/* 1,234 could be either kind of number. Any other with a comma settles it. */
static bool find_point(struct csv_layout *csv, const struct sample *sample, struct fault *fault)
{
	const char *doubtful = NULL;
	double value;

	for (size_t row = sample->first; row < sample->count; row++)
		for (size_t i = 0; i < csv->width; i++) {
			const char *cell = cell_at(sample->records[row], i);
			const char *digits = cell + strspn(cell, "+-"), *comma = strchr(cell, ',');

			if (csv->roles[i] < COLUMN_LABEL || !comma ||
			    !csv_number(cell, ',', &value))
				continue;
			if (*digits == '0' || comma - digits > 3 || strlen(comma) != 4) {
				csv->point = ',';
				return true;
			}
			doubtful = cell;
		}
	return !doubtful ||
	       fault_set(fault,
			 "'%s' is ambiguous: give --decimal-comma, or save without thousands marks",
			 doubtful);
}

/* Up to 3. */
static unsigned int distinct_values(const struct sample *sample, size_t column)
{
	const char *seen[3];
	unsigned int count = 0, i;

	for (size_t row = sample->first; row < sample->count && count < 3; row++) {
		seen[count] = cell_at(sample->records[row], column);
		for (i = 0; g_ascii_strcasecmp(seen[i], seen[count]); i++)
			;
		count += i == count && *seen[count];
	}
	return count;
}

static bool name_column(const struct csv_layout *csv, const char *name, size_t *column,
			struct fault *fault)
{
	uint64_t number;

	*column = find_name(csv->names, csv->width, name);
	if (*column == NO_COLUMN &&
	    g_ascii_string_to_unsigned(name, 10, 1, csv->width, &number, NULL))
		*column = number - 1;
	return *column != NO_COLUMN || fault_set(fault, "has no column '%.80s'", name);
}

static bool leave_out(struct csv_layout *csv, const struct sample *sample, const char *ignore,
		      struct fault *fault)
{
	g_auto(GStrv) names = g_strsplit(ignore, "\n", -1);
	size_t column;

	for (size_t i = 0; i < csv->width; i++)
		if (!distinct_values(sample, i) && !(csv->names && *csv->names[i]))
			csv->roles[i] = COLUMN_EMPTY;
	/* The row numbers of pandas and R. */
	if (csv->names && !*csv->names[0])
		csv->roles[0] = COLUMN_IGNORED;
	for (char **name = names; *name && **name; name++) {
		if (!name_column(csv, *name, &column, fault))
			return false;
		csv->roles[column] = COLUMN_IGNORED;
	}
	return true;
}

/* The first column, unless it cannot be two classes and the last can. */
static size_t guess_label(const struct csv_layout *csv, const struct sample *sample,
			  bool two_classes)
{
	size_t first = 0, last = csv->width - 1;

	while (first < last && csv->roles[first])
		first++;
	while (first < last && csv->roles[last])
		last--;
	if (two_classes && distinct_values(sample, first) > 2 && distinct_values(sample, last) <= 2)
		return last;
	return first;
}

static bool assign_roles(struct csv_layout *csv, const struct sample *sample,
			 const struct csv_options *options, struct fault *fault)
{
	int features = 0;

	if (!leave_out(csv, sample, options->ignore, fault))
		return false;
	csv->label = find_label_name(csv->names, csv->width);
	if (*options->label && !name_column(csv, options->label, &csv->label, fault))
		return false;
	csv->label_guessed = csv->label == NO_COLUMN;
	if (csv->label_guessed)
		csv->label = guess_label(csv, sample, options->two_classes);
	csv->roles[csv->label] = COLUMN_LABEL;
	for (size_t i = 0; i < csv->width; i++)
		csv->roles[i] = csv->roles[i] ?: ++features;
	return true;
}

/* A test file's columns are the training file's: by name if both have names, else by place. */
static bool match_roles(struct csv_layout *csv, const struct csv_layout *training,
			struct fault *fault)
{
	g_autoptr(GHashTable)
		columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool by_name = csv->names && training->names;

	for (size_t i = 0; i < csv->width; i++) {
		csv->roles[i] = by_name ? COLUMN_IGNORED : COLUMN_EMPTY;
		if (by_name)
			g_hash_table_insert(columns, g_ascii_strdown(csv->names[i], -1),
					    &csv->roles[i]);
	}
	for (size_t i = 0; i < training->width; i++) {
		int *role = i < csv->width ? &csv->roles[i] : NULL;

		if (by_name && !(role && !g_ascii_strcasecmp(csv->names[i], training->names[i]))) {
			g_autofree char *name = g_ascii_strdown(training->names[i], -1);

			role = g_hash_table_lookup(columns, name);
		}
		if (role && *role < COLUMN_LABEL)
			*role = training->roles[i];
		else if (training->roles[i] >= COLUMN_LABEL)
			return fault_set(fault, "lacks the training file's column %zu %.40s", i + 1,
					 training->names ? training->names[i] : "");
	}
	return true;
}

bool csv_start(struct reader *reader, const struct block *head, const struct csv_options *options,
	       const struct csv_layout *training, struct fault *fault)
{
	struct csv_layout *csv = &reader->csv;
	struct sample sample = {};
	bool ok;

	csv->separator = find_separator(head);
	csv->point = options->decimal_comma ? ',' : '.';
	csv->two_classes = options->two_classes;
	take_sample(&sample, head, csv->separator);
	ok = find_columns(csv, &sample, fault) &&
	     (training ? match_roles(csv, training, fault) :
			 assign_roles(csv, &sample, options, fault)) &&
	     (options->decimal_comma || find_point(csv, &sample, fault));
	if (ok) {
		const char *data = sample.starts[sample.first];

		reader->data_start += data - head->text;
		for (const char *at = head->text; at < data; at = next_line(at))
			reader->lines_before++;
	}
	drop_sample(&sample);
	return ok;
}
