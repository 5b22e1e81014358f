// SPDX-License-Identifier: MIT
/* Decides from all of a table's rows which columns are numbers, categories or names. */
#include <inttypes.h>

#include "common/command.h"
#include "train.h"

/* A column with no more values than this is categories, unless none of them repeats. */
#define FEW_VALUES 20

/* A number with thousands marks, a currency, a percent sign or a typographic minus. */
static const char formatted_number[] =
	"^[-+(]?(−|[$]|€|£|¥)? ?[-+]?"
	"([0-9]{1,3}(([,.' ]|\xc2\xa0|\xe2\x80\xaf|’)[0-9]{2,3}(?=[^0-9]|$))*?"
	"([,.' ]|\xc2\xa0|\xe2\x80\xaf|’)[0-9]{3}|[0-9]+)([.,][0-9]+)?( |\xc2\xa0)?(%|€|[$)])?$";

static bool is_formatted_number(const char *text)
{
	return g_regex_match_simple(formatted_number, text, G_REGEX_RAW, 0);
}

/* Why a column of numbers and words is neither kind for sure, or NULL if it is text. */
static const char *doubt(const struct field_profile *seen, uint64_t numbers)
{
	if (is_formatted_number(values_at(&seen->values, 0)->text))
		return "give one kind of decimal mark, no unit and no thousands marks";
	if (numbers && (seen->words == 1 || seen->words * 10 < numbers))
		return "mend it, or give --missing for the word, or --text or --ignore for the column";
	return NULL;
}

static void add_doubt(GString *doubts, const struct dataset *dataset, size_t field,
		      const struct value *word, const char *mend)
{
	g_autofree char *name = schema_describe(&dataset->schema, field);

	g_string_append_printf(doubts,
			       "%sline %" PRIu64 ": the value in %s, '%.40s', is not a number: %s",
			       doubts->len ? ". Also " : "",
			       dataset->reader.lines_before + word->line, name, word->text, mend);
}

/* Returns whether a column has turned to text whose numbers have not been listed as values. */
static bool find_text(struct dataset *dataset, const struct profile *profile, uint64_t rows,
		      GString *doubts)
{
	bool unlisted = false;

	for (size_t i = 0; i < profile->width; i++) {
		const struct field_profile *seen = &profile->fields[i];
		struct field *field = &dataset->schema.fields[i];
		uint64_t numbers = rows - seen->missing - seen->words;
		const char *mend;

		if (field->kind != FIELD_NUMBER || !seen->words)
			continue;
		mend = doubt(seen, numbers);
		if (mend && doubts->len < 1000)
			add_doubt(doubts, dataset, i, values_at(&seen->values, 0), mend);
		field->kind = FIELD_TEXT;
		unlisted |= numbers;
	}
	return unlisted;
}

/* Measurements among which one word, such as "unknown", keeps coming. NULL if they are not. */
static const struct value *lone_word(const struct values *values)
{
	const struct value *word = NULL;

	for (size_t i = 0; values_count(values) > FEW_VALUES && i < values_count(values); i++)
		if (key_is_word(values_at(values, i)->key)) {
			if (word)
				return NULL;
			word = values_at(values, i);
		}
	return word;
}

static bool holds_names(const struct field *field, size_t values, uint64_t cells)
{
	if (values > MAX_VALUES)
		return true;
	return !field->forced &&
	       (values > FEW_VALUES ? values * 2 > cells : values == cells && cells > 2);
}

static void decide_text(struct dataset *dataset, size_t index, const struct field_profile *seen,
			uint64_t cells, GString *doubts)
{
	struct field *field = &dataset->schema.fields[index];
	size_t count = values_count(&seen->values);
	const struct value *word = field->forced ? NULL : lone_word(&seen->values);
	g_autofree char *name = schema_describe(&dataset->schema, index);

	if (word) {
		add_doubt(doubts, dataset, index, word,
			  "if it stands for none, give it to --missing");
	} else if (holds_names(field, count, cells)) {
		field->kind = FIELD_NAMES;
		complain("%s is left out as names or remarks: it has %s%zu values in %" PRIu64
			 " rows%s",
			 name, count > MAX_VALUES ? "over " : "", MIN(count, MAX_VALUES), cells,
			 count > MAX_VALUES ? "" : "; --text keeps it");
	} else {
		for (size_t i = 0; i < count; i++)
			values_add_text(&field->values, values_at(&seen->values, i)->text, 0, 0);
		values_sort(&field->values);
	}
}

static bool complete(struct dataset *dataset, const struct profile *profile,
		     const struct moments *moments, uint64_t rows, GString *doubts)
{
	bool changed = false;

	for (size_t i = 0; i < profile->width; i++) {
		struct field *field = &dataset->schema.fields[i];
		uint64_t cells = rows - profile->fields[i].missing;

		if (!field_is_input(field))
			continue;
		changed |= cells < rows || field->kind == FIELD_TEXT;
		if (!cells)
			field->kind = FIELD_EMPTY;
		else if (field->kind == FIELD_TEXT)
			decide_text(dataset, i, &profile->fields[i], cells, doubts);
		else
			field->fill = moments[field->feature].sum / cells;
	}
	dataset->schema.complete = true;
	return changed;
}

bool columns_decide(struct dataset *dataset, const struct profile *profile,
		    const struct moments *moments, uint64_t rows)
{
	g_autoptr(GString) doubts = g_string_new(NULL);
	bool again = find_text(dataset, profile, rows, doubts);
	uint64_t features;

	progress_clear();
	if (!again && !doubts->len)
		again = complete(dataset, profile, moments, rows, doubts);
	if (doubts->len)
		fail(EXIT_USAGE, "%s: %s", dataset->name, doubts->str);
	features = schema_number_features(&dataset->schema);
	if (dataset->schema.width && (!features || features > MAX_FEATURES))
		fail(EXIT_USAGE, "%s: has %s features", dataset->name,
		     features ? "too many" : "no");
	return again;
}
