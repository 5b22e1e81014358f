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

static bool starts_entry(const char *word)
{
	size_t digits = g_str_has_prefix(word, "qid") ? 3 : strspn(word, "0123456789");

	return digits && word[digits] == ':';
}

/* A table may have a time of day, as in "2030-01-01 12:30,", but has its separator beside it. */
static bool looks_like_libsvm(const struct reader *reader, const char *name,
			      const struct block *head, bool table_expected)
{
	g_autofree char *folded = g_ascii_strdown(name, -1);
	bool named_csv = strstr(folded, ".csv"), several_cells = false;

	for (const char *at = head->text; at < head->text + head->size; at = next_line(at)) {
		const char *first = at + strspn(at, " \t"), *second;
		bool separated = strchr(",;|", first[strcspn(first, ",;|#\r\n")] ?: '#');

		if (*first == '#')
			continue;
		second = first + strcspn(first, " \t\r\n\";");
		second += strspn(second, " \t");
		if (separated && named_csv)
			return false;
		if (!separated && reader->options->unlabelled && starts_entry(first))
			return true;
		if (starts_entry(second) && !g_ascii_isalpha(*first) && !several_cells)
			return true;
		several_cells |= separated || !strchr("#\r\n", *second);
	}
	return !several_cells && !table_expected;
}

bool reader_start(struct reader *reader, const char *name, const struct csv_options *options,
		  const struct schema *expected, struct fault *fault)
{
	const struct source *source = &reader->source;
	struct block head = { .offset = source->start };
	uint64_t end = source->start + HEAD_BYTES;
	const char *data;
	bool ok;

	for (int i = 0; i < HEAD_LINES; i++)
		end = source_line_start(source, end + 1);
	reader->options = options;
	ok = source_read(source, &head, end, MAX_LINE_BYTES, fault);
	data = head.text;
	if (ok && !looks_like_libsvm(reader, name, &head, expected && expected->width))
		ok = csv_find_layout(&reader->csv, &head, options, expected, &data, fault);
	reader->data_start = source->start + (data - head.text);
	for (const char *at = head.text; at < data; at = next_line(at))
		reader->lines_before++;
	g_free(head.text);
	return ok;
}

void reader_close(struct reader *reader)
{
	source_close(&reader->source);
	csv_layout_clear(&reader->csv);
	*reader = (struct reader){ .source.fd = -1 };
}

static uint64_t part_start(const struct reader *reader, unsigned int part, unsigned int parts)
{
	uint64_t bytes = reader->source.size - reader->data_start;

	return source_line_start(&reader->source, reader->data_start + bytes * part / parts);
}

static bool scan_block(const struct reader *reader, const struct block *block, struct row *row,
		       const struct scan *scan, struct fault *fault)
{
	const char *end = block->text + block->size;

	for (const char *at = block->text; at < end; at = next_line(at)) {
		const char *start = at;

		fault->line++;
		row->count = 0;
		row->skipped = false;
		at = reader->csv.width ? csv_parse_row(reader, at, row, scan->profile, fault) :
					 libsvm_parse(reader, at, row, fault);
		if (!at || (!row->skipped && !scan->take(scan->context, row, fault)))
			return false;
		if (!row->skipped && reader->options->classes && !reader->options->unlabelled)
			values_add(&scan->profile->classes, row->label, 1, fault->line);
		if (reader->multiline && reader->csv.width)
			for (; (start = memchr(start, JOINED_LINE, at - start)); start++)
				fault->line++;
	}
	return true;
}

bool reader_scan(const struct reader *reader, const struct scan *scan, struct fault *fault)
{
	uint64_t start = part_start(reader, scan->part, scan->parts);
	uint64_t end = part_start(reader, scan->part + 1, scan->parts), size = reader->source.size;
	bool join = reader->multiline && reader->csv.width, ok = true;
	struct block block = { .offset = join ? reader->data_start : start };
	struct row row = { .pending = g_new(struct pending_cell, reader->csv.width) };
	size_t room = 0;

	*fault = (struct fault){};
	while (ok && block.offset < end) {
		bool ours = block.offset >= start;

		ok = source_read(&reader->source, &block, join ? size : end, BLOCK_BYTES, fault);
		if (ok && join)
			csv_join_lines(&block, reader->csv.separator, block.offset == size);
		/* An entry of LIBSVM takes several bytes. Only the longest row's are ever touched. */
		if (room < (reader->csv.width ?: block.room / 2)) {
			room = reader->csv.width ?: block.room / 2;
			g_free(row.entries);
			row.entries = g_new(struct entry, room);
		}
		ok = ok && (!ours || scan_block(reader, &block, &row, scan, fault));
	}
	g_clear_pointer(&row.cells, g_ptr_array_unref);
	g_free(row.pending);
	g_free(row.entries);
	g_free(block.text);
	return ok;
}
