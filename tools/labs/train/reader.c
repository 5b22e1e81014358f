// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "number.h"
#include "reader.h"

/* A block stays in the second-level cache between the read and the parse. */
#define BLOCK_BYTES (256 << 10)
#define HEAD_BYTES (64 << 10)
#define HEAD_LINES 8
#define SHOWN_BYTES 40

const char *scan_long_number(const char *at, char point, double *value)
{
	const char allowed[] = { point, '+', '-', 'e', 'E', 0 };
	char copy[512], *end;
	size_t size = 0;

	for (; at[size] && (g_ascii_isdigit(at[size]) || strchr(allowed, at[size])); size++) {
		if (size == sizeof(copy) - 1)
			return NULL;
		copy[size] = at[size] == point ? '.' : at[size];
	}
	copy[size] = 0;
	*value = g_ascii_strtod(copy, &end);
	return fabs(*value) <= MAX_VALUE ? at + (end - copy) : NULL;
}

bool fault_number(struct fault *fault, const char *what, const char *text, size_t length)
{
	g_autofree char *copy = g_strndup(text, length);
	const char *reason = "is not a number";
	char *end;
	double value = g_ascii_strtod(copy, &end);

	if (!length)
		return fault_set(fault, "%s is missing", what);
	if (!*end && !(fabs(value) <= MAX_VALUE))
		reason = "is not a finite number of at most " G_STRINGIFY(MAX_VALUE);
	return fault_set(fault, "%s, '%.*s', %s", what, SHOWN_BYTES, copy, reason);
}

void label_from_word(struct label *label, const char *word, size_t length)
{
	uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (uint8_t)g_ascii_tolower(word[i])) * 0x100000001b3;
	label->value = hash >> 11;
	length = MIN(length, sizeof(label->name) - 1);
	memcpy(label->name, word, length);
	label->name[length] = 0;
}

const char *label_text(const struct label *label, char room[LABEL_NAME_SIZE])
{
	return *label->name ? label->name :
			      g_ascii_formatd(room, LABEL_NAME_SIZE, "%.15g", label->value);
}

static bool looks_like_libsvm(const char *name, const struct block *head)
{
	g_autofree char *folded = g_ascii_strdown(name, -1);
	const char *at = head->text, *end = at + head->size;
	bool separated = false;

	for (; at < end; at = next_line(at)) {
		const char *word = at + strspn(at, " \t");

		if (*word == '#')
			continue;
		separated |= !is_line_end(word[strcspn(word, ",;|\t\r\n")]);
		word += strcspn(word, " \t\r\n\";");
		word += strspn(word, " \t");
		word += strncmp(word, "qid", 3) ? strspn(word, "0123456789") : 3;
		/* A table may have a time of day: "2030-01-01 12:30,". */
		if (*word == ':' && !(g_str_has_suffix(folded, ".csv") && separated))
			return true;
	}
	return !separated;
}

bool reader_start(struct reader *reader, const char *name, const struct csv_options *options,
		  const struct reader *training, struct fault *fault)
{
	const struct source *source = &reader->source;
	struct block head = { .offset = source->start };
	uint64_t end = source->start + HEAD_BYTES;
	bool ok;

	for (int i = 0; i < HEAD_LINES; i++)
		end = source_line_start(source, end + 1);
	reader->data_start = source->start;
	reader->parse = libsvm_parse;
	ok = source_read(source, &head, end, MAX_LINE_BYTES, fault);
	if (ok && !looks_like_libsvm(name, &head)) {
		reader->parse = csv_parse_row;
		ok = csv_start(reader, &head, options,
			       training && training->csv.width ? &training->csv : NULL, fault);
	}
	g_free(head.text);
	return ok;
}

void reader_close(struct reader *reader)
{
	source_close(&reader->source);
	g_free(reader->csv.roles);
	g_strfreev(reader->csv.names);
	reader->csv = (struct csv_layout){};
}

static uint64_t part_start(const struct reader *reader, unsigned int part, unsigned int parts)
{
	uint64_t bytes = reader->source.size - reader->data_start;

	return source_line_start(&reader->source, reader->data_start + bytes * part / parts);
}

static bool scan_block(const struct reader *reader, const struct block *block, struct row *row,
		       row_fn *take, void *context, struct fault *fault)
{
	const char *end = block->text + block->size;

	for (const char *at = block->text; at < end; at = next_line(at)) {
		fault->line++;
		row->count = 0;
		row->blank = false;
		row->label.name[0] = 0;
		at = reader->parse(reader, at, row, fault);
		if (!at || (!row->blank && !take(context, row, fault)))
			return false;
	}
	return true;
}

bool reader_scan(const struct reader *reader, unsigned int part, unsigned int parts, row_fn *take,
		 void *context, struct fault *fault)
{
	struct block block = { .offset = part_start(reader, part, parts) };
	uint64_t end = part_start(reader, part + 1, parts);
	struct row row = {};
	size_t room = 0;
	bool ok = true;

	fault->line = 0;
	while (ok && block.offset < end) {
		ok = source_read(&reader->source, &block, end, BLOCK_BYTES, fault);
		if (!ok)
			break;
		/* Each entry takes at least two bytes. Only the longest row's are ever touched. */
		if (room < block.room / 2) {
			room = block.room / 2;
			g_free(row.entries);
			row.entries = g_new(struct entry, room);
		}
		ok = scan_block(reader, &block, &row, take, context, fault);
	}
	g_free(row.entries);
	g_free(block.text);
	return ok;
}
