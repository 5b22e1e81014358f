// SPDX-License-Identifier: MIT
/* LABEL [qid:N] INDEX:VALUE... [# comment] */
#include <stdio.h>
#include <stdlib.h>

#include "number.h"
#include "reader.h"

#define WORD_ENDS " \t\r\n#"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static bool ends_row(char c)
{
	return is_line_end(c) || c == '#';
}

static bool ends_word(char c)
{
	return is_blank(c) || ends_row(c);
}

static const char *skip_blanks(const char *at)
{
	while (is_blank(*at))
		at++;
	return at;
}

static __attribute__((cold)) const char *refuse_entry(const char *word, struct fault *fault)
{
	size_t length = strcspn(word, WORD_ENDS), digits = strspn(word, "0123456789");
	int shown = MIN(length, 40);
	char what[48];

	if (!word[length]) {
		fault_set(fault, "there is a NUL byte");
	} else if (!digits || word[digits] != ':') {
		fault_set(fault, "'%.*s' is not INDEX:VALUE, with a whole index from 0", shown,
			  word);
	} else if (digits > 18 || strtoull(word, NULL, 10) > MAX_INDEX) {
		fault_set(fault, "the index in '%.*s' is over the limit of %u", shown, word,
			  MAX_INDEX);
	} else {
		snprintf(what, sizeof(what), "the value of feature %.*s", (int)digits, word);
		fault_number(fault, what, word + digits + 1, length - digits - 1);
	}
	return NULL;
}

static int by_index(const void *a, const void *b)
{
	return (int)((const struct entry *)a)->index - (int)((const struct entry *)b)->index;
}

static bool sort_entries(struct row *row, struct fault *fault)
{
	qsort(row->entries, row->count, sizeof(row->entries[0]), by_index);
	for (size_t i = 1; i < row->count; i++)
		if (row->entries[i].index == row->entries[i - 1].index)
			return fault_set(fault, "feature %u is given twice", row->entries[i].index);
	return true;
}

static const char *parse_entries(const char *at, struct row *row, struct fault *fault)
{
	struct entry *entry = row->entries;
	int64_t previous = -1;
	bool sorted = true;

	while (!ends_row(*at)) {
		uint64_t index = 0;
		const char *end = scan_digits(at, &index);

		if (*end != ':' || end == at || end - at > 18 || index > MAX_INDEX)
			return refuse_entry(at, fault);
		end = scan_number(end + 1, '.', &entry->value);
		if (!end || !ends_word(*end))
			return refuse_entry(at, fault);
		sorted &= (int64_t)index > previous;
		previous = index;
		entry++->index = index;
		at = skip_blanks(end);
	}
	row->count = entry - row->entries;
	return sorted || sort_entries(row, fault) ? at : NULL;
}

const char *libsvm_parse(const struct reader *reader, const char *at, struct row *row,
			 struct fault *fault)
{
	const char *end;

	at = skip_blanks(at);
	row->skipped = ends_row(*at);
	if (row->skipped)
		return at;
	end = scan_number(at, '.', &row->label.key);
	if (!end || !ends_word(*end)) {
		if (!reader->options->unlabelled) {
			fault_number(fault, "the label", at, strcspn(at, WORD_ENDS));
			return NULL;
		}
		end = at;
	}
	row->label.text = at;
	row->label.length = end - at;
	at = skip_blanks(end);
	if (*at == 'q' && !strncmp(at, "qid:", 4))
		at = skip_blanks(at + strcspn(at, WORD_ENDS));
	return parse_entries(at, row, fault);
}
