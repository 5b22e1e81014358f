// SPDX-License-Identifier: MIT
/* Copies between a layout's scattered segments and consecutive bytes. */
#include <string.h>
#include <sys/param.h>

#include "layout.h"

/* A longer memcpy() is `rep movsb`, which AMD's cores run nine times slower at some alignments. */
void copy_segment(char *to, const char *from, size_t bytes)
{
	size_t most = 2048;

	/* If it knew the limit, the compiler would use that instruction itself. */
	__asm__("" : "+r"(most));
	for (; bytes > most; bytes -= most, to += most, from += most)
		memcpy(to, from, most);
	memcpy(to, from, bytes);
}

static __always_inline void copy(char *packed, char *segment, size_t length, bool packing)
{
	char *to = packing ? packed : segment, *from = packing ? segment : packed;

	if (__builtin_constant_p(length))
		memcpy(to, from, length);
	else
		copy_segment(to, from, length);
}

static __always_inline void copy_each(char *packed, char *segment, size_t length, size_t count,
				      int64_t stride, bool packing)
{
	for (; count; count--, packed += length, segment += stride)
		copy(packed, segment, length, packing);
}

/* With a constant length, each copy is one move and not a call. */
static __always_inline void copy_segments(char *packed, char *segment, const struct run *run,
					  size_t count, bool packing)
{
	if (run->length == 4)
		copy_each(packed, segment, 4, count, run->stride, packing);
	else if (run->length == 8)
		copy_each(packed, segment, 8, count, run->stride, packing);
	else if (run->length == 16)
		copy_each(packed, segment, 16, count, run->stride, packing);
	else
		copy_each(packed, segment, run->length, count, run->stride, packing);
}

/* The @bytes from @offset in @run's data, which may begin and end inside a segment. */
static __always_inline void copy_part(char *packed, char *item, const struct run *run,
				      size_t offset, size_t bytes, bool packing)
{
	char *segment = item + run->offset + (int64_t)(offset / run->length) * run->stride;
	size_t skip = offset % run->length, whole;

	if (skip) {
		size_t head = MIN(run->length - skip, bytes);

		copy(packed, segment + skip, head, packing);
		packed += head;
		bytes -= head;
		segment += run->stride;
	}
	whole = bytes / run->length;
	copy_segments(packed, segment, run, whole, packing);
	copy(packed + whole * run->length, segment + (int64_t)whole * run->stride,
	     bytes % run->length, packing);
}

static const struct run *run_at(const struct layout *layout, size_t offset)
{
	size_t low = 0, high = layout->nr_runs;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (layout->runs[middle].before <= offset)
			low = middle;
		else
			high = middle;
	}
	return &layout->runs[low];
}

static __always_inline void copy_items(const struct layout *layout, char *base, size_t offset,
				       char *packed, size_t bytes, bool packing)
{
	const struct run *run = layout->runs;
	char *item;

	/* Items of one segment each, such as padded structs, make one long run. */
	if (layout->nr_runs == 1 && run->count == 1) {
		copy_part(packed, base,
			  &(struct run){ run->offset, layout->extent, run->length, 0, 0 }, offset,
			  bytes, packing);
		return;
	}
	item = base + (int64_t)(offset / layout->size) * layout->extent;
	offset %= layout->size;
	run = run_at(layout, offset);
	for (offset -= run->before; bytes; offset = 0) {
		size_t whole = run->length * run->count, part = MIN(whole - offset, bytes);

		if (part == whole)
			copy_segments(packed, item + run->offset, run, run->count, packing);
		else
			copy_part(packed, item, run, offset, part, packing);
		packed += part;
		bytes -= part;
		if (++run == layout->runs + layout->nr_runs) {
			run = layout->runs;
			item += layout->extent;
		}
	}
}

void layout_pack(const struct layout *layout, const char *base, size_t offset, char *to,
		 size_t bytes)
{
	copy_items(layout, (char *)base, offset, to, bytes, true);
}

void layout_unpack(const struct layout *layout, char *base, size_t offset, const char *from,
		   size_t bytes)
{
	copy_items(layout, base, offset, (char *)from, bytes, false);
}
