// SPDX-License-Identifier: MIT
/* Joins a table's columns to the fields of a schema. */
#include "csv.h"

static size_t find_column(const struct csv_layout *csv, const char *name)
{
	size_t column = csv_find_name(csv->names, csv->width, name);
	uint64_t number;

	if (column == NO_COLUMN &&
	    g_ascii_string_to_unsigned(name, 10, 1, csv->width, &number, NULL))
		return number - 1;
	return column;
}

/* An item of @list is a column's name or, failing that, several with commas between them. */
static void mark(const struct csv_layout *csv, struct schema *schema, const char *list,
		 const char *between, enum field_kind kind, GString *unknown)
{
	g_auto(GStrv) names = g_strsplit(list, between, -1);

	for (char **name = names; *name; name++) {
		size_t column = find_column(csv, g_strstrip(*name));

		if (column != NO_COLUMN) {
			schema->fields[column].kind = kind;
			schema->fields[column].forced = true;
		} else if (strchr(*name, ',') && kind != FIELD_LABEL) {
			mark(csv, schema, *name, ",", kind, unknown);
		} else if (**name) {
			g_string_append_printf(unknown, "%s'%.80s'", unknown->len ? ", " : "",
					       *name);
		}
	}
}

bool csv_make_schema(const struct csv_layout *csv, const struct csv_options *options,
		     struct schema *schema, struct fault *fault)
{
	g_autoptr(GString) unknown = g_string_new(NULL);

	*schema = (struct schema){
		.width = csv->width,
		.fields = g_new0(struct field, csv->width),
		.named = csv->names,
		.missing = g_strdup(options->missing),
	};
	for (size_t i = 0; i < csv->width; i++)
		schema->fields[i].name = g_strdup(csv->names ? csv->names[i] : "");
	/* As pandas and R write them. */
	if (csv->names && !*csv->names[0])
		schema->fields[0].kind = FIELD_ROW_NAMES;
	mark(csv, schema, options->text, "\n", FIELD_TEXT, unknown);
	mark(csv, schema, options->ignore, "\n", FIELD_IGNORED, unknown);
	mark(csv, schema, options->label, "\n", FIELD_LABEL, unknown);
	return !unknown->len || fault_set(fault, "has no column %s; its %zu columns count from 1",
					  unknown->str, csv->width);
}

static bool is_needed(const struct field *field, const struct csv_options *options)
{
	return field_is_input(field) || (field->kind == FIELD_LABEL && !options->unlabelled);
}

static void bind_column(struct csv_layout *csv, const struct csv_options *options, size_t column,
			size_t index)
{
	const struct field *field = &csv->schema->fields[index];

	if (is_needed(field, options))
		csv->columns[column] = (struct csv_column){ field->kind, field->feature, index };
}

/* Columns that have the same name are taken in order. */
static bool bind_by_name(struct csv_layout *csv, const struct csv_options *options,
			 struct fault *fault)
{
	g_autoptr(GHashTable) first = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree size_t *next = g_new(size_t, csv->width); /* places here count from 1 */
	g_autoptr(GString) lacking = g_string_new(NULL);

	for (size_t i = csv->width; i--;) {
		char *name = g_ascii_strdown(csv->names[i], -1);

		next[i] = GPOINTER_TO_SIZE(g_hash_table_lookup(first, name));
		g_hash_table_insert(first, name, GSIZE_TO_POINTER(i + 1));
	}
	for (size_t i = 0; i < csv->schema->width; i++) {
		char *name = g_ascii_strdown(csv->schema->fields[i].name, -1);
		size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(first, name));

		g_hash_table_insert(first, name, GSIZE_TO_POINTER(place ? next[place - 1] : 0));
		if (place) {
			bind_column(csv, options, place - 1, i);
		} else if (is_needed(&csv->schema->fields[i], options)) {
			g_autofree char *what = schema_describe(csv->schema, i);

			g_string_append_printf(lacking, "%s%s", lacking->len ? ", " : "", what);
		}
	}
	return !lacking->len || fault_set(fault, "lacks the training file's %s", lacking->str);
}

/* Which of the training file's columns a file without names may have. */
enum subset {
	ALL_BUT_THE_LABEL,
	ALL_COLUMNS,
	THOSE_NEEDED,
	NR_SUBSETS
};

static bool is_in(enum subset subset, const struct field *field, const struct csv_options *options)
{
	if (subset == THOSE_NEEDED)
		return is_needed(field, options);
	return subset == ALL_COLUMNS || field->kind != FIELD_LABEL || !options->unlabelled;
}

static bool bind_subset(struct csv_layout *csv, const struct csv_options *options,
			enum subset subset)
{
	const struct schema *schema = csv->schema;
	size_t count = 0;

	for (size_t i = 0; i < schema->width; i++)
		count += is_in(subset, &schema->fields[i], options);
	if (count < csv->width || count > csv->padded_width)
		return false;
	csv->width = 0;
	for (size_t i = 0; i < schema->width; i++)
		if (is_in(subset, &schema->fields[i], options))
			bind_column(csv, options, csv->width++, i);
	return true;
}

static bool bind_by_place(struct csv_layout *csv, const struct csv_options *options,
			  struct fault *fault)
{
	for (enum subset subset = 0; subset < NR_SUBSETS; subset++)
		if (bind_subset(csv, options, subset))
			return true;
	return fault_set(fault, "has %zu columns, where the training file had %zu with its label",
			 csv->width, csv->schema->width);
}

/* Such as 1,234 or 1.234, where @mark could set off thousands. */
static bool could_be_thousands(const char *text, const char *mark)
{
	text += strspn(text, "+-");
	return mark > text && *text != '0' && mark - text <= 3 && strlen(mark) == 4 &&
	       strspn(mark + 1, "0123456789") == 3;
}

/* What the numbers in the sample say of one character. */
struct mark_use {
	bool decimal;	      /* it is a decimal mark for certain */
	const char *doubtful; /* a cell in which it could be either */
	bool beside_whole;    /* that cell's column has a number with no mark too */
};

static struct mark_use study_mark(const struct csv_layout *csv, char point)
{
	struct mark_use use = {};
	double number;

	for (size_t column = 0; column < csv->width && !use.decimal; column++) {
		enum field_kind kind = csv->columns[column].kind;
		const char *doubtful = NULL;
		bool whole = false;

		for (size_t row = 0; row < csv->sample->len; row++) {
			struct cell cell = csv_cell(csv->sample->pdata[row], column);
			const char *mark = strchr(cell.text, point);

			if ((kind != FIELD_NUMBER && kind != FIELD_LABEL) ||
			    !cell_number(cell, point, &number))
				continue;
			whole |= !mark;
			if (mark && could_be_thousands(cell.text, mark))
				doubtful = cell.text;
			else
				use.decimal |= !!mark;
		}
		use.doubtful = doubtful ?: use.doubtful;
		use.beside_whole |= doubtful && whole;
	}
	return use;
}

static bool find_point(struct csv_layout *csv, struct fault *fault)
{
	struct mark_use comma = study_mark(csv, ','), point;

	csv->point = comma.decimal ? ',' : '.';
	if (!comma.decimal && comma.doubtful)
		return fault_set(
			fault,
			"'%s' is ambiguous: give --decimal-comma, or save without thousands marks",
			comma.doubtful);
	/* Semicolons suggest a country where the point sets off thousands. */
	if (comma.decimal || csv->separator != ';')
		return true;
	point = study_mark(csv, '.');
	return point.decimal || !point.beside_whole ||
	       fault_set(fault,
			 "'%s' is ambiguous: give --decimal-point, or save without thousands marks",
			 point.doubtful);
}

bool csv_bind(struct csv_layout *csv, const struct csv_options *options,
	      const struct schema *schema, struct fault *fault)
{
	csv->schema = schema;
	csv->point = options->point;
	g_free(csv->columns);
	csv->columns = g_new(struct csv_column, csv->padded_width);
	for (size_t i = 0; i < csv->padded_width; i++)
		csv->columns[i] = (struct csv_column){ .kind = FIELD_IGNORED };
	return (csv->names && schema->named ? bind_by_name : bind_by_place)(csv, options, fault) &&
	       (csv->point || find_point(csv, fault));
}
