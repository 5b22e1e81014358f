// SPDX-License-Identifier: MIT
#include "values.h"

#include "number.h"
#include "source.h"

/* Puts the keys of words above every number. */
#define WORD_SCALE 0x1p400

static bool cell_is(struct cell cell, const char *word)
{
	return cell.length == strlen(word) && !g_ascii_strncasecmp(cell.text, word, cell.length);
}

bool cell_number(struct cell cell, char point, double *number)
{
	if (!g_ascii_isalpha(*cell.text))
		return scan_number(cell.text, point, number) == cell.text + cell.length;
	*number = cell_is(cell, "true");
	return *number || cell_is(cell, "false");
}

/* Returns false if the text is not all ASCII. */
static bool hash_folded(const char *text, size_t length, uint64_t *hash)
{
	uint8_t all = 0;

	*hash = 0xcbf29ce484222325; /* FNV-1a */
	for (size_t i = 0; i < length; i++) {
		uint8_t byte = text[i];

		*hash = (*hash ^ (byte + ((uint8_t)(byte - 'A') < 26) * ('a' - 'A'))) *
			0x100000001b3;
		all |= byte;
	}
	return all < 0x80;
}

double cell_key(struct cell cell)
{
	double number;
	uint64_t hash;

	if (cell_number(cell, '.', &number) || cell_number(cell, ',', &number))
		return number;
	if (!hash_folded(cell.text, cell.length, &hash) &&
	    g_utf8_validate_len(cell.text, cell.length, NULL)) {
		g_autofree char *folded = g_utf8_casefold(cell.text, cell.length);
		g_autofree char *normal = g_utf8_normalize(folded, -1, G_NORMALIZE_NFKC);

		hash_folded(normal, strlen(normal), &hash);
	}
	return (double)(int64_t)((hash ^ hash >> 52) % (1ULL << 52) + 1) * WORD_SCALE;
}

bool key_is_word(double key)
{
	return key >= WORD_SCALE;
}

static guint hash_key(gconstpointer key)
{
	double number = *(const double *)key + 0.0; /* -0 becomes 0 */
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return (bits ^ bits >> 32) * 0x9e3779b97f4a7c15 >> 32;
}

const struct value *values_find(const struct values *values, double key)
{
	return values->by_key ? g_hash_table_lookup(values->by_key, &key) : NULL;
}

void values_add(struct values *values, struct cell cell, uint64_t count, uint64_t line)
{
	struct value *value = (struct value *)values_find(values, cell.key);

	if (value) {
		value->count += count;
		return;
	}
	if (values_count(values) > MAX_VALUES)
		return;
	if (!values->list)
		*values = (struct values){ g_ptr_array_new_with_free_func(g_free),
					   g_hash_table_new(hash_key, g_double_equal) };
	value = g_malloc0(sizeof(*value) + cell.length + 1);
	*value = (struct value){ cell.key, count, line, values->list->len };
	memcpy(value->text, cell.text, cell.length);
	g_ptr_array_add(values->list, value);
	g_hash_table_add(values->by_key, value);
}

void values_add_text(struct values *values, const char *text, uint64_t count, uint64_t line)
{
	size_t length = strlen(text);
	g_autofree char *padded = g_malloc0(length + 1 + TEXT_PADDING);
	struct cell cell = { .text = memcpy(padded, text, length + 1), .length = length };

	cell.key = cell_key(cell);
	values_add(values, cell, count, line);
}

static int in_order(const void *left, const void *right)
{
	const struct value *a = *(struct value *const *)left, *b = *(struct value *const *)right;

	if (key_is_word(a->key) && key_is_word(b->key))
		return g_ascii_strcasecmp(a->text, b->text);
	return (a->key > b->key) - (a->key < b->key);
}

void values_sort(struct values *values)
{
	if (values->list)
		g_ptr_array_sort(values->list, in_order);
	for (size_t i = 0; i < values_count(values); i++)
		((struct value *)values->list->pdata[i])->index = i;
}

void values_clear(struct values *values)
{
	g_clear_pointer(&values->by_key, g_hash_table_unref);
	g_clear_pointer(&values->list, g_ptr_array_unref);
}
